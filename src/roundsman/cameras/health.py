"""Whether a camera still shows a view that can be judged."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from roundsman.cameras.camera import Shot
from roundsman.frames import Frame
from roundsman.frames.health import unusable

FROZEN_FRAMES = 3


class ViewHealth:
    """One for each point, or for each preset. `state` stays the same object until it changes."""

    def __init__(self, frozen_after_s: float, state: Mapping[str, Any] | None = None, *, own_view_check: bool) -> None:
        self.state: Mapping[str, Any] = state or {}
        self._frozen_after_s, self._own_view_check = frozen_after_s, own_view_check
        self._same = (-1, 0.0, 0)

    def check(self, shot: Shot, frame: Frame) -> str | None:
        """Why this frame must be unknown, or None."""
        samples = frame.thermal.celsius if frame.thermal else frame.pixels
        mark = zlib.crc32(np.ascontiguousarray(samples[:: 1 + len(samples) // 32]).data)
        self._same = (mark, self._same[1], self._same[2] + 1) if mark == self._same[0] else (mark, shot.time, 1)
        if 0 < self._frozen_after_s <= shot.time - self._same[1] and self._same[2] >= FROZEN_FRAMES:
            return "the picture is frozen"
        return None if frame.thermal else unusable(frame.pixels)

    def learn(self, frame: Frame, time: float) -> None:
        """To be called after a frame has passed."""
        if not self.state:
            self.state = {"size": list(frame.size)}
