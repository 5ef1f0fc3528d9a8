"""Reading the rows of numerals on a face, and the units beside them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from roundsman.frames.frame import Pixels
from roundsman.inspections.gauge.finder import FACE_MIDDLE, FACE_RADIUS, FACE_SIZE, Face, Maps, in_face
from roundsman.inspections.gauge.lettering import Patch, find_text, read_number, read_text
from roundsman.inspections.gauge.needle import Needle
from roundsman.inspections.gauge.numerals import LEAST_SCORE, ROW_WIDTH, Numeral, Row, best_row
from roundsman.inspections.gauge.polar import Floats, apply, near, peaks, square
from roundsman.inspections.gauge.ring import WIDE_SWEEP_DEG, Ring, major_ticks
from roundsman.inspections.gauge.units import convertible, takes_prefix, units_in

NUMERAL_HEAT, SURE_HEAT = 0.13, 0.35
MOST_NUMERALS = 32
SETTLED_SCORE = 3.5  # a row this good is not looked for again, another way up
SURE_SECOND_ROW = 3.3
LATER_WAY_COST = 0.3  # to a row's score, for each likelier way up
LEAST_CONFIDENCE = 0.35
CUT_SHORT = 0.5  # what is left of the confidence in a reading that a wider crop lengthens
UNIT_CONFIDENCE = 0.6
MOST_WORDS = 16
SAME_WAY_DEG = 12  # the recogniser does not mind print that leans this much


@dataclass(frozen=True)
class Print:
    """What could be read on a face."""

    rows: tuple[Row, ...]  # at most two, the outer first
    units: tuple[str, ...]
    unread_outside: bool  # another row of numerals shows outside those that were read
    unread_inside: bool


def read_print(face: Face, maps: Maps, ring: Ring, needle: Needle) -> Print:
    """Tries one way up after another, until the numerals are accounted for."""
    numerals, heats = _numerals(maps, ring)
    sure = [numeral for numeral, heat in zip(numerals, heats, strict=True) if heat > SURE_HEAT]
    readings: dict[float | str, list[Numeral]] = {}
    rows: list[tuple[Row, float | str]] = []
    settled: list[Row] = []
    for way in _ways_up(ring):
        pending = [
            numeral
            for numeral in (numerals if len(readings) < 2 else sure)
            if all(abs(numeral.radius - row.radius) > ROW_WIDTH for row in settled)
        ]
        readings[way] = [read for numeral in _left_over(pending, settled) if (read := _read(face, numeral, way))]
        rows = _best_two(readings, sure)
        settled = [row for row, _ in rows if row.score > max(SETTLED_SCORE, 0.7 * len(row.values))]
        if len(readings) == 1:  # numerals that follow the ring can half be read as if they were upright
            settled = [row for row in settled if _passed_over(row, sure) < 2]
        if len(settled) == 2 or (settled and not _unread_radii(sure, settled)):
            break
    found = sorted((row for row, _ in rows), key=lambda row: -row.radius)
    radii = _unread_radii(sure, found) if found else []
    up = next((way for _, way in rows if isinstance(way, float)), next(_ways_up(ring)))
    return Print(
        tuple(found),
        _units(face, float(up), found, needle),
        unread_outside=any(radius > found[0].radius for radius in radii),
        unread_inside=any(radius < found[-1].radius for radius in radii),
    )


def _unread_radii(sure: Sequence[Numeral], rows: Sequence[Row]) -> list[float]:
    """Where three numerals or more stand by their ticks at one radius, apart from the rows that were read."""
    left = [each.radius for each in _left_over(sure, rows) if each.ticked]
    left = [radius for radius in left if all(abs(radius - row.radius) > 1.5 * ROW_WIDTH for row in rows)]
    return [radius for radius in left if sum(abs(radius - other) < ROW_WIDTH for other in left) >= 3]


def _ways_up(ring: Ring) -> Iterator[float | str]:
    """The ways that the numerals may stand, the likeliest first. A scale's gap is usually at the bottom."""
    middle = float(near(ring.middle_deg))
    wide = ring.sweep_deg > WIDE_SWEEP_DEG
    ups = (middle, 0, middle + 90, middle - 90, middle + 180) if wide else (0, middle, middle + 45, middle - 45)
    tried: list[float] = []
    for up in ups:
        if all(abs(near(up - other)) > SAME_WAY_DEG for other in tried):
            tried.append(up)
            yield float(up)
            if len(tried) == 1:
                yield "outwards"


def _read(face: Face, numeral: Numeral, way: float | str) -> Numeral | None:
    """Read tight, where a digit may be cut off, and wide, where a tick may pass for one."""
    ups = [way] if isinstance(way, float) else [numeral.angle_deg]
    if isinstance(way, str) and abs(near(numeral.angle_deg)) > 100:  # some makers turn the lowest ones over
        ups.append(numeral.angle_deg + 180)
    patch = numeral.patch
    (text, confidence), up = max(((read_number(face.pixels, patch, up), up) for up in ups), key=lambda read: read[0][1])
    if confidence < LEAST_CONFIDENCE:
        return None
    wider = replace(patch, width=1.25 * patch.width + 0.8 * patch.height, height=1.1 * patch.height)
    longer, wide_confidence = read_number(face.pixels, wider, up)
    digits, more = (re.sub(r"\D", "", each) for each in (text, longer))
    if more != digits and more.strip("0") == digits.strip("0") and digits in more and wide_confidence > 0.8:
        confidence *= CUT_SHORT  # no tick looks like a nought
    readings = tuple(each for each in ((text, confidence), (longer, wide_confidence)) if each[1] > LEAST_CONFIDENCE)
    return replace(numeral, readings=readings) if readings else None


def _left_over(numerals: Sequence[Numeral], rows: Sequence[Row]) -> list[Numeral]:
    used = {id(numeral.patch) for row in rows for numeral in row.numerals}
    return [numeral for numeral in numerals if id(numeral.patch) not in used]


def _explains(row: Row, sure: Sequence[Numeral]) -> bool:
    """Three misread numerals can agree by chance, but then they leave most of their neighbours out."""
    return row.score >= min(LEAST_SCORE + 0.3 * _passed_over(row, sure), 4)


def _passed_over(row: Row, sure: Sequence[Numeral]) -> int:
    return sum(abs(numeral.radius - row.radius) < ROW_WIDTH for numeral in _left_over(sure, [row]))


def _go_together(first: Row, second: Row) -> bool:
    """Two scales measure one thing, so their paces stand as two units do. A long row needs no such proof."""
    return second.score > SURE_SECOND_ROW or convertible(second.pace / first.pace)


def _contradict(first: Row, second: Row) -> bool:
    values = {id(numeral.patch): value for numeral, value in zip(first.numerals, first.values, strict=True)}
    pairs = zip(second.numerals, second.values, strict=True)
    return sum(values.get(id(numeral.patch), value) != value for numeral, value in pairs) > 1


def _best_two(readings: dict[float | str, list[Numeral]], sure: Sequence[Numeral]) -> list[tuple[Row, float | str]]:
    rows: list[tuple[Row, float | str]] = []
    for _ in range(2):
        options = []
        for rank, (way, numerals) in enumerate(readings.items()):
            free = _left_over(numerals, [row for row, _ in rows])
            free = [each for each in free if all(abs(each.radius - row.radius) > ROW_WIDTH for row, _ in rows)]
            if (row := best_row(free)) and (_go_together(rows[0][0], row) if rows else _explains(row, sure)):
                options.append((row.score - LATER_WAY_COST * rank, row, way))
        if options:
            options.sort(key=lambda option: -option[0])
            score, row, way = options[0]
            if any(other > score - 0.5 and _contradict(row, rival) for other, rival, _ in options[1:]):
                break
            rows.append((row, way))
    return rows


def numeral_patches(maps: Maps, least_heat: float) -> list[tuple[Patch, float]]:
    """Where the network sees numerals, each with its heat; the likeliest first."""
    found = []
    for cell, heat in zip(*peaks(maps.numeral, least_heat), strict=True):
        x, y = np.clip(np.round(cell).astype(int), 0, len(maps.numeral) - 1)
        width, height = (24 * float(np.exp(size[y, x])) for size in (maps.numeral_width, maps.numeral_height))
        found.append((Patch(in_face(cell), width, height), float(heat)))
    return found


def _numerals(maps: Maps, ring: Ring) -> tuple[list[Numeral], list[float]]:
    """Every place where a numeral may be, tied to its tick."""
    ticks, tick_heats = major_ticks(maps)
    tick_angles, tick_radii = ring.angles(ticks), ring.radii(ticks)
    numerals, heats = list[Numeral](), []
    for patch, heat in numeral_patches(maps, NUMERAL_HEAT):
        centre, width, height = patch.centre, patch.width, patch.height
        angle, radius = float(ring.angles(centre)), float(ring.radii(centre))
        if not 0.3 < radius < 1.6 or abs(angle - ring.middle_deg) > ring.sweep_deg / 2 + 35:
            continue
        if any(np.linalg.norm(other.patch.centre - centre) < 0.45 * other.patch.width for other in numerals):
            continue
        turn = np.radians(angle - ring.middle_deg)
        depth = float(abs(width * np.sin(turn)) + abs(height * np.cos(turn))) / 2 / ring.radius
        # A wide numeral is often set off its tick, to clear its neighbours.
        play = 2 + 0.2 * np.degrees(width / (radius * ring.radius))
        if len(ticks) and np.linalg.norm(ticks - centre, axis=1).min() < 0.5 * height and heat < SURE_HEAT:
            continue  # a bold tick
        gaps = np.maximum(np.abs(tick_radii - radius) - depth - 0.1, 0)
        costs = ((tick_angles - angle) / play) ** 2 + (gaps / 0.07) ** 2 - 2 * np.log(tick_heats)
        ticked = bool(len(costs) and costs.min() < 8)
        angle = float(tick_angles[costs.argmin()]) if ticked else angle
        numerals.append(Numeral(patch, angle, radius, depth, ticked))
        heats.append(heat)
    return numerals[:MOST_NUMERALS], heats[:MOST_NUMERALS]


def lines_of_print(face: Face, up_deg: float) -> tuple[Pixels, Floats, list[Patch]]:
    """The face stood upright, the map that does so, and the short lines of print on it, the tallest first."""
    turn = np.asarray(cv2.getRotationMatrix2D(tuple(FACE_MIDDLE), up_deg, 1), float)
    upright = np.asarray(cv2.warpAffine(face.pixels, turn, (FACE_SIZE,) * 2, borderMode=cv2.BORDER_REPLICATE), np.uint8)
    patches = [
        patch
        for patch in find_text(upright)
        if np.linalg.norm(patch.centre - FACE_MIDDLE) < 1.1 * FACE_RADIUS and patch.width < 7 * patch.height
    ]
    return upright, square(turn), sorted(patches, key=lambda patch: -patch.height)


def _units(face: Face, up_deg: float, rows: Sequence[Row], needle: Needle) -> tuple[str, ...]:
    upright, turn, patches = lines_of_print(face, up_deg)
    taken = apply(turn, np.reshape([numeral.patch.centre for row in rows for numeral in row.numerals], (-1, 2)))
    shaft = apply(turn, needle.root + np.outer(np.linspace(-0.5, 1, 40), needle.tip - needle.root))
    patches = [each for each in patches if not (np.linalg.norm(taken - each.centre, axis=1) < each.height / 2).any()]
    found = []
    for patch in patches[:MOST_WORDS]:
        text, confidence = read_text(upright, patch)
        # "MPa" with its M under the needle reads as "Pa".
        before = patch.centre - (patch.width / 2 + patch.height / 4, 0)
        hidden = np.linalg.norm(shaft - before, axis=1).min() < patch.height / 2 + 0.06 * FACE_RADIUS
        if confidence > UNIT_CONFIDENCE:
            found += [unit for unit in units_in(text) if not (hidden and takes_prefix(unit))]
    return tuple(found)
