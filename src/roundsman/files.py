"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from roundsman.errors import RoundsmanError

_unfinished: set[Path] = set()


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` only once the block has ended well.

    It keeps the permissions of the file that it replaces; a `private` one is for its owner alone.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o600 if private else stat.S_IMODE(path.stat().st_mode) if path.is_file() else 0o666
        with _passing(path.parent) as partial:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise RoundsmanError(f"{path}: cannot be written: {error.strerror}") from error


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    """A hidden folder for the length of the block, by default among the system's temporary files."""
    with _passing(within or Path(tempfile.gettempdir())) as folder:
        folder.mkdir(mode=0o700)
        yield folder


def discard_unfinished() -> None:
    """For a process that is about to end without leaving its blocks."""
    for path in _unfinished.copy():
        _discard(path)


@contextmanager
def _passing(within: Path) -> Iterator[Path]:
    """A free name, with nothing under it once the block has ended."""
    path = within / f".{secrets.token_hex(6)}.part"
    _unfinished.add(path)
    try:
        yield path
    finally:
        _discard(path)


def _discard(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    _unfinished.discard(path)
