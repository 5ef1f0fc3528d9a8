"""Good patches from anywhere in the picture, and how far a new patch lies from them.

This is PatchCore's memory bank (Roth et al. 2022) with three changes. Features are whitened, so that usual variation
counts for little. The bank keeps the means of clusters, which carry less noise than single patches. And a patch is set
against the best blend of its nearest prototypes, as in locally linear embedding, so a small bank covers what lies
between them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.metrics.whitening import Floats, whitening_matrix

PROTOTYPES = 1024  # however many pictures there are, so that more teaching never slows inspecting
BLENDED = 8
RIDGE = 0.1  # of the mean squared distance to those: keeps a blend from reaching far past them
COMMON_SHARE = 0.25  # of the prototypes start at patches drawn evenly; the rest where those leave patches far off
FAR_POWER = 3  # of the squared distance, in a patch's chance to start a cluster
WHITENED_FROM = 12_000  # patches; more do not change the covariance
BLOCK = 2048  # patches searched at once, so that memory stays flat


@dataclass(frozen=True, eq=False)
class MemoryBank:
    centre: Floats
    whitening: Floats  # symmetric, so that directions mean the same in any bank
    prototypes: Floats  # whitened

    @classmethod
    def learn(cls, patches: NDArray[Any], seed: int, most: int = PROTOTYPES) -> MemoryBank:
        """From patches x channels."""
        from scipy.sparse import csr_array

        rng, count = np.random.default_rng(seed), len(patches)
        sample = patches[rng.permutation(count)[:WHITENED_FROM]].astype(np.float32)
        centre = sample.mean(axis=0)
        sample -= centre
        whitening = whitening_matrix(sample.T @ sample / len(sample))
        whitened = (patches - centre) @ whitening
        if count <= most:
            return cls(centre, whitening, _as_stored(whitened))
        common = whitened[rng.choice(count, int(COMMON_SHARE * most), replace=False)]
        owners, gaps = _nearest(whitened, common)
        chances = gaps.astype(np.float64) ** FAR_POWER + 1e-12
        rare = whitened[rng.choice(count, most - len(common), replace=False, p=chances / chances.sum())]
        rare_owners, rare_gaps = _nearest(whitened, rare)
        owners = np.where(rare_gaps < gaps, len(common) + rare_owners, owners)
        sums = csr_array((np.ones(count, np.float32), (owners, np.arange(count))), (most, count)) @ whitened
        sizes = np.bincount(owners, minlength=most)
        return cls(centre, whitening, _as_stored(sums[sizes > 0] / sizes[sizes > 0, None]))

    def residuals(self, features: NDArray[Any]) -> Floats:
        """Each whitened patch less the blend that is nearest to it. Channels are the last axis, as in `features`."""
        whitened = (features.reshape(-1, features.shape[-1]) - self.centre) @ self.whitening
        count = min(BLENDED, len(self.prototypes))
        for start in range(0, len(whitened), BLOCK):
            block = whitened[start : start + BLOCK]
            costs = block @ self._towards
            costs += self._half_norms
            offsets = self.prototypes[np.argpartition(costs, count - 1, axis=1)[:, :count]]
            np.subtract(block[:, None], offsets, out=offsets)
            gram = offsets @ offsets.swapaxes(1, 2)
            gram += (RIDGE / count * np.einsum("pkk->p", gram) + 1e-6)[:, None, None] * np.eye(count, dtype="f4")
            shares = np.linalg.solve(gram, np.ones((len(block), count, 1), np.float32)).swapaxes(1, 2)
            block[:] = (shares / shares.sum(axis=2, keepdims=True) @ offsets)[:, 0]
        return np.asarray(whitened.reshape(features.shape))

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            "centre": self.centre,
            "whitening": self.whitening,
            "prototypes": self.prototypes.astype(np.float16),
        }
        return {f"{prefix}/{name}": array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> MemoryBank | None:
        """None if no bank is stored under that prefix."""
        if f"{prefix}/prototypes" not in arrays:
            return None
        return cls(*(arrays[f"{prefix}/{name}"].astype(np.float32) for name in ("centre", "whitening", "prototypes")))

    @cached_property
    def _towards(self) -> Floats:
        return np.ascontiguousarray(-self.prototypes.T)

    @cached_property
    def _half_norms(self) -> Floats:
        return np.asarray(np.einsum("kc,kc->k", self.prototypes, self.prototypes) / 2)


def lengths(residuals: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("...c,...c->...", residuals, residuals)))


def _nearest(patches: Floats, others: Floats) -> tuple[NDArray[np.intp], Floats]:
    """For each patch, the nearest of `others` and the squared distance to it."""
    half_norms = np.einsum("kc,kc->k", others, others) / 2
    blocks = (patches[start : start + BLOCK] for start in range(0, len(patches), BLOCK))
    owners = np.concatenate([(block @ others.T - half_norms).argmax(axis=1) for block in blocks])
    return owners, lengths(patches - others[owners]) ** 2


def _as_stored(prototypes: NDArray[Any]) -> Floats:
    """Rounded as in a model file, so that saving changes no score."""
    return prototypes.astype(np.float16).astype(np.float32)
