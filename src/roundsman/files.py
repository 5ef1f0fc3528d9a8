"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from roundsman.errors import RoundsmanError

PARTIAL = "." + "[0-9a-f]" * 12 + ".part"  # the glob of the names that are given here
ABANDONED_S = 3600.0  # whatever is still being written has been touched more lately than this
OWN_FILES = Path("/proc/self/fd")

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
            nameless = _open_nameless(path.parent, mode)
            with nameless or open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
                if nameless:
                    _give_name(nameless, partial)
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


def discard_abandoned(folder: Path) -> None:
    """What a killed process left half written in a folder."""
    for path in folder.glob(PARTIAL):
        with suppress(OSError):
            if time.time() - max(each.stat().st_mtime for each in (path, *path.rglob("*"))) > ABANDONED_S:
                _discard(path)


def _open_nameless(folder: Path, mode: int) -> BinaryIO | None:
    """A file of which a kill or a power cut leaves nothing. Only Linux has them, and not on every file system."""
    if hasattr(os, "O_TMPFILE") and OWN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode), "wb")
    return None


def _give_name(file: BinaryIO, path: Path) -> None:
    own = OWN_FILES / str(file.fileno())
    try:
        os.link(own, path, src_dir_fd=file.fileno())  # any `src_dir_fd` makes this a linkat, which follows `own`
    except OSError:  # some sandboxes forbid hard links
        mode = stat.S_IMODE(own.stat().st_mode)
        with own.open("rb") as source, open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())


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
