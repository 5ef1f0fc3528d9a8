"""How much detail a picture shows, tile by tile: the one measurement behind every check for fog and blur.

Fog lowers a picture's steps at every scale, against its brightness. Blur lowers the fine steps first. Less light lowers
steps and brightness alike, so it counts as neither.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, to_grey

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

GRID = (8, 6)  # tiles across and down
QUICK_PIXELS = 480 * 270  # `reduced` leaves about this many
EDGE_SPAN = 8  # pixels: the width of the softest edge that is measured whole
POOLING = 4  # pixels a side are averaged for `coarse`, which takes out most of a sensor's noise
SMALLEST_SIDE = 16  # of a picture that can be measured


@dataclass(frozen=True, eq=False)
class Detail:
    """Each tile's steepest steps, in grey levels. Arrays are [down, across], or [direction, down, across]."""

    fine: Floats  # from one pixel to the next, across and down
    broad: Floats  # over EDGE_SPAN pixels, across and down
    coarse: Floats  # over EDGE_SPAN pixels of the pooled picture, in either direction
    level: Floats  # the mean brightness

    @classmethod
    def of(cls, pixels: Pixels, grid: tuple[int, int] = GRID) -> Detail:
        """A picture that is too small to measure has no steps, and counts as sharp."""
        grey = to_grey(pixels)
        height, width = grey.shape
        if min(width, height) < SMALLEST_SIDE:
            grey, width, height = np.full((grid[1] * POOLING, grid[0] * POOLING), grey.mean(), np.uint8), *grid
        size = max(width // POOLING, grid[0]), max(height // POOLING, grid[1])
        pooled = cast(Floats, cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA))
        coarse = _steepest(pooled, EDGE_SPAN // POOLING, grid).max(axis=0)
        return cls(_steepest(grey, 1, grid), _steepest(grey, EDGE_SPAN, grid), coarse, tile_means(pooled, grid))

    @property
    def grain(self) -> float:
        """The usual fine step. Within one view it rises and falls with the focus."""
        return float(self.fine.mean())

    @property
    def sharpness(self) -> float:
        """How much of an edge's height is climbed in one pixel: 1 for a step, and 1 / EDGE_SPAN for a slope.

        It is the median over the tiles with the strongest edges, so neither noise nor a burnt-in clock has much say,
        and the worse of across and down, since motion smears only one way.
        """
        fine, broad = self.fine.reshape(2, -1), self.broad.reshape(2, -1)
        strongest = np.argsort(broad, axis=1)[:, broad.shape[1] // 2 :]
        ratios = np.sort(np.take_along_axis((fine + 1) / (broad + 1), strongest, axis=1), axis=1)
        return min(1.0, float(ratios[:, ratios.shape[1] // 2].min()))

    def within(self, tiles: Mask) -> Detail:
        """Only these tiles, in one row."""
        return Detail(*(each[..., tiles][..., None, :] for each in (self.fine, self.broad, self.coarse, self.level)))


def reduced(pixels: Pixels, size: tuple[int, int] | None = None) -> Pixels:
    """A picture in grey, at the whole fraction of `size` (or of its own) that leaves about QUICK_PIXELS.

    Each pixel is the mean of four, which is enough against noise, and far quicker than the mean of all.
    """
    width, height = size or pixels.shape[1::-1]
    step = max(1, round((width * height / QUICK_PIXELS) ** 0.5))
    smaller = max(1, width // step), max(1, height // step)
    return to_grey(cast(Pixels, cv2.resize(pixels, smaller, interpolation=cv2.INTER_LINEAR)))


def tile_means(values: NDArray[Any], grid: tuple[int, int]) -> Floats:
    return cast(Floats, cv2.resize(values.astype(np.float32, copy=False), grid, interpolation=cv2.INTER_AREA))


def _steepest(plane: NDArray[Any], span: int, grid: tuple[int, int]) -> Floats:
    """Each tile's greatest difference between pixels that lie `span` apart, across and down."""
    (height, width), (across, down) = plane.shape, grid
    lefts, tops = np.arange(across) * width // across, np.arange(down + 1) * height // down
    steepest = []
    for dx, dy in (span, 0), (0, span):
        steps = np.zeros_like(plane)
        if dx < width and dy < height:
            inner = np.s_[dy // 2 : dy // 2 + height - dy, dx // 2 : dx // 2 + width - dx]
            steps[inner] = cv2.absdiff(plane[dy:, dx:], plane[: height - dy, : width - dx])
        if height % down:
            rows = np.stack([steps[top : max(bottom, top + 1)].max(axis=0) for top, bottom in pairwise(tops)])
        else:  # the same, and quicker
            rows = steps.reshape(down, -1, width).max(axis=1)
        steepest.append(np.maximum.reduceat(rows, lefts, axis=1))
    return np.array(steepest, np.float32)
