"""Commissioning many points together: gather, teach, watch on trial, and switch on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import tomlkit
from sqlalchemy import select

from roundsman.errors import RoundsmanError
from roundsman.records import Cause, PointStatus
from roundsman.settings import format_duration
from roundsman.site import editing
from roundsman.site.site import Site
from roundsman.site.store.tables import alarms
from roundsman.site.teaching.gathering import gathered
from roundsman.site.teaching.jobs import Job
from roundsman.site.teaching.lesson import Subject

Stage = Literal["untaught", "gathering", "teaching", "trial", "on", "off"]
Mode = Literal["on", "trial", "off"]

MOST_ALARMS = 5000
MODES: dict[Mode, dict[str, Any]] = {
    "on": {"enabled": None, "trial": None},
    "trial": {"enabled": None, "trial": True},
    "off": {"enabled": False},
}


@dataclass(frozen=True)
class Progress:
    status: PointStatus
    stage: Stage
    gathered: int  # frames, of `gathering.TURNS`
    job: Job | None
    would_have_alarmed: tuple[int, ...]
    waiting_version: int | None  # that its latest teaching made, if that is not in use


def kept_quiet(site: Site) -> dict[str, list[int]]:
    """The alarms that trials have kept quiet, by point, the newest first."""
    quiet = select(alarms.c.id, alarms.c.subjects).where(alarms.c.held == "trial", alarms.c.cause == Cause.INSPECTION)
    held = defaultdict(list)
    with site.store.read() as connection:
        for row in connection.execute(quiet.order_by(alarms.c.id.desc()).limit(MOST_ALARMS)):
            held[row.subjects[0]].append(row.id)
    return held


def progress(site: Site) -> list[Progress]:
    held = kept_quiet(site)
    jobs = {job.subject.point: job for job in reversed(site.teaching.jobs.listed())}
    found, points = [], site.settings.points
    for status in site.points.statuses():
        if (point := points.get(status.name)) is None:
            continue
        job = jobs.get(status.name)
        stages: dict[Stage, object] = {
            "teaching": job and not job.is_over,
            "off": not point.enabled,
            "gathering": point.gather and not point.is_taught,
            "untaught": not point.is_taught,
            "trial": point.trial,
            "on": True,
        }
        frames = len(gathered(site.teaching.examples(Subject(status.name, status.kind)))) if point.gather else 0
        stage = next(stage for stage, holds in stages.items() if holds)
        found.append(Progress(status, stage, frames, job, tuple(held.get(status.name, ())), _waiting(site, job)))
    return found


def _waiting(site: Site, job: Job | None) -> int | None:
    if job is None or job.version is None:
        return None
    in_use, versions = site.teaching.in_use(job.subject), site.teaching.versions(job.subject).listed()
    is_used = in_use and any(each.number == job.version and each.version == in_use.version for each in versions)
    return None if is_used else job.version


def gather(site: Site, names: Sequence[str], duration_s: float | None, who: str) -> None:
    """With no duration, stop gathering."""
    for name in names:
        plan = site.points.plan(name)
        if duration_s and plan.kind == "thermal":
            raise RoundsmanError(f'the point "{name}" takes temperatures, which needs no teaching')
    words = f"gather frames over {format_duration(duration_s)}" if duration_s else "stop gathering"
    _set(site, names, {"gather": format_duration(duration_s) if duration_s else None}, who, words)


def teach(site: Site, names: Sequence[str], who: str) -> dict[str, Job | str]:
    """Each point's job, or why it has none. One that cannot be taught holds up no other."""
    started: dict[str, Job | str] = {}
    for name in names:
        try:
            started[name] = site.teaching.teach(site.teaching.subject(name), who)
        except RoundsmanError as error:
            started[name] = str(error)
    return started


def switch(site: Site, names: Sequence[str], mode: Mode, who: str) -> None:
    """All or none. What stands at a point that leaves its trial alarms at once."""
    untaught = [name for name in names if not site.points.plan(name).settings.is_taught]
    if untaught and mode == "on":
        raise RoundsmanError(f"not taught yet, so nothing is switched on: {', '.join(untaught)}")
    _set(site, names, MODES[mode], who, "put on trial" if mode == "trial" else f"switch {mode}")


def _set(site: Site, names: Sequence[str], keys: Any, who: str, words: str) -> None:
    def change(document: tomlkit.TOMLDocument) -> None:
        for name in names:
            editing.update(editing.section(document, "points", name), keys)

    if not names:
        raise RoundsmanError("choose at least one point")
    site.edit(change, who, f"{words}: {', '.join(names)}")
