"""Reading the gauges in any photo, with no set-up."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Picture
from roundsman.geometry import Layout
from roundsman.inspections.detect.model import Detector
from roundsman.inspections.gauge import findings
from roundsman.inspections.gauge.choice import Hints
from roundsman.inspections.gauge.dial import NO_DIAL, Dial, dials_in, read_dial, read_dials
from roundsman.inspections.gauge.finder import faces_in
from roundsman.inspections.gauge.polar import apply, heading
from roundsman.inspections.gauge.ring import WIDE_SWEEP_DEG
from roundsman.inspections.model import Model, inspect_picture
from roundsman.result import Evidence, Finding, Result, Verdict
from roundsman.vision.quality import unusable


def read_gauges(
    picture: Picture,
    *,
    scale_range: tuple[float, float] | None = None,
    unit: str | None = None,
    zones: Mapping[str, Sequence[float]] | None = None,
    ignore: Iterable[Sequence[float]] | None = None,
    model: Model | None = None,
    explain: bool = False,
) -> Result:
    """Read every dial in a path, bytes, a PIL image or an RGB array. Each is a finding, the largest first.

    `scale_range` gives the values at the scale's first and last tick, clockwise, for a dial whose numerals cannot be
    read. `unit` names the unit, and picks that scale of two. Each of the `zones` names the largest dial in it, and
    other dials are left out, as are those in an area to `ignore`. A detect `model` finds the dials in place of the
    built-in finder. With `explain`, the result carries its evidence.
    """
    hints, detector = Hints(scale_range, unit), as_finder(model) if model else None
    bits = detector.teaching.bits if detector else None
    layout = Layout.from_numbers(zones, ignore)
    return inspect_picture(picture, lambda frame: _judge(frame, hints, layout, detector, explain), bits=bits)


def as_finder(model: Model) -> Detector:
    if not isinstance(model, Detector):
        raise RoundsmanError(f"gauge takes a detect model; this one is {model.kind}")
    return model


def _judge(frame: Frame, hints: Hints, layout: Layout, detector: Detector | None, explain: bool) -> Result:
    if cause := unusable(frame.pixels):
        return Result.unknown(cause)
    if detector is None:
        dials = read_dials(frame.pixels, hints)
    elif (seen := detector.judge(frame)).verdict is Verdict.UNKNOWN and not seen.findings:
        return seen
    else:
        faces = faces_in(frame.pixels, [(each.box, each.score or 0.0) for each in seen.findings])
        dials = [read_dial(frame.pixels, face, hints) for face in faces]
    if layout.zones:
        held = {zone: inside[0] for zone in layout.zones if (inside := dials_in(dials, layout, zone, frame.size))}
        dials, empty = list(held.values()), [zone for zone in layout.zones if zone not in held]
        found = sorted((_finding(held[zone], frame, zone.name) for zone in held), key=lambda each: -each.box.area)
        counted = found = found + [findings.unread(zone.box(*frame.size), NO_DIAL, zone.name) for zone in empty]
    elif dials := dials_in(dials, layout, None, frame.size):
        found = [_finding(dial, frame) for dial in dials]
        # The photo is of its largest dial: one in the background that cannot be read does not spoil it.
        counted = [found[0], *(each for each in found if each.verdict is not Verdict.UNKNOWN)]
    else:
        return Result.unknown(NO_DIAL)
    verdict = Verdict.of_whole(each.verdict or Verdict.UNKNOWN for each in counted)
    return findings.result_of(found, verdict, findings.joined([_evidence(dial) for dial in dials]) if explain else None)


def _finding(dial: Dial, frame: Frame, zone: str | None = None) -> Finding:
    outline = dial.face.outline
    if dial.reading and dial.scale:
        return findings.read(outline.box(*frame.size), dial.reading, dial.scale, outline.score, zone)
    return findings.unread(outline.box(*frame.size), str(dial.cause), zone)


def _evidence(dial: Dial) -> Evidence:
    matrix, ring = dial.face.matrix, dial.ring
    if ring is None:
        return Evidence(lines=(findings.line(dial.face.outline.points, closed=True),))
    last_deg = ring.start_deg + 360 if ring.sweep_deg > WIDE_SWEEP_DEG else ring.end_deg
    circle = ring.centre + ring.radius * heading(np.linspace(ring.start_deg, last_deg, 90))
    lines, captions = [findings.line(apply(matrix, circle))], []
    for angle in dial.scale.angles_deg if dial.scale else ():
        tick = ring.points(np.array(angle)) + np.outer([-0.07, 0.07], heading(angle)) * ring.radius
        lines.append(findings.line(apply(matrix, tick)))
    for numeral in dial.row.numerals if dial.row else ():
        if dial.scale is None:
            break
        marks = np.abs(np.array(dial.scale.angles_deg) - numeral.angle_deg)
        place = ring.points(np.array(numeral.angle_deg)) + heading(numeral.angle_deg) * ring.radius * 0.2
        captions.append((findings.point(apply(matrix, place)), f"{dial.scale.values[int(marks.argmin())]:.4g}"))
    if dial.needle:
        shaft = np.array([dial.needle.root, ring.crossing(dial.needle.root, dial.needle.direction)])
        lines.append(findings.line(apply(matrix, shaft), emphasis=True))
    return Evidence(lines=tuple(lines), captions=tuple(captions))
