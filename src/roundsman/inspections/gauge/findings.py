"""Readings as results, with what a drawing shows of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roundsman.geometry import Box, Point
from roundsman.inspections.gauge.polar import Floats
from roundsman.inspections.gauge.scale import Reading, Scale
from roundsman.result import Evidence, Finding, Line, Result, Verdict, ZoneResult


def unread(box: Box, cause: str, zone: str | None = None) -> Finding:
    return Finding("dial", None, box, zone, verdict=Verdict.UNKNOWN, reason=cause)


def read(box: Box, reading: Reading, scale: Scale, score: float, zone: str | None = None) -> Finding:
    finding = Finding(
        None,
        None if reading.value is None else score,
        box,
        zone,
        reading.value,
        scale.unit,
        reading.uncertainty,
        verdict=Verdict.PASS,
    )
    if reading.off_scale is None:
        return finding
    side = "below" if reading.off_scale == "under-range" else "above"
    reason = f"the needle is {side} the scale of {scale.description}"
    return replace(finding, label=reading.off_scale, verdict=Verdict.FAIL, reason=reason)


def result_of(findings: Sequence[Finding], verdict: Verdict, evidence: Evidence | None) -> Result:
    """The first finding is the main one."""
    main = findings[0]
    cause = next(finding for finding in findings if finding.verdict is verdict)
    reason = f"{cause.zone}: {cause.reason}" if cause.zone and cause.reason else cause.reason
    zones = tuple(ZoneResult(each.zone, each.verdict or verdict, each.score) for each in findings if each.zone)
    shown = tuple(
        replace(each, verdict=None, reason=None) if each is cause and len(findings) == 1 else each for each in findings
    )
    result = Result(verdict, reason, findings=shown, zones=zones, evidence=evidence)
    if Verdict.UNKNOWN in (verdict, main.verdict):
        return result
    return replace(result, label=main.label, score=main.score, value=main.value, unit=main.unit)


def line(points: Floats, *, closed: bool = False, emphasis: bool = False) -> Line:
    return Line(tuple(point(each) for each in points), closed, emphasis)


def point(coordinates: Floats) -> Point:
    x, y = np.asarray(coordinates, float).tolist()
    return x, y


def joined(parts: Sequence[Evidence]) -> Evidence:
    lines = tuple(each for part in parts for each in part.lines)
    return Evidence(lines=lines, captions=tuple(each for part in parts for each in part.captions))
