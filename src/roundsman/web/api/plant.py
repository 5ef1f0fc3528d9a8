"""The site as a whole: its state, its journal, suppressed areas and the plant's signals."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from roundsman.records import iso
from roundsman.site.store.alarms import read_journal
from roundsman.web.access import Operator, TheSite
from roundsman.web.api.alarms import Quiet
from roundsman.web.api.schemas import Between, Body, Cursor, Entry, Id, Items, Limit, Time

router = APIRouter(tags=["site"])


class SiteState(BaseModel):
    name: str
    timezone: str
    stalls: list[str]
    late_points: list[str]
    problem: str | None


class Suppressed(BaseModel):
    area: str
    by: Literal["schedule", "signal", "permit"]
    reason: str
    until: Time
    who: str | None
    permit_id: int | None


class Permit(Quiet):
    area: str


class SignalValue(Body):
    value: float


class Signal(BaseModel):
    name: str
    value: float | None
    time: Time | None
    fresh: bool


@router.get("/site", response_model=SiteState)
def get_site(site: TheSite) -> Any:
    """`problem` says why an edit of site.toml has not been applied."""
    late = [status.name for status in site.points.statuses() if status.late]
    general = {"name": site.settings.site.name, "timezone": site.settings.site.timezone}
    return general | {"stalls": site.stalls(), "late_points": late, "problem": site.problem}


@router.get("/journal", response_model=Items[Entry])
def list_journal(site: TheSite, span: Between, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """Who did what, the newest first."""
    page = read_journal(site.store, start=span.start, end=span.end, limit=limit, cursor=cursor)
    return {"items": [entry.to_dict() for entry in page.items], "next": page.next}


@router.get("/suppressions", response_model=Items[Suppressed])
def list_suppressions(site: TheSite) -> Any:
    return {"items": [each.to_dict() for each in site.alarms.suppressed()]}


@router.post("/permits", response_model=Suppressed)
def add_permit(site: TheSite, who: Operator, permit: Permit) -> Any:
    """Hold back an area's new alarms for a time. What still stands when it ends alarms then."""
    return site.alarms.permit(permit.area, who.name, permit.note, permit.duration).to_dict()


@router.delete("/permits/{id}", status_code=204)
def end_permit(site: TheSite, who: Operator, id: Id) -> None:
    site.alarms.end_permit(id, who.name)


@router.get("/signals", response_model=Items[Signal])
def list_signals(site: TheSite) -> Any:
    now, wall_at = site.clock.monotonic(), site.clock.wall_at
    return {
        "items": [
            {
                "name": name,
                "value": s and s.value,
                "time": s and iso(wall_at(s.time)),
                "fresh": bool(s and s.is_fresh(now)),
            }
            for name, s in site.points.signals().items()
        ]
    }


@router.put("/signals/{name}", status_code=204)
def set_signal(site: TheSite, _: Operator, name: str, signal: SignalValue) -> None:
    site.points.set_signal(name, signal.value)
