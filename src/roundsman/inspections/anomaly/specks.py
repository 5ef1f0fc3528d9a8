"""Specks and hairlines that are lost at the networks' working size, found in the picture's own pixels.

Each patch keeps its strongest light and dark detail at two scales, as differences of Gaussians on log brightness.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_grey
from roundsman.inspections.anomaly.framing import PATCH, STILL, Framed, Size
from roundsman.metrics.whitening import Floats

MOST_ZOOM = 3  # times the working size; a larger picture is shrunk to that
CELL = PATCH // 2  # detail is kept in cells of this size, in the working size's pixels, until it is aligned
LOG_LEVELS = np.rint(90 * np.log1p(np.arange(256) / 16)).astype(np.uint8)  # one level is about 1% of the brightness
NOISE_LEVELS = 2.0  # added to all detail, so that a surface with none does not make a flaw of sensor noise
MEAN_POWER = 4  # a place's usual detail leans to the most that good pictures showed there
LEAST_SHARE = 0.2  # of a good picture's strongest detail: no place is held to less


def fine_picture(pixels: Pixels, working_size: Size) -> Pixels:
    """The picture with no more pixels than are looked at."""
    width, height = (MOST_ZOOM * side for side in working_size)
    return resize(pixels, width, height) if pixels.shape[1] * pixels.shape[0] > 1.2 * width * height else pixels


def fine_detail(framed: Framed) -> Floats:
    """Rows x columns of patches x 4: light and dark, fine and less so."""
    canvas, grey = framed.canvas, to_grey(fine_picture(framed.source, framed.canvas.size))
    columns, rows = (2 * side for side in canvas.grid)
    if grey.shape[1] < 2 * columns or grey.shape[0] < 2 * rows:
        grey = resize(grey, *canvas.size)
    sharp = cv2.GaussianBlur(cv2.LUT(grey, LOG_LEVELS), (7, 7), 1.2)
    half = cv2.resize(sharp, (sharp.shape[1] // 2, sharp.shape[0] // 2))
    soft, softer, softest = (cv2.GaussianBlur(half, (0, 0), sigma) for sigma in (1.0, 1.4, 2.9))
    around = cv2.resize(softer, sharp.shape[::-1])
    pairs = (sharp, around), (around, sharp), (soft, softest), (softest, soft)
    cells: Any = np.dstack([_strongest(cv2.subtract(*pair), columns, rows) for pair in pairs])
    ignored = cv2.dilate(_strongest(canvas.ignored, columns, rows), np.ones((3, 3), np.uint8)) > 0
    cells[ignored] = 0
    if framed.moved is not STILL:
        move = framed.moved.matrix.copy()
        move[:, 2] = (move @ [CELL / 2, CELL / 2, 1]) / CELL - 0.5
        cells = cv2.warpAffine(cells, move, (columns, rows), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
        cells[ignored & (framed.seen is None)] = 0
    return np.asarray(cells.reshape(rows // 2, 2, columns // 2, 2, 4).max(axis=(1, 3)) + np.float32(NOISE_LEVELS))


@dataclass(frozen=True, eq=False)
class SpeckLevels:
    """The detail that good pictures have at each place. Places are fractions of the picture, whatever its shape."""

    usual: Floats  # rows x columns x 4

    @classmethod
    def learn(cls, details: Sequence[Floats]) -> SpeckLevels:
        size, near = details[0].shape[1::-1], np.ones((3, 3), np.uint8)
        powers = np.mean([cv2.resize(cv2.dilate(each, near), size) ** MEAN_POWER for each in details], axis=0)
        strongest = np.median([each.max(axis=(0, 1)) for each in details], axis=0)
        return cls(np.maximum(cv2.GaussianBlur(powers, (0, 0), 1) ** (1 / MEAN_POWER), LEAST_SHARE * strongest))

    def excess(self, detail: Floats) -> Floats:
        """Rows x columns: each patch's detail as a multiple of the usual."""
        return np.asarray((detail / cv2.resize(self.usual, detail.shape[1::-1])).max(axis=2))

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {f"{prefix}/usual": self.usual}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> SpeckLevels | None:
        """None if there are none under that prefix."""
        return cls(np.maximum(arrays[key], NOISE_LEVELS)) if (key := f"{prefix}/usual") in arrays else None


def _strongest(levels: Any, columns: int, rows: int) -> Pixels:
    height, width = levels.shape
    tops, lefts = np.arange(rows + 1) * height // rows, np.arange(columns) * width // columns
    bands = np.array([levels[top:bottom].max(axis=0) for top, bottom in pairwise(tops)])
    return cast(Pixels, np.maximum.reduceat(bands, lefts, axis=1))
