"""A point that takes temperatures."""

from typing import Any

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame
from roundsman.geometry import Layout
from roundsman.inspections.thermal.grading import GRADES
from roundsman.inspections.thermal.survey import ThermalSurvey
from roundsman.result import Evidence
from roundsman.site.judges.judge import Judge, Judged, Models, Occasion
from roundsman.site.settings import THERMAL_KEYS, Point


class ThermalJudge(Judge):
    kind = "thermal"
    has_values = True

    def __init__(self, point: Point, models: Models, state: Any = None) -> None:
        if point.tile or point.sensitivity is not None:
            raise RoundsmanError("`tile` and `sensitivity` do not apply to a thermal point")
        self._version, model = models[None][0] if models else None, models[None][1] if models else None
        settings = {key: getattr(point, key) for key in THERMAL_KEYS}
        self.fails_by_request = point.grade is not None or point.limit_c is not None
        if point.alarm.has_limits and not (self.fails_by_request or point.alarm.grade):
            settings["grade"] = "none"  # limits were given in place of a grading
        self.survey = ThermalSurvey.set_up(model=model, zones=point.zones, ignore=point.ignore, **settings)
        self.zones = tuple(zone.name for zone in self.survey.layout.zones)
        self.grades = GRADES[self.survey.grading.scheme]

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        return Judged(self.survey.inspect(frame), self._version)

    def explain(self, frame: Frame, occasion: Occasion) -> Evidence | None:
        return self.survey.inspect(frame, explain=True).evidence

    def layout(self, part_type: str | None) -> Layout:
        return self.survey.layout
