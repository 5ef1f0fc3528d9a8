"""The two clocks of a machine: the wall clock, which says when and may be set, and a monotonic one for how long."""

import threading
import time

# A reading of the wall clock this close to the expected one is no change. Windows' clocks tick in 16 ms.
SAME_S = 0.02


class Clock:
    """A site is handed one, so that a test can hand it a simulated one. Wall times are seconds since 1970."""

    def __init__(self) -> None:
        self._offset_s = time.time() - time.monotonic()

    def monotonic(self) -> float:
        """For delays, ages and deadlines. It means nothing on another machine, or after a restart."""
        return time.monotonic()

    def offset_s(self) -> float:
        """The wall clock less the monotonic one. It stays exactly the same until the wall clock is set."""
        before, wall, after = time.monotonic(), time.time(), time.monotonic()
        if not wall - after - SAME_S <= self._offset_s <= wall - before + SAME_S:
            self._offset_s = wall - after
        return self._offset_s

    def now(self) -> float:
        """For what is shown and stored, and for schedules."""
        return self.wall_at(self.monotonic())

    def wall_at(self, monotonic_s: float) -> float:
        """What the wall clock, as it is set now, shows at that moment."""
        return monotonic_s + self.offset_s()

    def wait(self, event: threading.Event, timeout_s: float) -> bool:
        return event.wait(max(0.0, timeout_s))


SYSTEM_CLOCK = Clock()
