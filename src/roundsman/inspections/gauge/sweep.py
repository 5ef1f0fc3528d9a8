"""The band that a known dial's needle sweeps, unrolled: one row for each radius, one column for each angle.

Unrolled, a needle is a column of ink that the bare dial does not have. Ink is measured on log brightness against the
face beside it, so a change of light or a soft shadow leaves none.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels
from roundsman.inspections.gauge.polar import Floats, Map, UnclearError, near, rays, sample

ROWS = 24
WIDEST_NEEDLE_DEG = 32  # at the inner edge of the band
LEAST_COVERAGE = 0.6  # of the band's rows; a tail, a numeral or a speck covers less
FAINTEST = 0.25  # of the taught needle's ink: a moving needle is smeared this thin
NOISE_FLOOR = 2.5  # in steps of the log table, each about 1% of brightness
RIVAL_SHARE, RIVAL_APART_DEG = 0.65, 8
LEAST_LIKENESS = 0.62  # correlation of the print with that of the taught dial
LEAST_PRINT = 0.03  # of the band; with less print than this there is nothing to compare
LEAST_CLEAN = 0.35
ROW_NOISE_DEG = 0.5
SLANT_STEP = 0.025  # in scale radii
_LOG = np.round(np.log1p(np.arange(256) / 16) * 255 / np.log1p(255 / 16)).astype(np.uint8)


@dataclass(frozen=True)
class Sweep:
    """`plane` takes the dial's own plane, with the hub at 0 and the scale at radius 1, to pixels."""

    plane: Floats
    inner: float
    outer: float
    first_deg: float
    last_deg: float
    hub_doubt: float  # in scale radii; large where the hub is hidden
    light_needle: bool = False
    coloured_needle: bool = False
    hidden_deg: float | None = None  # where the needle stood while teaching, so that the print there is not known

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
    def radii(self) -> Floats:
        return np.linspace(self.inner, self.outer, ROWS)

    @cached_property
    def paths(self) -> NDArray[np.intp]:
        """The band's cells along each line that may be the needle: by slant, row, and angle at the scale."""
        most, count = int(2.5 * self.hub_doubt / SLANT_STEP), len(self.angles)
        aside = np.degrees(np.arange(-most, most + 1)[:, None] * SLANT_STEP * (1 / self.radii - 1))
        columns = np.round(aside / (self.angles[1] - self.angles[0]))[..., None] + np.arange(count)
        return np.asarray(np.clip(columns, 0, count - 1) + np.arange(ROWS)[:, None] * count, np.intp)

    @cached_property
    def grid(self) -> Map:
        points = rays(np.zeros(2), self.angles, self.radii)
        return np.asarray(cv2.transform(points, self.plane), np.float32)

    def clear_of(self, needle_deg: float) -> NDArray[np.bool_]:
        """The columns that neither a needle at this angle nor its tail touches."""
        apart = np.abs(near(self.angles - needle_deg))
        return np.asarray((apart > WIDEST_NEEDLE_DEG / 2) & (apart < 180 - WIDEST_NEEDLE_DEG))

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
        """Print hides a needle that passes over it, so clean places count for more."""
        return np.asarray(self.watched / (1 + (4 * self._spread / self.needle_ink) ** 2), np.float32)

    @cached_property
    def _printed(self) -> Map:
        """1 on and around the print, where a frame is compared with the taught dial."""
        inked = (self.print_ink * self.watched > FAINTEST * self.needle_ink).astype(np.uint8)
        around = cv2.dilate(inked, np.ones((3, self.sweep.columns(6) | 1), np.uint8))
        known = 1 if self.sweep.hidden_deg is None else self.sweep.clear_of(self.sweep.hidden_deg)
        return np.asarray(around * self.watched * known, np.float32)

    @cached_property
    def _soft_print(self) -> Map:
        return _softened(self.print_ink)

    @cached_property
    def _path_weights(self) -> Map:
        """The outer rows count for more, as no tail reaches them. A path that is mostly print cannot be covered."""
        outwards = (self.sweep.radii**2 / (self.sweep.radii**2).sum())[:, None]
        weights = self._weights.take(self.sweep.paths) * outwards
        return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), LEAST_CLEAN), np.float32)

    def find_needle(self, ink: Map) -> tuple[float, float, float]:
        """The angle at which the needle meets the scale, its doubt, and the share of the band that it crosses."""
        sweep, printed = self.sweep, self.print_ink * self.watched
        gain = float(np.clip(np.vdot(ink, printed) / max(np.vdot(printed, printed), 1), 0.3, 2))
        full = gain * self.needle_ink
        added = np.clip(ink - gain * self._spread, 0, 1.3 * full)
        present = np.minimum(cv2.dilate(added, np.ones((1, 3), np.uint8)) / max(FAINTEST * full, NOISE_FLOOR), 1) ** 2
        coverage, strength = ((each.take(sweep.paths) * self._path_weights).sum(1) for each in (present, added))
        scores = strength * coverage * (coverage > LEAST_COVERAGE) * sweep.searched
        slant, best = np.unravel_index(scores.argmax(), scores.shape)
        apart = np.abs(near(sweep.angles - sweep.angles[best]))
        if self._likeness(ink, sweep.clear_of(float(sweep.angles[best]))) < LEAST_LIKENESS:
            raise UnclearError("the dial looks different: it is partly covered or replaced, or the camera has moved")
        if not scores[slant, best]:
            raise UnclearError("no needle can be made out")
        if scores[:, apart > RIVAL_APART_DEG].max(initial=0) > RIVAL_SHARE * scores[slant, best]:
            raise UnclearError("two pointers show, and it is not clear which is the needle")
        return *self._on_scale(added, sweep.paths[slant, :, best]), float(coverage[slant, best])

    def _likeness(self, ink: Map, columns: NDArray[np.bool_]) -> float:
        compared = (self._printed * columns) > 0
        if compared.mean() < LEAST_PRINT:
            return 1.0
        seen, taught = (each - each.mean() for each in (_softened(ink)[compared], self._soft_print[compared]))
        return float(seen @ taught / max(np.linalg.norm(seen) * np.linalg.norm(taught), 1))

    def _on_scale(self, added: Map, path: NDArray[np.intp]) -> tuple[float, float]:
        """Fits a line through the needle's middle in each row, and follows it out to the scale."""
        sweep, reach = self.sweep, self.sweep.columns(WIDEST_NEEDLE_DEG / 2)
        cells = path[:, None] + np.arange(-reach, reach + 1)
        strip = added.take(cells, mode="clip")
        top = strip[:, reach - 2 : reach + 3].max(1)
        # Only the upper part of the ridge counts, out to its first gap: a shadow beside the needle stays below it.
        above = np.maximum(strip - 0.55 * top[:, None], 0)
        joined = above > 0
        joined[:, reach - 2 : reach + 3] = True
        above[:, reach:] *= np.logical_and.accumulate(joined[:, reach:], 1)
        above[:, reach::-1] *= np.logical_and.accumulate(joined[:, reach::-1], 1)
        mass = above.sum(1) + 1e-6
        step = sweep.angles[1] - sweep.angles[0]
        angles = sweep.angles[path % len(sweep.angles)] + step * (above @ np.arange(-reach, reach + 1)) / mass
        clean = (self._weights.take(cells, mode="clip") * above).sum(1) / mass
        trust = (clean * sweep.radii) ** 2 * np.minimum(top / max(np.median(top), 1e-6), 1) ** 2 + 1e-6
        # A straight line that misses the hub by d stands at an angle of a + d (1/r - 1).
        terms = np.column_stack([np.ones(ROWS), 1 / sweep.radii - 1])
        stiffness = np.diag([0, (ROW_NOISE_DEG / np.degrees(sweep.hub_doubt)) ** 2])
        weights = trust / trust.max()
        for _ in range(3):
            covariance = np.linalg.inv(terms.T * weights @ terms + stiffness)
            fit = covariance @ (terms.T @ (weights * angles))
            misses = angles - terms @ fit
            weights = trust / trust.max() / (1 + (misses / ROW_NOISE_DEG) ** 2)
        scatter = np.sqrt(np.average(misses**2, weights=weights))
        return float(fit[0]), float(np.hypot(0.15, 2 * scatter * np.sqrt(covariance[0, 0])))


def _softened(ink: Map) -> Map:
    """So that focus and a slip of a pixel do not count as a difference."""
    return np.asarray(cv2.blur(ink, (5, 1)), np.float32)
