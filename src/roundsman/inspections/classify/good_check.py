"""Whether a picture that is nearest to a passing class really looks like the good ones, as a whole and at each spot.

A classifier only knows what tells its classes apart. A defect that was never taught, or a small hole, may leave a
picture nearest to `good`. So the good pictures are also learnt by themselves, as `anomaly` learns them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Pixels
from roundsman.frames.frame import to_grey
from roundsman.inspections.classify.head import Indices
from roundsman.inspections.memory_bank import MemoryBank, lengths
from roundsman.inspections.modelfile import stored_number
from roundsman.metrics.thresholds import Numbers, centre_and_deviation, good_reach
from roundsman.metrics.whitening import Floats, Spread, whiten
from roundsman.progress import in_parallel

PROTOTYPES, WORST_PATCHES, FOLDS = 256, 2, 5
SHRINKAGE, SPREAD_FLOOR = 0.3, 0.3
CELLS = 48  # a side: the darkest and the lightest spot are sought in cells of this share of the picture
BLACK = 4  # grey levels, added so that the logarithm of black is finite
# For each of the whole, the worst spot, the darkest and the lightest: the least deviation that it is given, and how
# many deviations further out than the first it must be.
LEAST_DEVIATIONS = (0.05, 0.05, 0.1, 0.1)
MARGINS = np.array([0.0, 1.0, 2.0, 2.5])
FALSE_REJECTS = 0.015
TILE_MARGINS = np.array([np.inf, 8.0, 3.0, 4.0])  # a strip has thousands of tiles, and nearly all must pass


class Seen(NamedTuple):
    """What a backbone made of one view."""

    pooled: Floats
    patches: Floats  # rows x columns x channels
    tones: Floats  # each cell's log brightness, less the median

    @classmethod
    def of(cls, shown: Pixels, outputs: Sequence[Floats]) -> Seen:
        """From a batch of one. The last map but one is the finest that is cheap to search."""
        cells = cv2.resize(to_grey(shown[0]), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        tones = np.log(cells + np.float32(BLACK))
        return cls(
            outputs[0][0], outputs[-2][0], tones - np.partition(tones, tones.size // 2, axis=None)[tones.size // 2]
        )


@dataclass(frozen=True, eq=False)
class GoodCheck:
    centre: Floats
    scale: Floats
    damping: Floats
    bank: MemoryBank
    usual: Numbers  # the four strengths of good pictures that were left out: their centres, and their deviations
    reach: float

    @classmethod
    def learn(cls, good: Sequence[Seen], folds: Indices, zones: int, seed: int) -> tuple[GoodCheck, NDArray[np.bool_]]:
        """Also gives the good pictures that it refuses when they are left out."""

        def fit(left_out: int) -> GoodCheck:
            return cls._fit([each for each, fold in zip(good, folds, strict=True) if fold != left_out], seed)

        numbers = np.unique(folds).tolist()
        checks = dict(zip([*numbers, -1], in_parallel(fit, [*numbers, -1]), strict=True))
        strengths = np.array([checks[fold]._strengths(each)[0] for each, fold in zip(good, folds, strict=True)])
        usual = np.hstack([centre_and_deviation(strengths[:, [n]], least) for n, least in enumerate(LEAST_DEVIATIONS)])
        check = replace(checks[-1], usual=usual, reach=good_reach(len(good), FALSE_REJECTS, zones))
        return check, np.asarray((check._excess(strengths) > MARGINS).any(axis=1))

    @classmethod
    def _fit(cls, good: Sequence[Seen], seed: int) -> GoodCheck:
        pooled = np.array([each.pooled for each in good])
        centre, scale = pooled.mean(axis=0), pooled.std(axis=0)
        scale = np.maximum(scale, SPREAD_FLOOR * np.median(scale) + 1e-6)
        patches = np.concatenate([each.patches.reshape(-1, each.patches.shape[-1]) for each in good])
        damping = Spread.of((pooled - centre) / scale).damping(SHRINKAGE)
        return cls(centre, scale, damping, MemoryBank.learn(patches, seed, PROTOTYPES), np.ones((2, 4)), 0.0)

    def objection(self, seen: Seen, *, of_a_tile: bool = False) -> Floats | None:
        """None if the picture looks good. Otherwise a map, from 0 to 1, of where it does not."""
        strengths, distances = self._strengths(seen)
        over = self._excess(strengths) - (TILE_MARGINS if of_a_tile else MARGINS)
        if over.max() <= 0:
            return None
        if over[1:].max() <= 0:
            return np.ones((1, 1), np.float32)
        heat = (distances - np.median(distances), -seen.tones, seen.tones)[int(over[1:].argmax())]
        return np.asarray(np.clip(heat / (heat.max() + 1e-9), 0, 1))

    def _strengths(self, seen: Seen) -> tuple[Numbers, Floats]:
        whole = np.linalg.norm(whiten((seen.pooled - self.centre) / self.scale, self.damping))
        distances = lengths(self.bank.residuals(seen.patches))
        worst = np.sort(distances, axis=None)[-WORST_PATCHES:].mean()
        return np.array([*np.log(np.maximum([whole, worst], 1e-3)), -seen.tones.min(), seen.tones.max()]), distances

    def _excess(self, strengths: Numbers) -> Numbers:
        return np.asarray((strengths - self.usual[0]) / self.usual[1] - self.reach)

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        own = {name: np.asarray(getattr(self, name)) for name in ("centre", "scale", "damping", "usual", "reach")}
        return {f"{prefix}/{name}": array for name, array in own.items()} | self.bank.to_arrays(f"{prefix}/bank")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> GoodCheck | None:
        """None if there is none under that prefix."""
        if (bank := MemoryBank.from_arrays(arrays, f"{prefix}/bank")) is None:
            return None
        centre, scale, damping, usual = (arrays[f"{prefix}/{n}"] for n in ("centre", "scale", "damping", "usual"))
        return cls(centre, scale, damping, bank, usual.reshape(2, 4), stored_number(arrays[f"{prefix}/reach"].item()))
