"""A process apart, for whatever is connected to Ray, and the pickles that pass to and from it.

Ray ends a process that loses its head, with no exception and with the status that here means a failed part.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

LAST_WORDS_S = 10.0


def start(module: str, address: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, address],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get("ROUNDSMAN_RAY_OUTPUT") else subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the parent, which ends things in order
    )


def end(process: subprocess.Popen[bytes], patience_s: float = LAST_WORDS_S) -> None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(patience_s)
    process.kill()
    process.wait()


def way_back() -> IO[bytes]:
    """In the process apart: its standard output, with whatever Ray prints kept out of it."""
    stream = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return stream


def send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()


def received(stream: IO[bytes]) -> Iterator[Any]:
    """Until the other end has gone."""
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)
