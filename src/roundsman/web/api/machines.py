"""The machines that watch the site's cameras."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from roundsman.site.machines import late_points
from roundsman.web.access import TheSite

router = APIRouter(tags=["site"])


class Load(BaseModel):
    cpu: float
    memory: float


class Machine(BaseModel):
    name: str
    address: str | None
    lost: bool
    cores: float
    labels: dict[str, str]
    load: Load | None
    cameras: list[str]
    late_points: list[str]


class Machines(BaseModel):
    items: list[Machine]
    next: None = None
    unwatched: dict[str, str]
    problem: str | None


@router.get("/machines", response_model=Machines)
def list_machines(site: TheSite) -> Any:
    """`load` is in shares of the whole machine. `unwatched` gives each camera that has no watcher now, and why."""
    fleet, statuses = site.crew.fleet(), site.points.statuses()
    items = [asdict(each) | {"late_points": [p.name for p in late_points(each, statuses)]} for each in fleet.machines]
    return {"items": items, "unwatched": fleet.unwatched, "problem": fleet.problem}
