"""The ways in which a point is judged."""

from typing import Any

from roundsman.site.judges.judge import Judge, Models
from roundsman.site.judges.strip import StripJudge
from roundsman.site.judges.taught import TaughtJudge
from roundsman.site.judges.thermal import ThermalJudge
from roundsman.site.judges.untaught import UntaughtJudge
from roundsman.site.settings import Point


def open_judge(point: Point, models: Models, state: Any = None) -> Judge:
    if not point.is_taught:
        return UntaughtJudge(point, models, state)
    if point.strip:
        return StripJudge(point, models, state)
    return (ThermalJudge if point.kind == "thermal" else TaughtJudge)(point, models, state)
