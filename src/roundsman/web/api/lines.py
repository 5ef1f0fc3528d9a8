"""A paint line's empty fixture and control charts, and a strip's coils."""

from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from roundsman.records import iso
from roundsman.result import Verdict
from roundsman.site import lines
from roundsman.site.store.coils import read_coil, read_coils, read_marks
from roundsman.site.strip import coil as strip
from roundsman.web.access import Admin, TheSite
from roundsman.web.api.results import CSV
from roundsman.web.api.schemas import Cursor, Id, Items, Limit, Time, Word

router = APIRouter(tags=["lines"])


class Plotted(BaseModel):
    result_id: int
    time: Time
    score: float
    average: float | None


class Chart(BaseModel):
    part_type: str | None
    model: str
    zone: str | None
    baseline_parts: int
    baseline: float
    average: float
    limit: float | None = Field(description="The average at which it warns; null while the baseline is learnt.")
    threshold: float = Field(description="The score above which a part fails.")
    warned_at: Time | None
    parts: list[Plotted]


class Coil(BaseModel):
    id: int
    serial: str | None
    part_type: str | None
    started_at: Time
    updated_at: Time
    verdict: Verdict = Field(description="It passes only if all of `length_m` was counted, inspected and judged.")
    length_m: float
    width_mm: float
    defects: int
    gaps: int
    uninspected_m: float = Field(description="In those gaps whose length is known.")
    unmeasured_gaps: int
    unjudged: int = Field(description="Areas that are like nothing that was taught.")
    numbered: bool = Field(description="Whether its blocks carry numbers, without which a lost one goes unnoticed.")
    end_checked: bool = Field(description="Whether it is known that no block was lost after its last.")
    sustained_m_per_min: float | None


class Mark(BaseModel):
    kind: strip.MarkKind
    label: str | None
    score: float | None
    start_m: float
    end_m: float
    left_mm: float | None
    right_mm: float | None
    measured: bool = Field(description="False for a gap of unknown length; what follows lies further on than stated.")
    reason: str | None
    time: Time


@router.get("/points/{name}/empty", response_model=Items[str])
def list_empty(site: TheSite, name: str) -> Any:
    """The files that show the point's empty fixture."""
    return {"items": site.points.plan(name).settings.empty}


@router.post("/points/{name}/empty", response_model=Items[str])
def capture_empty(site: TheSite, who: Admin, name: str) -> Any:
    """Take the point's latest frame as a picture of its empty fixture. One that shows a part is refused."""
    lines.capture_empty(site, name, who.name)
    return list_empty(site, name)


@router.delete("/points/{name}/empty", response_model=Items[str])
def forget_empty(site: TheSite, who: Admin, name: str) -> Any:
    lines.forget_empty(site, name, who.name)
    return list_empty(site, name)


@router.get("/points/{name}/charts", response_model=Items[Chart])
def list_charts(site: TheSite, name: str) -> Any:
    """A control chart for each part type and zone, with its latest parts."""

    def shown(each: lines.ZoneChart) -> dict[str, Any]:
        chart = {"baseline_parts": each.chart.parts, "limit": each.chart.limit, "warned_at": iso(each.chart.warned_at)}
        parts = [asdict(part) | {"time": iso(part.time)} for part in each.parts]
        return vars(each) | asdict(each.chart) | chart | {"parts": parts}

    return {"items": [shown(each) for each in lines.read_charts(site, name)]}


@router.delete("/points/{name}/charts", response_model=Items[Chart])
def relearn_baselines(site: TheSite, who: Admin, name: str) -> Any:
    """Learn the baselines again from the next parts, after the process was changed on purpose."""
    lines.relearn_baselines(site, name, who.name)
    return list_charts(site, name)


@router.get("/points/{name}/coils", response_model=Items[Coil])
def list_coils(site: TheSite, name: str, serial: Word = None, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """The newest first."""
    page = read_coils(site.store, site.points.plan(name).name, serial, limit, cursor)
    return {"items": [_coil(each) for each in page.items], "next": page.next}


@router.get("/points/{name}/coils/{id}", response_model=Coil)
def get_coil(site: TheSite, name: str, id: Id) -> Any:
    return _coil(read_coil(site.store, site.points.plan(name).name, id))


@router.get("/points/{name}/coils/{id}/marks", response_model=Items[Mark])
def list_marks(
    site: TheSite, name: str, id: Id, kind: strip.MarkKind | None = None, limit: Limit = 100, cursor: Cursor = None
) -> Any:
    """A coil's map, from its head: defects, gaps that were not inspected, and areas that could not be judged."""
    page = read_marks(site.store, name, read_coil(site.store, site.points.plan(name).name, id).id, kind, limit, cursor)
    return {"items": [asdict(mark) | {"time": iso(mark.time)} for mark in page.items], "next": page.next}


@router.get("/points/{name}/coils/{id}/marks.csv", response_class=StreamingResponse, responses=CSV)
def export_marks(site: TheSite, name: str, id: Id) -> StreamingResponse:
    coil = read_coil(site.store, site.points.plan(name).name, id)
    naming = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(f'{name} {coil.serial or id}', safe='')}.csv"
    }
    return StreamingResponse(lines.coil_csv(site, name, id), media_type="text/csv", headers=naming)


def _coil(coil: strip.Coil) -> dict[str, Any]:
    times = {"started_at": iso(coil.started_at), "updated_at": iso(coil.updated_at)}
    return asdict(coil) | times | {"verdict": coil.verdict, "sustained_m_per_min": coil.sustained_m_per_min}
