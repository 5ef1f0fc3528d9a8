"""A point that has a job and no model yet. Its camera is watched, so that frames can be gathered to teach from."""

from typing import Any

from roundsman.frames import Frame
from roundsman.geometry import Layout
from roundsman.result import Result
from roundsman.site.judges.judge import Judge, Judged, Models, Occasion
from roundsman.site.settings import Point

NOT_TAUGHT = "not taught yet"


class UntaughtJudge(Judge):
    def __init__(self, point: Point, models: Models, state: Any = None) -> None:
        self.kind, self.has_values = str(point.kind), point.kind == "gauge"
        self._layout = Layout.from_numbers(point.zones, point.ignore)
        self.zones = tuple(zone.name for zone in self._layout.zones)

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        return Judged(Result.unknown(NOT_TAUGHT), counted=False, excused=True)

    def explain(self, frame: Frame, occasion: Occasion) -> None:
        return None

    def layout(self, part_type: str | None) -> Layout:
        return self._layout
