"""Inspecting many files: in order, in flat memory, and with one bad file never stopping the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Protocol

from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import Frame, find_files, read_frames
from roundsman.frames.sources import SUFFIXES, name_order
from roundsman.inspections.model import Watcher, unreadable
from roundsman.progress import in_parallel
from roundsman.result import Result

Inspected = tuple[Frame | None, Result]  # the frame is kept only when it is to be drawn


class Inspect(Protocol):
    def __call__(self, frame: Frame, /, *, explain: bool) -> Result: ...


def list_inputs(inputs: Iterable[Path], suffixes: frozenset[str] = SUFFIXES) -> list[Path]:
    """Files as given, and folders as their files. A folder with none stays, to be reported in its place."""
    files = []
    for path in inputs:
        try:
            files += (find_files(path, suffixes) if path.is_dir() else None) or [path]
        except (RoundsmanError, OSError):
            files.append(path)
    return files


def _frames(path: Path) -> Iterator[Frame | Result]:
    """A file's frames, then an unknown result if it breaks off."""
    try:
        yield from read_frames(path)
    except UnreadableError as error:
        if not path.is_dir():
            yield unreadable(error)
            return
        try:
            find_files(path)
            yield Result.unknown("the folder holds no pictures or videos", source=str(path))
        except RoundsmanError as cause:
            yield Result.unknown(str(cause), source=str(path))


def inspect_files(
    files: Sequence[Path],
    inspect: Inspect,
    *,
    watch: Callable[[], Watcher] | None = None,
    explain: bool = False,
    one_at_a_time: bool = False,
) -> Iterator[Inspected]:
    """Each picture on its own. With `watch`, a video or animation is one camera's sequence, with a fresh watcher."""

    def alone(frame: Frame | Result) -> Inspected:
        if isinstance(frame, Result):
            return None, frame
        return frame if explain else None, inspect(frame, explain=explain)

    def begin(path: Path) -> Iterable[Inspected]:
        """Does a still picture here, on a worker's thread, and leaves further frames to the caller's."""
        frames = _frames(path)
        first = next(frames)
        if watch and isinstance(first, Frame) and first.time_s is not None:
            return _watched([chain([first], frames)], watch(), 0.0, explain)
        return chain([alone(first)], map(alone, frames))

    return chain.from_iterable(map(begin, files) if one_at_a_time or len(files) == 1 else in_parallel(begin, files))


def watch_files(
    files: Sequence[Path], watcher: Watcher, *, interval_s: float, explain: bool = False
) -> Iterator[Inspected]:
    """All of the files as one camera's frames, in name order, with `interval_s` from each picture to the next."""
    return _watched(map(_frames, sorted(files, key=lambda path: name_order(str(path)))), watcher, interval_s, explain)


def _watched(
    files: Iterable[Iterator[Frame | Result]], watcher: Watcher, interval_s: float, explain: bool
) -> Iterator[Inspected]:
    now_s = -interval_s
    for frames in files:
        start_s = now_s + interval_s
        for frame in frames:
            if isinstance(frame, Result):
                now_s += interval_s
                yield None, frame
            else:
                now_s = now_s + interval_s if frame.time_s is None else start_s + frame.time_s
                yield frame if explain else None, watcher.inspect(frame, now_s, explain=explain)
