"""From patch residuals to a flaw map, each zone's strength of flaw, and the names of known flaws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roundsman.metrics.whitening import Floats

WORST_PATCHES = 4  # a flaw touches about this many; the single worst is too noisy
# A slightly soft or shifted picture raises every patch. Taking off this share of the median keeps such a part good,
# and leaves enough that a part which is wrong all over still fails.
COMMON_SHARE = 0.4
EXCESS_WEIGHT = 3.0  # a median that is a fifth past the good parts' limit adds about as much as a plain flaw does
KNOWN_WEIGHT = 8.0  # how much more a residual counts where it points the way of a flaw that was shown
CHANCE_LIKENESS = 0.15  # the cosine that a good patch reaches with some known flaw by chance
NAMING_LIKENESS, KIN_SHARE = 0.3, 0.8
UNNAMED = "anomaly"


@dataclass(frozen=True, eq=False)
class KnownFlaws:
    """The directions in which the worst patches of bad examples lay from good ones. It may be empty."""

    directions: Floats  # flaws x (layers * channels), of unit length
    names: tuple[str, ...]

    def name(self, patches: Floats) -> str:
        """The known flaw that some patches' residuals, taken together, resemble."""
        if not self.names:
            return UNNAMED
        likeness = self.directions @ unit(patches.sum(axis=0))
        name = self.names[int(likeness.argmax())]
        # On plain paint all flaws look somewhat alike, so the bar is how alike that flaw's own examples are.
        kin = self.directions[np.array(self.names) == name]
        among_kin = np.median((kin @ kin.T - np.eye(len(kin))).max(axis=1))
        return name if likeness.max() >= max(NAMING_LIKENESS, KIN_SHARE * among_kin) else UNNAMED


NO_FLAWS = KnownFlaws(np.zeros((0, 0), np.float32), ())


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


def joined(residuals: Floats) -> Floats:
    """Rows x columns x (layers * channels)."""
    return np.concatenate(list(residuals), axis=-1)


def _distances(residuals: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("lyxc,lyxc->lyx", residuals, residuals)).mean(axis=0))


def common_level(residuals: Floats, zones: Sequence[NDArray[np.bool_]]) -> float:
    """How far a picture's median patch lies from the good ones."""
    return float(np.median(_distances(residuals)[np.any(zones, axis=0)]))


def flaw_map(
    residuals: Floats, known: KnownFlaws, zones: Sequence[NDArray[np.bool_]], most_common: float | None = None
) -> Floats:
    """Rows x columns; higher is worse. Known flaws only ever raise it, so a flaw never shown still stands out.

    So does a `common_level` past `most_common`. Where good parts differ much, their worst patches lie as far out as
    any of a covered lens or of another scene, which only their median gives away.
    """
    distances = _distances(residuals)
    excess = 0 if most_common is None else max(0, common_level(residuals, zones) - most_common)
    if known.names:
        likeness = (unit(joined(residuals)) @ known.directions.T).max(axis=-1)
        distances *= np.sqrt(1 + KNOWN_WEIGHT * np.maximum(likeness - CHANCE_LIKENESS, 0) ** 2)
    return np.asarray(distances - COMMON_SHARE * np.median(distances[np.any(zones, axis=0)]) + EXCESS_WEIGHT * excess)


def zone_strengths(flaws: Floats, zones: Sequence[NDArray[np.bool_]]) -> NDArray[np.float64]:
    """The logarithm of the mean of each zone's worst patches, which for good parts is close to normal."""
    return np.log(np.maximum([np.sort(flaws[zone])[-WORST_PATCHES:].mean(dtype=np.float64) for zone in zones], 1e-3))
