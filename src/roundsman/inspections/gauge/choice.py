"""Settling which scale of a dial is to be read, and in what unit, from its print and from what the user said."""

from dataclasses import dataclass, replace

import numpy as np

from roundsman.errors import RoundsmanError
from roundsman.inspections.gauge import units
from roundsman.inspections.gauge.finder import Face, Maps
from roundsman.inspections.gauge.marks import scale_from_range, scale_from_row
from roundsman.inspections.gauge.numerals import Row, paces
from roundsman.inspections.gauge.polar import UnclearError
from roundsman.inspections.gauge.ring import Ring
from roundsman.inspections.gauge.rows import Print
from roundsman.inspections.gauge.scale import Scale

RANGE_TOLERANCE = 0.13  # of the span: a printed scale may run on a little past its last numeral
TRUSTED_SCORE = 3.5  # a row this good outweighs a range that disagrees with it


@dataclass(frozen=True)
class Hints:
    """What the user knows of the dial."""

    scale_range: tuple[float, float] | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        if self.scale_range is not None:
            low, high = self.scale_range
            if not np.isfinite([low, high]).all() or low == high:
                raise RoundsmanError(f"the range needs two different numbers, LOW and HIGH; got {low:g} and {high:g}")


def choose_scale(face: Face, maps: Maps, ring: Ring, printed: Print, hints: Hints) -> tuple[Scale, Row | None]:
    """The scale, and the row of numerals that it rests on."""
    scales = [scale_from_row(face, maps, ring, row, outer=row is printed.rows[0]) for row in printed.rows]
    scales = _with_units(scales, printed)
    if hints.scale_range is not None:
        scale, row = _by_range(maps, ring, scales, printed, hints.scale_range)
        return replace(scale, unit=hints.unit or scale.unit), row
    if not scales:
        raise UnclearError("the numerals cannot be read; give the range")
    index = _by_unit(scales, printed, hints.unit)
    scale, row = scales[index], printed.rows[index]
    if not row.point_is_clear:
        raise UnclearError("the numerals disagree on the decimal point; give the range")
    unsigned = scale.high <= 0 and not any(text[0] == "-" for numeral in row.numerals for text, _ in numeral.readings)
    if unsigned and not units.is_pressure(units.standard(hints.unit or scale.unit or "")):
        raise UnclearError("the numerals fall clockwise with no minus sign; give the range, left end first")
    return replace(scale, unit=hints.unit or scale.unit), row


def _pace(scale: Scale) -> float:
    return float(np.median(paces(scale.angles_deg, scale.values)))


def _with_units(scales: list[Scale], printed: Print) -> list[Scale]:
    scales = [_in_one_unit(scale, printed) for scale in scales]
    names: tuple[str | None, ...] = (None, None)
    if len(scales) == 2:
        names = units.of_two_scales(printed.units, _pace(scales[1]) / _pace(scales[0]))
    elif not printed.unread_inside and not printed.unread_outside:
        names = (units.likeliest(printed.units),)
    return [replace(scale, unit=scale.unit or name) for scale, name in zip(scales, names, strict=False)]


def _in_one_unit(scale: Scale, printed: Print) -> Scale:
    """A compound gauge's vacuum side, in the unit of its pressure side."""
    if not scale.low < 0 < scale.high or 0 not in scale.values:
        return scale
    zero = scale.angles_deg[scale.values.index(0)]
    pace_ratio = scale.low / (scale.angles_deg[0] - zero) / (scale.high / (scale.angles_deg[-1] - zero))
    if not (compound := units.of_compound(printed.units, pace_ratio)):
        return scale
    unit, ratio = compound
    return replace(scale, values=tuple(min(value / ratio, 0) + max(value, 0) for value in scale.values), unit=unit)


def _by_unit(scales: list[Scale], printed: Print, unit: str | None) -> int:
    if unit is None:
        if printed.unread_outside:
            raise UnclearError("the outer scale's numerals cannot be read; give the range")
        return 0
    wanted, names = units.standard(unit), [scale.unit for scale in scales]
    if wanted in names:
        return names.index(wanted)
    if len(scales) == 2:
        both = units.of_two_scales([*printed.units, wanted], _pace(scales[1]) / _pace(scales[0]))
        if wanted in both:
            return both.index(wanted)
    if len(scales) == 2 or printed.unread_outside or printed.unread_inside:
        raise UnclearError(f"it is not clear which of the dial's scales is in {unit}; give the range")
    if names[0] and units.ratio(names[0], wanted):
        raise UnclearError(f"the dial is marked in {names[0]}, not {unit}; to overrule that, give the range too")
    return 0


def _by_range(
    maps: Maps, ring: Ring, scales: list[Scale], printed: Print, given: tuple[float, float]
) -> tuple[Scale, Row | None]:
    """Numerals still place the marks, if they fit the range once their decimal point and sign are put right."""
    low, high = sorted(given)
    for factor in (1, 0.1, 10, 0.01, 100, 1000, -1):
        for scale, row in zip(scales, printed.rows, strict=True):
            fitted = replace(scale, values=tuple(round(value * factor, 9) + 0.0 for value in scale.values))
            if max(abs(fitted.low - low), abs(fitted.high - high)) <= RANGE_TOLERANCE * (high - low):
                return fitted, row
    if scales and printed.rows[0].score > TRUSTED_SCORE and not printed.unread_outside:
        numerals = printed.rows[0].values
        if low <= numerals[0] and numerals[-1] <= high and not ring.ends_seen:
            return scales[0], printed.rows[0]
        raise UnclearError(f"the dial's numerals run from {scales[0].description}, not from {low:g} to {high:g}")
    return scale_from_range(maps, ring, *given), None
