"""Finding how a picture has moved against a reference of the same view, and how far a view may move."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, fit, resize, to_grey
from roundsman.vision.detail import Floats

Matrix = NDArray[np.float64]

# Limits on `Alignment.travel`. Past the first, a zone that was drawn on the picture no longer covers what it did. What
# is found anew in each frame, as a dial or a preset's view is, may stray as far as the second.
MOST_DRIFT, MOST_PLAY = 0.02, 0.05
BLACK_OFFSET = 16  # grey levels, added before the logarithm so that noise in the blacks stays small


class Motion(IntEnum):
    SHIFT = cv2.MOTION_TRANSLATION
    RIGID = cv2.MOTION_EUCLIDEAN  # a shift and a turn
    AFFINE = cv2.MOTION_AFFINE


@dataclass(frozen=True)
class Alignment:
    """`matrix`, 2 x 3, takes a point of the reference to the same spot in the picture."""

    matrix: Matrix
    match: float  # correlation of the two once aligned; 0 when no fit was found

    @property
    def turn_deg(self) -> float:
        return float(np.degrees(np.arctan2(self.matrix[1, 0], self.matrix[0, 0])))

    def shift_px(self, width: int, height: int) -> float:
        """How far the middle of the view has moved."""
        middle = np.array([width / 2, height / 2])
        return float(np.linalg.norm(self.matrix @ [*middle, 1] - middle))

    def travel(self, width: int, height: int) -> float:
        """How far the shift and the turn together may take a corner of the view, as a share of its diagonal."""
        return float(self.shift_px(width, height) / np.hypot(width, height) + np.radians(abs(self.turn_deg)) / 2)

    def scaled(self, x: float, y: float) -> Alignment:
        """The same, between pictures that are so many times as wide and as high."""
        enlarge = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return Alignment((enlarge @ np.vstack([self.matrix, [0, 0, 1]]) @ np.linalg.inv(enlarge))[:2], self.match)

    def undo(self, pixels: NDArray[Any], fill: float | None = None) -> NDArray[Any]:
        """The picture, moved onto the reference. What comes in from beyond its edge is `fill`, or the edge repeated."""
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, pixels.shape[1::-1]
        border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
        return cv2.warpAffine(pixels, self.matrix, size, flags=flags, borderMode=border, borderValue=(fill or 0,))


def local_contrast(grey: Pixels, *, sigma_px: float, background_px: int) -> Floats:
    """Log brightness less its surroundings'. Light multiplies a scene, so it has little say in this."""
    # Not cv2.log, whose other rounding would move the scores of stored models.
    light = np.log(grey.astype(np.float32) + BLACK_OFFSET)
    return cast(Floats, cv2.GaussianBlur(light, (0, 0), sigma_px) - cv2.blur(light, (background_px, background_px)))


def broad_contrast(grey: Pixels) -> Floats:
    """The `local_contrast` that a fit finds its way on from furthest off."""
    return local_contrast(grey, sigma_px=1, background_px=21)


def register(
    reference: Floats,
    moving: Floats,
    motion: Motion,
    *,
    mask: NDArray[np.uint8] | None = None,
    reach_px: int | None = None,
) -> Alignment:
    """Aligns one `local_contrast` to another of its size: a search for the shift, refined by ECC.

    The search is by phase correlation. With `reach_px` it tries each shift up to that, so that a like thing further
    off cannot win. Where the refinement fails, or strays into a zoom that no play gives, the shift alone is returned,
    with a `match` of 0.
    """
    if reach_px is None:
        window = _hanning(reference.shape[1], reference.shape[0])
        dx, dy = np.nan_to_num(cv2.phaseCorrelate(reference * window, moving * window)[0], posinf=0, neginf=0)
    else:
        padded = cv2.copyMakeBorder(moving, reach_px, reach_px, reach_px, reach_px, cv2.BORDER_CONSTANT)
        dx, dy = np.subtract(cv2.minMaxLoc(cv2.matchTemplate(padded, reference, cv2.TM_CCORR))[3], reach_px)
    shift = Alignment(np.array([[1, 0, dx], [0, 1, dy]], np.float64), 0.0)
    start, stop = shift.matrix.astype(np.float32), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
    try:
        match, found = cv2.findTransformECC(reference, moving, start, motion, stop, cast(Any, mask), 1)
    except cv2.error:
        return shift
    strayed = motion is Motion.AFFINE and np.abs(found[:, :2] - np.eye(2)).max() > MOST_PLAY
    return shift if strayed else Alignment(found.astype(np.float64), float(match))


class Aligner:
    """Aligns pictures of one size to a reference, by their detail, so that lighting has little say."""

    def __init__(self, reference: Pixels, *, longest: int = 128, mask: NDArray[np.bool_] | None = None) -> None:
        """Works at `longest` pixels a side, on the part of the reference that `mask` picks."""
        small = fit(to_grey(reference), longest)
        self._size = (small.shape[1], small.shape[0])
        self._scale = np.array(reference.shape[1::-1]) / self._size
        self._mask = None if mask is None else (resize(mask.astype(np.float32), *self._size) > 0.5).astype(np.uint8)
        self._reference = broad_contrast(small)

    def align(self, pixels: Pixels, *, turn: bool = True) -> Alignment:
        detail = broad_contrast(to_grey(resize(pixels, *self._size)))
        found = register(self._reference, detail, Motion.RIGID if turn else Motion.SHIFT, mask=self._mask)
        return found.scaled(*self._scale) if found.match else Alignment(np.eye(2, 3), 0.0)


@lru_cache(maxsize=64)
def _hanning(width: int, height: int) -> Floats:
    return cast(Floats, cv2.createHanningWindow((width, height), cv2.CV_32F))
