"""Keeping what is stored with wall-clock times true when that clock is set, whether the site runs or is stopped."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from math import inf
from typing import Any

from sqlalchemy import Connection

from roundsman.clock import Clock
from roundsman.errors import NotFoundError
from roundsman.records import Record
from roundsman.site.rounds import MemoryKey, of_point
from roundsman.site.store import Store
from roundsman.site.store.permits import current_permits
from roundsman.site.store.results import Search, read_result, read_results
from roundsman.site.suppression import Suppressed, Suppressions

LEAST_STEP_S = 2.0  # a smaller one is NTP at work, and is worth no line in the journal
NOTE_EVERY_S = 60.0  # the most by which a restart on an earlier clock can lengthen a shelving or a permit
OWNER, PART = "site", "quiet"

Memory = Mapping[str, Mapping[str, Any]]


class ClockSteps:
    """While anything is shelved or under a permit, the time is noted, so that the next start can tell a step back.

    The permits in force are noted with it: by their stored ends alone, a step back would revive those that are over.
    """

    def __init__(self, clock: Clock, memory: Memory) -> None:
        self._clock, self.offset_s = clock, clock.offset_s()
        self._noted: Any = memory.get(OWNER, {}).get(PART)
        self._step_s = min(0.0, clock.now() - self._noted["time"]) if self._noted else 0.0

    def take(self) -> float:
        """How far the wall clock has been set since this was last asked."""
        before, self.offset_s = self.offset_s, self._clock.offset_s()
        step_s, self._step_s = self._step_s + self.offset_s - before, 0.0
        return step_s if abs(step_s) >= LEAST_STEP_S else 0.0

    def permits(self, connection: Connection) -> list[Suppressed]:
        """Those in force at the start, with their ends as they were before any step that `take` has yet to give."""
        if self._noted is None:
            return current_permits(connection, self._clock.now())
        return [Suppressed(**each) for each in self._noted["permits"]]

    def memory(
        self, suppressions: Suppressions, wall: float, *, is_needed: bool, at_once: bool = False
    ) -> dict[MemoryKey, Any]:
        """What to store now, if anything. `is_needed` says that an alarm is shelved."""
        permits = [asdict(permit) for permit in suppressions.permits.values()]
        has_changed = self._noted is None or self._noted["permits"] != permits
        if not (at_once or has_changed or ((permits or is_needed) and wall - self._noted["time"] >= NOTE_EVERY_S)):
            return {}
        self._noted = {"time": wall, "permits": permits}
        return {(OWNER, PART): self._noted}


class LatestResults:
    """Results are found by their times. After a step back the latest is not the newest, so then its id is noted."""

    def __init__(self, store: Store, memory: Memory) -> None:
        self._store, self._memory = store, memory
        self._newest: dict[str, float] = {}
        self._noted: set[str] = set()

    def read(self, point: str) -> Record | None:
        newest = next(iter(read_results(self._store, Search(point), 1).items), None)
        self._newest[point] = newest.time if newest else -inf
        if (noted := self._memory.get(of_point(point), {}).get("latest")) is None:
            return newest
        self._noted.add(point)
        with suppress(NotFoundError):  # the disk was full
            return read_result(self._store, noted)
        return None

    def note(self, record: Record) -> dict[MemoryKey, Any]:
        """What to store with a point's next result."""
        point, key = record.point, (of_point(record.point), "latest")
        if record.time < self._newest.get(point, -inf):
            self._noted.add(point)
            return {key: record.id}
        self._newest[point], was_noted = record.time, point in self._noted
        self._noted.discard(point)
        return {key: None} if was_noted else {}
