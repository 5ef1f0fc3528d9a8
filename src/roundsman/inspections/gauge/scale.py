"""A scale as a list of marks, and the value that an angle stands for on it."""

from dataclasses import dataclass

import numpy as np

from roundsman.inspections.gauge.polar import Floats, UnclearError, near

END_ALLOWANCE = 0.016  # of the span: the common accuracy class, within which a needle is still on the end mark
MOST_UNCERTAINTY = 0.04  # of the span; a reading less sure than this is not given
MOST_OVERSHOOT_DEG = 30  # further past an end than this, the scale says nothing of the value
COVERAGE = 2  # standard deviations in a stated uncertainty


@dataclass(frozen=True)
class Reading:
    value: float | None  # None when the needle is far off the scale
    uncertainty: float | None
    off_scale: str | None = None  # "under-range" or "over-range"


@dataclass(frozen=True)
class Scale:
    """Marks in clockwise order, the first and last being the scale's ends."""

    angles_deg: tuple[float, ...]
    values: tuple[float, ...]
    doubts_deg: tuple[float, ...]  # one standard deviation of each mark's angle
    unit: str | None = None
    logarithmic: bool = False

    @property
    def low(self) -> float:
        return min(self.values)

    @property
    def high(self) -> float:
        return max(self.values)

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def description(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.unit or ''}".strip()

    @property
    def levels(self) -> Floats:
        """The marks' values, on the axis along which they are interpolated."""
        return np.log(self.values) if self.logarithmic else np.array(self.values)

    def share(self, value: float, truth: float) -> float:
        """An error as a share of the span; on a logarithmic scale, of its decades."""
        if self.logarithmic and truth > 0:
            return float(np.log(value / truth) / np.log(self.high / self.low))
        return (value - truth) / self.span

    def read(self, angle_deg: float, doubt_deg: float, *, snap: bool = True) -> Reading:
        """Interpolates between the two neighbouring marks.

        With `snap`, a needle that rests just past an end reads as that end. A trace does without, as it would jump.
        """
        angles, levels = np.array(self.angles_deg), self.levels
        angle = float(near(angle_deg, (angles[0] + angles[-1]) / 2))
        index = int(np.clip(np.searchsorted(angles, angle), 1, len(angles) - 1))
        pace = (levels[index] - levels[index - 1]) / (angles[index] - angles[index - 1])
        level = levels[index] + pace * (angle - angles[index])
        spread = COVERAGE * abs(pace) * np.hypot(doubt_deg, np.interp(angle, angles, self.doubts_deg))
        low, high = levels.min(), levels.max()
        beyond = max(low - level, level - high)
        if spread > MOST_UNCERTAINTY * (high - low):
            raise UnclearError("the needle's place between the marks is too uncertain")
        off_scale = None
        if beyond > max(END_ALLOWANCE * (high - low), spread):
            off_scale = "under-range" if level < low else "over-range"
            if beyond > MOST_OVERSHOOT_DEG * abs(pace):
                return Reading(None, None, off_scale)
        elif snap:
            level = np.clip(level, low, high)
        if self.logarithmic:
            level, spread = np.exp(level), np.exp(level) * spread
        digits = 1 - int(np.floor(np.log10(spread)))  # two figures of the uncertainty, and the value to match
        return Reading(round(float(level), digits) + 0.0, round(float(spread), digits), off_scale)
