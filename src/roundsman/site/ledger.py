"""Writing what has happened: in one transaction, and again later if the database will not take it now."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select

from roundsman.clock import SYSTEM_CLOCK, Clock
from roundsman.errors import RoundsmanError
from roundsman.records import AlarmEvent, Record
from roundsman.site.rounds import MemoryKey
from roundsman.site.store import Store, StoreError
from roundsman.site.store.aging import AGE_CLOCK, AgeClock
from roundsman.site.store.alarms import Entry, write_events
from roundsman.site.store.coils import write_coils
from roundsman.site.store.database import put
from roundsman.site.store.pictures import Kept, latest_evidence_times, write_files
from roundsman.site.store.results import write_results
from roundsman.site.store.retention import keep_reserve
from roundsman.site.store.spill import Spilled, SpillFile
from roundsman.site.store.tables import alarms, memory, pictures, results
from roundsman.site.store.trends import last_summarised
from roundsman.site.strip.coil import CoilChange

log = logging.getLogger(__name__)

RETRY_S = 1.0
STEP_S = 0.002  # between two pictures of one alarm at the least; their files are named by the millisecond
LONGEST_PART = 2400  # PostgreSQL indexes no more; a watched file with such a path is inspected again after a restart
MOST_UNSAVED_RESULTS = 20_000  # while the database is away the oldest results are given up; alarms never are
MOST_UNSAVED_EVIDENCE_BYTES = 2**26  # while the disk is full, the newest evidence waits in memory
LONGEST_SPILLED_PART = 4096  # a rule's state is spilled with its alarm; a learnt view is larger, and is learnt again
STEPS = "site", "steps"  # where the memory counts the alarm steps that have been stored


@dataclass
class Batch:
    records: list[Record] = field(default_factory=list)
    events: list[AlarmEvent] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    memory: dict[MemoryKey, Any] = field(default_factory=dict)
    coils: list[tuple[str, CoilChange]] = field(default_factory=list)  # each with its point
    kept: list[Kept] = field(default_factory=list)
    picture_rows: list[dict[str, Any]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __add__(self, later: Batch) -> Batch:
        pairs = {name: (value, getattr(later, name)) for name, value in vars(self).items()}
        return Batch(**{name: old | new if name == "memory" else old + new for name, (old, new) in pairs.items()})


class Ledger:
    """One thread at a time may use it."""

    def __init__(self, store: Store, clock: Clock = SYSTEM_CLOCK) -> None:
        self._store, self._clock, self._unsaved, self._retry_at = store, clock, Batch(), 0.0
        self.problem: str | None = None  # why the last write failed
        self.commits = 0  # after each, nothing that came before it is unsaved
        self.has_room = True  # for results
        self.keeps_routine_pictures = True
        self.writers: list[Callable[[Connection, Batch], None]] = []  # each adds its own rows to the transaction
        self.on_unsaved: list[Callable[[AlarmEvent], None]] = []  # each is given the steps that have to wait
        self.memory: dict[str, dict[str, Any]] = defaultdict(dict)
        with store.read() as connection:
            for row in connection.execute(select(memory)):
                self.memory[row.owner][row.part] = row.value
            # On a full disk an alarm and its evidence are stored without their result, whose id stays taken.
            ids = (results.c.id, alarms.c.result_id, pictures.c.result_id)
            newest = (int(connection.scalar(select(func.max(column))) or 0) for column in ids)
            self.last_result_id = max(*newest, last_summarised(connection))
            self._evidence_at = latest_evidence_times(connection)
            if self.recall(AGE_CLOCK) is None:
                ages = AgeClock.from_history(connection) or AgeClock(clock.now())
                self._unsaved.memory[AGE_CLOCK] = ages.state  # before a result bears the time of this start
        self._steps: int = self.recall(STEPS) or 0
        self._spill, self._unspilled = SpillFile(store.data), list[Spilled]()
        self._take_up_spill()
        self._remember(self._unsaved)

    @property
    def unsaved_events(self) -> list[AlarmEvent]:
        """The alarm steps that the database lacks. At a start, they are those that the last run could not store."""
        return list(self._unsaved.events)

    def recall(self, key: MemoryKey) -> Any:
        return self.memory.get(key[0], {}).get(key[1])

    def record(self, batch: Batch) -> None:
        """Write it now if that can be done, and otherwise keep it to write later."""
        self._remember(batch)
        routine = self.keeps_routine_pictures and self.has_room and not self.problem
        rows, unwritten = write_files(self._store, self._in_order([e for e in batch.kept if e.alarm_id or routine]))
        after = self._steps + len(self._unsaved.events)
        self._unsaved += replace(batch, kept=[each for each in unwritten if each.alarm_id], picture_rows=rows)
        del self._unsaved.records[:-MOST_UNSAVED_RESULTS]
        while sum(len(each.data) for each in self._unsaved.kept) > MOST_UNSAVED_EVIDENCE_BYTES:
            del self._unsaved.kept[0]
        if (batch and not self.problem) or (self._unsaved and self._clock.monotonic() >= self._retry_at):
            with suppress(StoreError):
                self.commit(Batch())
            self._retry_at = self._clock.monotonic() + RETRY_S
        if batch.events and self._unsaved.events:
            small = [(*key, v) for key, v in batch.memory.items() if len(json.dumps(v)) <= LONGEST_SPILLED_PART]
            self._unspilled.append(Spilled(after, batch.events, small, [row for row in rows if row["alarm_id"]]))
            self._write_spill()
            for listener, event in product(self.on_unsaved, batch.events):
                listener(event)

    def commit(self, batch: Batch) -> None:
        """Write it now, after all that is waiting, or raise StoreError and forget it."""
        try:
            try:
                self._write(self._with_unsaved(batch))
            except StoreError:
                self.has_room = keep_reserve(self._store)
                if self.has_room:
                    raise
                self._write(self._with_unsaved(batch))  # into the reserve, which has just been given up
        except StoreError as error:
            if self.problem is None:
                log.error("%s", error)
            self.problem = str(error)
            raise
        events = self._unsaved.events + batch.events
        self._steps += len(events)
        self._unsaved, self._unspilled, self.problem = Batch(kept=self._unsaved.kept), [], None
        self.commits += 1
        for event in events:
            if event.alarm.closed_at is not None:
                self._evidence_at.pop(event.alarm.id, None)
        self._spill.clear()
        self._remember(batch)

    def close(self) -> None:
        """Try once more to store what waits. Raises if alarm steps would be lost with this process."""
        with suppress(StoreError):
            if self._unsaved:
                self.commit(Batch())
        self._write_spill()
        if self._unsaved.records or self._unsaved.kept:
            lost = len(self._unsaved.records), len(self._unsaved.kept)
            log.warning("%d results and %d pictures of evidence could not be stored before the stop", *lost)
        if lost_alarms := {event.alarm.id: event.alarm for each in self._unspilled for event in each.events}:
            named = "; ".join(f"{each.id} ({each.subjects[0]}: {each.message})" for each in lost_alarms.values())
            raise RoundsmanError(f"{self.problem}; so these alarms are not stored: {named}")
        if self._unsaved.events:
            log.warning("%s keeps the alarms that could not be stored, for the next start", self._spill.path)

    def _take_up_spill(self) -> None:
        for spilled in self._spill.read():
            if spilled.after == self._steps + len(self._unsaved.events):
                parts = {(owner, part): value for owner, part, value in spilled.memory}
                self._unsaved += Batch(events=spilled.events, memory=parts, picture_rows=spilled.picture_rows)
        ids = [event.alarm.result_id for event in self._unsaved.events]
        ids += [row["result_id"] for row in self._unsaved.picture_rows]
        self.last_result_id = max([self.last_result_id, *filter(None, ids)])
        self._spill.allocate()

    def _in_order(self, kept: list[Kept]) -> list[Kept]:
        """An alarm's latest evidence is found by its time, so that must grow even when the clock is set back."""
        kept = [
            replace(each, time=max(each.time, self._evidence_at[each.alarm_id] + STEP_S))
            if each.alarm_id and each.alarm_id in self._evidence_at
            else each
            for each in kept
        ]
        self._evidence_at |= {each.alarm_id: each.time for each in kept if each.alarm_id}
        return kept

    def _write_spill(self) -> None:
        if self._unspilled and self._spill.append(self._unspilled):
            self._unspilled = []

    def _with_unsaved(self, batch: Batch) -> Batch:
        if self._unsaved.kept and self.has_room:
            rows, self._unsaved.kept = write_files(self._store, self._unsaved.kept, logs=False)
            self._unsaved.picture_rows += rows
        whole = self._unsaved + batch
        if whole.events:
            whole.memory[STEPS] = self._steps + len(whole.events)
        return whole

    def _remember(self, batch: Batch) -> None:
        for (owner, part), value in batch.memory.items():
            if value is None:
                self.memory[owner].pop(part, None)
            else:
                self.memory[owner][part] = value

    def _write(self, batch: Batch) -> None:
        if not self.has_room:
            batch.records = []
        parts = [{"owner": owner, "part": part, "value": value} for (owner, part), value in batch.memory.items()]
        parts = [each for each in parts if len(each["part"]) <= LONGEST_PART]
        with self._store.write() as connection:
            write_results(connection, batch.records)
            write_coils(connection, batch.coils)
            write_events(connection, batch.events, batch.entries)
            put(connection, pictures, batch.picture_rows)
            put(connection, memory, [each for each in parts if each["value"] is not None])
            if gone := [each for each in parts if each["value"] is None]:
                named = (memory.c.owner == bindparam("owner"), memory.c.part == bindparam("part"))
                connection.execute(delete(memory).where(*named), gone)
            for writer in self.writers:
                writer(connection, batch)
