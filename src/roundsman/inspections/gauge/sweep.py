"""The band that a known dial's needle sweeps, unrolled: one row for each radius, one column for each angle.

Unrolled, a needle is a column of ink that the bare dial does not have. Ink is measured on log brightness against the
face beside it, so a change of light or a soft shadow leaves none.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from roundsman.frames.frame import Pixels
from roundsman.inspections.gauge.polar import Floats, Map, UnclearError, near, rays, sample

ROWS = 24
WIDEST_NEEDLE_DEG = 32  # at the inner edge of the band
LEAST_COVERAGE = 0.6  # of the band's rows; a tail, a numeral or a speck covers less
FAINTEST = 0.25  # of the taught needle's ink: a moving needle is smeared this thin
NOISE_FLOOR = 2.5  # in steps of the log table, each about 1% of brightness
RIVAL_SHARE, RIVAL_APART_DEG = 0.65, 8
LEAST_LIKENESS = 0.45  # correlation of the print with that of the taught dial
_LOG = np.round(np.log1p(np.arange(256) / 16) * 255 / np.log1p(255 / 16)).astype(np.uint8)


@dataclass(frozen=True)
class Sweep:
    """`plane` takes the dial's own plane, with the hub at 0 and the scale at radius 1, to pixels."""

    plane: Floats
    inner: float
    outer: float
    first_deg: float
    last_deg: float
    light_needle: bool = False
    coloured_needle: bool = False

    @cached_property
    def angles(self) -> Floats:
        """About a pixel apart at the outer edge, and running on far enough to frame a needle at either end."""
        step = min(0.6, np.degrees(1 / (self.outer * np.sqrt(abs(np.linalg.det(self.plane[:, :2]))))))
        return np.arange(
            self.first_deg - WIDEST_NEEDLE_DEG / 2, self.last_deg + WIDEST_NEEDLE_DEG / 2, step, dtype=float
        )

    @cached_property
    def searched(self) -> Map:
        return ((self.angles >= self.first_deg) & (self.angles < self.last_deg)).astype(np.float32)

    @cached_property
    def grid(self) -> Map:
        points = rays(np.zeros(2), self.angles, np.linspace(self.inner, self.outer, ROWS))
        return np.asarray(cv2.transform(points, self.plane), np.float32)

    def columns(self, angle_deg: float) -> int:
        return int(angle_deg / (self.angles[1] - self.angles[0]))

    def ink(self, pixels: Pixels, moved: Floats | None = None) -> Map:
        band = sample(pixels, self.grid if moved is None else cv2.transform(self.grid, moved))
        if band.ndim == 3:
            # A black needle is dark in every channel and a red drag pointer is not; so for white ones, reversed.
            red, green, blue = cv2.split(band)
            extreme = cv2.max if self.light_needle == self.coloured_needle else cv2.min
            band = extreme(extreme(red, green), blue)
        kind = cv2.MORPH_TOPHAT if self.light_needle else cv2.MORPH_BLACKHAT
        ink = cv2.morphologyEx(cv2.LUT(band, _LOG), kind, np.ones((1, self.columns(WIDEST_NEEDLE_DEG) | 1), np.uint8))
        ink = ink.astype(np.float32)
        return np.asarray(ink - np.partition(ink[:, ::4], ink.shape[1] // 12, 1)[:, ink.shape[1] // 12, None])

    def plainest(self, ink: Map) -> tuple[float, float]:
        """With no bare dial to compare: the angle at which ink runs furthest across the band, and how much."""
        across = np.sort(cv2.dilate(ink, np.ones((1, 3), np.uint8)), 0)[ROWS // 5 : ROWS // 2].mean(0) * self.searched
        across = cv2.blur(across[None], (5, 1))[0]
        return float(self.angles[across.argmax()]), float(across.max())


@dataclass(frozen=True)
class BareDial:
    """A dial's band without its needle, and how much ink the needle adds."""

    sweep: Sweep
    print_ink: Map
    watched: Map  # 0 where the band leaves the picture or is ignored
    needle_ink: float

    @cached_property
    def _spread(self) -> Map:
        return np.asarray(cv2.dilate(np.maximum(self.print_ink, 0), np.ones((1, 3), np.uint8)), np.float32)

    @cached_property
    def _weights(self) -> Map:
        """Print hides a needle that passes over it, so clean places count for more. Each column sums to 1."""
        weights = self.watched / (1 + (4 * self._spread / self.needle_ink) ** 2)
        return np.asarray(weights / np.maximum(weights.sum(0), 1), np.float32)

    def find_needle(self, ink: Map) -> tuple[float, float, float]:
        """The needle's angle, its doubt, and the share of the band that it crosses."""
        sweep, seen = self.sweep, ink * self.watched
        printed = self.print_ink * self.watched
        gain = float(np.clip(np.vdot(seen, printed) / max(np.vdot(printed, printed), 1), 0.3, 2))
        full = gain * self.needle_ink
        added = np.clip(ink - gain * self._spread, 0, 1.3 * full)
        present = np.minimum(cv2.dilate(added, np.ones((1, 3), np.uint8)) / max(FAINTEST * full, NOISE_FLOOR), 1) ** 2
        coverage = (present * self._weights).sum(0)
        strength = (added * self._weights).sum(0)
        scores = strength * coverage * (coverage > LEAST_COVERAGE)
        best = int((scores * sweep.searched).argmax())
        apart = np.abs(near(sweep.angles - sweep.angles[best]))
        elsewhere = (apart > RIVAL_APART_DEG).astype(np.float32)
        has_print = np.percentile(printed[:, ::4], 98) > FAINTEST * self.needle_ink
        if has_print and _correlation(seen * elsewhere, printed * elsewhere) < LEAST_LIKENESS:
            raise UnclearError("the dial is partly covered, or is not the one that was taught")
        if not scores[best] or not sweep.searched[best]:
            raise UnclearError("no needle can be made out")
        if (scores * elsewhere * sweep.searched).max() > RIVAL_SHARE * scores[best]:
            raise UnclearError("two pointers show, and it is not clear which is the needle")
        # The middle of the peak's upper part: a shadow beside the needle stays below it.
        above = np.maximum(strength - 0.55 * strength[best], 0)
        gaps = np.flatnonzero(above == 0)
        peak = slice(gaps[gaps < best].max(initial=0), gaps[gaps > best].min(initial=len(above)))
        angle = float(np.average(sweep.angles[peak], weights=above[peak]))
        return angle, 0.2 + 0.05 * float(np.ptp(sweep.angles[peak])), float(coverage[best])


def _correlation(first: Map, second: Map) -> float:
    return float(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED)[0, 0])
