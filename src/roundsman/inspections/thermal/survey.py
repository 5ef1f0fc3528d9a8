"""One thermal frame to a verdict: find each component, split it from its background, measure and grade."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Picture
from roundsman.frames.thermal.radiometry import Celsius, Thermogram
from roundsman.geometry import Box, Layout, Zone
from roundsman.inspections.detect.model import Detector
from roundsman.inspections.model import Model, inspect_picture
from roundsman.inspections.thermal.ambient import Ambient, estimate_ambient
from roundsman.inspections.thermal.doubts import MOST_UNREAD, frame_doubt
from roundsman.inspections.thermal.grading import PASSING, Grading
from roundsman.inspections.thermal.line import Line, centres, warm_blobs
from roundsman.inspections.thermal.regions import Region, hot_spots, in_box, in_zone
from roundsman.inspections.thermal.temperatures import Corrections, mend, with_emissivity
from roundsman.result import Evidence, Finding, Result, Verdict, ZoneResult

UNIT = "°C"
HOT_SPOT, COMPONENT = "hot spot", "component"
LEAST_CORE_PX = 7  # a 5 x 5 target has 9 pixels inside its rim; a smaller one reads low
LEAST_SPOT_PX = 20
SAME_THING = 0.3  # the IoU of two boxes around it


@dataclass(frozen=True)
class ThermalSurvey:
    """The settings of one thermal point. Like a model, it never changes and remembers nothing."""

    layout: Layout
    grading: Grading
    corrections: Corrections
    detector: Detector | None = None
    ambient_c: float | None = None
    expected: int = 1
    ambient_zone: Zone | None = None  # whose median is the ambient temperature
    line: Line | None = None  # with one, components are followed as they sway, and a finding's zone is its name
    emissivities: Mapping[str, float] = field(default_factory=dict)  # by zone
    camera_emissivity: float | None = None  # that temperatures which are already worked out were worked out with

    @classmethod
    def set_up(
        cls,
        *,
        model: Model | None = None,
        zones: Mapping[str, Sequence[float]] | None = None,
        ignore: Iterable[Sequence[float]] | None = None,
        grade: str | None = None,
        limit_c: float | None = None,
        grade_limits: Mapping[str, float] | None = None,
        ambient_c: float | None = None,
        expect: int | None = None,
        **corrections: float | None,
    ) -> ThermalSurvey:
        if model is not None and not isinstance(model, Detector):
            raise RoundsmanError(f"thermal takes a detect model; this one is {model.kind}")
        if expect is not None and model is None:
            raise RoundsmanError("--expect counts what a detect model finds, so it needs --model")
        if ambient_c is not None and not math.isfinite(ambient_c):
            raise RoundsmanError("the ambient temperature must be a number")
        layout = Layout.from_numbers(zones, ignore)
        if model:
            layout = Layout(layout.zones or model.layout.zones, layout.ignored + model.layout.ignored)
            model = replace(model, layout=layout)
        grading = Grading.chosen(grade, limit_c, grade_limits)
        return cls(layout, grading, Corrections(**corrections), model, ambient_c, expect or 1)

    def inspect(self, picture: Picture, *, explain: bool = False) -> Result:
        return inspect_picture(picture, lambda frame: self.judge(frame, explain=explain))

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        thermogram = self.corrections.apply(frame)
        if isinstance(thermogram, str):
            return Result.unknown(thermogram)
        celsius = mend(thermogram.celsius)
        given_c = self.ambient_c
        if self.ambient_zone:
            readings = thermogram.celsius[self.ambient_zone.mask(*frame.size)]
            if np.isnan(readings).mean() > MOST_UNREAD:
                return Result.unknown(f"zone {self.ambient_zone.name}: many of its pixels have no reading")
            given_c = float(np.nanmedian(readings))
        ambient = estimate_ambient(celsius) if given_c is None else Ambient(given_c, given_c)
        ambient_c = ambient.likely_c
        measured = [
            self._corrected(_measure(sought, region, celsius, thermogram), thermogram, ambient_c)
            for sought, region in self._locate(frame, celsius, ambient_c)
        ]
        findings = sorted((self._graded(each, measured, ambient_c) for each in measured), key=_rank)
        # A hot spot is not an expected component: a speck that is neither the hottest nor failing is no finding.
        findings[1:] = [f for f in findings[1:] if f.label != HOT_SPOT or f.verdict is not Verdict.UNKNOWN]
        findings = self._doubted(findings, thermogram, celsius, ambient)

        verdicts = [finding.verdict or Verdict.UNKNOWN for finding in findings]
        reasons = [
            f"{f'zone {f.zone}: ' if f.zone else ''}{f.reason}" for f in findings if f.verdict is Verdict.UNKNOWN
        ]
        unnamed = bool(self.line) and any(f.zone is None and f.label != HOT_SPOT for f in findings)
        if short := len(findings) < self.expected:
            verdicts.append(Verdict.UNKNOWN)
            reasons.append(
                f"found {len(findings)} of {self.expected} components" if findings else "no component was found"
            )
        zones = []
        for name in self.line.names if self.line else [zone.name for zone in self.layout.zones]:
            own = [finding for finding in findings if finding.zone == name]
            zones.append(ZoneResult(name, Verdict.of_whole(finding.verdict or Verdict.UNKNOWN for finding in own)))
            if not own:
                verdicts.append(Verdict.UNKNOWN)
                reasons.insert(
                    len(reasons) - (short and bool(self.line)),
                    f"zone {name}: no component was found{' for certain' * unnamed}",
                )
        others: dict[str, Any] = {"findings": tuple(findings), "zones": tuple(zones), "ambient_c": ambient_c}
        others["evidence"] = Evidence(temperature_c=thermogram.celsius) if explain else None
        if (verdict := Verdict.of_whole(verdicts)) is Verdict.UNKNOWN:
            return Result.unknown(reasons[0], **others)
        main = findings[0]
        return Result(verdict, label=main.label, score=main.score, value=main.value, unit=UNIT, **others)

    def _locate(self, frame: Frame, celsius: Celsius, ambient_c: float) -> list[tuple[Finding, Region | None]]:
        """Each component that is looked for, and its pixels if it is there."""
        if self.detector:
            seen = [f for f in self.detector.inspect(Frame(Thermogram(celsius).to_grey())).findings if f.box.area]
            names = self.line.name([f.box for f in seen], frame.size).names if self.line else [f.zone for f in seen]
            named = zip(seen, names, strict=True)
            return [(replace(each, verdict=None, zone=name), in_box(celsius, each.box)) for each, name in named]
        if self.line:
            return self._follow(self.line, frame, celsius, ambient_c)
        masks = self.layout.masks(*frame.size)
        if self.layout.zones:
            sought = [Finding(COMPONENT, None, zone.box(*frame.size), zone.name) for zone in self.layout.zones]
            return [(each, in_zone(celsius, each.box, masks[each.zone], ambient_c)) for each in sought]
        regions = hot_spots(celsius, masks[None], ambient_c) if masks[None].any() else []
        return [(Finding(HOT_SPOT, None, region.box), region) for region in regions]

    def _follow(
        self, line: Line, frame: Frame, celsius: Celsius, ambient_c: float
    ) -> list[tuple[Finding, Region | None]]:
        """Each zone is moved onto its connector. What might be either of two is measured too, without a name."""
        watched, whole = ~self.layout.ignored_mask(*frame.size), Box(0, 0, *frame.size)
        zones = {zone.name: zone.box(*frame.size) for zone in self.layout.zones}
        blobs = warm_blobs(celsius, watched, max(max(box.width, box.height) for box in zones.values()))
        naming = line.name(blobs, frame.size)
        found = [(name, blobs[at]) for at, name in enumerate(naming.names) if name or at in naming.doubtful]
        places = [(name, zones[name or line.names[0]], centres([blob])[0]) for name, blob in found]
        places += [
            (None, box, centres([box])[0] + naming.shift) for name, box in zones.items() if name not in naming.names
        ]
        located: list[tuple[Finding, Region | None]] = []
        for number, (name, zone, centre) in enumerate(places):
            x, y = np.rint(centre - centres([zone])[0]).astype(int).tolist()
            box = Box(zone.x0 + x, zone.y0 + y, zone.x1 + x, zone.y1 + y).within(whole)
            region = in_zone(celsius, box, watched, ambient_c) if box.area else None
            if number < len(found):
                # The hottest thing in the zone may be a neighbour, or a lamp behind.
                own = region and region.box.iou(found[number][1]) >= SAME_THING
                located.append(
                    (Finding(COMPONENT, None, box, name), region if own else in_box(celsius, found[number][1]))
                )
                region = None if own else region
            if region and not any(region.box.within(other).area for _, other in found):
                located.append((Finding(HOT_SPOT, None, region.box), region))
        return located

    def _corrected(self, finding: Finding, thermogram: Thermogram, ambient_c: float) -> Finding:
        """At its own emissivity. One without a name keeps the camera's."""
        own = self.emissivities.get(finding.zone or "")
        if own is None or finding.value is None:
            return finding
        readings = (finding.max_c, finding.mean_c, finding.min_c)
        corrected = with_emissivity(np.array(readings), own, thermogram, self.camera_emissivity, ambient_c)
        if isinstance(corrected, str):
            return Finding(
                finding.label, finding.score, finding.box, finding.zone, verdict=Verdict.UNKNOWN, reason=corrected
            )
        max_c, mean_c, min_c = corrected.round(2).tolist()
        return replace(finding, value=max_c, max_c=max_c, mean_c=mean_c, min_c=min_c)

    def _doubted(
        self, findings: list[Finding], thermogram: Thermogram, celsius: Celsius, ambient: Ambient
    ) -> list[Finding]:
        """What fails stays failed. What passes must do so in a sound frame, and whichever the air's temperature is."""
        unsound = frame_doubt(thermogram, celsius, self.layout, searched=not (self.detector or self.layout.zones))
        unsure = (
            f"the air may be at {ambient.likely_c:.0f} {UNIT} or at {ambient.coolest_c:.0f} {UNIT}; give the ambient"
        )

        def checked(finding: Finding) -> Finding:
            if finding.verdict is not Verdict.PASS or finding.value is None:
                return finding
            if not unsound and self.grading.grade(finding.value, ambient.coolest_c, None) in PASSING:
                return finding
            return replace(finding, verdict=Verdict.UNKNOWN, grade=None, reason=unsound or unsure)

        return list(map(checked, findings))

    def _graded(self, finding: Finding, every: Sequence[Finding], ambient_c: float) -> Finding:
        if finding.value is None:
            return finding
        # Hot spots may be anything, so they are not set against each other.
        alike = [
            f.value for f in every if f is not finding and f.label == finding.label != HOT_SPOT and f.value is not None
        ]
        like_c = statistics.median_low(alike) if alike else None
        grade = self.grading.grade(finding.value, ambient_c, like_c)
        verdict = Verdict.FAIL if grade not in PASSING else Verdict.UNKNOWN if finding.at_least else Verdict.PASS
        return replace(
            finding,
            verdict=verdict,
            grade=None if verdict is Verdict.UNKNOWN else grade,
            rise_over_ambient_k=round(finding.value - ambient_c, 2),
            rise_over_like_k=None if like_c is None else round(finding.value - like_c, 2),
        )


def _rank(finding: Finding) -> float:
    return math.inf if finding.value is None else -finding.value


def _measure(sought: Finding, region: Region | None, celsius: Celsius, thermogram: Thermogram) -> Finding:
    def unknown(reason: str) -> Finding:
        return replace(sought, verdict=Verdict.UNKNOWN, reason=reason)

    if sought.label != HOT_SPOT and np.isnan(thermogram.celsius[sought.box.slices]).mean() > MOST_UNREAD:
        return unknown("many of its pixels have no reading")
    if region is None:
        return unknown("nothing stands out from the background")
    crop, core = celsius[region.box.slices], region.core
    thin = core.sum() < LEAST_CORE_PX
    small = region.mask.sum() < LEAST_SPOT_PX if sought.label == HOT_SPOT else thin
    body = region.mask if thin else core
    row, column = np.unravel_index(
        np.where(body if region.before_hotter else region.mask, crop, -np.inf).argmax(), crop.shape
    )
    max_c, reason = round(float(crop[row, column]), 2), None
    if small:
        reason = f"it is under 5 x 5 pixels, so its {max_c:.1f} {UNIT} reads low; move closer"
        if sought.label != HOT_SPOT:
            return unknown(reason)
    if crop[row, column] >= thermogram.saturation_c:
        reason = f"the sensor is saturated, so it is at least {max_c:.1f} {UNIT}; use a higher range"
    contour = max(
        cv2.findContours(region.mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len
    )
    outline = cv2.approxPolyDP(contour, 0.5, True)[:, 0] + (region.box.x0 + 0.5, region.box.y0 + 0.5)
    return replace(
        sought,
        box=region.box,
        value=max_c,
        unit=UNIT,
        max_c=max_c,
        mean_c=round(float(crop[body].mean()), 2),
        min_c=round(float(crop[body].min()), 2),
        hottest_px=(region.box.x0 + int(column), region.box.y0 + int(row)),
        area_px=int(region.mask.sum()),
        outline=tuple(map(tuple, outline.tolist())),
        at_least=bool(reason) or None,
        reason=reason,
    )


def read_thermal(picture: Picture, *, explain: bool = False, **settings: Any) -> Result:
    """Read one thermal frame: a path, bytes or an array of °C. `settings` are those of `ThermalSurvey.set_up`."""
    return ThermalSurvey.set_up(**settings).inspect(picture, explain=explain)
