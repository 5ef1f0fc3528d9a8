"""Keeping a flood of alarms from becoming a flood of messages."""

from collections import deque
from collections.abc import Sequence
from math import inf

from roundsman.settings import PRIORITIES

WINDOW_S = 600.0
GATHER_S = 10.0  # a flood's first digest waits this long, so that a burst makes one
CRITICAL = PRIORITIES.index("critical")


class Flood:
    """Ranks are those of priorities. Times are on the monotonic clock."""

    def __init__(self, most: int, digest_every_s: float) -> None:
        self._most, self._every_s = most, digest_every_s
        self._told: deque[tuple[float, int]] = deque()
        self._digest_at, self._gathering_since = -inf, inf

    def has_room(self, count: int, now: float) -> bool:
        """Whether so many may each have a message of their own."""
        while self._told and now - self._told[0][0] > WINDOW_S:
            self._told.popleft()
        return len(self._told) + count <= self._most

    def wait_s(self, ranks: Sequence[int], now: float) -> float:
        """Until a digest of these may go. A critical alarm, or one graver than any lately told, jumps its turn."""
        self._gathering_since = min(self._gathering_since, now)
        urgent = max(ranks) == CRITICAL or max(ranks) > max((rank for _, rank in self._told), default=-1)
        gathered = self._gathering_since + min(GATHER_S, self._every_s)
        return max(gathered, -inf if urgent else self._digest_at + self._every_s) - now

    def told(self, ranks: Sequence[int], now: float, *, as_digest: bool) -> None:
        self._told.extend((now, rank) for rank in ranks)
        self._digest_at, self._gathering_since = now if as_digest else self._digest_at, inf
