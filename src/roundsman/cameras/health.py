"""Whether a camera still shows a view that can be judged."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from roundsman.cameras.camera import Shot
from roundsman.frames import Frame
from roundsman.vision.quality import unusable
from roundsman.vision.signature import Glance
from roundsman.vision.view_change import LOST, Change, UsualView, shows_view_of

STATE_VERSION = 1
LEARNING_FRAMES = 5
NEW_LOOK_EVERY_S = 600.0
FROZEN_FRAMES = 3
SAME_SHAPE = 0.03  # 704 x 576 and 720 x 576 are the same view
BLURRED_FRAMES = 5  # in a row, where the view is not fixed: one soft frame may be a soft-edged defect
# A strip that stood still while it was learnt looks like a fixed view. So many frames in a row, each unlike the one
# before, are left to the model; and so many of those passing show that the view was never fixed.
FLOWING_FRAMES = (3, 50)


class ViewHealth:
    """One for each point, or for each preset. `state` is JSON, and stays the same object until it changes.

    With `own_view_check`, the model knows its taught view, so whether that has moved or changed shape is left to it.
    """

    def __init__(self, frozen_after_s: float, state: Mapping[str, Any] | None = None, *, own_view_check: bool) -> None:
        self._frozen_after_s, self._own_view_check = frozen_after_s, own_view_check
        self.state: Mapping[str, Any] = state if state and state.get("version") == STATE_VERSION else {}
        self._usual = UsualView.from_json(self.state["view"]) if "view" in self.state else None
        self._learning: list[Glance] = []
        self._failed: Glance | None = None  # the last thermal frame that did, until the view is learnt
        self._looked = -float("inf")
        self._same = (-1, 0.0, 0)  # the pixels' checksum, since when, and for how many frames
        self._last: Glance | None = None
        self._blurred = self._flowing = self._flowing_passed = 0

    def check(self, shot: Shot, frame: Frame) -> str | None:
        """Why this frame must be unknown, or None."""
        frozen = self._frozen(shot, frame)
        return _empty(frame) or frozen or self._reshaped(shot, frame) or self._changed(shot, frame)

    def doubt(self, frame: Frame) -> str | None:
        """Why finding nothing in this frame is no pass, though it was sound enough to be judged."""
        return Change.COVERED.value if self._usual and self._usual.is_bare(Glance.at(frame)) else None

    def learn(self, frame: Frame, time: float, *, failed: bool = False) -> None:
        """To be called after a frame has been checked, and has passed or failed.

        A bad part may look like anything. But a hot connector or a puddle lies in the usual view, and a point that
        fails from its first frame must know that view, or turning the camera away would clear its alarm.
        """
        usual = self._usual
        if failed and (usual or self._sees_parts(frame)):
            return
        self._flowing_passed += self._flowing > 0
        if usual is None:
            self._learning.append(Glance.at(frame))
            self._failed = Glance.at(frame) if failed and frame.thermal else self._failed
            if len(self._learning) >= LEARNING_FRAMES:
                usual, self._learning = UsualView.learn(self._learning, of_parts=self._sees_parts(frame)), []
        elif self._flowing_passed >= FLOWING_FRAMES[1] and usual.looks:
            usual = replace(usual, looks=())
        elif abs(time - self._looked) >= NEW_LOOK_EVERY_S:
            usual, self._looked = usual.with_look(Glance.at(frame)), time
        if usual is not self._usual or not self.state:
            self._usual = usual
            self.state = {"version": STATE_VERSION, "size": self.state.get("size", list(frame.size))}
            self.state |= {"view": usual.to_json()} if usual else {}

    def _sees_parts(self, frame: Frame) -> bool:
        """Whether what fills the view may come and go. It does not before gauges, floors and thermal zones."""
        return not (self._own_view_check or frame.thermal)

    def _frozen(self, shot: Shot, frame: Frame) -> str | None:
        """A working sensor's noise never gives the same pixels twice."""
        checksum = frame.checksum
        last, since, count = self._same
        _, since, count = self._same = (last, since, count + 1) if checksum == last else (checksum, shot.time, 1)
        return (
            "the picture is frozen"
            if count >= FROZEN_FRAMES and 0 < self._frozen_after_s <= shot.time - since
            else None
        )

    def _reshaped(self, shot: Shot, frame: Frame) -> str | None:
        if self._own_view_check or not self.state:
            return None
        width, height = self.state["size"]
        # Files may be anybody's photos, and a line scanner's last block is short.
        if (shot.name or shot.sequence is not None) and not (self._usual and self._usual.looks):
            return None
        if abs(frame.width * height / (frame.height * width) - 1) <= SAME_SHAPE:
            return None
        return f"the picture has changed shape, from {width} x {height} to {frame.width} x {frame.height}"

    def _changed(self, shot: Shot, frame: Frame) -> str | None:
        if self._usual is None:
            # Files may be anybody's photos, each of another thing.
            stayed = self._failed is None or shot.may_have_waited or shows_view_of(self._failed, Glance.at(frame))
            return None if stayed else Change.OTHER.value
        last, glance = self._last, Glance.at(frame)
        self._last, change = glance, self._usual.change_in(glance, of_parts=self._sees_parts(frame))
        self._blurred = self._blurred + 1 if change == Change.BLURRED else 0
        if change == Change.OTHER and self._sees_parts(frame) and last and glance.likeness(last) < LOST:
            self._flowing += 1
        else:
            self._flowing = self._flowing_passed = 0
        if self._own_view_check and change in (Change.MOVED, Change.OTHER):
            return None
        if self._flowing >= FLOWING_FRAMES[0] or (not self._usual.looks and self._blurred < BLURRED_FRAMES):
            return None
        return change and change.value


def _empty(frame: Frame) -> str | None:
    if frame.thermal is None:
        return unusable(frame.pixels)
    low, high = (extreme.reduce(frame.thermal.celsius, axis=None) for extreme in (np.fmin, np.fmax))
    return None if high > low else "the temperatures are missing, or all the same"
