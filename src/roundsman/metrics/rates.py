"""Rates, their intervals, and how well scores separate."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959964


def wilson_interval(hits: int, total: int) -> tuple[float, float]:
    """The 95% interval of a rate. Unlike the usual one, it stays honest at 0 and at 100%."""
    if not total:
        return 0.0, 1.0
    middle = (hits + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * (hits * (total - hits) / total + Z_95**2 / 4) ** 0.5 / (total + Z_95**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def describe_rate(hits: int, total: int) -> str:
    """Such as '58 of 60 (96.7%; 95% interval 88.6% to 99.1%)'."""
    low, high = wilson_interval(hits, total)
    return f"{hits} of {total} ({hits / max(total, 1):.1%}; 95% interval {low:.1%} to {high:.1%})"


def ratio(hits: Any, total: Any) -> float | None:
    return float(hits / total) if total else None


def auroc(good_scores: ArrayLike, bad_scores: ArrayLike) -> float | None:
    """The chance that a bad one outscores a good one, ties counting half. None without both."""
    good, bad = np.sort(np.ravel(good_scores)), np.ravel(bad_scores)
    below = np.searchsorted(good, bad, "left").sum() + np.searchsorted(good, bad, "right").sum()
    return ratio(below / 2, good.size * bad.size)
