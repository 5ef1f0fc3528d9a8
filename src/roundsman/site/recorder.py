"""The one place where a site's state changes. Rounds come in, alarms follow, all is written, and only then shown."""

from __future__ import annotations

import logging
import secrets
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC
from itertools import count
from math import inf
from queue import Queue
from typing import Any

from roundsman.clock import Clock
from roundsman.inspections.model import Model
from roundsman.records import Action, Alarm, AlarmEvent, Cause, Record
from roundsman.settings import format_duration
from roundsman.site.alarms import AlarmBook
from roundsman.site.board import POINT_CAUSES, Board, Heard
from roundsman.site.clock_steps import ClockSteps, LatestResults
from roundsman.site.events import Events
from roundsman.site.judges.judge import Signal
from roundsman.site.latch import Condition
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.metrics import Meters
from roundsman.site.plans import SitePlan
from roundsman.site.rounds import Answer, MemoryKey, Orders, Report, Round, View, of_camera, of_point, shifted
from roundsman.site.store import Store
from roundsman.site.store.aging import AGE_CLOCK, AgeClock
from roundsman.site.store.alarms import Entry, last_alarm_id, open_alarms, read_alarm
from roundsman.site.store.pictures import Kept, last_good
from roundsman.site.suppression import Suppressions
from roundsman.site.tickets import Tickets

log = logging.getLogger(__name__)

GATHER_S = 0.2  # routine results are written this often; an alarm or a trigger's answer at once
REVIEW_S = 1.0  # how often every point is checked for silence
MOST_WAITING_ROUNDS = 4000
STORE = "store"


class Recorder:
    """It is the watchers' `Link`. `heard` and `alarms` are what may be shown, and need no lock."""

    def __init__(self, store: Store, plan: SitePlan, events: Events, clock: Clock) -> None:
        self._store, self._events, self.clock, now = store, events, clock, clock.monotonic()
        self.ledger, self.meters = Ledger(store, clock), Meters()
        self.signals: dict[str, Signal] = {}  # with times on the monotonic clock
        self._steps, self._latest = ClockSteps(clock, self.ledger.memory), LatestResults(store, self.ledger.memory)
        with store.read() as connection:
            self.suppressions = Suppressions(self._steps.permits(connection), now)
            self.board = Board(plan, self.suppressions)
            self._book = AlarmBook(open_alarms(connection), last_alarm_id(connection), self.board.place_of)
        for event in self.ledger.unsaved_events:  # the last run's, which its database would not take
            self._book.enter(event.alarm)
        for name in plan.points:
            latest = self._latest.read(name)
            age_s = abs(clock.now() - latest.time) if latest else inf
            self.board.heard[name] = Heard(latest, now - age_s, started=now)
        self.heard, self.alarms = dict(self.board.heard), dict(self._book.open)
        self.alarm_steps = 0  # goes up with each step, and not when an alarm only shows a newer reading
        self._shown_changes, self.ticked_at = self._book.changes, now
        self._lock, self._urgent, self._stopping = threading.RLock(), threading.Event(), False
        self._rounds: Queue[Round] = Queue(MOST_WAITING_ROUNDS)
        self._epochs: dict[str, int] = {}
        self._numbers = count(1 + secrets.randbits(52))  # for epochs and tickets, so that no earlier run gave them
        self.tickets = Tickets(self._numbers)
        self._reviewed_at = -inf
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
            signals = {name: shifted(each, -self.clock.monotonic()) for name, each in self.signals.copy().items()}
            return Orders(plan, epoch, {owner: dict(self.ledger.memory[owner]) for owner in owners}, signals)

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
            plans, heard, now = self.board.plan.cameras, self.board.heard, self.clock.monotonic()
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
            self.board.plan, batch = plan, Batch()
            now, wall = self._now(batch)
            for camera in cameras:
                self._epochs.pop(camera, None)
                for point in plan.cameras[camera].points if camera in plan.cameras else ():
                    self.board.expect(point.name, now)
            watched = {name for name, point in plan.settings.points.items() if point.enabled}
            self.board.heard = {name: self.board.heard[name] if name in watched else Heard() for name in plan.points}
            for alarm in list(self._book.open.values()):
                for name in set(alarm.standing) - watched if alarm.cause in POINT_CAUSES else ():
                    self._enter(
                        self._book.fall(alarm.cause, name, wall, "the point was removed or switched off"), batch
                    )
            owners = {"site", *map(of_point, plan.points), *map(of_camera, plan.settings.cameras)}
            for owner, parts in self.ledger.memory.items():
                if owner.startswith(("point/", "camera/")) and owner not in owners:
                    batch.memory |= {(owner, part): None for part in parts}
            for name in plan.points.keys() - watched:
                batch.memory |= {(of_point(name), part): None for part in ("rule", "recent", "blind")}
            self._finish(batch)
            self._events.publish([plan])

    def act(self, alarm_id: int, step: Callable[[Alarm, float], AlarmEvent | None]) -> Alarm:
        """A person's step. It is on disk when this returns; if it cannot be, it is refused."""
        with self._lock:
            wall = self._wall()
            alarm = self._book.open.get(alarm_id) or read_alarm(self._store, alarm_id)
            if event := step(alarm, wall):
                memory = self._steps.memory(self.suppressions, wall, is_needed=True, at_once=True)
                self.ledger.commit(batch := Batch(events=[event], memory=memory))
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
            self._stand(cause, subject, condition, self._wall(), batch := Batch())
            if batch:
                self._finish(batch)

    def change_suppressions(self, change: Callable[[Suppressions, float], Answer]) -> Answer:
        """`change` is given the time too."""
        with self._lock:
            answer = change(self.suppressions, self._wall())
            self._tick()
            return answer

    def _now(self, batch: Batch) -> tuple[float, float]:
        """On the monotonic clock and on the wall clock, once all that ends at a set time has followed any step."""
        step_s, now = self._steps.take(), self.clock.monotonic()
        wall = now + self._steps.offset_s
        if step_s:
            way = "forward" if step_s > 0 else "back"
            batch.entries.append(Entry(wall, "clock set", note=f"{way} by {format_duration(round(abs(step_s)))}"))
            self.suppressions.follow_clock(step_s)
            if step_s < 0 and (ages := self.ledger.recall(AGE_CLOCK)):  # or what is stored from now on may look old
                batch.memory[AGE_CLOCK] = AgeClock.from_state(ages).advanced(wall, 0.0).state
            for event in self._book.follow_clock(step_s, wall):
                self._enter(event, batch)
            batch.memory |= self._steps.memory(self.suppressions, wall, is_needed=True, at_once=True)
        return now, wall

    def _wall(self) -> float:
        _, wall = self._now(batch := Batch())
        if batch:
            self._finish(batch)
        return wall

    def _run(self) -> None:
        while not (self._stopping and self._rounds.empty()):
            self._urgent.wait(GATHER_S)
            self._urgent.clear()
            try:
                with self._lock:
                    self._tick()
                self.ticked_at = self.clock.monotonic()
            except Exception:
                log.exception("a fault in Roundsman itself, while recording")

    def _tick(self) -> None:
        settings, answers = self.board.plan.settings, []
        now, wall = self._now(batch := Batch())
        batch.entries += self.suppressions.refresh(settings, self.signals, wall, self._steps.offset_s)
        try:
            for _ in range(self._rounds.qsize()):
                round_, records = self._rounds.get_nowait(), []
                if round_.epoch == self._epochs.get(round_.camera):
                    self.meters.count(round_)
                    batch.memory |= round_.memory
                    records = [self._take(report, batch, now, wall, round_.age_s) for report in round_.reports]
                if round_.ticket:
                    answers.append((round_.ticket, list(filter(None, records))))
            if now - self._reviewed_at >= REVIEW_S or batch.entries:
                self._review(batch, now, wall)
            batch.events += self.board.settle(self._book, wall)
        finally:  # whatever went wrong, what has taken effect is written
            self._finish(batch)
        for ticket, stored in answers:
            self.tickets.answer(ticket, stored)

    def _take(self, report: Report, batch: Batch, now: float, wall: float, age_s: float) -> Record | None:
        if record := report.record:
            if taken_at := record.result.taken_at:  # a camera that names no zone keeps the site's time
                taken_at = taken_at.replace(tzinfo=taken_at.tzinfo or self.board.plan.settings.site.zone)
                taken_at = taken_at.astimezone(UTC).replace(microsecond=taken_at.microsecond // 1000 * 1000)
                record = replace(record, result=replace(record.result, taken_at=taken_at))
            self.ledger.last_result_id += 1
            batch.records.append(record := replace(record, id=self.ledger.last_result_id))
            batch.memory |= self._latest.note(record)
        batch.coils += [(report.point, change) for change in report.coils]
        self.board.hear(report, record, now, age_s)
        events = list(self.board.reconcile(self._book, report.point, now, wall))
        batch.events += events
        risen = [event.alarm.id for event in events if event.action in (Action.RAISED, Action.WORSENED)]
        for alarm_id in risen:
            batch.kept += self._evidence(report, record, alarm_id, wall)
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

    def _review(self, batch: Batch, now: float, wall: float) -> None:
        self._reviewed_at, board = now, self.board
        for name, heard in board.heard.items():
            quiet = heard.at is None or now - heard.at > 2 * REVIEW_S  # a report is reconciled as it comes
            if quiet and board.plan.settings.points[name].enabled:
                batch.events += board.reconcile(self._book, name, now, wall)
        if self.suppressions.is_settled(board.plan.settings, now):
            for event in self._book.expire(wall):
                self._enter(event, batch)
        shelved = any(alarm.shelved_until is not None for alarm in self._book.open.values())
        batch.memory |= self._steps.memory(self.suppressions, wall, is_needed=shelved)
        problem = self.ledger.problem or (None if self.ledger.has_room else "the disk is full")
        condition = problem and Condition(f"results are not being stored: {problem}", (STORE,), "high")
        self._stand(Cause.SYSTEM, STORE, condition or None, wall, batch)

    def _stand(self, cause: Cause, subject: str, condition: Condition | None, wall: float, batch: Batch) -> None:
        if condition:
            self._enter(
                self._book.stand(cause, subject, replace(condition, since=condition.since or wall), wall), batch
            )
        else:
            self._enter(self._book.fall(cause, subject, wall), batch)

    def _enter(self, event: AlarmEvent | None, batch: Batch) -> None:
        if event:
            self._book.enter(event.alarm)
            batch.events.append(event)

    def _finish(self, batch: Batch) -> None:
        self.ledger.record(batch)
        self._show(batch)

    def _show(self, batch: Batch) -> None:
        self.heard = dict(self.board.heard)
        if self._shown_changes != self._book.changes:
            self._shown_changes, self.alarms = self._book.changes, dict(self._book.open)
        self.alarm_steps += len(batch.events)
        for event in batch.events:
            if event.calls:
                log.warning("Alarm %d: %s: %s", event.alarm.id, event.alarm.subjects[0], event.alarm.message)
        self._events.publish([*batch.records, *batch.events])
