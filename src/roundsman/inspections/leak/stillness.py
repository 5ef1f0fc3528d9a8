"""Whether the floor is as it was when last inspected, so that the network can be skipped.

The comparison is with the last frame that was *inspected*, not the last one seen. However slowly a leak spreads,
its changes add up against that frame until they count.
"""

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, resize
from roundsman.inspections.leak.compare import Floats, logarithm
from roundsman.inspections.leak.view import View

BLOCK = 4  # pixels of the cut; averaging them takes out most sensor noise
LEAST_TOLERANCE = 0.04  # log brightness; the faintest puddle that the network is taught is 0.07
MOST_BLOCKS = 2  # that may differ: a third of the smallest puddle
MOST_EXPOSURE_DRIFT = 0.06


def thumbnail(cut: Pixels) -> Floats:
    return logarithm(resize(cut, cut.shape[1] // BLOCK, cut.shape[0] // BLOCK))


def _change(now: Floats, before: Floats) -> tuple[Floats, float]:
    """Each block's largest change in any channel, exposure aside, and the change of exposure."""
    difference = now - before
    exposure = np.median(difference[::3, ::3].reshape(-1, 3), axis=0)
    red, green, blue = cv2.split(np.abs(difference - exposure))
    return np.maximum(np.maximum(red, green), blue), float(np.abs(exposure).max())


def learn_tolerance(view: View, cuts: list[Pixels]) -> Floats:
    """How much each block may change: more where it changed between most dry frames, as a clock or a fan does."""
    thumbnails = [thumbnail(cut) for cut in cuts]
    changes = [_change(now, before)[0] for now, before in zip(thumbnails[1:], thumbnails, strict=False)]
    usual = np.median(changes, axis=0) if len(changes) >= 4 else np.zeros(thumbnails[0].shape[:2])
    tolerance = np.maximum(LEAST_TOLERANCE, 2.5 * cv2.dilate(usual.astype(np.float32), np.ones((3, 3), np.uint8)))
    watched = cv2.resize(view.watched.astype(np.float32), tolerance.shape[::-1], interpolation=cv2.INTER_AREA) > 0
    return np.where(watched, tolerance, np.inf).astype(np.float32)


def is_unchanged(now: Floats, before: Floats, tolerance: Floats) -> bool:
    change, drift = _change(now, before)
    return drift < MOST_EXPOSURE_DRIFT and int(np.count_nonzero(change > tolerance)) <= MOST_BLOCKS
