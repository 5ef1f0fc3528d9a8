"""What can be asked of a running site's points."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from datetime import datetime
from operator import methodcaller

from roundsman.errors import BusyError, NotFoundError, RoundsmanError
from roundsman.limits import MAX_NAME_LENGTH
from roundsman.records import Alarm, Cause, PointStatus, Record
from roundsman.result import is_capture_time
from roundsman.site.board import Heard
from roundsman.site.events import Event, Events
from roundsman.site.judges.judge import Signal
from roundsman.site.plans import PointPlan, SitePlan
from roundsman.site.recorder import Recorder
from roundsman.site.rounds import Crew, Trigger, View, Workpiece, of_point, shifted
from roundsman.site.settings import Point, suggestion
from roundsman.site.store.alarms import Entry

ANSWER_S = 30.0  # beyond the camera's own time: for the queue, the model and the store
MOST_PICTURES = 4  # views and sizes that are kept of one frame


class Points:
    def __init__(self, recorder: Recorder, crew: Crew, events: Events) -> None:
        self._recorder, self._crew = recorder, crew
        self._listening: dict[str, set[str]] = {}  # the cameras that need each signal
        self._pictures: dict[str, tuple[Record | None, dict[tuple[View, int], bytes | None]]] = {}
        events.subscribe(self._follow)

    def plan(self, name: str) -> PointPlan:
        plans = self._recorder.board.plan.points
        if name not in plans:
            raise NotFoundError(f'there is no point "{name}"{suggestion(name, plans)}')
        return plans[name]

    def is_watched(self, name: str) -> bool:
        point = self._recorder.board.plan.settings.points.get(name)
        return point is not None and point.enabled

    def watched(self, name: str) -> Point:
        if not (point := self.plan(name).settings).enabled:
            raise RoundsmanError(f'the point "{name}" is switched off')
        return point

    def status(self, name: str) -> PointStatus:
        return self._statuses([self.plan(name)])[0]

    def statuses(self) -> list[PointStatus]:
        """In the order of the site's file. They come from memory, so this is quick and never waits."""
        return self._statuses(list(self._recorder.board.plan.points.values()))

    def trigger(self, name: str, part_type: str | None = None, serial: str | None = None) -> Record:
        """The result of a frame taken after this call, once it is stored."""
        camera = self.watched(name).camera
        return self._answer(camera, self.start_trigger(name, part_type, serial))[0]

    def start_trigger(self, name: str, part_type: str | None = None, serial: str | None = None) -> Future[list[Record]]:
        """`trigger`, without waiting. Cancel the future on giving up."""
        camera = self.watched(name).camera
        if self._recorder.board.plan.settings.cameras[camera].url == "posted":
            raise RoundsmanError(f'the camera "{camera}" takes posted pictures; post one in place of a trigger')
        return self._ask(camera, (name,), _workpiece(part_type, serial))

    def post(
        self,
        camera: str,
        data: bytes,
        source: str = "",
        part_type: str | None = None,
        serial: str | None = None,
        taken_at: datetime | None = None,
    ) -> list[Record]:
        """Inspect a picture at every point of a camera whose url is "posted". A time with no zone is in the site's."""
        plan = self._recorder.board.plan
        if camera not in plan.settings.cameras:
            raise NotFoundError(f'there is no camera "{camera}"{suggestion(camera, plan.settings.cameras)}')
        if plan.settings.cameras[camera].url != "posted":
            raise RoundsmanError(
                f'the camera "{camera}" gives its own pictures; only one with url = "posted" takes them'
            )
        if camera not in plan.cameras:
            raise RoundsmanError(f'the camera "{camera}" has no point that is switched on')
        names = tuple(point.name for point in plan.cameras[camera].points)
        if taken_at and not is_capture_time(
            taken_at := taken_at.replace(tzinfo=taken_at.tzinfo or plan.settings.site.zone)
        ):
            raise RoundsmanError(f"taken_at: no picture was taken in the year {taken_at.year}")
        asked = self._ask(camera, names, _workpiece(part_type, serial), data, _word(source) or "", taken_at)
        return self._answer(camera, asked)

    def set_workpiece(self, name: str, part_type: str | None, serial: str | None, who: str) -> None:
        """Say what is passing from now on, for frames whose trigger does not."""
        point, workpiece = self.watched(name), _workpiece(part_type, serial)
        camera, known = point.camera, point.models
        if known and workpiece.part_type and workpiece.part_type.casefold() not in map(str.casefold, known):
            raise RoundsmanError(
                f'the part type "{workpiece.part_type}" is not taught{suggestion(workpiece.part_type, known)}'
            )
        entry = Entry(
            self._recorder.clock.now(), "workpiece set", who, f"{name}: {' '.join(filter(None, workpiece)) or 'none'}"
        )
        self._recorder.note(entry, {(of_point(name), "workpiece"): list(workpiece) if any(workpiece) else None})
        self._crew.ask(camera, methodcaller("set_workpiece", name, workpiece)).result(ANSWER_S)

    def set_signal(self, name: str, value: float) -> None:
        """Give a `[signals]` section its present value. It does not wait."""
        known = self._recorder.board.plan.settings.signals
        if name not in known:
            raise NotFoundError(f'there is no signal "{name}"{suggestion(name, known)}')
        if not math.isfinite(value):
            raise RoundsmanError(f'the signal "{name}" must be a number')
        self._tell(name, Signal(value, self._recorder.clock.monotonic(), known[name].max_age))

    def signals(self) -> dict[str, Signal | None]:
        return {name: self._recorder.signals.get(name) for name in self._recorder.board.plan.settings.signals}

    def picture(self, name: str, view: View = "drawn", longest: int = 1920) -> bytes | None:
        """A JPEG of the latest frame, or None if there is none. All who ask before the next result share it."""
        camera, latest = self.watched(name).camera, self._recorder.heard.get(name, Heard()).latest
        of, made = self._pictures.get(name, (None, {}))
        made = made if of is latest and len(made) < MOST_PICTURES else {}
        self._pictures[name] = latest, made
        if made.get((view, longest)) is None:
            made[view, longest] = self._from_watcher(camera, name, view, longest)
        return made[view, longest]

    def frame_file(self, name: str) -> bytes | None:
        """The latest frame as a file that can be taught from."""
        return self._from_watcher(self.watched(name).camera, name, "raw", None)

    def _from_watcher(self, camera: str, name: str, view: View, longest: int | None) -> bytes | None:
        try:
            asked = self._crew.ask(camera, methodcaller("picture", name, view, longest), slow=True)
            picture: bytes | None = asked.result(ANSWER_S)
        except TimeoutError:
            raise BusyError(f"{camera}: its watcher does not answer") from None
        return picture

    def _ask(
        self,
        camera: str,
        names: tuple[str, ...],
        workpiece: Workpiece,
        data: bytes | None = None,
        source: str = "",
        taken_at: datetime | None = None,
    ) -> Future[list[Record]]:
        ticket = self._recorder.tickets.issue(camera, names)

        def pass_on_refusal(asked: Future[None]) -> None:
            if error := asked.exception():
                ticket.refuse(error)

        trigger = Trigger(ticket.number, names, workpiece, data, source, taken_at)
        self._crew.ask(camera, methodcaller("trigger", trigger)).add_done_callback(pass_on_refusal)
        return ticket.answer

    def _answer(self, camera: str, answer: Future[list[Record]]) -> list[Record]:
        settings = self._recorder.board.plan.settings.cameras[camera]
        try:
            return answer.result(ANSWER_S + 2 * (settings.timeout + settings.move_timeout))
        except TimeoutError:
            answer.cancel()
            raise BusyError(f"{camera}: no result came in time") from None

    def _statuses(self, plans: Sequence[PointPlan]) -> list[PointStatus]:
        recorder, now = self._recorder, self._recorder.clock.monotonic()
        board, alarms = recorder.board, defaultdict[str, list[Alarm]](list)
        for alarm in recorder.alarms.values():
            for name in alarm.subjects if alarm.cause.is_of_points else ():
                alarms[name].append(alarm)

        def status(plan: PointPlan) -> PointStatus:
            point, heard = plan.settings, recorder.heard.get(plan.name, Heard(started=now))
            return PointStatus(
                *(plan.name, plan.kind, point.camera, point.location, point.in_area, point.every),
                *(plan.zones, tuple(point.models), *board.quality(plan.name, heard, now), heard.latest, heard.late),
                board.place_of(Cause.INSPECTION, plan.name).held,
                tuple(sorted(alarms[plan.name], key=lambda alarm: alarm.urgency)),
                *Workpiece(*recorder.ledger.memory.get(of_point(plan.name), {}).get("workpiece", ())),
                age_s=now - heard.latest_at if heard.latest else None,
            )

        return [status(plan) for plan in plans if plan.name in board.plan.points]

    def _follow(self, event: Event) -> None:
        if isinstance(event, SitePlan):
            self._listening, self._pictures = defaultdict(set), {}
            for camera in event.cameras.values():
                for name in (name for point in camera.points for name in point.settings.signals):
                    self._listening[name].add(camera.name)
        elif isinstance(event, Record) and (name := of_point(event.point)) in self._listening:
            report_s, result_s = self._recorder.board.patience_s(event.point)
            if event.result.value is not None:
                self._tell(
                    name, Signal(event.result.value, self._recorder.heard[event.point].latest_at, result_s or report_s)
                )

    def _tell(self, name: str, signal: Signal) -> None:
        self._recorder.signals[name] = signal
        for camera in self._listening.get(name, ()):
            self._crew.ask(camera, methodcaller("set_signal", name, shifted(signal, -self._recorder.clock.monotonic())))


def _word(text: str | None) -> str | None:
    if text and (len(text.strip()) > MAX_NAME_LENGTH or not text.strip().isprintable()):
        raise RoundsmanError(f"a part type, serial or name is up to {MAX_NAME_LENGTH} printable characters")
    return (text or "").strip() or None


def _workpiece(part_type: str | None, serial: str | None) -> Workpiece:
    return Workpiece(_word(part_type), _word(serial))
