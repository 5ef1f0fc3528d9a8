"""Judging one picture by itself. Nothing is stored and nobody is told."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame
from roundsman.inspections.model import Model
from roundsman.inspections.thermal.survey import ThermalSurvey
from roundsman.result import Result, Verdict
from roundsman.site import pictures
from roundsman.site.judges.taught import TaughtJudge, adjusted
from roundsman.site.judges.thermal import ThermalJudge
from roundsman.site.plans import SitePlan
from roundsman.site.rules import Rule
from roundsman.site.settings import Point, suggestion

AT_ONCE = {"after": 0.0, "fails": 1, "of": None, "rate": None}  # what one picture cannot show


@dataclass(frozen=True)
class Tried:
    result: Result
    drawn: bytes  # a JPEG


class Tryout:
    """A point's settings and limits with any model, and with no memory of earlier frames."""

    def __init__(self, point: Point, model: Model | None) -> None:
        self.model, self._rule = model, point.alarm.model_copy(update=AT_ONCE)
        self._judge: TaughtJudge | ThermalJudge
        self._inspector: Model | ThermalSurvey
        if point.kind == "thermal" or model is None:
            self._judge = ThermalJudge(point, {None: ("", model)} if model else {})
            self._inspector = self._judge.survey
        else:
            self._judge = TaughtJudge(point, {None: ("", model)})
            self._inspector = model.tiled() if point.strip else adjusted(model, point)
        self.layout = self._inspector.layout

    def judge(self, frame: Frame, *, explain: bool = False) -> tuple[Result, Verdict]:
        """The result, and whether it calls for an alarm, which a failure outside the alarm's zone does not."""
        rule, result = Rule(self._rule, self._judge), self._inspector.inspect(frame, explain=explain)
        rule.step(result, 0.0)
        quiet = Verdict.UNKNOWN if result.verdict is Verdict.UNKNOWN else Verdict.PASS
        return rule.limited(result), Verdict.FAIL if rule.standing else quiet


def try_alone(job: Literal["gauge", "thermal"], frame: Frame) -> Tried:
    """The two jobs that need no teaching."""
    from roundsman.inspections.gauge.photo import read_gauges  # SciPy would slow every site's start

    inspect = read_gauges if job == "gauge" else ThermalSurvey.set_up().inspect
    result = inspect(frame, explain=True)
    return Tried(result, pictures.drawn(frame, result, None))


def try_at(plan: SitePlan, name: str, part_type: str | None, frame: Frame) -> Tried:
    point = plan.points[name]
    if not point.settings.is_taught:
        raise RoundsmanError(f'the point "{name}" is not taught yet')
    versions = {(part or "").casefold(): version for part, version in point.versions.items()}
    version = versions.get("") or versions.get((part_type or "").strip().casefold())
    if versions and version is None:
        raise RoundsmanError(f'name a part type of "{name}"{suggestion(part_type or "", point.settings.models)}')
    tryout = Tryout(point.settings, plan.models[version].model if version else None)
    result, _ = tryout.judge(frame, explain=True)
    return Tried(result, pictures.drawn(frame, result, tryout.layout))
