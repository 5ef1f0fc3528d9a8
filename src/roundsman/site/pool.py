"""The threads that decode and inspect."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import count
from math import inf
from queue import PriorityQueue
from typing import Any, TypeVar

import cv2

from roundsman.progress import WORKER, in_parallel, thread_count

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

ALONE = "roundsman-alone"
THREADS_A_CORE = 2  # so that a quick frame need not wait for the end of a slow one
AT_ONCE = -1e9  # a patience that puts work ahead of all that is scheduled

_own = threading.local()  # in a pool's thread, that pool


class Pool:
    """Work is taken in the order in which its patience runs out, so nothing waits for ever."""

    def __init__(self) -> None:
        cv2.setNumThreads(1)  # every core has a frame of its own
        self._queue: PriorityQueue[tuple[float, int, Callable[[], Any] | None, Future[Any]]] = PriorityQueue()
        self._order = count()
        threads = THREADS_A_CORE * thread_count()
        self._threads = [threading.Thread(target=self._work, name=WORKER, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Callable[[], Outcome], patience_s: float = 0.0) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self._queue.put((time.monotonic() + patience_s, next(self._order), work, future))
        return future

    def close(self) -> None:
        """Ends the threads once the waiting work is done."""
        for _ in self._threads:
            self._queue.put((inf, next(self._order), None, Future()))
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        _own.pool = self
        while True:
            due, _, work, future = self._queue.get()
            if work is None:
                return
            # Somebody waits for a trigger's frame, so on an idle machine its network has every core.
            alone = due < AT_ONCE / 2 and self._queue.unfinished_tasks == 1
            threading.current_thread().name = ALONE if alone else WORKER
            try:
                outcome = work()
            except Exception as error:
                self._queue.task_done()
                future.set_exception(error)
            else:
                self._queue.task_done()
                future.set_result(outcome)
                del outcome
            del work, future  # they hold a frame


def shared_out(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """One large frame's pieces, on all idle cores. The caller takes them too, so it never waits for a thread."""
    if (pool := getattr(_own, "pool", None)) is None:
        return list(in_parallel(work, items))
    futures = [Future[Outcome]() for _ in items]
    waiting = deque(zip(items, futures, strict=True))

    def take(helping: bool) -> bool:
        try:
            item, future = waiting.popleft()
        except IndexError:
            return False
        try:
            future.set_result(work(item))
        except Exception as error:
            future.set_exception(error)
        if helping and waiting:  # from the back of the queue, so that other cameras have their turn
            pool.submit(lambda: take(True))
        return True

    for _ in range(min(thread_count(), len(items)) - 1):
        pool.submit(lambda: take(True))
    while take(False):
        pass
    return [future.result() for future in futures]
