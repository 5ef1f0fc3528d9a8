"""From a row of numerals, or from a given range, to the marks of a whole scale."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from roundsman.frames.frame import to_grey
from roundsman.inspections.gauge.finder import Face, Maps
from roundsman.inspections.gauge.numerals import STEADY, Row, paces
from roundsman.inspections.gauge.polar import Floats, UnclearError, rays, sample
from roundsman.inspections.gauge.ring import Ring, major_ticks
from roundsman.inspections.gauge.scale import Scale

# One standard deviation of a mark's angle, by how it was found.
TICK_DOUBT_DEG, NUMERAL_DOUBT_DEG = 0.4, 1.5
OFF_LINE_DEG = 2.0  # a mark further than this from the line through the others is not on it
END_PLAY_DEG = 6  # the ends of the ring are found this well
DIVISIONS = (2, 3, 4, 5, 6, 8, 10, 15, 20, 25)


class Mark(NamedTuple):
    angle_deg: float
    value: float
    doubt_deg: float


def scale_from_row(face: Face, maps: Maps, ring: Ring, row: Row, *, outer: bool) -> Scale:
    marks = [
        Mark(numeral.angle_deg, value, TICK_DOUBT_DEG if numeral.ticked else NUMERAL_DOUBT_DEG)
        for numeral, value in zip(row.numerals, row.values, strict=True)
    ]
    ticks = ring.angles(major_ticks(maps)[0])
    marks, linear = _straightened(_with_zero(marks))
    if np.diff([mark.angle_deg for mark in marks]).min() < OFF_LINE_DEG:
        raise UnclearError("the numerals do not fit the ticks")
    steps = np.round(np.diff(row.values), 9).tolist()
    step = min(steps, key=lambda each: (-Counter(steps)[each], each))
    marks = _filled(marks, step, ticks, linear)
    for side in (-1, 1):
        marks = _extended(marks[::side], side * step, ticks, ring, linear)[::side]
    if not linear:
        marks = _subdivided(face, ring, marks, outer)
    elif len(marks) > 3:
        marks = [marks[0], *_first_division(face, ring, marks, outer), *marks[1:]]
    return _scale(marks)


def scale_from_range(maps: Maps, ring: Ring, low: float, high: float) -> Scale:
    """With no numerals to go by, the range is laid between the end ticks, if those between them are evenly spaced."""
    if not ring.ends_seen:
        raise UnclearError("neither the numerals nor the ends of the scale can be made out")
    places, heats = major_ticks(maps)
    ticks = ring.angles(places[np.abs(ring.radii(places) - 1) < 0.12])
    heats = heats[np.abs(ring.radii(places) - 1) < 0.12]
    start, end = (_snapped(angle, ticks, 3) or angle for angle in (ring.start_deg, ring.end_deg))
    inner = (ticks > start + 5) & (ticks < end - 5)
    for count in range(2, 17):
        expected = np.linspace(start, end, count + 1)[1:-1]
        off = np.abs(ticks[inner, None] - expected)
        fits = off < 0.012 * (end - start)
        if inner.any() and fits.any(0).mean() > 0.65 and np.average(fits.any(1), weights=heats[inner]) > 0.75:
            doubt = float(np.hypot(2 * TICK_DOUBT_DEG, off[fits].mean()))
            return _scale([Mark(start, low, doubt), Mark(end, high, doubt)])
    raise UnclearError("the numerals cannot be read, and the ticks do not show that the scale is even")


def _scale(marks: list[Mark]) -> Scale:
    angles, values, doubts = (
        tuple(round(float(number), 9) + 0.0 for number in each) for each in zip(*marks, strict=True)
    )
    return Scale(angles, values, doubts)


def _snapped(angle: float, ticks: Floats, within: float) -> float | None:
    close = ticks[np.abs(ticks - angle) < within]
    return float(close[np.abs(close - angle).argmin()]) if len(close) else None


def _with_zero(marks: list[Mark]) -> list[Mark]:
    """A compound gauge may change its pace at zero, so a zero that the needle hides is put back."""
    above = [mark for mark in marks if mark.value > 0]
    below = [mark for mark in marks if mark.value < 0]
    if len(above) < 2 or not below or len(above) + len(below) < len(marks):
        return marks
    first, second = above[:2]
    angle = first.angle_deg - first.value * (second.angle_deg - first.angle_deg) / (second.value - first.value)
    zero = Mark(angle, 0.0, 2 * max(first.doubt_deg, second.doubt_deg))
    return [*below, zero, *above] if angle > below[-1].angle_deg + OFF_LINE_DEG else marks


def _straightened(marks: list[Mark]) -> tuple[list[Mark], bool]:
    """On an even scale, marks that were tied to no tick or to the wrong one are put back on the line."""
    angles, values, doubts = np.array(marks).T
    first, second = np.triu_indices(len(marks), 1)
    slopes = (angles[second] - angles[first]) / (values[second] - values[first])
    misses = np.abs(angles[first, None] + slopes[:, None] * (values - values[first, None]) - angles)
    allowed = OFF_LINE_DEG * min(np.ptp(angles) / 180 + 0.2, 1) + 2 * (doubts - TICK_DOUBT_DEG)
    on_line = (misses < allowed)[np.minimum(misses / allowed, 1).sum(1).argmin()]
    if on_line.sum() < max(3, 0.65 * len(marks)):
        return marks, False
    line = np.polyval(np.polyfit(values[on_line], angles[on_line], 1, w=1 / doubts[on_line]), values)
    scatter = float(np.sqrt(np.average((line - angles)[on_line] ** 2, weights=doubts[on_line] ** -2)))
    inside = (values > values[on_line].min()) & (values < values[on_line].max())
    straight = []
    for mark, expected, fits, between in zip(marks, line, on_line, inside, strict=True):
        if mark.doubt_deg == TICK_DOUBT_DEG and fits:
            straight.append(mark._replace(doubt_deg=float(np.hypot(TICK_DOUBT_DEG, scatter / 2))))
        elif fits or between:
            straight.append(Mark(expected, mark.value, float(np.hypot(doubts[on_line].min(), scatter))))
        else:  # a short first division, or a crowded end
            straight.append(mark._replace(doubt_deg=float(np.hypot(mark.doubt_deg, (mark.angle_deg - expected) / 6))))
    allowance = np.where(values == values[0], 0.1, 0.06) * np.ptp(angles)  # a stop pin moves the first mark most
    return straight, bool((np.abs(line - angles) < allowance)[~inside].all())


def _filled(marks: list[Mark], step: float, ticks: Floats, linear: bool) -> list[Mark]:
    """Adds the ticks whose numerals were hidden or misread."""
    filled = marks[:1]
    for before, after in pairwise(marks):
        count = (after.value - before.value) / step
        if count > 1.5 and abs(count - round(count)) < 1e-6:
            pitch = (after.angle_deg - before.angle_deg) / count
            for index in range(1, round(count)):
                angle = _snapped(before.angle_deg + index * pitch, ticks, OFF_LINE_DEG if linear else 0.3 * pitch)
                if angle is not None and filled[-1].angle_deg < angle < after.angle_deg:
                    filled.append(Mark(angle, before.value + index * step, 1.5 * TICK_DOUBT_DEG))
        filled.append(after)
    return filled


def _extended(marks: list[Mark], step: float, ticks: Floats, ring: Ring, linear: bool) -> list[Mark]:
    """Carries the marks on past the last, to the end of the ring. With a negative step they run anticlockwise."""
    marks, side = list(marks), float(np.sign(step))
    end = ring.end_deg if side > 0 else ring.start_deg
    while True:
        last, before = marks[-1], marks[max(len(marks) - 3, 0) if linear else -2]
        pitch = (last.angle_deg - before.angle_deg) / (last.value - before.value) * step
        if abs(pitch) < 2 * OFF_LINE_DEG:
            return marks
        room = (end - last.angle_deg) / pitch
        if room * abs(pitch) < END_PLAY_DEG or (last.value == 0 and room < 0.4):
            return marks
        doubt = last.doubt_deg + (0.3 if linear else 0.1 * abs(pitch))
        tick = _snapped(last.angle_deg + pitch, ticks, 1.5 * OFF_LINE_DEG if linear else 0.3 * abs(pitch))
        to_zero = abs(last.value + step) < 1e-9
        if to_zero and 0.6 < room < 1.15 and ring.ends_seen:
            marks.append(Mark(_snapped(end, ticks, 3) or end, 0.0, doubt + abs((1 - room) * pitch) / 6))
        elif tick is not None and room > 0.65:
            marks.append(Mark(tick, last.value + step, doubt))
        elif ring.is_endless:
            return marks
        elif room > 0.9:
            marks.append(Mark(last.angle_deg + pitch, last.value + step, doubt + 0.5))
        else:
            share = 0.5 if abs(room - 0.5) < 0.15 else np.floor(room * 5 + 0.4) / 5
            return (
                marks
                if share == 0
                else [*marks, Mark(last.angle_deg + share * pitch, last.value + share * step, doubt)]
            )


def _bend_doubts(marks: list[Mark]) -> list[float]:
    """For each division, how far a crooked scale may stray from the straight line across it, in degrees."""
    angles, values, _ = np.array(marks).T
    bends = np.abs(np.diff(np.log(paces(angles.tolist(), values.tolist()))))
    bends = np.where(values[1:-1] == 0, 0, np.maximum(bends - STEADY / 2, 0))
    return [float(each) for each in np.diff(angles) * np.maximum(np.r_[bends, 0], np.r_[0, bends]) / 12]


def _subdivided(face: Face, ring: Ring, marks: list[Mark], outer: bool) -> list[Mark]:
    """On a crooked scale the minor ticks become marks too, in each division where all of them can be counted."""
    fine = marks[:1]
    for (before, after), bend in zip(pairwise(marks), _bend_doubts(marks), strict=True):
        angle, value, doubt = (np.array(before) + after) / 2
        minors = _minor_marks(face, ring, before, after) if outer else []
        fine += [*(minors or [Mark(angle, value, float(np.hypot(doubt, bend)))]), after]
    return fine


def _first_division(face: Face, ring: Ring, marks: list[Mark], outer: bool) -> list[Mark]:
    """Where a stop pin has moved the first mark up, the ticks after it keep the pace of the rest of the scale."""
    first, second, later = marks[0], marks[1], marks[3]
    pace = (later.value - second.value) / (later.angle_deg - second.angle_deg)
    short = first.angle_deg - (second.angle_deg - (second.value - first.value) / pace)
    if not OFF_LINE_DEG < short < (second.angle_deg - first.angle_deg) / 2:
        return []
    minors = _minor_marks(face, ring, first, second) if outer else []
    gaps = [np.diff(_minor_ticks(face, ring, *division)) for division in ((first, second), (second, marks[2]))]
    if outer and not minors and min(map(len, gaps)) > 2:
        squeeze = (second.angle_deg - first.angle_deg) / (second.angle_deg - first.angle_deg + short)
        if np.median(gaps[0]) / np.median(gaps[1]) < (1 + squeeze) / 2:
            return []  # this maker squeezed the whole division
    return minors or [
        Mark(first.angle_deg + short, first.value + 2 * short * pace, float(np.hypot(second.doubt_deg, short / 4)))
    ]


def _minor_ticks(face: Face, ring: Ring, before: Mark, after: Mark) -> Floats:
    angles = np.arange(before.angle_deg - 2, after.angle_deg + 2, 0.1)
    band = ring.points(angles) + rays(np.zeros(2), angles, np.arange(-3, 4))
    ink = sample(to_grey(face.pixels).astype(np.float32), band).mean(0, keepdims=True)
    ink = (cv2.GaussianBlur(ink, (0, 0), 8) - cv2.GaussianBlur(ink, (0, 0), 2))[0]
    ink *= np.sign(np.interp([before.angle_deg, after.angle_deg], angles, ink).sum())
    found = angles[1:-1][(ink[1:-1] > ink[:-2]) & (ink[1:-1] >= ink[2:]) & (ink[1:-1] > 0.25 * np.percentile(ink, 95))]
    return np.asarray(found[(found > before.angle_deg + 0.8) & (found < after.angle_deg - 0.8)])


def _minor_marks(face: Face, ring: Ring, before: Mark, after: Mark) -> list[Mark]:
    """The ticks on the ring between two marks, if they make a round number of smoothly spaced divisions."""
    minors = _minor_ticks(face, ring, before, after)
    gaps = np.diff([before.angle_deg, *minors, after.angle_deg])
    if len(gaps) not in DIVISIONS or np.abs(np.diff(np.log(gaps))).max() > 0.35:
        return []
    values = np.linspace(before.value, after.value, len(gaps) + 1)[1:-1]
    return [
        Mark(angle, value, max(before.doubt_deg, after.doubt_deg)) for angle, value in zip(minors, values, strict=True)
    ]
