"""A point that takes temperatures, and knows that a cool connector proves nothing while no current flows."""

from dataclasses import replace
from typing import Any

import numpy as np

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame
from roundsman.geometry import Layout, Zone
from roundsman.inspections.thermal.grading import GRADES
from roundsman.inspections.thermal.survey import ThermalSurvey
from roundsman.inspections.thermal.temperatures import mend
from roundsman.result import Evidence, Result, Verdict
from roundsman.settings import format_duration
from roundsman.site.judges.homes import Homes
from roundsman.site.judges.judge import Judge, Judged, Models, Occasion
from roundsman.site.linesettings import Source
from roundsman.site.settings import THERMAL_KEYS, Point, suggestion

AMBIENT_RANGE_C = (-90.0, 100.0)  # beyond this it is a broken sensor, or another unit


class ThermalJudge(Judge):
    kind = "thermal"
    has_values = True

    def __init__(self, point: Point, models: Models, state: Any = None) -> None:
        if point.tile or point.sensitivity is not None or point.drift or point.empty:
            raise RoundsmanError("`tile`, `sensitivity`, `drift` and `empty` do not apply to a thermal point")
        if point.ambient and point.ambient_c is not None:
            raise RoundsmanError("give `ambient` or `ambient_c`, not both")
        self._version, model = models[None][0] if models else None, models[None][1] if models else None
        settings = {key: getattr(point, key) for key in THERMAL_KEYS}
        self.fails_by_request = point.grade is not None or point.limit_c is not None
        if point.alarm.above is not None and not (self.fails_by_request or point.alarm.grade):
            settings["grade"] = "none"  # only an upper limit can take the place of the grading
        self._ambient, self._load = point.ambient, point.load
        named = {source.zone for source in point.sources.values()}
        self._references = {name: Zone.from_numbers(name, at) for name, at in point.zones.items() if name in named}
        zones = {name: numbers for name, numbers in point.zones.items() if name not in named}
        survey = ThermalSurvey.set_up(model=model, zones=zones, ignore=point.ignore, **settings)
        if point.sway and not (survey.layout.zones or point.expect):
            raise RoundsmanError("`sway` needs zones around the connectors, or a detect model and `expect`")
        self._homes = Homes(survey.layout.zones, survey.expected, point.sway, state) if point.sway else None
        if self._homes and survey.detector:  # a connector is looked for wherever it may have swung to
            survey = replace(survey, detector=replace(survey.detector, layout=Layout((), survey.layout.ignored)))
        self.zones = self._homes.names if self._homes else tuple(zone.name for zone in survey.layout.zones)
        if foreign := [name for name in point.emissivities if name not in self.zones]:
            raise RoundsmanError(f'`emissivities`: there is no zone "{foreign[0]}"{suggestion(foreign[0], self.zones)}')
        self._survey = replace(
            survey,
            ambient_zone=self._references.get(point.ambient.zone or "") if point.ambient else None,
            emissivities=point.emissivities,
            camera_emissivity=point.camera_emissivity,
        )
        self.grades = GRADES[survey.grading.scheme]

    @property
    def survey(self) -> ThermalSurvey:
        return replace(self._survey, line=self._homes.line) if self._homes else self._survey

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        survey, troubles = self.survey, []
        if self._ambient and self._ambient.signal_name:
            ambient = _read(self._ambient, "ambient", occasion)
            if isinstance(ambient, str):
                troubles.append(ambient)  # the scene's own estimate is still good enough to fail a hot connector by
            elif not AMBIENT_RANGE_C[0] <= ambient <= AMBIENT_RANGE_C[1]:
                troubles.append(f"the ambient {self._ambient} gives {ambient:g}, which is no air temperature in °C")
            else:
                survey = replace(survey, ambient_c=ambient)
        result = survey.inspect(frame)
        if result.ambient_c is None:  # it has no temperatures
            return Judged(result, self._version)
        excuses = []
        if self._load:
            load = self._rise_k(frame, result.ambient_c) if self._load.zone else _read(self._load, "load", occasion)
            if isinstance(load, str):
                troubles.append(load)
            elif abs(load) < self._load.least:
                low = f"the load {self._load} is {load:.4g}, below {self._load.least:g}"
                excuses.append(f"{low}, so a loose connector would be cool too")
        if self._homes:
            learning = self._homes.learn(result.findings, frame.size)
            if survey.line is None and learning:
                excuses.append(learning)
            elif survey.line is None:
                troubles.append(f"to be named, exactly {len(self.zones)} connectors must show, in the same pattern")
        if not (doubts := troubles + excuses):
            return Judged(result, self._version)
        return Judged(_doubted(result, doubts[0], bool(troubles)), self._version, excused=not troubles)

    def explain(self, frame: Frame, occasion: Occasion) -> Evidence | None:
        return self.survey.inspect(frame, explain=True).evidence

    def layout(self, part_type: str | None) -> Layout:
        return replace(self._survey.layout, zones=(*self._survey.layout.zones, *self._references.values()))

    @property
    def state(self) -> Any:
        return self._homes.state if self._homes else None

    def _rise_k(self, frame: Frame, ambient_c: float) -> float | str:
        """Of the warmest thing in the load zone. One that is colder than the air carries no load."""
        assert self._load is not None
        thermogram = self._survey.corrections.apply(frame)
        if isinstance(thermogram, str):
            return thermogram
        inside = self._references[str(self._load.zone)].mask(*frame.size)
        if np.isnan(thermogram.celsius[inside]).all():
            return f"the load {self._load} has no reading"
        return max(0.0, float(mend(thermogram.celsius)[inside].max()) - ambient_c)


def _read(source: Source, what: str, occasion: Occasion) -> float | str:
    """Its value, or why there is none."""
    if (signal := occasion.signals.get(str(source.signal_name))) is None:
        return f"the {what} {source} has given no value"
    if not signal.is_fresh(occasion.shot.time):
        return f"the {what} {source} is stale: it has given no value for {format_duration(round(signal.max_age_s, 1))}"
    shot = occasion.shot  # a camera's own clock is too often wrong to ask EXIF
    taken_at = shot.taken_at.timestamp() if shot.taken_at else shot.written_at
    if taken_at is not None and shot.arrived_at - taken_at > signal.max_age_s:
        return f"the picture is too old for the present {what} to apply; if it is new, its clock is wrong"
    return signal.value


def _doubted(result: Result, reason: str, needs_repair: bool) -> Result:
    """What would have passed is unknown. It keeps its temperature, which may still be past a limit of the point's."""
    findings = tuple(
        replace(each, verdict=Verdict.UNKNOWN, grade=None) if each.verdict is Verdict.PASS else each
        for each in result.findings
    )
    zones = tuple(replace(z, verdict=Verdict.UNKNOWN) if z.verdict is Verdict.PASS else z for z in result.zones)
    result = replace(result, findings=findings, zones=zones)
    if result.verdict is Verdict.FAIL:
        return replace(result, reason=reason) if needs_repair else result
    return replace(result, verdict=Verdict.UNKNOWN, reason=reason, label=None, score=None, value=None, unit=None)
