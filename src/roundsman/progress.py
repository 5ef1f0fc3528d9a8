"""Long steps: showing their progress, and spreading them over the cores."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from operator import length_hint
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

WORKER = "roundsman-worker"
MOST_THREADS = 8  # past this, the small networks gain nothing and each thread still holds a picture

# Told of each step of each tracked loop: its description, how many items are done, and of how many.
followers: list[Callable[[str, int, int | None], None]] = []
_displays: list[Progress] = []  # the one on the terminal, while there is one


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


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A line that shows the block at work, when standard error is a terminal. Gives a function to say how far it is.

    A step within another has its line below that one's.
    """
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    outermost = not _displays
    display = _new_display() if outermost else _displays[0]
    line = display.add_task(description, total=total, count="")
    try:
        if outermost:
            _displays.append(display)
            display.start()
        yield lambda done: display.update(line, completed=done, count=f"{done:,}")
    finally:
        display.remove_task(line)
        if outermost:
            clear_display()


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, as a step that counts them."""
    total = total or length_hint(items) or None
    with step(description, total) as reached:
        for done, item in enumerate(items, 1):
            for follower in followers:
                follower(description, done, total)
            yield item
            reached(done)


@contextmanager
def display_aside() -> Iterator[None]:
    """Leaves the terminal to a library that draws its own progress."""
    shown = _displays.copy()
    for display in shown:
        display.stop()
    yield
    for display in shown:
        display.start()


def clear_display() -> None:
    """Gives the terminal back as it was."""
    for display in _displays.copy():
        display.stop()
    _displays.clear()


def _new_display() -> Progress:
    from rich import progress
    from rich.console import Console

    class WithCursor(Console):
        def show_cursor(self, show: bool = True) -> bool:
            return False  # never hidden, since a process that is ended abruptly would leave it so

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(text_format_no_percentage="{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=WithCursor(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )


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


def side_by_side(jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
    """Each job's outcome, in order. Give the longest first."""
    return list(in_parallel(lambda job: job(), jobs)) if jobs[1:] else [job() for job in jobs]
