"""Flaws that teaching was shown: the ways in which their worst patches differed from good ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from roundsman.metrics.whitening import Floats

KNOWN_WEIGHT = 8.0  # how much more a residual counts where it points the way of a flaw that was shown
CHANCE_LIKENESS = 0.15  # the cosine that a good patch reaches with some known flaw by chance
NAMING_LIKENESS, KIN_SHARE = 0.3, 0.8


@dataclass(frozen=True, eq=False)
class KnownFlaws:
    directions: Floats  # flaws x channels, of unit length
    names: tuple[str, ...]

    def emphasis(self, residuals: Floats) -> Floats:
        """How much more each patch counts. It is never under 1, so a flaw that was never shown still stands out."""
        likeness = (unit(residuals) @ self.directions.T).max(axis=-1)
        return np.asarray(np.sqrt(1 + KNOWN_WEIGHT * np.maximum(likeness - CHANCE_LIKENESS, 0) ** 2))

    def name(self, patches: Floats) -> str | None:
        """The known flaw that some patches' residuals, taken together, resemble."""
        if not self.names:
            return None
        likeness = self.directions @ unit(patches.sum(axis=0))
        name = self.names[int(likeness.argmax())]
        # On plain paint all flaws look somewhat alike, so the bar is how alike that flaw's own examples are.
        kin = self.directions[np.array(self.names) == name]
        among_kin = np.median((kin @ kin.T - np.eye(len(kin))).max(axis=1))
        return name if likeness.max() >= max(NAMING_LIKENESS, KIN_SHARE * among_kin) else None


NO_FLAWS = KnownFlaws(np.zeros((0, 0), np.float32), ())


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))
