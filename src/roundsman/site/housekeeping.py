"""The store's chores, on their own timers: making room, summaries, deleting what is old, and looking for damage."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from roundsman.errors import RoundsmanError
from roundsman.records import Cause, iso
from roundsman.settings import SECONDS
from roundsman.site.latch import Condition
from roundsman.site.recorder import Recorder
from roundsman.site.settings import Storage
from roundsman.site.store import DamageError, Store, StoreError
from roundsman.site.store.aging import AGE_CLOCK, AgeClock, counts
from roundsman.site.store.alarms import Entry
from roundsman.site.store.integrity import check_integrity
from roundsman.site.store.outbox import delete_abandoned
from roundsman.site.store.retention import Deleted, delete_old, delete_strays, free_bytes, keep_reserve, make_room
from roundsman.site.store.trends import summarise

log = logging.getLogger(__name__)

EVERY_S, ROOM_EVERY_S, AGE_EVERY_S = 5.0, 30.0, 600.0
JOURNAL_EVERY_S = 3600.0  # a site at its quota deletes all day, which the journal says in one line an hour
CHECKING_SHARE = 0.005  # of the time goes on looking for damage: a database that takes 1 s to read is read every 200 s
ABANDONED_S = 7 * SECONDS["d"]  # an output that is taken out of the file for less than this finds its backlog again
DISK, DATABASE = "disk", "database"


class _ClockSetError(Exception):
    """What was old by the clock a moment ago may not be now."""


class Housekeeper:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store, self._recorder, self._stopped = store, recorder, threading.Event()
        self._clock = recorder.clock
        self._room_at = self._age_at = self._journal_at = self._check_at = 0.0
        self._deleted, self._advanced_at = Deleted(), self._clock.monotonic()
        chores = {
            "housekeeper": (self._watch_room, self._journal_deleted, self._summarise, self._age),
            "integrity-check": (self._check,),  # it may take minutes
        }
        self._threads = [
            threading.Thread(target=self._run, args=own, name=f"roundsman-{name}", daemon=True)
            for name, own in chores.items()
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(EVERY_S)
        self._journal_at = 0.0
        with suppress(StoreError):
            self._journal_deleted()

    @property
    def _storage(self) -> Storage:
        return self._recorder.board.plan.settings.storage

    def _run(self, *chores: Callable[[], None]) -> None:
        while not self._stopped.is_set():
            for chore in chores:
                try:
                    chore()
                except (RoundsmanError, OSError) as error:
                    has_alarm = self._recorder.ledger.problem or isinstance(error, DamageError)
                    if not (has_alarm or self._stopped.is_set()):
                        log.error("%s", error)
                except Exception:
                    log.exception("a fault in Roundsman itself, while tidying the store")
            self._stopped.wait(EVERY_S)

    def _watch_room(self) -> None:
        ledger = self._recorder.ledger
        ledger.has_room = keep_reserve(self._store)
        if ledger.has_room:
            self._store.share()
        if (
            self._clock.monotonic() >= self._room_at
            or free_bytes(self._store) < self._storage.min_free
            or not ledger.keeps_routine_pictures
        ):
            self._room_at = self._clock.monotonic() + ROOM_EVERY_S
            trouble = make_room(self._store, self._storage, self._deleted, self._clock.now())
            ledger.keeps_routine_pictures = trouble is None
            condition = Condition(trouble, (DISK,)) if trouble else None
            self._recorder.set_condition(Cause.SYSTEM, DISK, condition)

    def _journal_deleted(self) -> None:
        if (words := str(self._deleted)) and self._clock.monotonic() >= self._journal_at:
            self._recorder.note(Entry(self._clock.now(), "deleted to make room", note=words))
            self._deleted, self._journal_at = Deleted(), self._clock.monotonic() + JOURNAL_EVERY_S

    def _summarise(self) -> None:
        while self._recorder.ledger.has_room and summarise(self._store) and not self._stopped.is_set():
            pass

    def _age(self) -> None:
        """The ages are stored before anything is deleted by them. If the clock is set meanwhile, it begins again."""
        if (steady := self._clock.monotonic()) < self._age_at:
            return
        offset_s, state = self._clock.offset_s(), self._recorder.ledger.recall(AGE_CLOCK)
        before = AgeClock.from_state(state) if state else AgeClock(steady + offset_s)
        ages = before.advanced(steady + offset_s, steady - self._advanced_at)

        def check_clock() -> None:
            # The recorder changes the stored ages at a step back, which may have been undone since.
            if self._clock.offset_s() != offset_s or self._recorder.ledger.recall(AGE_CLOCK) not in (state, ages.state):
                self._age_at = 0.0
                raise _ClockSetError

        self._age_at = steady + AGE_EVERY_S
        with suppress(_ClockSetError), self._store.guarded(check_clock):
            self._recorder.note(self._gap_between(before, ages), {AGE_CLOCK: ages.state})
            self._advanced_at = steady
            delete_old(self._store, self._storage, ages)
            outputs = list(self._recorder.board.plan.settings.outputs)
            delete_abandoned(self._store, outputs, ages.cutoff(ABANDONED_S))
            delete_strays(self._store, ages.seen)

    def _gap_between(self, before: AgeClock, ages: AgeClock) -> Entry | None:
        """A line for the journal and the log, if a new gap keeps anything from being deleted."""
        shortest_s = min(self._storage.keep_pictures, self._storage.keep_results, self._storage.keep_alarms)
        start, end = ages.gaps[-1] if ages.gaps else (0.0, 0.0)
        if start != before.seen or counts(end - start, shortest_s):
            return None
        words = f"the site did not run from {iso(start)} to {iso(end)}, or the clock has jumped"
        log.warning("Check the clock: %s. Nothing is deleted early for that", words)
        return Entry(ages.seen, "gap in time", note=words)

    def _check(self) -> None:
        """An alarm from before a restart stands until the whole database has been read.

        Its pace is set by the work that it takes, so by the machine's clock and not by a simulated one.
        """
        if (started := time.monotonic()) >= self._check_at:
            with suppress(DamageError):
                check_integrity(self._store, self._stopped.is_set)
            self._check_at = started + (time.monotonic() - started) / CHECKING_SHARE
        words = f"the database is damaged: {self._store.damage}; restore a backup"
        condition = Condition(words, (DATABASE,), "high") if self._store.damage else None
        self._recorder.set_condition(Cause.SYSTEM, DATABASE, condition)
