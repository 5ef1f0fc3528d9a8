"""Where a line's connectors are at rest: in the middle of their zones, or else where a detect model has found them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from roundsman.geometry import Zone
from roundsman.inspections.thermal.line import Line, centres
from roundsman.result import Finding

STATE_VERSION = 1
AGREEING_FRAMES = 3  # so that a lamp which was once taken for a connector does not get a name
AVERAGED_FRAMES = 200  # after these the homes stay put, so that they cannot creep onto the next connector


class Homes:
    """Found connectors are c1, c2 and so on, from the left."""

    def __init__(self, zones: Sequence[Zone], count: int, sway: float, state: Any = None) -> None:
        self.names = tuple(zone.name for zone in zones) or tuple(f"c{number + 1}" for number in range(count))
        self._sway, self._is_given = sway, bool(zones)
        kept = state and state.get("version") == STATE_VERSION and len(state["homes"]) == count and not zones
        middles = [(np.min(zone.points, axis=0) + np.max(zone.points, axis=0)) / 2 for zone in zones]
        self._homes = np.array(state["homes"] if kept else middles, float).reshape(-1, 2)
        self._frames: int = state["frames"] if kept else AVERAGED_FRAMES * self._is_given

    @property
    def line(self) -> Line | None:
        """None until the homes are known."""
        return self._line(self._homes) if self._frames >= AGREEING_FRAMES else None

    @property
    def state(self) -> Any:
        learnt = self._frames and not self._is_given
        return {"version": STATE_VERSION, "homes": self._homes.tolist(), "frames": self._frames} if learnt else None

    def learn(self, findings: Sequence[Finding], size: tuple[int, int]) -> str | None:
        """Takes a frame that shows them all. Returns how far it has come, if that frame was of use."""
        boxes = [each.box for each in findings if each.zone or self.line is None]
        if len(boxes) != len(self.names) or self._frames >= AVERAGED_FRAMES:
            return None
        places = centres(boxes) / size
        names = self._line(self._homes).name(boxes, size).names if self._frames else ()
        if set(names) == set(self.names):
            self._frames += 1
            self._homes += (places[[names.index(name) for name in self.names]] - self._homes) / self._frames
        elif self.line is None:
            self._homes, self._frames = places[np.argsort(places[:, 0])], 1
            if names:  # it disagrees with those before
                return None
        return f"learning which connector is which: {self._frames} of {AGREEING_FRAMES} frames agree"

    def _line(self, homes: Any) -> Line:
        """Until a few frames have been averaged, the homes may themselves be a whole sway from rest."""
        reach = self._sway * (1 + self._frames**-0.5 * (self._frames < AVERAGED_FRAMES))
        return Line(self.names, tuple((x, y) for x, y in homes.tolist()), reach)
