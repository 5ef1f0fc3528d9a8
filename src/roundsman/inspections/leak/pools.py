"""Pools too wide for the network to see across, found by reading the floor again from three times as far.

From afar a shadow's edge looks as sharp as a puddle's, so each pool's edge is then checked up close.
"""

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, resize
from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.puddles import OUTLINE_CHANCE, grown, patches
from roundsman.inspections.leak.reader import DRY, WET, Reader, Reading
from roundsman.inspections.leak.view import STRIDE, Mask

DISTANCE = 3
SMALLEST_POOL = 1200  # cells, about a tenth of the floor; the first reading does well up to twice that
# The step in contrast within one cell of the edge, against that within four. A penumbra gives about a third.
SHARP = 0.6
FAINTEST_EDGE = 0.04


def _step(contrast: Floats, cells: int) -> Floats:
    spread = cv2.morphologyEx(contrast, cv2.MORPH_GRADIENT, np.ones((2 * cells + 1,) * 2, np.uint8))
    return np.asarray(spread, np.float32)


def _has_sharp_edge(mask: Mask, contrast: Floats) -> bool:
    rim = grown(mask, 1) & ~mask
    if not rim.any():
        return False
    direction = contrast[mask].mean(axis=0) - contrast[grown(mask, 5) & ~mask].mean(axis=0)
    along = cv2.blur(contrast @ (direction / (np.linalg.norm(direction) + 1e-6)), (2, 2))
    near = np.median(cv2.dilate(_step(along, 1), np.ones((5, 5), np.uint8))[rim])
    return bool(near > max(FAINTEST_EDGE, SHARP * np.median(_step(along, 4)[rim])))


def with_pools(chances: Floats, reader: Reader, reading: Reading, cut: Pixels, dry: Pixels) -> Floats:
    """`chances`, with any wide pool made wet."""
    size = [STRIDE * max(2, round(side / DISTANCE / STRIDE)) for side in cut.shape[1::-1]]
    afar = reader.chances(reader.read(resize(cut, *size), resize(dry, *size)))
    wet = cv2.resize(afar[WET], chances.shape[:0:-1])
    if np.count_nonzero(wet > OUTLINE_CHANCE) < SMALLEST_POOL:
        return chances
    for mask in patches(wet > OUTLINE_CHANCE):
        if mask.sum() >= SMALLEST_POOL and _has_sharp_edge(mask, reading.contrast):
            surer = np.maximum(chances[WET, mask], wet[mask])
            chances[:, mask] = 0
            chances[WET, mask], chances[DRY, mask] = surer, 1 - surer
    return chances
