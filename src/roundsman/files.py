"""Writing a file whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from roundsman.errors import RoundsmanError


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` only once the block has ended well.

    It keeps the permissions of the file that it replaces; a `private` one is for its owner alone.
    """
    partial = path.parent / f".{secrets.token_hex(6)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o600 if private else stat.S_IMODE(path.stat().st_mode) if path.is_file() else 0o666
        file = open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RoundsmanError(f"{path}: cannot be written: {error.strerror}") from error
