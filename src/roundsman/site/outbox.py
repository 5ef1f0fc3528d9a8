"""Which output is owed which event. An event is queued in its own transaction, and leaves once it is delivered."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from roundsman.outputs import messages
from roundsman.outputs.outlets import Reporting, Sending
from roundsman.outputs.service import Letter
from roundsman.records import AlarmEvent, Cause
from roundsman.settings import SECONDS
from roundsman.site.ledger import Batch
from roundsman.site.recorder import STORE, Recorder
from roundsman.site.store import Store, StoreError
from roundsman.site.store import outbox as stored

log = logging.getLogger(__name__)

ABANDONED_S = 7 * SECONDS["d"]  # an output that is taken out of the file for less than this finds its backlog again
MOST_DROPPED = 20_000  # at a time, so that the recorder never waits long


class Outbox:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store, self._recorder = store, recorder
        self.backlogs: Counter[str] = Counter()  # as of the last `tidy`
        self._delivered: dict[stored.Queue, int] = {}
        self._deleted: dict[stored.Queue, int] = {}
        self._unstored: dict[str, list[Letter]] = defaultdict(list)
        self._dropping: set[str] = set()
        self._changed, self._abandon_at, self._tidying = True, 0.0, threading.Lock()

    def area_of(self, point: str) -> str | None:
        known = self._recorder.board.plan.settings.points.get(point)
        return known.in_area if known else None

    def write(self, connection: Connection, batch: Batch) -> None:
        """One of the ledger's writers."""
        settings, rows = self._recorder.board.plan.settings, list[dict[str, Any]]()
        for event in batch.events:
            if names := self._owed(event):
                rows += _rows(names, event.time, messages.of_alarm(event, settings.site), is_alarm=True)
        takers = {n: o for n, o in settings.outputs.items() if isinstance(o, Reporting) and o.enabled and o.results}
        for record in batch.records if takers else ():
            place = self._recorder.board.place_of(Cause.INSPECTION, record.point)
            if names := [name for name, output in takers.items() if output.covers(record.point, place.area)]:
                rows += _rows(names, record.time, messages.of_result(record, settings.site, place.held), is_alarm=False)
        stored.add_letters(connection, rows)

    def hear(self, event: AlarmEvent | None) -> None:
        """That the database is away cannot be queued in it, so that one alarm goes from memory."""
        self._changed = True
        if event and event.calls and (event.alarm.cause, *event.alarm.subjects) == (Cause.SYSTEM, STORE):
            body = messages.of_alarm(event, self._recorder.board.plan.settings.site)
            for name in self._owed(event) if self._recorder.ledger.problem else ():
                self._unstored[name] = [Letter(None, event.time, body)]

    def waiting(self, output: str, most: int) -> list[Letter]:
        queues = {queue: self._delivered.get(queue, 0) for queue in ((output, True), (output, False))}
        if self._unstored.get(output) and self._recorder.ledger.problem:
            return self._unstored[output]
        with suppress(StoreError):  # which has its own alarm
            return stored.read_letters(self._store, queues, most)
        return []

    def delivered(self, output: str, letter: Letter) -> None:
        """It is deleted at the next `tidy`. A site that is killed before then sends it again."""
        if letter.sequence is None:
            self._unstored.pop(output, None)
        else:
            self._delivered[output, letter.is_alarm] = letter.sequence
            self._changed = True

    def tidy(self) -> None:
        """Delete what has been delivered, and the results for which there is no room; count the rest."""
        with self._tidying, suppress(StoreError):
            outputs = self._recorder.board.plan.settings.outputs
            abandoned = self.backlogs.keys() - outputs.keys() and time.monotonic() >= self._abandon_at
            if not (self._changed or abandoned) or self._recorder.ledger.problem:
                return
            self._changed = False
            if abandoned:
                self._abandon_at = time.monotonic() + SECONDS["h"]
                stored.delete_abandoned(self._store, list(outputs), time.time() - ABANDONED_S)
            if done := dict(self._delivered.copy().items() - self._deleted.items()):
                stored.delete_through(self._store, done)
                self._deleted |= done
            counts, dropping = stored.count_letters(self._store), set()
            for name, output in outputs.items():
                if isinstance(output, Reporting) and (excess := counts.get((name, False), 0) - output.backlog) > 0:
                    stored.drop_oldest_results(self._store, name, excess := min(excess, MOST_DROPPED))
                    counts[name, False] -= excess
                    dropping.add(name)
            for name in dropping - self._dropping:
                log.warning("%s: its backlog is full, so its oldest results are being dropped", name)
            self._dropping = {name for name in self._dropping | dropping if counts.get((name, False))}
            self.backlogs = Counter(
                {name: counts.get((name, True), 0) + counts.get((name, False), 0) for name, _ in counts}
            )

    def _owed(self, event: AlarmEvent) -> list[str]:
        return [
            name
            for name, output in self._recorder.board.plan.settings.outputs.items()
            if isinstance(output, Sending) and output.enabled
            if output.hears(event.alarm, self.area_of) and output.queues(event, name)
        ]


def _rows(outputs: list[str], when: float, body: dict[str, Any], *, is_alarm: bool) -> list[dict[str, Any]]:
    return [{"output": name, "is_alarm": is_alarm, "time": when, "body": body} for name in outputs]
