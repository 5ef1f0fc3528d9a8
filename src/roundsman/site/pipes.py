"""The pickles that pass between a process and one that it has started."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any


def way_back() -> IO[bytes]:
    """In the process that was started: its standard output, with whatever a library prints kept out of it."""
    stream = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return stream


def send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


def received(stream: IO[bytes]) -> Iterator[Any]:
    """Until the other end has gone."""
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)
