"""The one place where a site's state changes. Rounds come in, alarms follow, all is written, and only then shown."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import count
from queue import Queue
from typing import Any

from roundsman.inspections.model import Model
from roundsman.records import Action, Alarm, AlarmEvent, Cause, Record
from roundsman.site.alarms import AlarmBook
from roundsman.site.board import POINT_CAUSES, Board, Heard
from roundsman.site.events import Events
from roundsman.site.judges.judge import Signal
from roundsman.site.latch import Condition
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.metrics import Meters
from roundsman.site.plans import SitePlan
from roundsman.site.rounds import MemoryKey, Orders, Report, Round, View, of_camera, of_point
from roundsman.site.store import Store
from roundsman.site.store.alarms import Entry, last_alarm_id, open_alarms, read_alarm
from roundsman.site.store.permits import current_permits
from roundsman.site.store.pictures import Kept, last_good
from roundsman.site.store.results import Search, read_results
from roundsman.site.suppression import Suppressions
from roundsman.site.tickets import Tickets

log = logging.getLogger(__name__)

GATHER_S = 0.2  # routine results are written this often; an alarm or a trigger's answer at once
REVIEW_S = 1.0  # how often every point is checked for silence
MOST_WAITING_ROUNDS = 4000
STORE = "store"


class Recorder:
    """It is the watchers' `Link`. `heard` and `alarms` are what may be shown, and need no lock."""

    def __init__(self, store: Store, plan: SitePlan, events: Events) -> None:
        self._store, self._events, now = store, events, time.time()
        self.ledger, self.meters = Ledger(store), Meters()
        self.signals: dict[str, Signal] = {}
        with store.read() as connection:
            self.suppressions = Suppressions(current_permits(connection, now), now)
            self.board = Board(plan, self.suppressions)
            self._book = AlarmBook(open_alarms(connection), last_alarm_id(connection), self.board.place_of)
        for name in plan.points:
            self.board.heard[name] = Heard(next(iter(read_results(store, Search(name), 1).items), None), started=now)
        self.heard, self.alarms = dict(self.board.heard), dict(self._book.open)
        self.ticked_at = time.monotonic()
        self._lock, self._urgent, self._stopping = threading.RLock(), threading.Event(), False
        self._rounds: Queue[Round] = Queue(MOST_WAITING_ROUNDS)
        self._epochs: dict[str, int] = {}
        self._numbers = count(time.time_ns() // 1000)  # for epochs and tickets; no earlier run gave them
        self.tickets = Tickets(self._numbers)
        self._reviewed_at = 0.0
        self._thread = threading.Thread(target=self._run, name="roundsman-recorder", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._urgent.set()
        if self._thread.is_alive():
            self._thread.join()

    def check_in(self, camera: str) -> Orders:
        with self._lock:
            plan = self.board.plan.cameras[camera]
            self._epochs[camera] = epoch = next(self._numbers)
            owners = [of_camera(camera), *(of_point(point.name) for point in plan.points)]
            return Orders(plan, epoch, {owner: dict(self.ledger.memory[owner]) for owner in owners}, dict(self.signals))

    def model(self, version: str) -> Model:
        return self.board.plan.models[version].model

    def send(self, round_: Round) -> None:
        self._rounds.put(round_)
        if round_.urgent or self._rounds.qsize() > MOST_WAITING_ROUNDS // 8:
            self._urgent.set()

    def catch_up(self) -> None:
        """Take in the rounds that have been sent, so that the next `check_in` gives all that they remember."""
        with self._lock:
            self._tick()

    def lose(self, cameras: Mapping[str, str | None]) -> None:
        """Why each camera has no watcher. Its points are unknown until they report again, or this is None."""
        with self._lock:
            self._tick()
            plans, heard, now = self.board.plan.cameras, self.board.heard, time.time()
            for camera in cameras.keys() & plans.keys():
                for name in (point.name for point in plans[camera].points):
                    _, since = heard[name].lost or ("", now)
                    heard[name] = replace(heard[name], lost=(why, since) if (why := cameras[camera]) else None)
            self.heard = dict(heard)
            self.tickets.refuse(cameras)

    def replan(self, plan: SitePlan, cameras: Iterable[str]) -> None:
        """Follow a new plan, under which these cameras lose their watchers."""
        with self._lock:
            if not self._rounds.empty():  # what the old watchers have sent still counts
                self._tick()
            self.board.plan, now, batch = plan, time.time(), Batch()
            for camera in cameras:
                self._epochs.pop(camera, None)
                for point in plan.cameras[camera].points if camera in plan.cameras else ():
                    self.board.expect(point.name, now)
            watched = {name for name, point in plan.settings.points.items() if point.enabled}
            self.board.heard = {name: self.board.heard[name] if name in watched else Heard() for name in plan.points}
            for alarm in list(self._book.open.values()):
                for name in set(alarm.standing) - watched if alarm.cause in POINT_CAUSES else ():
                    self._enter(self._book.fall(alarm.cause, name, now, "the point was removed or switched off"), batch)
            owners = {"site", *map(of_point, plan.points), *map(of_camera, plan.settings.cameras)}
            for owner, parts in self.ledger.memory.items():
                if owner.startswith(("point/", "camera/")) and owner not in owners:
                    batch.memory |= {(owner, part): None for part in parts}
            for name in plan.points.keys() - watched:
                batch.memory |= {(of_point(name), part): None for part in ("rule", "blind")}
            self._finish(batch)
            self._events.publish([plan])

    def act(self, alarm_id: int, step: Callable[[Alarm, float], AlarmEvent | None]) -> Alarm:
        """A person's step. It is on disk when this returns; if it cannot be, it is refused."""
        with self._lock:
            alarm = self._book.open.get(alarm_id) or read_alarm(self._store, alarm_id)
            if event := step(alarm, time.time()):
                self.ledger.commit(batch := Batch(events=[event]))
                self._book.enter(event.alarm)
                self._show(batch)
            return event.alarm if event else alarm

    def note(self, entry: Entry | None = None, memory: Mapping[MemoryKey, Any] | None = None) -> None:
        """Add to the journal or to the memory, or raise StoreError."""
        with self._lock:
            self.ledger.commit(Batch(entries=[entry] if entry else [], memory=dict(memory or {})))

    def set_condition(self, cause: Cause, subject: str, condition: Condition | None) -> None:
        """Raise or clear an alarm that is not a point's."""
        with self._lock:
            if self._stand(cause, subject, condition, batch := Batch()):
                self._finish(batch)

    def change_suppressions(self, change: Callable[[Suppressions], object]) -> None:
        with self._lock:
            change(self.suppressions)
            self._tick()

    def _run(self) -> None:
        while not (self._stopping and self._rounds.empty()):
            self._urgent.wait(GATHER_S)
            self._urgent.clear()
            try:
                with self._lock:
                    self._tick()
                self.ticked_at = time.monotonic()
            except Exception:
                log.exception("a fault in Roundsman itself, while recording")

    def _tick(self) -> None:
        now, settings, answers = time.time(), self.board.plan.settings, []
        batch = Batch(entries=self.suppressions.refresh(settings, self.signals, now))
        try:
            for _ in range(self._rounds.qsize()):
                round_, records = self._rounds.get_nowait(), []
                if round_.epoch == self._epochs.get(round_.camera):
                    self.meters.count(round_)
                    batch.memory |= round_.memory
                    records = [self._take(report, batch, now) for report in round_.reports]
                if round_.ticket:
                    answers.append((round_.ticket, list(filter(None, records))))
            if abs(now - self._reviewed_at) >= REVIEW_S or batch.entries:
                self._review(batch, now)
            batch.events += self.board.settle(self._book, now)
        finally:  # whatever went wrong, what has taken effect is written
            self._finish(batch)
        for ticket, stored in answers:
            self.tickets.answer(ticket, stored)

    def _take(self, report: Report, batch: Batch, now: float) -> Record | None:
        if record := report.record:
            self.ledger.last_result_id += 1
            batch.records.append(record := replace(record, id=self.ledger.last_result_id))
        batch.coils += [(report.point, change) for change in report.coils]
        self.board.hear(report, record, now)
        events = list(self.board.reconcile(self._book, report.point, now))
        batch.events += events
        risen = [event.alarm.id for event in events if event.action in (Action.RAISED, Action.WORSENED)]
        for alarm_id in risen:
            batch.kept += self._evidence(report, record, alarm_id, now)
        if record and not risen and (picture := report.picture or report.evidence.get("raw")):
            batch.kept.append(Kept(picture, report.point, record.time, "raw", record.result.verdict, record.id))
        return record

    def _evidence(self, report: Report, record: Record | None, alarm_id: int, now: float) -> Iterable[Kept]:
        views: dict[View, bytes | None] = {**report.evidence}
        if "good" not in views and not self.ledger.problem:  # the watcher has seen none since it started
            views["good"] = last_good(self._store, report.point)
        for view, data in views.items():
            verdict, result_id = (record.result.verdict, record.id) if record and view == "raw" else (None, None)
            if data:
                yield Kept(data, report.point, now, view, verdict, result_id, alarm_id)

    def _review(self, batch: Batch, now: float) -> None:
        self._reviewed_at, board = now, self.board
        for name, heard in board.heard.items():
            quiet = now - (heard.at or 0.0) > 2 * REVIEW_S  # one that has just reported has just been reconciled
            if quiet and board.plan.settings.points[name].enabled:
                batch.events += board.reconcile(self._book, name, now)
        if self.suppressions.is_settled(board.plan.settings, now):
            for event in self._book.expire(now):
                self._enter(event, batch)
        problem = self.ledger.problem or (None if self.ledger.has_room else "the disk is full")
        condition = problem and Condition(f"results are not being stored: {problem}", (STORE,), "high", since=now)
        self._stand(Cause.SYSTEM, STORE, condition or None, batch)

    def _stand(self, cause: Cause, subject: str, condition: Condition | None, batch: Batch) -> bool:
        book, now = self._book, time.time()
        event = book.stand(cause, subject, condition, now) if condition else book.fall(cause, subject, now)
        self._enter(event, batch)
        return event is not None

    def _enter(self, event: AlarmEvent | None, batch: Batch) -> None:
        if event:
            self._book.enter(event.alarm)
            batch.events.append(event)

    def _finish(self, batch: Batch) -> None:
        self.ledger.record(batch)
        self._show(batch)

    def _show(self, batch: Batch) -> None:
        self.heard, self.alarms = dict(self.board.heard), dict(self._book.open) if batch.events else self.alarms
        for event in batch.events:
            if event.calls:
                log.warning("Alarm %d: %s: %s", event.alarm.id, event.alarm.subjects[0], event.alarm.message)
        self._events.publish([*batch.records, *batch.events])
