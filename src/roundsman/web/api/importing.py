"""Commissioning many points: importing them, gathering frames, teaching them all and switching them on."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from roundsman.limits import MAX_IMPORT_ROWS
from roundsman.settings import Duration
from roundsman.site.importing.applying import import_into_site
from roundsman.site.importing.preview import Line
from roundsman.site.teaching import rollout
from roundsman.site.teaching.gathering import TURNS
from roundsman.web.access import Admin, TheSite
from roundsman.web.api.schemas import A_FILE, Body, Items
from roundsman.web.api.teaching import Teaching, describe_job

router = APIRouter(tags=["commissioning"])


class Imported(BaseModel):
    applied: bool
    lines: list[Line]
    passed_over: list[str]
    new_cameras: int
    new_points: int


class Progress(BaseModel):
    point: str
    stage: rollout.Stage
    gathered: int
    to_gather: int
    teaching: Teaching | None
    would_have_alarmed: list[int]
    waiting_version: int | None


class Chosen(Body):
    points: list[str] = Field(min_length=1, max_length=MAX_IMPORT_ROWS)


class Gathering(Chosen):
    over: Annotated[Duration, Field(ge=1)] | None = 86400.0
    """Null stops the gathering."""


class Switching(Chosen):
    to: rollout.Mode


class Started(BaseModel):
    point: str
    teaching: Teaching | None
    problem: str | None


@router.post("/upload/import", response_model=Imported, openapi_extra=A_FILE)
async def import_table(site: TheSite, who: Admin, request: Request, apply: bool = False) -> Any:
    """The body is a CSV file. Without `apply`, this only shows what it would do."""
    work = partial(import_into_site, site, await request.body(), "the table", who.name, apply=apply)
    return asdict(await anyio.to_thread.run_sync(work)) | {"applied": apply}


@router.get("/commissioning", response_model=Items[Progress])
def list_progress(site: TheSite) -> Any:
    """`would_have_alarmed` holds the ids of the alarms that a point's trial has kept quiet."""
    return {
        "items": [
            vars(each) | {"point": each.status.name, "to_gather": TURNS, "teaching": describe_job(each.job)}
            for each in rollout.progress(site)
        ]
    }


@router.post("/commissioning/gather", status_code=204)
def gather(site: TheSite, who: Admin, asked: Gathering) -> None:
    rollout.gather(site, asked.points, asked.over, who.name)


@router.post("/commissioning/teach", response_model=Items[Started])
def teach(site: TheSite, who: Admin, asked: Chosen) -> Any:
    """They are taught one after another. A point's first model goes on trial by itself."""
    return {
        "items": [
            {"point": name, "teaching": None, "problem": job}
            if isinstance(job, str)
            else {"point": name, "teaching": describe_job(job), "problem": None}
            for name, job in rollout.teach(site, asked.points, who.name).items()
        ]
    }


@router.post("/commissioning/switch", status_code=204)
def switch(site: TheSite, who: Admin, asked: Switching) -> None:
    """All or none."""
    rollout.switch(site, asked.points, asked.to, who.name)
