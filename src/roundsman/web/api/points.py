"""Points and cameras as they are now, and asking for a result."""

from datetime import datetime
from functools import partial
from typing import Any

import anyio
from fastapi import APIRouter, Request, Response

from roundsman.errors import NotFoundError
from roundsman.site.pictures import LONGEST_SHOWN
from roundsman.site.rounds import View
from roundsman.web.access import Admin, Operator, TheSite
from roundsman.web.api.schemas import A_FILE, PICTURE, Body, Items, Longest, Point, Result, Word

router = APIRouter(tags=["points"])

# Calls that wait for a camera have threads of their own, so that a hung one holds up nothing else.
_waiting = anyio.CapacityLimiter(256)


class Workpiece(Body):
    part_type: str | None = None
    serial: str | None = None


@router.get("/points", response_model=Items[Point])
def list_points(site: TheSite) -> Any:
    return {"items": [status.to_dict() for status in site.points.statuses()]}


@router.get("/points/{name}", response_model=Point)
def get_point(site: TheSite, name: str) -> Any:
    return site.points.status(name).to_dict()


@router.get("/points/{name}/picture", response_class=Response, responses=PICTURE)
async def get_picture(site: TheSite, name: str, view: View = "drawn", longest: Longest = LONGEST_SHOWN) -> Response:
    """The latest frame, or with `view=good` the last that passed."""
    picture = await anyio.to_thread.run_sync(site.points.picture, name, view, longest, limiter=_waiting)
    if picture is None:
        raise NotFoundError(f'the point "{name}" has no picture now')
    return Response(picture, media_type="image/jpeg")


@router.post("/points/{name}/trigger", response_model=Result)
async def trigger(
    site: TheSite,
    _: Operator,
    name: str,
    workpiece: Workpiece | None = None,
    part_type: Word = None,
    serial: Word = None,
) -> Any:
    """The result of a frame taken after the call. The part type and serial go in the body or the query."""
    workpiece = workpiece or Workpiece()
    asked = partial(site.points.trigger, name, workpiece.part_type or part_type, workpiece.serial or serial)
    return (await anyio.to_thread.run_sync(asked, limiter=_waiting)).to_dict()


@router.put("/points/{name}/workpiece", response_model=Point)
def set_workpiece(site: TheSite, who: Operator, name: str, workpiece: Workpiece) -> Any:
    """Say which part type, batch or coil is passing from now on."""
    site.points.set_workpiece(name, workpiece.part_type, workpiece.serial, who.name)
    return site.points.status(name).to_dict()


@router.post("/points/{name}/accept-view", response_model=Point)
def accept_view(site: TheSite, who: Admin, name: str) -> Any:
    """Take the camera's present view as normal, after it was moved on purpose."""
    site.accept_view(name, who.name)
    return site.points.status(name).to_dict()


@router.post("/cameras/{name}/pictures", response_model=Items[Result], openapi_extra=A_FILE)
async def post_picture(
    site: TheSite,
    _: Operator,
    request: Request,
    name: str,
    part_type: Word = None,
    serial: Word = None,
    source: Word = None,
    taken_at: datetime | None = None,
) -> Any:
    """Inspect the file in the body at each point of a camera whose url is "posted".

    `taken_at` is ISO 8601, in the site's zone if it has no offset. Without it the file's own time is used, if any.
    """
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        async with request.form(max_files=1) as form:
            files = [each for each in form.values() if not isinstance(each, str)]
            data = await files[0].read() if files else b""
    else:
        data = await request.body()
    asked = partial(site.points.post, name, data, source or "", part_type, serial, taken_at)
    return {"items": [record.to_dict() for record in await anyio.to_thread.run_sync(asked, limiter=_waiting)]}
