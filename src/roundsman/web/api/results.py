"""Past results: as pages, trends, totals, CSV and pictures."""

import time
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from roundsman.errors import RoundsmanError
from roundsman.records import iso
from roundsman.result import Verdict
from roundsman.settings import SECONDS
from roundsman.site import history
from roundsman.site.pictures import LONGEST_SHOWN
from roundsman.site.site import Site
from roundsman.site.store.pictures import pictures_of
from roundsman.site.store.results import Search, read_result, read_results
from roundsman.site.store.trends import Tally, read_totals, read_trend
from roundsman.web.access import TheSite
from roundsman.web.api.schemas import (
    PICTURE,
    Between,
    Cursor,
    Id,
    Items,
    Limit,
    Longest,
    Span,
    StoredResult,
    Time,
    Word,
)

router = APIRouter(tags=["results"])

CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


class Counts(BaseModel):
    passed: int
    failed: int
    unknown: int
    low: float | None
    mean: float | None
    high: float | None


class Bucket(Counts):
    time: Time


class Trend(Items[Bucket]):
    step_s: float


class Totals(Counts):
    zones: dict[str, Counts]
    defects: dict[str, int]


@router.get("/points/{name}/results", response_model=Items[StoredResult])
def list_results(
    site: TheSite,
    name: str,
    span: Between,
    verdict: Verdict | None = None,
    serial: Word = None,
    part_type: Word = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Any:
    """The newest first."""
    return _page(
        site, Search(site.points.plan(name).name, span.start, span.end, verdict, serial, part_type), limit, cursor
    )


@router.get("/points/{name}/results.csv", response_class=StreamingResponse, responses=CSV)
def export_results(
    site: TheSite, name: str, span: Between, verdict: Verdict | None = None, serial: Word = None, part_type: Word = None
) -> StreamingResponse:
    plan = site.points.plan(name)
    search = Search(name, span.start, span.end, verdict, serial, part_type)
    rows = history.results_csv(site.store, search, plan.zones, site.settings.site.zone)
    naming = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.csv"}
    return StreamingResponse(rows, media_type="text/csv", headers=naming)


@router.get("/points/{name}/trend", response_model=Trend)
def get_trend(
    site: TheSite, name: str, span: Between, buckets: Annotated[int, Query(ge=1, le=2000)] = 300, zone: Word = None
) -> Any:
    """Values, or else scores, in steps of time; the last day if no times are given."""
    trend = read_trend(site.store, site.points.plan(name).name, *bounded(span), buckets, zone)
    items = [{"time": iso(start), **counts(tally)} for start, tally in trend.buckets.items()]
    return {"step_s": trend.step_s, "items": items}


@router.get("/points/{name}/totals", response_model=Totals)
def get_totals(site: TheSite, name: str, span: Between) -> Any:
    """Yield and defect counts; of the last day if no times are given."""
    totals = read_totals(site.store, site.points.plan(name).name, *bounded(span))
    zones = {zone: counts(tally) for zone, tally in totals.zones.items()}
    return counts(totals.whole) | {"zones": zones, "defects": totals.defects}


@router.get("/results", response_model=Items[StoredResult])
def find_serial(
    site: TheSite,
    serial: Annotated[str, Query(pattern=r"^[^\x00-\x1f]{1,100}$")],
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Any:
    """Every point's results for one serial, batch or coil."""
    return _page(site, Search(serial=serial), limit, cursor)


@router.get("/results/{id}", response_model=StoredResult)
def get_result(site: TheSite, id: Id) -> Any:
    return read_result(site.store, id).to_dict() | {"picture": id in pictures_of(site.store, [id])}


@router.get("/results/{id}/picture", response_class=Response, responses=PICTURE)
def get_result_picture(site: TheSite, id: Id, drawn: bool = True, longest: Longest = LONGEST_SHOWN) -> Response:
    picture = history.result_picture(site.store, site.plan, id, "drawn" if drawn else "raw", longest)
    return Response(picture, media_type="image/jpeg")


def _page(site: Site, search: Search, limit: int, cursor: str | None) -> dict[str, Any]:
    page = read_results(site.store, search, limit, cursor)
    kept = pictures_of(site.store, [record.id for record in page.items])
    return {"items": [record.to_dict() | {"picture": record.id in kept} for record in page.items], "next": page.next}


def bounded(span: Span) -> tuple[float, float]:
    end = time.time() if span.end is None else span.end
    start = end - SECONDS["d"] if span.start is None else span.start
    if start >= end:
        raise RoundsmanError("the start must come before the end")
    return max(start, 0.0), max(end, 1.0)


def counts(tally: Tally) -> dict[str, Any]:
    return {name: getattr(tally, name) for name in Counts.model_fields}
