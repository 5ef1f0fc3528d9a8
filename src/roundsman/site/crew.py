"""Running the watchers on this machine."""

import time
from collections.abc import Callable
from concurrent.futures import Future

from roundsman.errors import BusyError
from roundsman.site.machines import Fleet, LoadMeter, this_machine
from roundsman.site.plans import CameraPlan
from roundsman.site.pool import Pool
from roundsman.site.rounds import SET_UP_ANEW, Answer, Link
from roundsman.site.watcher import CameraWatcher

LAST_ROUNDS_S = 2.0


class LocalCrew:
    def __init__(self, link: Link) -> None:
        self._link, self._pool, self._meter = link, Pool(), LoadMeter()
        self._watchers: dict[str, CameraWatcher] = {}

    def start(self, plan: CameraPlan) -> None:
        self.stop(plan.name)
        self._watchers[plan.name] = CameraWatcher(plan.name, self._link, self._pool).start()

    def stop(self, camera: str) -> None:
        if watcher := self._watchers.pop(camera, None):
            watcher.stop()

    def ask(self, camera: str, call: Callable[[CameraWatcher], Answer], *, slow: bool = False) -> Future[Answer]:
        answer: Future[Answer] = Future()
        try:
            answer.set_result(call(self._watchers[camera]))
        except KeyError:
            answer.set_exception(BusyError(f"{camera}: {SET_UP_ANEW}"))
        except Exception as error:
            answer.set_exception(error)
        return answer

    def fleet(self) -> Fleet:
        return Fleet((this_machine(tuple(sorted(self._watchers)), self._meter.read()),))

    def close(self) -> None:
        watchers, deadline = list(self._watchers.values()), time.monotonic() + LAST_ROUNDS_S
        for watcher in watchers:
            self.stop(watcher.name)
        for watcher in watchers:
            watcher.join(max(0.0, deadline - time.monotonic()))
        self._pool.close()
