"""Running a site's watchers on Ray. This groups the cameras into stations; Ray places and restarts those."""

from __future__ import annotations

import gc
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from roundsman.cluster.driver import Driver, Needs, Node, settle
from roundsman.cluster.keeper import Keeper
from roundsman.cluster.orders import ModelFiles, needs_of
from roundsman.errors import OWN_FAULT, BusyError, RoundsmanError
from roundsman.progress import thread_count
from roundsman.records import Cause
from roundsman.site.latch import Condition
from roundsman.site.machines import CLOCKS, Fleet, Machine
from roundsman.site.plans import CameraPlan
from roundsman.site.recorder import Recorder
from roundsman.site.rounds import SET_UP_ANEW, Answer
from roundsman.site.watcher import CameraWatcher

log = logging.getLogger(__name__)

FEWEST_CAMERAS, MOST_CAMERAS = 8, 64  # of a station: each costs a process, and each process has one interpreter lock
LOOK_EVERY_S, HEAD_SILENT_S, CONNECTING_S, RECONNECT_S, LAST_ROUNDS_S = 2.0, 15.0, 120.0, 2.0, 3.0
LATE_FOR_S = 30.0  # before cameras are dealt again for the sake of a machine that has joined
CLOCK_ERROR_S = 2.0
# Python looks for garbage after every 700 new objects, and thousands of results a second make that much of the work.
# It can wait here, where the garbage holds no frames.
NEW_OBJECTS = 50_000


class RayCrew:
    """Raises unless Ray can be reached now. From then on it connects again whenever it must."""

    def __init__(self, address: str, site: Path, recorder: Recorder, connect: Callable[[str], Driver] = Driver) -> None:
        self._address, self._recorder, self._connect = address, recorder, connect
        self._models = ModelFiles(recorder.board, site)
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._plans: dict[str, CameraPlan] = {}
        self._keeper_of: dict[str, Keeper] = {}
        self._keepers: dict[Needs, list[Keeper]] = defaultdict(list)
        self._dealt_among: dict[Needs, set[str]] = {}  # the machines that there were
        self._on_time_at: dict[Needs, float] = {}
        self._nodes: list[Node] = []
        self._problem: str | None = None
        self._open()
        self._usual_gc = gc.get_threshold()
        gc.set_threshold(NEW_OBJECTS)
        self._thread = threading.Thread(target=self._run, name="roundsman-crew", daemon=True)
        self._thread.start()

    def start(self, plan: CameraPlan) -> None:
        self._models.keep(plan)
        with self._lock:
            if (keeper := self._keeper_of.get(plan.name)) is None or keeper.needs != needs_of(plan.settings):
                self.stop(plan.name)
            self._plans[plan.name] = plan
            if not self._problem:
                self._deal(plan)

    def stop(self, camera: str) -> None:
        with self._lock:
            self._plans.pop(camera, None)
            if keeper := self._keeper_of.pop(camera, None):
                keeper.stop(camera)
                if not keeper.cameras:
                    self._keepers[keeper.needs].remove(keeper)
                    keeper.retire()

    def ask(self, camera: str, call: Callable[[CameraWatcher], Answer], *, slow: bool = False) -> Future[Answer]:
        if keeper := self._keeper_of.get(camera):
            return keeper.ask(camera, call, "slow" if slow else "in_order")
        answer: Future[Answer] = Future()
        settle(answer, BusyError(f"{camera}: {self._problem or SET_UP_ANEW}"))
        return answer

    def fleet(self) -> Fleet:
        with self._lock:
            nodes, keepers, problem = self._nodes, self._all_keepers(), self._problem
            unwatched = dict.fromkeys(self._plans, problem) if problem else {}
        # A machine that comes back is a new node to Ray, which goes on listing the old one.
        alive = {(node.name, node.address) for node in nodes if node.alive}
        lost = {(n.name, n.address): n for n in nodes if (n.name, n.address) not in alive}
        machines = {
            node.id: Machine(node.name, node.cores, (), None, node.address, node.labels, lost=not node.alive)
            for node in (*(node for node in nodes if node.alive), *lost.values())
        }
        for keeper in keepers:
            unwatched |= keeper.unwatched()
            if (latest := keeper.latest) and (machine := machines.get(latest.node)):
                cameras = {*machine.cameras, *keeper.cameras.copy()} - unwatched.keys()
                machines[latest.node] = replace(machine, cameras=tuple(sorted(cameras)), load=latest.load)
        return Fleet(tuple(sorted(machines.values(), key=lambda machine: machine.name)), unwatched, problem)

    def close(self) -> None:
        self._closing.set()
        deadline = time.monotonic() + LAST_ROUNDS_S
        with self._lock:
            keepers, self._plans = self._retire(), {}
        for keeper in keepers:
            keeper.join(max(0.0, deadline - time.monotonic()))
        self._driver.close()
        self._thread.join()
        self._models.close()
        gc.set_threshold(*self._usual_gc)

    def _open(self) -> None:
        driver = self._driver = self._connect(self._address)
        try:
            if self._closing.is_set():
                raise BusyError("the site is stopping")
            driver.ready.result(CONNECTING_S)
            nodes = driver.nodes().result(HEAD_SILENT_S)
        except BaseException as error:
            driver.close(0)
            raise BusyError(f"Ray at {self._address} does not answer") if isinstance(error, TimeoutError) else error  # noqa: B904
        with self._lock:
            self._nodes, self._problem = nodes, None
            for plan in self._plans.values():
                self._deal(plan)

    def _run(self) -> None:
        while not self._closing.wait(RECONNECT_S if self._problem else LOOK_EVERY_S):
            try:
                if self._problem:
                    self._open()
                    log.info("Connected to Ray again.")
                self._look()
            except (RoundsmanError, TimeoutError) as error:
                self._lose_ray(str(error) or f"Ray at {self._address} does not answer")
            except Exception:
                log.exception(OWN_FAULT)

    def _lose_ray(self, why: str) -> None:
        if self._closing.is_set():
            return
        if why != self._problem:
            log.error("%s", why)
        with self._lock:
            self._problem, self._nodes = why, []
            self._retire()
            lost = dict.fromkeys(self._plans, why)
        self._recorder.lose(lost)
        self._driver.close(0)

    def _look(self) -> None:
        nodes, before = self._driver.nodes().result(HEAD_SILENT_S), {node.id: node for node in self._nodes}
        for node in nodes:
            if node.alive != (node.id in before and before[node.id].alive):
                log.warning("The machine %s %s.", node.name, "has joined" if node.alive else "is lost")
        with self._lock:
            self._nodes = nodes
            for needs in [needs for needs in self._keepers if self._could_do_better(needs)]:
                log.warning("Points are late and a machine has joined, so their cameras are dealt again.")
                self._retire(needs)
            for plan in [plan for name, plan in self._plans.items() if name not in self._keeper_of]:
                self._deal(plan)
            keepers = self._all_keepers()
        self._mind_clocks(keepers)
        self._models.tidy()

    def _could_do_better(self, needs: Needs) -> bool:
        """Ray moves nothing that runs, so a machine that joins would otherwise stand idle beside late points."""
        now, heard, keepers = time.monotonic(), self._recorder.heard, self._keepers[needs]
        joined = self._suiting(needs).keys() - self._dealt_among.get(needs, set())
        points = (point.name for keeper in keepers for plan in keeper.cameras.values() for point in plan.points)
        if not (joined and any(name in heard and heard[name].late for name in points)):
            self._on_time_at[needs] = now
        return now - self._on_time_at.get(needs, now) >= LATE_FOR_S

    def _mind_clocks(self, keepers: list[Keeper]) -> None:
        names = {node.id: node.name for node in self._nodes}
        wrong = {
            names.get(latest.node, "a machine")
            for keeper in keepers
            if (latest := keeper.latest) and keeper.clock_error_s > CLOCK_ERROR_S
        }
        words = f"the clock of {', '.join(sorted(wrong))} differs from the site's by over {CLOCK_ERROR_S:g} s"
        condition = Condition(words, tuple(sorted(wrong)), "low") if wrong else None
        self._recorder.set_condition(Cause.SYSTEM, CLOCKS, condition)

    def _deal(self, plan: CameraPlan) -> None:
        if (keeper := self._keeper_of.get(plan.name)) is None:
            keepers = self._keepers[needs := needs_of(plan.settings)]
            if not keepers:
                self._dealt_among[needs], self._on_time_at[needs] = set(self._suiting(needs)), time.monotonic()
            if len(keepers) < self._stations_for(needs, 1 + sum(len(each.cameras) for each in keepers)):
                keepers.append(Keeper(self._driver, needs, self._recorder, self._models))
            roomy = [each for each in keepers if len(each.cameras) < MOST_CAMERAS]
            keeper = self._keeper_of[plan.name] = min(roomy or keepers, key=lambda each: each.rate)
        keeper.start(plan)

    def _stations_for(self, needs: Needs, cameras: int) -> int:
        """One for each machine, then up to one for each core, and more only when those are full."""
        cores = [node.cores or thread_count() for node in self._suiting(needs).values()]
        for_cores = min(math.ceil(cameras / FEWEST_CAMERAS), int(sum(cores)))
        return max(min(cameras, len(cores)), for_cores, math.ceil(cameras / MOST_CAMERAS))

    def _suiting(self, needs: Needs) -> dict[str, Node]:
        return {node.id: node for node in self._nodes if needs.suits(node)}

    def _all_keepers(self) -> list[Keeper]:
        return [keeper for keepers in self._keepers.values() for keeper in keepers]

    def _retire(self, needs: Needs | None = None) -> list[Keeper]:
        keepers = [keeper for keeper in self._all_keepers() if needs in (None, keeper.needs)]
        for keeper in keepers:
            self._keepers[keeper.needs].remove(keeper)
            for camera in keeper.cameras:
                del self._keeper_of[camera]
            keeper.retire()
        return keepers
