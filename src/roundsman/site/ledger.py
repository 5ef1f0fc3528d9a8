"""Writing what has happened: in one transaction, and again later if the database will not take it now."""

from __future__ import annotations

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select

from roundsman.records import AlarmEvent, Record
from roundsman.site.rounds import MemoryKey
from roundsman.site.store import Store, StoreError
from roundsman.site.store.alarms import Entry, write_events
from roundsman.site.store.coils import write_coils
from roundsman.site.store.database import put
from roundsman.site.store.pictures import Kept, write_files
from roundsman.site.store.results import write_results
from roundsman.site.store.retention import keep_reserve
from roundsman.site.store.tables import alarms, memory, pictures, results
from roundsman.site.store.trends import last_summarised
from roundsman.site.strip.coil import CoilChange

log = logging.getLogger(__name__)

RETRY_S = 1.0
LONGEST_PART = 2400  # PostgreSQL indexes no more; a watched file with such a path is inspected again after a restart
MOST_UNSAVED_RESULTS = 20_000  # while the database is away the oldest results are given up; alarms never are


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

    def __init__(self, store: Store) -> None:
        self._store, self._unsaved, self._retry_at = store, Batch(), 0.0
        self.problem: str | None = None  # why the last write failed
        self.has_room = True  # for results
        self.keeps_routine_pictures = True
        self.writers: list[Callable[[Connection, Batch], None]] = []  # each adds its own rows to the transaction
        self.memory: dict[str, dict[str, Any]] = defaultdict(dict)
        with store.read() as connection:
            for row in connection.execute(select(memory)):
                self.memory[row.owner][row.part] = row.value
            # On a full disk an alarm and its evidence are stored without their result, whose id stays taken.
            ids = (results.c.id, alarms.c.result_id, pictures.c.result_id)
            newest = (int(connection.scalar(select(func.max(column))) or 0) for column in ids)
            self.last_result_id = max(*newest, last_summarised(connection))

    def record(self, batch: Batch) -> None:
        """Write it now if that can be done, and otherwise keep it to write later."""
        self._remember(batch)
        routine = self.keeps_routine_pictures and self.has_room and not self.problem
        rows = write_files(self._store, [each for each in batch.kept if each.alarm_id or routine])
        self._unsaved += Batch(batch.records, batch.events, batch.entries, batch.memory, batch.coils, picture_rows=rows)
        del self._unsaved.records[:-MOST_UNSAVED_RESULTS]
        if self._unsaved and time.monotonic() >= self._retry_at:
            try:
                self.commit(Batch())
            except StoreError:
                self._retry_at = time.monotonic() + RETRY_S

    def commit(self, batch: Batch) -> None:
        """Write it now, after all that is waiting, or raise StoreError and forget it."""
        try:
            try:
                self._write(self._unsaved + batch)
            except StoreError:
                self.has_room = keep_reserve(self._store)
                if self.has_room:
                    raise
                self._write(self._unsaved + batch)  # into the reserve, which has just been given up
        except StoreError as error:
            if self.problem is None:
                log.error("%s", error)
            self.problem = str(error)
            raise
        self._unsaved, self.problem = Batch(), None
        self._remember(batch)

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
