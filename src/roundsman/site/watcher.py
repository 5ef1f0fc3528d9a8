"""One camera's thread: when to fetch, and for which points. It only waits; the pool does the work."""

from __future__ import annotations

import logging
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, Self

from roundsman.cameras import open_camera
from roundsman.cameras.camera import Camera, CameraError, Fault, Shot
from roundsman.errors import OWN_FAULT, BusyError, UnreadableError
from roundsman.frames import Frame
from roundsman.limits import MAX_WAITING_TRIGGERS
from roundsman.site.judges.judge import Occasion, Signal
from roundsman.site.pending_triggers import PendingTriggers, Refusal
from roundsman.site.point import PointWatcher
from roundsman.site.pool import AT_ONCE, Pool
from roundsman.site.repeats import Repeats
from roundsman.site.rounds import (
    CHECK_EVERY_S,
    SET_UP_ANEW,
    Link,
    MemoryKey,
    Report,
    Round,
    Trigger,
    View,
    Workpiece,
    of_camera,
    of_point,
    shifted,
)
from roundsman.site.timeline import Moment, Timeline
from roundsman.site.tour import Tour

log = logging.getLogger(__name__)

SPREAD_S = 2.0  # cameras start within this time of each other, so that they are not all due at once
SHARE_S = 0.05  # a point that is due this soon shares the frame
OLDEST_S = 1.0  # a frame that waited for a core longer than this, and than its interval, is fetched again
STREAM_PATIENCE = 0.7  # of its interval that a scheduled look may wait for a keyframe, which is cheap to decode
PICTURE_PATIENCE_S = 0.5  # a person looking at a picture lets inspections go first
# Some cameras renew their snapshot only once a second, so a trigger asks again for a while before it gives up.
NEW_PICTURE_S, ASK_AGAIN_S = 2.0, 0.1
REPEATED = "the camera gave the same picture as before"


class CameraWatcher:
    """`start` gives it a thread, which calls `step` until it is stopped."""

    def __init__(self, camera: str, link: Link, pool: Pool, opener: Callable[..., Camera] = open_camera) -> None:
        orders, self._clock, self._timeline = link.check_in(camera), link.clock, Timeline(link.clock)
        self.name, self._epoch, self._link, self._pool = camera, orders.epoch, link, pool
        self._settings, self._signals = orders.plan.settings, dict[str, Signal]()
        for name, signal in orders.signals.items():
            self.set_signal(name, signal)
        tour = Tour()
        self._points = {
            plan.name: PointWatcher(plan, self._settings, link.model, orders.memory.get(of_point(plan.name), {}), tour)
            for plan in orders.plan.points
        }
        receipts = orders.memory.get(of_camera(camera), {})
        posted = self._settings.url == "posted"
        self._camera = None if posted else opener(self._settings, orders.plan.folder, receipts.keys())
        self._triggers = PendingTriggers(self._settings.timeout)
        self._repeats, self._is_repeating = Repeats(self._settings.frozen_after), False
        self._came = 0.0  # when the latest frame came, or failed to
        self._wake, self._stopped = threading.Event(), False
        spread_s = min(SPREAD_S, *(self._interval_s(point) for point in self._points.values()))
        start = self._clock.monotonic() + spread_s * zlib.crc32(camera.encode()) / 2**32
        self._due = dict.fromkeys(self._points, start)
        self._thread = threading.Thread(target=self._run, name=f"roundsman-camera {camera}", daemon=True)

    def start(self) -> Self:
        self._thread.start()
        return self

    def trigger(self, trigger: Trigger) -> None:
        if len(self._triggers) >= MAX_WAITING_TRIGGERS:
            raise BusyError(f"{self.name}: {MAX_WAITING_TRIGGERS} triggers are waiting already")
        self._triggers.add(trigger, now := self._clock.monotonic())
        self._wake.set()
        if self._camera:
            self._camera.note_trigger(now)
        if self._stopped:
            raise BusyError(f"{self.name}: {SET_UP_ANEW}")

    def set_workpiece(self, point: str, workpiece: Workpiece) -> None:
        self._points[point].set_workpiece(workpiece, now := self._clock.monotonic())
        if self._camera:
            self._camera.note_trigger(now)

    def set_signal(self, name: str, signal: Signal) -> None:
        """Its time is counted from now."""
        self._signals = self._signals | {name: shifted(signal, self._clock.monotonic())}

    def picture(self, point: str, view: View, longest: int | None) -> bytes | None:
        return self._pool.submit(partial(self._points[point].picture, view, longest), PICTURE_PATIENCE_S).result()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()
        if self._camera:
            self._camera.close()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def step(self) -> None:
        """Do what is due, or wait a while for something to be."""
        self._take_pushed() if self._camera and self._camera.pushes else self._take_due()

    def _run(self) -> None:
        while not self._stopped:
            try:
                self.step()
            except Exception:
                log.exception("%s: %s", self.name, OWN_FAULT)
                self._send(self._failed(list(self._points.values()), CameraError(OWN_FAULT), None))
                self._wake.clear()
                self._wake.wait(0 if self._stopped else CHECK_EVERY_S)
        while self._triggers:
            self._send((), self._triggers.take())

    def _interval_s(self, point: PointWatcher) -> float:
        """A blind point looks again soon, so that its alarm is on time and its recovery is seen."""
        every = None if self._settings.pushes else point.settings.every
        return every if every and not point.is_blind else min(every or CHECK_EVERY_S, CHECK_EVERY_S)

    def _take_due(self) -> None:
        """Serve one trigger, and then the point that is due first, with those that can share its frame."""
        self._wake.clear()
        if self._triggers:
            trigger = self._triggers.take()
            points = [self._points[name] for name in trigger.points]
            self._send(self._fetched(points, trigger), trigger)
        first = min(self._due, key=self._due.__getitem__)
        due, now = self._due[first], self._clock.monotonic()
        if due > now:
            if not (self._triggers or self._stopped):
                self._clock.wait(self._wake, due - now)
            return
        preset = self._points[first].settings.preset
        points = [
            p for name, p in self._points.items() if self._due[name] <= now + SHARE_S and p.settings.preset == preset
        ]
        scheduled = [point for point in points if point.settings.every and self._camera]
        reports = self._fetched(scheduled, None) if scheduled else []
        if waiting := [point for point in points if point not in scheduled]:
            reports += self._checked(waiting)
        now = self._clock.monotonic()  # one for all, so that points which share a frame go on sharing
        missed = {point.name: self._reschedule(point, now) for point in points}
        reports = [replace(each, late=each.fault is None and missed[each.point] > 0) for each in reports]
        self._send(reports, missed=max(missed[each.point] * each.late for each in reports), lag_s=now - due)

    def _reschedule(self, point: PointWatcher, now: float) -> int:
        """Returns how many of its turns have gone by meanwhile. They are not made up for."""
        interval_s = self._interval_s(point)
        missed = max(0, int((now - self._due[point.name]) / interval_s))
        self._due[point.name] += (missed + 1) * interval_s
        return missed

    def _checked(self, points: Sequence[PointWatcher]) -> list[Report]:
        """Try the camera of points that wait for triggers, without moving it."""
        try:
            if self._camera and (shot := self._camera.fetch()):
                with suppress(UnreadableError):  # so that a trigger can tell how long the picture has been the same
                    self._repeats.see(self._pool.submit(lambda: shot.decode().checksum, AT_ONCE).result(), shot.time)
        except CameraError as error:
            return self._failed(points, error, None)
        return [point.idle(self._timeline.now()) for point in points]

    def _fetched(self, points: Sequence[PointWatcher], trigger: Trigger | None) -> list[Report]:
        if trigger and trigger.data is not None:
            said: dict[str, Any] = {"name": trigger.name, "taken_at": trigger.taken_at, "may_have_waited": True}
            shot = Shot.of_file(trigger.data, self._clock.monotonic(), self.name, **said)
            return self._pool.submit(partial(self._inspect, shot, points, trigger), AT_ONCE).result()
        assert self._camera is not None
        patient = trigger is None and all(point.settings.every for point in self._points.values())
        patience_s = STREAM_PATIENCE * min(map(self._interval_s, self._points.values())) * patient
        fetch: Callable[[], Shot | None]
        fetch = partial(self._camera.fetch, preset=points[0].settings.preset, patience_s=patience_s)
        fetch = partial(self._arrived, fetch, points) if points[0].settings.preset else fetch
        try:
            if trigger is None:
                oldest_s = max(OLDEST_S, min(map(self._interval_s, points)))
                if reports := self._inspect_if_fresh(fetch, points, oldest_s):
                    return reports
            elif self._needs_new_picture(points, trigger):
                return self._inspect_when_new(fetch, points, trigger)
            return self._pool.submit(partial(self._inspect, _taken(fetch), points, trigger), AT_ONCE).result()
        except CameraError as error:
            return self._failed(points, error, trigger, counted=trigger is not None or bool(points[0].settings.every))

    def _needs_new_picture(self, points: Sequence[PointWatcher], trigger: Trigger | None) -> bool:
        """A dial or a floor may look exactly the same for a while. Another part cannot."""
        if trigger is None or self._camera is None or not self._settings.frozen_after:
            return False
        return bool(trigger.workpiece.serial) or any(point.judges_parts or point.workpiece.serial for point in points)

    def _is_repeat(self, frame: Frame, shot: Shot, points: Sequence[PointWatcher], trigger: Trigger | None) -> bool:
        self._repeats.see(frame.checksum, shot.time)
        if trigger is None or not self._needs_new_picture(points, trigger):
            return False
        if self._repeats.is_old(frame.checksum, shot.time, trigger.points, trigger.workpiece.serial):
            return True
        self._repeats.use(frame.checksum, trigger.points, trigger.workpiece.serial)
        return False

    def _inspect_when_new(
        self, fetch: Callable[[], Shot | None], points: Sequence[PointWatcher], trigger: Trigger
    ) -> list[Report]:
        deadline = self._clock.monotonic() + (0.0 if self._is_repeating else min(NEW_PICTURE_S, self._settings.timeout))
        while True:
            patient = self._clock.monotonic() < deadline and not self._stopped
            work = partial(self._inspect, _taken(fetch), points, trigger, can_ask_again=patient)
            if reports := self._pool.submit(work, AT_ONCE).result():
                return reports
            self._clock.wait(threading.Event(), ASK_AGAIN_S)

    def _arrived(self, fetch: Callable[[], Shot | None], points: Sequence[PointWatcher]) -> Shot:
        """A move that goes astray is made once more. The points check the frame again, whichever it is."""
        try:
            shot = _taken(fetch)
            if not self._pool.submit(lambda: any(p.is_astray(shot.decode()) for p in points), AT_ONCE).result():
                return shot
        except UnreadableError:
            pass
        except CameraError as error:
            if error.fault is not Fault.UNUSABLE:
                raise
        return _taken(fetch)

    def _inspect_if_fresh(
        self, fetch: Callable[[], Shot | None], points: Sequence[PointWatcher], oldest_s: float
    ) -> list[Report]:
        shot, spoils = _taken(fetch), self._clock.monotonic() + oldest_s
        work = partial(self._inspect, shot, points, None)
        now = self._clock.monotonic
        return self._pool.submit(lambda: work() if now() < spoils and not self._stopped else []).result()

    def _take_pushed(self) -> None:
        """Inspect the camera's next frame at every point. A waiting trigger claims the first that came after it."""
        assert self._camera is not None
        points, now = list(self._points.values()), self._clock.monotonic()
        reports, trigger, shot = [], None, None
        try:
            shot = self._camera.fetch()
        except CameraError as error:
            for point in points:
                point.interrupt()
            if now >= min(self._due.values()) or not all(point.is_blind for point in points):
                reports = self._failed(points, error, None)
            self._wake.clear()
            self._clock.wait(self._wake, 0 if self._stopped else SPREAD_S)
        else:
            if shot is not None:
                trigger, refusals = self._triggers.claim(shot)
                self._refuse(refusals)
                reports = self._pool.submit(partial(self._inspect, shot, points, trigger)).result()
            elif now >= min(self._due.values()):
                reports = [point.idle(self._timeline.now()) for point in points]
        if reports:
            self._due = dict.fromkeys(self._points, now + CHECK_EVERY_S)
            receipts: dict[str, bool | None] = dict.fromkeys(self._camera.spent_receipts())
            receipts |= {shot.receipt: True} if shot and shot.receipt else {}
            self._send(reports, trigger, {(of_camera(self.name), key): kept for key, kept in receipts.items()})
        self._refuse(self._triggers.expire(self._clock.monotonic()))

    def _refuse(self, refusals: Sequence[Refusal]) -> None:
        """Answer each with `unknown`."""
        for trigger, reason in refusals:
            points = [self._points[name] for name in trigger.points]
            self._send(self._failed(points, CameraError(reason), trigger, counted=True), trigger)

    def _inspect(
        self, came: Shot, points: Sequence[PointWatcher], trigger: Trigger | None, *, can_ask_again: bool = False
    ) -> list[Report]:
        """Nothing, if a trigger's frame is a repeat and the camera can be asked again."""
        self._came = came.time
        try:
            frame = came.decode()
        except UnreadableError as error:
            shot = self._timeline.place(came, None)
            return self._failed(points, CameraError(error.cause), trigger, counted=True, shot=shot)
        is_repeat = self._is_repeat(frame, came, points, trigger)
        if is_repeat and can_ask_again:
            return []
        shot, self._is_repeating = self._timeline.place(came, frame), is_repeat
        if is_repeat:
            return self._failed(points, CameraError(REPEATED), trigger, counted=True, shot=shot)
        is_part = trigger is not None or self._settings.pushes
        signals = {name: shifted(signal, shot.time - came.time) for name, signal in self._signals.items()}
        return [
            point.inspect(frame, Occasion(shot, *_workpiece(point, trigger, came), signals), is_part=is_part)
            for point in points
        ]

    def _failed(
        self,
        points: Sequence[PointWatcher],
        error: CameraError,
        trigger: Trigger | None,
        *,
        counted: bool = False,
        shot: Shot | None = None,
    ) -> list[Report]:
        now = Moment(shot.time, shot.arrived_at) if shot else self._timeline.now()
        self._came = self._came if shot else self._clock.monotonic()
        return [
            p.fail(str(error), error.fault, now, _workpiece(p, trigger, shot), counted=counted, shot=shot)
            for p in points
        ]

    def _send(
        self,
        reports: Sequence[Report],
        trigger: Trigger | None = None,
        memory: dict[MemoryKey, bool | None] | None = None,
        *,
        missed: int = 0,
        lag_s: float = 0.0,
    ) -> None:
        if self._stopped:  # whoever waits for a trigger is told that no result will come
            if trigger:
                self._link.send(Round(self.name, self._epoch, (), ticket=trigger.ticket, urgent=True))
            return
        changes = dict(memory or {})
        for report in reports:
            changes |= self._points[report.point].changes()
        urgent = trigger is not None or any(part in ("rule", "blind") for _, part in changes)
        ticket = trigger.ticket if trigger else None
        age_s = self._clock.monotonic() - self._came
        self._link.send(Round(self.name, self._epoch, tuple(reports), changes, ticket, urgent, missed, lag_s, age_s))


def _taken(fetch: Callable[[], Shot | None]) -> Shot:
    if (shot := fetch()) is None:
        raise CameraError("the camera gave no frame", Fault.UNREACHABLE)
    return shot


def _workpiece(point: PointWatcher, trigger: Trigger | None, shot: Shot | None) -> Workpiece:
    return point.workpiece_for(trigger.workpiece if trigger else Workpiece(), shot.first_seen if shot else inf)
