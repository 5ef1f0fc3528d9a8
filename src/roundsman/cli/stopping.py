"""Ctrl-C, a service manager's stop and a terminal that closes: each ends a command at once, with nothing half done."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from roundsman.files import discard_unfinished
from roundsman.progress import clear_display

SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
UNWINDING_S = 1.0  # for `with` blocks to close; a worker that is deep in a long file is not waited for

received: list[int] = []  # the signal that is interrupting the command, if one is


@contextmanager
def interruptible() -> Iterator[None]:
    """The process then dies of the signal, which is how a shell knows to leave a loop of commands."""
    _handle(_interrupt)
    try:
        yield
    finally:
        if received:
            _die(received[0])
        _handle(signal.SIG_DFL)


@contextmanager
def until_stopped(ask_to_end: Callable[[], None] | None = None) -> Iterator[None]:
    """For what runs until it is stopped: the block is asked to end, or else is left, and what follows has its time.

    Another Ctrl-C is final.
    """

    def stop(*_: object) -> None:
        _handle(lambda number, _: _die(number) if number == signal.SIGINT else None)
        if ask_to_end is None:
            raise KeyboardInterrupt
        ask_to_end()

    with suppress(KeyboardInterrupt):
        _handle(stop)
        yield


def _handle(handler: Callable[[int, FrameType | None], None] | signal.Handlers) -> None:
    for each in SIGNALS:
        if signal.getsignal(each) is not signal.SIG_IGN:  # as under nohup
            signal.signal(each, handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A library that meets an exception while it loads may abort the process, or swallow it.
    if received or _is_importing(frame):
        _die(number)
    received.append(number)
    sys.unraisablehook = lambda _: None  # the exception may fall in a finaliser, and then the timer ends things
    threading.Timer(UNWINDING_S, os.kill, (os.getpid(), number)).start()
    raise KeyboardInterrupt


def _is_importing(frame: FrameType | None) -> bool:
    return any("importlib._bootstrap" in each.f_code.co_filename for each, _ in traceback.walk_stack(frame))


def _die(number: int) -> None:
    _handle(lambda *_: None)
    discard_unfinished()
    _handle(signal.SIG_DFL)
    with suppress(OSError, RuntimeError):  # the terminal has gone, or the signal fell within a write to it
        clear_display()
        sys.stdout.flush()
        print("Interrupted.", file=sys.stderr)
    signal.raise_signal(number)
