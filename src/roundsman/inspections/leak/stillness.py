"""Whether the floor is as it was when last inspected, so that the network can be skipped.

The comparison is with the last frame that was *inspected*, not the last one seen. However slowly a leak spreads,
its changes add up against that frame until they count.
"""

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, resize
from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.view import View
from roundsman.scenes.floor_brush import floats

BLOCK = 4  # pixels of the cut; averaging them takes out most sensor noise
LEAST_TOLERANCE = 0.04  # log brightness; the faintest puddle that the network is taught is 0.06
COLOUR_TRUST = 0.8  # compression moves colours further than brightness
JITTER = 0.12  # of the step at an edge, which flickers as the camera trembles and as JPEG blocks fall
MOST_BLOCKS = 3  # that may differ in one place: half of the smallest puddle
MOST_EXPOSURE_DRIFT = 0.08
_BLACK_OFFSET = 20.0


def thumbnail(cut: Pixels) -> Floats:
    """Each block's log brightness, and its red and blue as shares of that brightness; channels first."""
    small = resize(cut, cut.shape[1] // BLOCK, cut.shape[0] // BLOCK)
    grey, red, blue = cv2.split(cv2.cvtColor(small.astype(np.float32), cv2.COLOR_RGB2YCrCb))
    grey = grey + _BLACK_OFFSET
    return np.stack([np.log(grey), *(cv2.blur(each / grey, (2, 2)) * COLOUR_TRUST for each in (red, blue))])


def _change(now: Floats, before: Floats) -> tuple[Floats, float]:
    """Each block's largest change in any channel, exposure aside, and the change of exposure."""
    difference = now - before
    sample = np.sort(difference[:, ::3, ::3].reshape(3, -1), axis=1)
    exposure = sample[:, sample.shape[1] // 2]
    return np.abs(difference - exposure[:, None, None]).max(axis=0), float(np.abs(exposure).max())


def learn_tolerance(view: View, cuts: list[Pixels]) -> Floats:
    """How much each block may change: more where it changed between most dry frames, as a clock or a fan does."""
    thumbnails, around = [thumbnail(cut) for cut in cuts], np.ones((3, 3), np.uint8)
    changes = [_change(now, before)[0] for now, before in zip(thumbnails[1:], thumbnails, strict=False)]
    usual = np.median(changes, axis=0) if len(changes) >= 4 else np.zeros(thumbnails[0].shape[1:])
    steps = cv2.morphologyEx(np.median(thumbnails, axis=0)[0], cv2.MORPH_GRADIENT, around)
    tolerance = np.maximum(np.hypot(LEAST_TOLERANCE, JITTER * steps), 2.5 * cv2.dilate(floats(usual), around))
    watched = cv2.resize(floats(view.watched), tolerance.shape[::-1], interpolation=cv2.INTER_AREA) > 0
    return floats(np.where(watched, tolerance, np.inf))


def is_unchanged(now: Floats, before: Floats, tolerance: Floats, most_drift: float) -> bool:
    change, drift = _change(now, before)
    # A puddle changes blocks that adjoin; noise changes one here and one there.
    changed = (change > tolerance).view(np.uint8)
    together = cv2.boxFilter(changed, -1, (5, 5), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return drift < most_drift and int(together.max()) <= MOST_BLOCKS
