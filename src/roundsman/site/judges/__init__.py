"""The ways in which a point is judged."""

from typing import Any

from roundsman.site.judges.judge import Judge, Models
from roundsman.site.judges.taught import TaughtJudge
from roundsman.site.judges.thermal import ThermalJudge
from roundsman.site.settings import Point


def open_judge(point: Point, models: Models, state: Any = None) -> Judge:
    return (ThermalJudge if point.kind == "thermal" else TaughtJudge)(point, models, state)
