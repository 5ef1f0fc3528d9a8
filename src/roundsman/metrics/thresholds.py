"""A pass/fail threshold for each zone, from the scores of good parts that were left out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

MAD_TO_DEVIATION = 1.4826
WINSORISED_AT = 2.5  # robust deviations
CALMEST_SHARE = 0.8  # of the median zone's deviation
GUMBEL_SCALE = 6**0.5 / np.pi  # in deviations


def good_reach(count: int, false_rejects: float, zones: int = 1) -> float:
    """How many deviations above the mean of `count` good scores a new good one stays.

    This is Student's prediction bound. The zones share the false rejects, so the rate holds for the whole part. Their
    shares lie far out, where scores that come from a worst patch follow Gumbel's long tail and not the normal one.
    """
    from scipy.special import stdtrit

    shared, single = stdtrit(count - 1, [1 - false_rejects / zones, 1 - false_rejects]) * np.sqrt(1 + 1 / count)
    return float(max(shared, single + GUMBEL_SCALE * np.log(zones)))


def false_rejects_at(count: int, reach: float, zones: int = 1) -> float:
    """The inverse of `good_reach`."""
    from scipy.special import stdtr

    shared, single = stdtr(count - 1, -np.array([reach, reach - GUMBEL_SCALE * np.log(zones)]) / np.sqrt(1 + 1 / count))
    return min(1.0, float(max(zones * shared, single)))


def centre_and_deviation(strengths: Numbers, least_deviation: float) -> tuple[Numbers, Numbers]:
    """The mean and the deviation in each zone, of pictures x zones. They are winsorised, so an outlier has little say.

    Among several zones, one will look far calmer than it is by chance, so none is trusted to be much calmer.
    """
    median = np.median(strengths, axis=0)
    spread = np.maximum(MAD_TO_DEVIATION * np.median(np.abs(strengths - median), axis=0), least_deviation)
    kept = np.clip(strengths, median - WINSORISED_AT * spread, median + WINSORISED_AT * spread)
    deviations = kept.std(axis=0, ddof=1)
    return kept.mean(axis=0), np.maximum(deviations, max(least_deviation, CALMEST_SHARE * float(np.median(deviations))))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Puts every zone on one scale: a typical good part scores 0.5, and the default threshold is 1."""

    means: Numbers
    deviations: Numbers
    reach: float
    count: int

    def scores(self, strengths: Numbers) -> Numbers:
        share = (strengths - self.means) / (self.reach * self.deviations)
        return np.where(share >= 0, 1 + share, np.exp(np.minimum(share, 0))) / 2

    def strengths_at(self, score: float) -> Numbers:
        """The inverse of `scores`, for a score of 0.5 or more."""
        return self.means + (2 * score - 1) * self.reach * self.deviations

    @staticmethod
    def threshold(sensitivity: float) -> float:
        return (1 + 1 / sensitivity) / 2

    def false_rejects(self, sensitivity: float) -> float:
        return false_rejects_at(self.count, self.reach / sensitivity, len(self.means))
