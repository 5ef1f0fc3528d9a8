"""The site's side of one station: it hands over orders and models, and brings back rounds."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from math import inf
from operator import methodcaller
from typing import Any

from roundsman.cluster.driver import Driver, Lane, Needs, StationGoneError, settle
from roundsman.cluster.orders import ModelFiles, certificate_of, with_password
from roundsman.cluster.station import GATHER_S, Delivery
from roundsman.errors import OWN_FAULT, BusyError, RoundsmanError
from roundsman.site.plans import CameraPlan
from roundsman.site.recorder import Recorder
from roundsman.site.rounds import CHECK_EVERY_S, SET_UP_ANEW

log = logging.getLogger(__name__)

SILENT_S = 6.0  # a station answers twice a second
STARTING_S = 20.0  # for a new process and its imports
AGAIN_S, REHIRE_S, RESTART_S = 0.5, 10.0, 30.0  # after a failed call, station and watcher

Ask = tuple[Lane, Callable[[Any], Any], Future[Any]]


class Keeper:
    """No method waits but `join`."""

    def __init__(self, driver: Driver, needs: Needs, recorder: Recorder, models: ModelFiles) -> None:
        self.needs, self._driver, self._recorder, self._models = needs, driver, recorder, models
        self.cameras: dict[str, CameraPlan] = {}
        self.rate = 0.0  # of results, each second
        self.latest: Delivery | None = None  # None while the station does not answer
        self.clock_error_s = 0.0  # the least by which its machine's clock is wrong
        self._lock, self._retired = threading.RLock(), threading.Event()
        self._trouble: str | None = None
        self._due: set[str] = set()  # the cameras that need orders
        self._failed: dict[str, tuple[str, float]] = {}  # why each did not start, and when it is tried again
        self._held: dict[str, list[Ask]] = {}  # until their camera's orders have gone ahead of them
        self._asked: set[Future[Any]] = set()
        self._sent: set[str] = set()  # the versions of the models that the station has
        self._known: tuple[str | None, int] = (None, 0)
        self._arrived = 0
        self._station = driver.hire(needs)
        self._thread = threading.Thread(target=self._run, name="roundsman-keeper", daemon=True)
        self._thread.start()

    def start(self, plan: CameraPlan) -> None:
        with self._lock:
            self.stop(plan.name)
            self.cameras[plan.name] = plan
            self.rate += _rate_of(plan)
            self._needs_orders(plan.name)

    def stop(self, camera: str) -> None:
        with self._lock:
            if plan := self.cameras.pop(camera, None):
                self.rate -= _rate_of(plan)
            if plan and self._known[0]:
                self._due.add(camera)  # in case this call is lost
                self._driver.call(self._station, "in_order", methodcaller("stop", camera)).cancel()
            self._failed.pop(camera, None)
            self._refuse(camera, SET_UP_ANEW)

    def ask(self, camera: str, call: Callable[[Any], Any], lane: Lane) -> Future[Any]:
        with self._lock:
            # A trigger that was held up on the way would put its serial on a later part.
            until = (
                self.latest.monotonic_s + SILENT_S + 2 * GATHER_S if self.latest and camera not in self._held else inf
            )
            ask: Ask = (lane, methodcaller("ask", camera, call, until), answer := Future[Any]())
            if why := self._trouble or self._failed.get(camera, [None])[0]:
                settle(answer, BusyError(f"{camera}: {why}"))
            elif camera in self._held:
                self._held[camera].append(ask)
            else:
                self._pass_on(ask)
        return answer

    def unwatched(self) -> dict[str, str]:
        with self._lock:
            if self._trouble:
                return dict.fromkeys(self.cameras, self._trouble)
            return {camera: why for camera, (why, _) in self._failed.items()}

    def retire(self) -> None:
        """The station's last rounds are collected, if it answers."""
        with self._lock:
            for camera in list(self.cameras):
                self.stop(camera)
            self._retired.set()
            if self.latest is None:
                self._driver.dismiss(self._station)  # it may never be given a machine

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        last = False
        while not last:
            last = self._retired.is_set()
            try:
                self._collect()
                self._give_orders()
            except StationGoneError as error:
                self._lose(str(error))
                if not self._retired.wait(REHIRE_S):
                    with self._lock:
                        self._driver.dismiss(self._station)
                        self._station, self._known = self._driver.hire(self.needs), (None, 0)
            except BusyError as error:
                self._lose(str(error))
                self._retired.wait(AGAIN_S)
            except Exception:
                log.exception(OWN_FAULT)
                self._known = (None, 0)
                self._lose(OWN_FAULT)
                self._retired.wait(REHIRE_S)
        self._lose(SET_UP_ANEW)
        self._driver.dismiss(self._station)

    def _collect(self) -> None:
        asked_at = time.time()
        delivery = self._delivered(methodcaller("collect", self._known[0], self._arrived))
        self.clock_error_s = max(asked_at - delivery.time, delivery.time - time.time(), 0.0)
        if delivery.process != self._known[0]:
            self._arrived, self._sent = delivery.first, set()
        for round_ in delivery.rounds[self._arrived - delivery.first :]:
            self._recorder.send(round_)
        self._arrived = delivery.first + len(delivery.rounds)
        for level, line in delivery.log:
            log.log(level, "%s", line)
        with self._lock:
            if self._known != (delivery.process, delivery.shift):
                for camera in self.cameras:
                    self._needs_orders(camera)
            found = self.cameras.keys() - self._due - self._failed.keys() if self._trouble else set()
            self._known, self._trouble, self.latest = (delivery.process, delivery.shift), None, delivery
        if found:  # their watchers have run all along
            self._recorder.lose(dict.fromkeys(found))

    def _delivered(self, call: methodcaller) -> Delivery:
        answer: Future[Delivery] = self._driver.call(self._station, "rounds", call)
        is_new = self._known[0] is None
        while True:
            with suppress(TimeoutError):
                return answer.result(STARTING_S if is_new else SILENT_S)
            if not is_new or self._retired.is_set():
                answer.cancel()
                raise BusyError("its machine does not answer")
            labels = ", ".join("=".join(label) for label in self.needs.labels)
            self._lose(f"it waits for a machine{f' with {labels}' if labels else ''}")  # Ray keeps the call

    def _needs_orders(self, camera: str) -> None:
        self._due.add(camera)
        self._held.setdefault(camera, [])

    def _give_orders(self) -> None:
        with self._lock:
            for camera in [name for name, (_, at) in self._failed.items() if at <= time.monotonic()]:
                self._failed[camera] = (self._failed[camera][0], time.monotonic() + RESTART_S)
                self._needs_orders(camera)
            # The rounds that are still on their way hold what the new watchers must start from.
            if not self._due or (self.latest and self.latest.more):
                return
            due, self._due = self._due, set()
            plans, gone = [self.cameras[name] for name in due & self.cameras.keys()], due - self.cameras.keys()
            needed = frozenset(version for plan in self.cameras.values() for version in plan.versions)
        self._recorder.catch_up()
        orders, models, trusted = [], dict[str, bytes](), {}
        for plan in plans:
            try:
                if (certificate := certificate_of(plan)) is not None:
                    trusted[plan.name] = certificate
                models |= {each: self._models.read(each) for each in plan.versions - self._sent - models.keys()}
                with self._lock:  # a camera that has gone to another keeper must not lose its epoch
                    is_ours = self.cameras.get(plan.name) is plan
                with suppress(KeyError):  # it has just been taken out of the site
                    orders += [with_password(self._recorder.check_in(plan.name))] if is_ours else []
            except RoundsmanError as error:
                self._note_failures({plan.name: str(error)})
        names = {each.plan.name for each in orders}
        with self._lock:
            self._sent = (self._sent | models.keys()) & needed
            start = methodcaller("follow", orders, due - names | gone, models, needed, trusted)
            started = self._driver.call(self._station, "in_order", start)
            for name in names - self._due:
                self._failed.pop(name, None)
                for ask in self._held.pop(name, ()):
                    self._pass_on(ask)
        started.add_done_callback(partial(self._started, names))

    def _started(self, names: set[str], started: Future[dict[str, str]]) -> None:
        failed = dict.fromkeys(names, str(error)) if (error := started.exception()) else started.result()
        if failed:  # this is the driver's thread, which must not wait for the recorder
            threading.Thread(target=self._note_failures, args=[failed], daemon=True).start()

    def _note_failures(self, failed: dict[str, str]) -> None:
        with self._lock:
            failed = {camera: why for camera, why in failed.items() if camera in self.cameras}
            for camera, why in failed.items():
                self._failed[camera] = (why, time.monotonic() + RESTART_S)
                self._sent -= self.cameras[camera].versions
                self._refuse(camera, why)
        self._recorder.lose(failed)

    def _pass_on(self, ask: Ask) -> None:
        lane, call, answer = ask
        self._asked.add(asked := self._driver.call(self._station, lane, call))

        def done(_: object) -> None:
            self._asked.discard(asked)
            with suppress(CancelledError):
                settle(answer, asked.exception() or asked.result())

        asked.add_done_callback(done)

    def _refuse(self, camera: str, why: str) -> None:
        for _, _, answer in self._held.pop(camera, ()):
            settle(answer, BusyError(f"{camera}: {why}"))

    def _lose(self, why: str) -> None:
        with self._lock:
            is_news = why != self._trouble or bool(self._held)
            self._trouble, self.latest = why, None
            for camera in list(self._held):
                self._refuse(camera, why)
            for asked in list(self._asked):
                settle(asked, BusyError(why))
            lost = dict.fromkeys(self.cameras, why)
        if is_news and lost:
            self._recorder.lose(lost)


def _rate_of(plan: CameraPlan) -> float:
    return sum(1 / (point.settings.every or CHECK_EVERY_S) for point in plan.points)
