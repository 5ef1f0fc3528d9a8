"""A point whose model is missing or damaged. Its camera is watched, and each trigger is answered with unknown."""

from roundsman.frames import Frame
from roundsman.geometry import Layout
from roundsman.result import Result
from roundsman.site.judges.judge import Judge, Judged, Occasion
from roundsman.site.settings import Point


class UnloadedJudge(Judge):
    def __init__(self, point: Point, kind: str, problem: str) -> None:
        self.kind, self.zones, self._problem = kind, (), problem
        self.grades = (point.alarm.grade,) if point.alarm.grade else ()

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        return Judged(Result.unknown(self._problem))

    def explain(self, frame: Frame, occasion: Occasion) -> None:
        return None

    def layout(self, part_type: str | None) -> Layout:
        return Layout()
