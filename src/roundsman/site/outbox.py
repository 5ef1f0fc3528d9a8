"""Which output is owed which event. An event is queued in its own transaction, and leaves once it is delivered.

While the database cannot be written, alarm steps are sent from memory. Those that were are not queued again.
"""

from __future__ import annotations

import logging
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from roundsman.outputs import messages
from roundsman.outputs.outlets import Reporting, Sending
from roundsman.outputs.service import Letter
from roundsman.records import AlarmEvent, Cause
from roundsman.site.ledger import Batch
from roundsman.site.recorder import Recorder
from roundsman.site.store import Store, StoreError
from roundsman.site.store import outbox as stored

log = logging.getLogger(__name__)

MOST_DROPPED = 20_000  # at a time, so that the recorder never waits long


@dataclass
class _Unstored:
    """The letters of the alarm steps that the database has not taken."""

    commits: int  # of the ledger, when the first was held
    letters: dict[str, dict[str, Letter]] = field(default_factory=dict)  # by output, and then by the event's id
    sent: set[tuple[str, str]] = field(default_factory=set)


class Outbox:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store, self._recorder = store, recorder
        self.backlogs: Counter[str] = Counter()  # as of the last `tidy`
        self._delivered: dict[stored.Queue, int] = {}
        self._deleted: dict[stored.Queue, int] = {}
        self._unstored, self._renewing = _Unstored(recorder.ledger.commits), threading.Lock()
        self._dropping: set[str] = set()
        self._changed, self._tidying = True, threading.Lock()
        for event in recorder.ledger.unsaved_events:
            self._hold(event)
        recorder.ledger.on_unsaved.append(self._hold)

    def area_of(self, point: str) -> str | None:
        known = self._recorder.board.plan.settings.points.get(point)
        return known.in_area if known else None

    def write(self, connection: Connection, batch: Batch) -> None:
        """One of the ledger's writers."""
        settings, rows = self._recorder.board.plan.settings, list[dict[str, Any]]()
        sent = self._in_memory().sent
        for event in batch.events:
            if names := self._owed(event):
                body = messages.of_alarm(event, settings.site)
                rows += _rows([n for n in names if (n, body["id"]) not in sent], event.time, body, is_alarm=True)
        takers = {n: o for n, o in settings.outputs.items() if isinstance(o, Reporting) and o.enabled and o.results}
        for record in batch.records if takers else ():
            place = self._recorder.board.place_of(Cause.INSPECTION, record.point)
            if names := [name for name, output in takers.items() if output.covers(record.point, place.area)]:
                rows += _rows(names, record.time, messages.of_result(record, settings.site, place.held), is_alarm=False)
        stored.add_letters(connection, rows)

    def note_change(self) -> None:
        """The queues may have grown, so the next `tidy` counts them."""
        self._changed = True

    def waiting(self, output: str, most: int) -> list[Letter]:
        """Stored alarm steps come before those in memory, as they are older; results come last."""
        held = list(self._in_memory().letters.get(output, {}).copy().values())[:most]
        queues = [(output, True)] if held else [(output, True), (output, False)]
        with suppress(StoreError):  # which has its own alarm
            return stored.read_letters(self._store, {q: self._delivered.get(q, 0) for q in queues}, most) or held
        return held

    def delivered(self, output: str, letter: Letter) -> None:
        """It is deleted at the next `tidy`. A site that is killed before then sends it again."""
        if letter.sequence is None:
            unstored = self._in_memory()
            if unstored.letters.get(output, {}).pop(letter.body["id"], None):
                unstored.sent.add((output, letter.body["id"]))
        else:
            self._delivered[output, letter.is_alarm] = letter.sequence
            self._changed = True

    def tidy(self) -> None:
        """Delete what has been delivered, and the results for which there is no room; count the rest."""
        with self._tidying, suppress(StoreError):
            outputs = self._recorder.board.plan.settings.outputs
            if not self._changed or self._recorder.ledger.problem:
                return
            self._changed = False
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

    def _hold(self, event: AlarmEvent) -> None:
        body = messages.of_alarm(event, self._recorder.board.plan.settings.site)
        for name in self._owed(event):
            self._in_memory().letters.setdefault(name, {})[body["id"]] = Letter(None, event.time, body)

    def _in_memory(self) -> _Unstored:
        """Once the ledger has committed, what was still in memory is in the database's queues."""
        with self._renewing:
            if self._unstored.commits != (commits := self._recorder.ledger.commits):
                self._unstored = _Unstored(commits)
            return self._unstored

    def _owed(self, event: AlarmEvent) -> list[str]:
        return [
            name
            for name, output in self._recorder.board.plan.settings.outputs.items()
            if isinstance(output, Sending) and output.enabled
            if output.hears(event.alarm, self.area_of) and output.queues(event, name)
        ]


def _rows(outputs: list[str], when: float, body: dict[str, Any], *, is_alarm: bool) -> list[dict[str, Any]]:
    return [{"output": name, "is_alarm": is_alarm, "time": when, "body": body} for name in outputs]
