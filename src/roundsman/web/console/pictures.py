"""The pictures that only the console asks for."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

import anyio
from fastapi import APIRouter, Depends, Response

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.frames import read_frame
from roundsman.frames.frame import fit
from roundsman.frames.pictures import to_jpeg
from roundsman.site import history, pictures
from roundsman.site.plans import stamp_of
from roundsman.site.rounds import View
from roundsman.site.site import Site
from roundsman.web.access import TheSite, viewer
from roundsman.web.api.schemas import Id

Size = Literal["small", "large"]

LONGEST = {"small": 360, "large": 1280}  # only two, so that browsers share what is made
LONGEST_PLAN = 3000
KEEP = {"Cache-Control": "private, max-age=3600"}

router = APIRouter(prefix="/pictures", include_in_schema=False, dependencies=[Depends(viewer)])
_waiting = anyio.CapacityLimiter(16)


@router.get("/live/{name}")
async def live(site: TheSite, name: str, view: View = "marked", size: Size = "small") -> Response:
    """To have no picture is no error here: the page says why."""
    try:
        picture = await anyio.to_thread.run_sync(_latest, site, name, view, LONGEST[size], limiter=_waiting)
    except RoundsmanError:
        picture = None
    return Response(picture, 200 if picture else 204, {"Cache-Control": "no-store"}, "image/jpeg")


def _latest(site: Site, name: str, view: View, longest: int) -> bytes | None:
    """A new watcher has no frame until the next part comes, but the latest result's may have been kept."""
    picture, latest = site.points.picture(name, view, longest), site.points.status(name).latest
    if picture or latest is None or view == "good":
        return picture
    return history.result_picture(site.store, site.plan, latest.id, "raw" if view == "raw" else "marked", longest)


@router.get("/results/{id}")
def of_result(site: TheSite, id: Id, size: Size = "small") -> Response:
    picture = history.result_picture(site.store, site.plan, id, "marked", LONGEST[size])
    return Response(picture, headers=KEEP, media_type="image/jpeg")


@router.get("/plan")
def plan(site: TheSite) -> Response:
    if site.settings.site.plan is None:
        raise NotFoundError("the site has no plan")
    return Response(plan_picture(site.folder / site.settings.site.plan), media_type="image/jpeg")


def plan_picture(path: Path) -> bytes:
    """Drawn anew, so that nothing but a picture is ever served, whatever file the settings name."""
    return _plan_picture(path, stamp_of(path))


@lru_cache(1)
def _plan_picture(path: Path, _stamp: object) -> bytes:
    return pictures.in_turn(path, lambda: to_jpeg(fit(read_frame(path).pixels, LONGEST_PLAN), 92))
