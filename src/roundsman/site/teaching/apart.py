"""Running a call in a process of its own, which gives way to inspections and never outlives the site."""

from __future__ import annotations

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from roundsman import progress
from roundsman.errors import OWN_FAULT, RoundsmanError
from roundsman.site import pipes

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")
Follower = Callable[[str, int, int | None], None]

NICE_VARIABLE = "ROUNDSMAN_TEACHING_NICE"
NICE = 15  # beside an inspection it gets about 3% of a core: little enough, and yet it ends on a full machine
THREAD_VARIABLES = ("ROUNDSMAN_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class CancelledError(RoundsmanError):
    def __init__(self) -> None:
        super().__init__("it was cancelled")


class Apart:
    """One thread calls `run`; any may `cancel`, after which nothing more runs."""

    def __init__(self, follower: Follower | None = None) -> None:
        self.warnings: list[str] = []  # what the calls logged, such as each picture that was skipped
        self._follower, self._lock = follower, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            if self._process:
                self._process.kill()

    def run(self, call: Callable[[], Answer]) -> Answer:
        """The call and its answer must be fit to pickle."""
        threads = dict.fromkeys(THREAD_VARIABLES, str(max(1, progress.thread_count() // 2)))
        with self._lock:
            if self.cancelled:
                raise CancelledError
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | threads | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"},
                creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
            )
        with suppress(BrokenPipeError), process:
            assert process.stdin and process.stdout  # noqa: PT018
            pipes.send(process.stdin, call)
            for kind, what in pipes.received(process.stdout):
                if kind == "answer":
                    return cast(Answer, what)
                if kind == "refused":
                    raise RoundsmanError(what)
                if kind == "warning":
                    self.warnings.append(what)
                elif self._follower:
                    self._follower(*what)
        if self.cancelled:
            raise CancelledError
        raise RoundsmanError(f"its process ended early, with status {process.returncode}; memory may have run out")


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(int(os.environ.get(NICE_VARIABLE, NICE)))
    answers = pipes.way_back()
    sys.stderr = os.fdopen(os.dup(2), "w", 1)
    sys.stderr.isatty = lambda: False  # type: ignore[method-assign]  # the site's terminal gets no progress bars

    def tell(kind: str, what: Any) -> None:
        pipes.send(answers, (kind, what))

    def end_with_the_site() -> None:
        os.read(0, 1)
        os._exit(1)

    class Warnings(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tell("warning", record.getMessage())

    logging.getLogger("roundsman").addHandler(Warnings(logging.WARNING))
    progress.followers.append(lambda *step: tell("step", step))
    try:
        call = pickle.load(sys.stdin.buffer)
        threading.Thread(target=end_with_the_site, daemon=True).start()
        tell("answer", call())
    except RoundsmanError as error:
        tell("refused", str(error))
    except Exception:
        log.exception("a fault in Roundsman itself, while teaching")
        tell("refused", OWN_FAULT)
    os._exit(0)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _serve()
