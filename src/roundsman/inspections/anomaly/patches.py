"""From a picture to a grid of patch features: resize, steady, paint over what is not inspected, and tile."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import LOCAL, Network
from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_rgb
from roundsman.geometry import Layout
from roundsman.metrics.whitening import Floats
from roundsman.vision.registration import Aligner, Alignment

PATCH = LOCAL.stride
TILE_PATCHES = 400  # attention is quadratic, so a larger grid is quicker in tiles
TILE_SIDE = 18
TILE_CONTEXT = 2  # patches that a tile sees past its own, so that its seams are judged like any other place
# A fixture lets a part move this much. More is a misplaced part, which must not be put back.
MOST_SHIFT, MOST_TURN_DEG, LEAST_MATCH = 0.08, 6.0, 0.5
LEAST_COVER = 0.3  # of a patch, for it to belong to a zone
VEIL_LEVELS = 3
STILL = Alignment(np.eye(2, 3), 1.0)


@dataclass(frozen=True, eq=False)
class Patcher:
    network: Network
    layout: Layout
    reference: Pixels  # a typical good picture, RGB, at the working size
    steadies: bool  # whether parts lie alike enough to be aligned with the reference

    @property
    def size(self) -> tuple[int, int]:
        return self.reference.shape[1], self.reference.shape[0]

    @property
    def grid(self) -> tuple[int, int]:
        """Columns and rows of patches."""
        return self.size[0] // PATCH, self.size[1] // PATCH

    @cached_property
    def zone_pixels(self) -> list[NDArray[np.bool_]]:
        return list(self.layout.masks(*self.size).values())

    @cached_property
    def zone_patches(self) -> list[NDArray[np.bool_]]:
        """Each zone's patches; never none."""
        covers = [cv2.resize(mask.astype("f4"), self.grid, interpolation=cv2.INTER_AREA) for mask in self.zone_pixels]
        return [cover >= min(LEAST_COVER, cover.max()) for cover in covers]

    def prepare(self, pixels: Pixels) -> tuple[Pixels, Alignment]:
        """The picture as the backbone is to see it, and how it was moved."""
        width, height = self.size
        shown, moved = to_rgb(resize(pixels, width, height)), STILL
        if self.steadies:
            found = self.aligner.align(shown)
            near = found.shift_px(width, height) <= MOST_SHIFT * max(self.size) and abs(found.turn_deg) <= MOST_TURN_DEG
            moved = found if near and found.match >= LEAST_MATCH else STILL
        hidden = self._unwatched
        if moved is not STILL:
            # Moving at twice the size keeps the sharpness the same for a whole-pixel and a half-pixel shift.
            doubled = moved.matrix.copy()
            doubled[:, 2] = 2 * doubled[:, 2] + 0.5 - 0.5 * doubled[:, :2].sum(axis=1)
            shown = to_rgb(resize(Alignment(doubled, 1).undo(resize(pixels, 2 * width, 2 * height)), width, height))
            # An ignored area may be a serial number, which moves with the part, or a clock, which does not.
            flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
            unseen = cv2.warpAffine(self._ignored, moved.matrix, self.size, flags=flags, borderValue=(1,))
            hidden = hidden | cast(Pixels, unseen)
        if hidden.any():
            seen = 1 - hidden
            gain = sum(cv2.mean(shown, seen)) / max(sum(cv2.mean(self._filler, seen)), 1)
            shown = cast(Pixels, cv2.copyTo(cv2.convertScaleAbs(self._filler, alpha=gain), hidden, shown))
        return shown, moved

    def describe(self, shown: Pixels) -> Floats:
        """Features of a prepared picture: layers x rows x columns x channels."""
        columns, rows = self.grid
        shown = cast(Pixels, cv2.add(shown, self._veil, dtype=cv2.CV_8U))
        if columns * rows <= TILE_PATCHES:
            return np.concatenate(self.network.run(shown[None])[1:])
        return np.concatenate(
            [np.concatenate([self._tile(shown, x, y) for x in _spans(columns)], axis=2) for y in _spans(rows)], axis=1
        )

    def _tile(self, shown: Pixels, across: tuple[int, int], down: tuple[int, int]) -> Floats:
        left, top = max(0, across[0] - TILE_CONTEXT), max(0, down[0] - TILE_CONTEXT)
        tile = shown[top * PATCH : (down[1] + TILE_CONTEXT) * PATCH, left * PATCH : (across[1] + TILE_CONTEXT) * PATCH]
        features = np.concatenate(self.network.run(np.ascontiguousarray(tile[None]))[1:])
        return features[:, down[0] - top : down[1] - top, across[0] - left : across[1] - left]

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.reference, mask=self._ignored == 0 if self.layout.ignored else None)

    @cached_property
    def _veil(self) -> NDArray[np.int8]:
        """On plain paint the backbone reads meaning into sensor noise and JPEG traces. A fixed grain drowns them.

        It comes from a hash, as it must stay the same for as long as a model is kept.
        """
        grain = np.frombuffer(hashlib.shake_128(b"veil").digest(self.reference.size), np.uint8) % (2 * VEIL_LEVELS + 1)
        return np.asarray(grain.astype(np.int8) - VEIL_LEVELS).reshape(self.reference.shape)

    @cached_property
    def _ignored(self) -> Pixels:
        """One pixel wider, since resizing smears what is ignored into its neighbours."""
        return cast(Pixels, cv2.dilate(self.layout.ignored_mask(*self.size).view(np.uint8), np.ones((3, 3), np.uint8)))

    @cached_property
    def _unwatched(self) -> Pixels:
        """Attention reaches across the picture, so what lies well outside every zone must not be seen either."""
        near = cv2.dilate(np.any(self.zone_pixels, axis=0).view(np.uint8), np.ones((2 * PATCH + 1,) * 2, np.uint8))
        return np.asarray((near == 0) | self._ignored, np.uint8)

    @cached_property
    def _filler(self) -> Pixels:
        return self.reference if self.steadies else cast(Pixels, cv2.blur(self.reference, (4 * PATCH, 4 * PATCH)))


def _spans(patches: int) -> list[tuple[int, int]]:
    return list(pairwise(np.linspace(0, patches, -(-patches // TILE_SIDE) + 1).round().astype(int).tolist()))
