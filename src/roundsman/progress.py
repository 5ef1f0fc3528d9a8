"""Long loops: their progress bar, and spreading them over the cores."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from operator import length_hint
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

WORKER = "roundsman-worker"
MOST_THREADS = 8  # past this, the small networks gain nothing and each thread still holds a picture

# Told of each step of each tracked loop: its description, how many items are done, and of how many.
followers: list[Callable[[str, int, int | None], None]] = []


def thread_count() -> int:
    """How many cores to use: ROUNDSMAN_THREADS, or those that this process may run on."""
    asked = os.environ.get("ROUNDSMAN_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


def is_worker() -> bool:
    """Whether `in_parallel` runs this thread, and so the other cores are busy too."""
    return threading.current_thread().name.startswith(WORKER)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, with a progress bar when standard error is a terminal."""
    if followers:
        items = _followed(items, description, total or length_hint(items) or None)
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        yield from bar.track(items, total=total, description=description)


def _followed(items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        for follower in followers:
            follower(description, done, total)
        yield item


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Map on threads, in order. Only a few items are in hand at once, so memory stays flat."""
    threads = thread_count()
    if threads == 1 or is_worker():
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads, WORKER) as pool:
        waiting: deque[Future[Outcome]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
