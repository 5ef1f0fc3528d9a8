"""Making a dial's numerals agree: the run of values that best explains what was read around the ring.

Each numeral may stand for several values, since points and minus signs get lost and invented. A row is a path through
those values that rises clockwise in round steps at a steady pace, so a numeral that was misread has no place in it.
"""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from roundsman.inspections.gauge.lettering import Patch

# What a numeral counts for when it has to be amended to fit. As printed, it counts 1.
LOST_POINT, INVENTED_POINT = 0.65, 0.4
LOST_MINUS, INVENTED_MINUS = 0.85, 0.7
LEADING_ZERO = 1.4  # "0.5", and "05" nearly as well, proves that the scale has decimals
STEP_RATIOS = (1, 2, 3, 4, 1.5, 2.5, 5)
STEADY = 0.1  # log ratio of two neighbouring paces that still counts as linear
MOST_BEND = 1.0  # the same, on the most crooked scales
ROW_WIDTH = 0.11  # in ring radii: numerals further apart than this likely belong to two scales
LONE_ONE = 0.6  # any stroke reads as "1", a tick included
LEAST_APART_DEG = 5
LEAST_SCORE = 2.0
CLEAR_MARGIN = 0.45  # by which a row must beat itself with the decimal point moved


@dataclass(frozen=True)
class Numeral:
    patch: Patch
    angle_deg: float  # of its tick, or of its own middle when it has none
    radius: float  # with the ring at 1
    depth: float  # half its extent along the radius, in the same unit
    ticked: bool
    readings: tuple[tuple[str, float], ...] = ()  # each text that it was read as, with the confidence

    @cached_property
    def meanings(self) -> dict[float, float]:
        """The values that it may stand for, each with the support that it gives."""
        supports: dict[float, float] = {}
        for text, confidence in self.readings:
            for value, share in _meanings(text).items():
                supports[value] = max(supports.get(value, 0), share * confidence)
        return supports


@dataclass(frozen=True)
class Row:
    """The numerals of one scale, clockwise."""

    numerals: tuple[Numeral, ...]
    values: tuple[float, ...]
    score: float

    @property
    def radius(self) -> float:
        return sum(numeral.radius for numeral in self.numerals) / len(self.numerals)

    @property
    def pace(self) -> float:
        return statistics.median(paces([numeral.angle_deg for numeral in self.numerals], self.values))

    @property
    def point_is_clear(self) -> bool:
        """Whether the numerals speak clearly against the same row ten times larger or smaller."""

        def support(factor: float) -> float:
            pairs = zip(self.numerals, self.values, strict=True)
            return sum(numeral.meanings.get(round(value * factor, 9), 0) for numeral, value in pairs)

        return support(1) - max(support(10), support(0.1)) >= CLEAR_MARGIN


def _meanings(text: str) -> dict[float, float]:
    found = re.fullmatch(r"(?:\.?(-+))?(\.?)(\d+)(?:\.+(\d+))?[-.]*", text)
    if not found or len(found[3] + (found[4] or "")) > 6:
        return {}
    minus, bare_point, whole, decimals = found[1], found[2], found[3], found[4] or ""
    digits = whole + decimals
    if not int(digits):
        return {0.0: 1 if len(whole) == 1 else 0.3}
    if bare_point and not decimals:
        sizes = {float(f"0.{digits}"): 1.0, float(f"0.{digits[1:]}" if digits[0] == "0" else digits): LOST_POINT}
    elif digits[0] == "0":
        sizes = {float(f"0.{digits[1:]}"): LEADING_ZERO if decimals else 1.2}
    elif decimals:
        sizes = {float(f"{whole}.{decimals}"): 1.0, float(digits): INVENTED_POINT}
    else:
        sizes = {float(digits): LONE_ONE if digits == "1" else 1.0}
        if len(digits) in (2, 3):
            sizes[int(digits) / 10] = LOST_POINT
    signs = {-1: 1.0, 1: INVENTED_MINUS} if minus else {1: 1.0, -1: LOST_MINUS}
    return {sign * size: a * b for size, a in sizes.items() for sign, b in signs.items()}


def best_row(numerals: Sequence[Numeral]) -> Row | None:
    """The best path of three numerals or more, by dynamic programming over its last two."""
    ordered = sorted(numerals, key=lambda numeral: numeral.angle_deg)
    nodes = [(numeral, value, support) for numeral in ordered for value, support in numeral.meanings.items()]
    ending: list[list[Row]] = []
    for numeral, value, support in nodes:
        rows = []
        for (before, earlier, first_support), paths in zip(nodes, ending, strict=False):
            if earlier < value and (gain := support - _out_of_line(before, numeral)) > 0:
                start = Row((before, numeral), (earlier, value), first_support + gain)
                rows.append(max([start, *_continued(paths, numeral, value, gain)], key=_rank))
        ending.append(rows)
    best = max((row for rows in ending for row in rows if len(row.values) > 2), key=_rank, default=None)
    return best if best and best.score >= LEAST_SCORE else None


def paces(angles_deg: Sequence[float], values: Sequence[float]) -> list[float]:
    """Value per degree, in each division."""
    return [
        (high - low) / (end - start) for (start, low), (end, high) in pairwise(zip(angles_deg, values, strict=True))
    ]


def _rank(row: Row) -> float:
    return row.score


def _out_of_line(before: Numeral, after: Numeral) -> float:
    """The cost of taking two numerals for neighbours."""
    # Makers line numerals up by their middles, or by the edge that faces the ticks.
    apart = min(abs(after.radius - before.radius + side * (after.depth - before.depth)) for side in (-1, 0, 1))
    return max(apart / ROW_WIDTH - 0.7, 0) if after.angle_deg - before.angle_deg > LEAST_APART_DEG else math.inf


def _continued(paths: Sequence[Row], numeral: Numeral, value: float, support: float) -> Iterator[Row]:
    for path in paths:
        three, values = (*path.numerals[-2:], numeral), (*path.values[-2:], value)
        first, second = paces([each.angle_deg for each in three], values)
        bend = abs(math.log(second / first))
        slack = STEADY * (1 if all(each.ticked for each in three) else 2)
        low, high = sorted((values[1] - values[0], values[2] - values[1]))
        if values[1] == 0 and bend > 0.3 and len(path.values) > 2:
            cost = 0.4  # a compound gauge may change its unit at zero
        elif bend > MOST_BEND or not any(math.isclose(high / low, ratio) for ratio in STEP_RATIOS):
            continue
        elif math.isclose(high, low):
            cost = max(bend - slack, 0)
        else:
            cost = 0.1 + 2.5 * max(bend - slack, 0)
        yield Row((*path.numerals, numeral), (*path.values, value), path.score + support - cost)
