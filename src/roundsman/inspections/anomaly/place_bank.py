"""What good parts look like at each place, and how far a picture's patches lie from that.

Features are whitened by how good parts vary at one place, so that usual variation counts for little. A patch is then
matched with the good patches at its own place and those beside it: a right piece in the wrong place is a flaw too.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.metrics.whitening import Floats, whitening_matrix

LOOKS = 32  # kept for each place, however many pictures there are, so that more teaching never slows inspecting
WIDE_GRID = 36  # patches; from here the search reaches two places, to stay near 5% of the picture
CLUSTER_ROUNDS = 2
LEVELS = 127


@dataclass(frozen=True, eq=False)
class PlaceBank:
    centre: Floats  # layers x channels
    whitening: Floats  # layers x channels x channels; symmetric, so that directions mean the same in any bank
    levels: NDArray[np.int8]  # layers x rows x columns x looks x channels
    step: Floats  # what one level is worth, for each layer

    @classmethod
    def learn(cls, features: NDArray[Any]) -> PlaceBank:
        """From pictures x layers x rows x columns x channels."""
        count, layers, rows, columns, channels = features.shape
        centre, whitening = np.empty((layers, channels), "f4"), np.empty((layers, channels, channels), "f4")
        levels, step = np.empty((layers, rows, columns, min(count, LOOKS), channels), np.int8), np.empty(layers, "f4")
        for layer in range(layers):
            patches = features[:, layer].reshape(count, -1, channels).swapaxes(0, 1).astype(np.float32, order="C")
            centre[layer] = patches.mean(axis=1).mean(axis=0)
            patches -= centre[layer]
            flat, means = patches.reshape(-1, channels), patches.mean(axis=1)
            whitening[layer] = whitening_matrix((flat.T @ flat - count * means.T @ means) / (len(flat) - len(means)))
            looks = _cluster((flat @ whitening[layer]).reshape(patches.shape))
            step[layer] = max(looks.max(), -looks.min()) / LEVELS
            levels[layer] = np.rint(looks / step[layer]).reshape(levels.shape[1:])
        return cls(centre, whitening, levels, step)

    def residuals(self, features: NDArray[Any]) -> Floats:
        """Each whitened patch less its nearest good look: layers x rows x columns x channels."""
        layers, rows, columns, channels = features.shape
        whitened = (features.reshape(layers, -1, channels) - self.centre[:, None]) @ self.whitening
        looks, half_norms = self._looks
        near, back = self._neighbours
        for layer, patches in enumerate(whitened):
            # Each place's looks meet the patches around it, so that the bank is read through only once.
            gains = patches[near] @ looks[layer].swapaxes(1, 2) - half_norms[layer][:, None]
            offers = gains.reshape(-1, gains.shape[2])[back]
            which, look = np.divmod(offers.reshape(len(patches), -1).argmax(axis=1), gains.shape[2])
            patches -= looks[layer, near[np.arange(len(patches)), which], look]
        return np.asarray(whitened.reshape(layers, rows, columns, channels))

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {f"{prefix}/{each.name}": getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> PlaceBank | None:
        """None if no bank is stored under that prefix."""
        if f"{prefix}/levels" not in arrays:
            return None
        return cls(*(arrays[f"{prefix}/{each.name}"] for each in fields(cls)))

    @cached_property
    def _looks(self) -> tuple[Floats, Floats]:
        looks = self.levels.reshape(len(self.step), -1, *self.levels.shape[3:]) * self.step[:, None, None, None]
        return looks, np.einsum("lpkc,lpkc->lpk", looks, looks) / 2

    @cached_property
    def _neighbours(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each place, the places around it; and for each of those, the row of `gains` where it met this one."""
        rows, columns = self.levels.shape[1:3]
        reach = 1 if max(rows, columns) < WIDE_GRID else 2
        y, x = np.divmod(np.arange(rows * columns)[:, None], columns)
        side = 2 * reach + 1
        dy, dx = np.divmod(np.arange(side**2), side)
        near_y, near_x = np.clip(y + dy - reach, 0, rows - 1), np.clip(x + dx - reach, 0, columns - 1)
        near = near_y * columns + near_x
        return near, near * side**2 + (y - near_y + reach) * side + (x - near_x + reach)


def _cluster(patches: Floats) -> Floats:
    """From places x pictures x channels to at most LOOKS at each place, by k-means."""
    count = patches.shape[1]
    if count <= LOOKS:
        return patches
    looks = patches[:, np.linspace(0, count - 1, LOOKS).astype(int)]
    for _ in range(CLUSTER_ROUNDS):
        gains = patches @ looks.swapaxes(1, 2) - np.einsum("pkc,pkc->pk", looks, looks)[:, None] / 2
        members = (gains.argmax(axis=2)[:, None] == np.arange(LOOKS)[:, None]).astype(np.float32)
        sizes = members.sum(axis=2, keepdims=True)
        looks = np.where(sizes > 0, members @ patches / np.maximum(sizes, 1), looks)
    return looks
