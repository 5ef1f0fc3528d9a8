"""Sparing a costly model the frames in which nothing has changed but the sensor's noise."""

from collections.abc import Callable

import cv2
import numpy as np

from roundsman.frames import Frame, Pixels, resize
from roundsman.frames.frame import fit
from roundsman.result import Verdict
from roundsman.site.judges.judge import Judged, Occasion

COSTLY_KINDS = ("anomaly", "detect")
LONGEST = 1120  # the largest working size of a model
BLOCK = 8
# In grey levels. A block has changed if its mean has, or if its pixels differ more than noise makes them elsewhere.
MOST_SHIFT, MOST_NOISE, UNREST_RATIO, UNREST_MARGIN = 2.0, 4.0, 1.6, 0.75
MOST_REPEATS, MOST_REPEATED_S = 10, 30.0  # so a change too faint for this comparison is missed no longer than this


class Unchanged:
    """For scheduled frames only: a part is always inspected. Only a pass is repeated."""

    def __init__(self, judge: Callable[[Frame, Occasion], Judged]) -> None:
        self._judge, self._repeats = judge, 0
        self._last: tuple[Pixels, Occasion, Judged] | None = None

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        small = fit(frame.pixels, LONGEST if max(frame.size) < 1.5 * LONGEST else max(frame.size) // 2)
        if self._last and self._repeats < MOST_REPEATS:
            before, then, judged = self._last  # the last that was inspected, so that slow changes add up
            recent = then.part_type == occasion.part_type and 0 <= occasion.shot.time - then.shot.time < MOST_REPEATED_S
            if recent and is_unchanged(small, before):
                self._repeats += 1
                return judged
        judged, self._repeats = self._judge(frame, occasion), 0
        self._last = (small, occasion, judged) if judged.result.verdict is Verdict.PASS else None
        return judged


def is_unchanged(now: Pixels, before: Pixels) -> bool:
    if now.shape != before.shape:
        return False
    change, blocks = cv2.subtract(now, before, dtype=cv2.CV_32F), [max(1, side // BLOCK) for side in now.shape[1::-1]]
    shift, unrest = (resize(np.asarray(each), *blocks) for each in (change, np.abs(change)))
    noise = float(np.median(unrest))
    calm = noise <= MOST_NOISE and unrest.max() <= UNREST_RATIO * noise + UNREST_MARGIN
    return bool(calm and np.abs(shift).max() <= MOST_SHIFT)
