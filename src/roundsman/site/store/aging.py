"""How old things are, when the machine's clock may have been wrong.

A start with the clock years ahead looks the same as a start after years switched off. So time that the site did not see
pass is a gap, and a long gap does not count towards the age of what is stored.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from roundsman.site.store.tables import journal, results

AGE_CLOCK = "site", "age_clock"  # its place in the memory
# A gap counts if it is under this share of the time that a thing is kept. For 30 days that lets a weekend count.
COUNTED_SHARE = 0.1
SHORTEST_GAP_S = 3600.0  # a restart, or a clock that is being corrected, leaves none
MOST_GAPS = 1000  # nearly three years of nights, for a machine that is switched off each evening


@dataclass(frozen=True)
class AgeClock:
    seen: float  # what the clock said when the site last looked
    gaps: tuple[tuple[float, float], ...] = ()  # each from a time to a time, in order

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> AgeClock:
        return cls(state["seen"], tuple((start, end) for start, end in state["gaps"]))

    @classmethod
    def from_history(cls, connection: Connection) -> AgeClock | None:
        """For a database that holds none: from what was written last. None if nothing was."""
        for table in (results, journal):
            if (seen := connection.scalar(select(table.c.time).order_by(table.c.id.desc()).limit(1))) is not None:
                return cls(seen)
        return None

    @property
    def state(self) -> dict[str, Any]:
        return {"version": 1, "seen": self.seen, "gaps": [list(gap) for gap in self.gaps]}

    def advanced(self, now: float, elapsed_s: float) -> AgeClock:
        """`elapsed_s` is how long the site has run since it last looked, by a clock that cannot step."""
        gaps = [(start, min(end, now)) for start, end in self.gaps if start < now]  # the clock may have been put back
        if now - (self.seen + elapsed_s) >= SHORTEST_GAP_S:
            gaps.append((self.seen, now - elapsed_s))
        return AgeClock(now, tuple(gaps[-MOST_GAPS:]))

    def cutoff(self, keep_s: float) -> float:
        """The time before which things are older than `keep_s`."""
        cutoff = self.seen - keep_s
        for start, end in reversed(self.gaps):
            if end > cutoff and not counts(end - start, keep_s):
                cutoff -= end - start
        return cutoff


def counts(gap_s: float, keep_s: float) -> bool:
    return gap_s < COUNTED_SHARE * keep_s
