"""From a framed picture to the features of its patches."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import FAST, Network
from roundsman.frames import Pixels, resize
from roundsman.geometry import Box
from roundsman.inspections.anomaly.colour import Cells
from roundsman.inspections.anomaly.framing import PATCH, Framed, Mask
from roundsman.inspections.anomaly.specks import fine_detail
from roundsman.metrics.whitening import Floats
from roundsman.progress import in_parallel, side_by_side

UNTILED_PATCHES = 600  # attention is quadratic, so a larger grid is quicker in tiles
TILE_SIDE = 18
TILE_CONTEXT = 2  # patches that a tile sees past its own, so that its seams are judged like any other place
DITHER_LEVELS = 3
COLOUR_BLUR_PX = 1.2


@dataclass(frozen=True, eq=False)
class Patches:
    """A model of format 1 has no use for `texture` and `detail`, and leaves them empty."""

    structure: NDArray[Any]  # of the window: layers x rows x columns x channels
    texture: NDArray[Any]  # of the whole picture, on a grid of its own: rows x columns x channels
    detail: Floats  # see `fine_detail`
    colours: Cells
    window: Box
    zones: list[Mask]

    def compact(self) -> Patches:
        """In half the memory."""
        return replace(self, structure=self.structure.astype(np.float16), texture=self.texture.astype(np.float16))


@dataclass(frozen=True, eq=False)
class Describer:
    """DINOv2 knows what belongs where, and disregards colour. MobileNetV3 sees tone and grain, at far less cost."""

    structure: Network
    texture: Network | None
    texture_zoom: float  # the size that it sees a picture at, as a share of the working size
    untiled_patches: int = UNTILED_PATCHES

    def describe(self, framed: Framed) -> Patches:
        shown, window = framed.pixels, framed.window
        dithered = cast(
            Pixels, cv2.add(_soft_colour(shown) if self.texture else shown, _dither(shown.shape), dtype=cv2.CV_8U)
        )
        structure = self._structure(dithered[Box(*(PATCH * side for side in window)).slices])
        texture = detail = np.empty(0, np.float32)
        if self.texture:
            height, width = (FAST.stride * max(2, round(n * self.texture_zoom / FAST.stride)) for n in shown.shape[:2])
            run = partial(self.texture.run, resize(dithered, width, height)[None])
            jobs: list[Callable[[], Floats]] = [lambda: run()[-1][0], partial(fine_detail, framed)]
            texture, detail = side_by_side(jobs)
        return Patches(structure, texture, detail, Cells.of(framed), window, framed.zones)

    def _structure(self, shown: Pixels) -> Floats:
        rows, columns = len(shown) // PATCH, shown.shape[1] // PATCH
        if columns * rows <= self.untiled_patches:
            return self._tile(shown, (0, columns), (0, rows))
        across, down = _spans(columns), _spans(rows)
        tiles = in_parallel(lambda spans: self._tile(shown, *spans), [(x, y) for y in down for x in across])
        return np.concatenate([np.concatenate([next(tiles) for _ in across], axis=2) for _ in down], axis=1)

    def _tile(self, shown: Pixels, across: tuple[int, int], down: tuple[int, int]) -> Floats:
        left, top = max(0, across[0] - TILE_CONTEXT), max(0, down[0] - TILE_CONTEXT)
        tile = shown[top * PATCH : (down[1] + TILE_CONTEXT) * PATCH, left * PATCH : (across[1] + TILE_CONTEXT) * PATCH]
        features = np.concatenate(self.structure.run(np.ascontiguousarray(tile[None]))[1:])
        return features[:, down[0] - top : down[1] - top, across[0] - left : across[1] - left]


def _soft_colour(shown: Pixels) -> Pixels:
    """JPEG and video keep colour at half the resolution, and raw frames at the full one. This makes them alike."""
    split = cv2.cvtColor(shown, cv2.COLOR_RGB2YCrCb)
    soft = cv2.GaussianBlur(split, (0, 0), COLOUR_BLUR_PX)
    soft[..., 0] = split[..., 0]
    return cast(Pixels, cv2.cvtColor(soft, cv2.COLOR_YCrCb2RGB))


@lru_cache(maxsize=8)
def _dither(shape: tuple[int, ...]) -> NDArray[np.int8]:
    """On plain paint the networks read meaning into sensor noise and JPEG traces. A fixed grain drowns them.

    It comes from a hash, as it must stay the same for as long as a model is kept.
    """
    grain = np.frombuffer(hashlib.shake_128(b"veil").digest(int(np.prod(shape))), np.uint8) % (2 * DITHER_LEVELS + 1)
    return np.asarray(grain.astype(np.int8) - DITHER_LEVELS).reshape(shape)


def _spans(patches: int) -> list[tuple[int, int]]:
    return list(pairwise(np.linspace(0, patches, -(-patches // TILE_SIDE) + 1).round().astype(int).tolist()))
