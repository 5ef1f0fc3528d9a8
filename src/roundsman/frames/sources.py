"""Whatever a user hands over (files, folders, bytes, images, arrays) to frames."""

import os
import re
import stat
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import pictures, video
from roundsman.frames.exif import capture_time
from roundsman.frames.frame import Frame
from roundsman.frames.pictures import DecodeError
from roundsman.frames.thermal import files as thermal
from roundsman.frames.thermal.radiometry import Thermogram
from roundsman.limits import MAX_PICTURE_BYTES

Picture = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any] | Frame

SYSTEM_NAMES = frozenset({"$recycle.bin", "@eadir", "__macosx", "lost+found", "system volume information"})
# Pictures that this decoder cannot read. They are listed all the same, so that none is passed over in silence.
FOREIGN_SUFFIXES = frozenset(
    {".avif", ".cr2", ".dav", ".dng", ".heic", ".heif", ".jp2", ".jxl", ".nef", ".pgm", ".ppm"}
)
SUFFIXES = pictures.SUFFIXES | video.SUFFIXES | thermal.SUFFIXES | FOREIGN_SUFFIXES
SEVERAL_FRAMES = "it holds several pages or frames, and each needs its own verdict"


def read_frames(picture: Picture) -> Iterator[Frame]:
    """Yield every frame, one at a time. Raises `UnreadableError` on reaching what cannot be decoded."""
    if isinstance(picture, Frame):
        yield picture
        return
    source = os.fspath(picture) if isinstance(picture, str | os.PathLike) else f"<{type(picture).__name__}>"
    index, started = 0, time.perf_counter()
    try:
        decoded, taken_at = _decode(picture)
        for samples, time_s in decoded:
            if samples is not None:
                frame = Frame.from_array(samples if isinstance(samples, Thermogram) else _checked(samples))
                decode_ms = (time.perf_counter() - started) * 1000
                when = frame.taken_at or taken_at
                yield replace(frame, source=source, index=index, time_s=time_s, taken_at=when, decode_ms=decode_ms)
            index, started = index + 1, time.perf_counter()
    except DecodeError as error:
        raise UnreadableError(source, str(error), index) from error
    except MemoryError:
        raise UnreadableError(source, pictures.NO_MEMORY, index) from None
    except OSError as error:
        raise UnreadableError(source, f"cannot be read: {error.strerror or error}", index) from error


def read_frame(picture: Picture) -> Frame:
    """The first frame, which for most files is the only one."""
    return next(read_frames(picture))


def read_only_frame(picture: Picture) -> Frame:
    """For whoever gives one verdict on a whole file: one with several frames is refused, as a later one may be bad."""
    frames = read_frames(picture)
    frame = next(frames)
    if next(frames, None) is not None:
        raise UnreadableError(frame.source, SEVERAL_FRAMES)
    return frame


def _decode(picture: Picture) -> tuple[thermal.Decoded, datetime | None]:
    """With the time that its EXIF gives."""
    if isinstance(picture, str | os.PathLike):
        path = Path(picture)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DecodeError("it is a folder or a device, not a file")
        if path.suffix.lower() in video.SUFFIXES and status.st_size:
            return video.decode_video(path), None
        if path.suffix.lower() in thermal.SUFFIXES | thermal.TABLE_SUFFIXES and status.st_size:
            return thermal.decode_file(path), None
        if status.st_size > MAX_PICTURE_BYTES:
            raise DecodeError(f"the file is over the limit of {MAX_PICTURE_BYTES // 2**30} GB")
        picture = path.read_bytes()
    if isinstance(picture, bytes):
        return thermal.decode_bytes(picture) or pictures.decode_picture(picture), capture_time(picture)
    if isinstance(picture, np.ndarray):
        return iter([(picture, None)]), None
    if isinstance(picture, Image.Image):
        pictures.check_size(*picture.size)
        return iter([(pictures.samples_of(picture), None)]), None
    raise TypeError(f"expected a path, bytes, a PIL image or an array; got {type(picture).__name__}")


def _checked(array: NDArray[Any]) -> NDArray[Any] | Thermogram:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim == 2 and array.dtype.kind == "f":
        return thermal.from_floats(array)
    if array.dtype not in (np.uint8, np.uint16) or array.ndim < 2 or array.shape[2:] not in ((), (3,)):
        raise DecodeError(
            f"expected uint8 or uint16, grey or RGB, or floats in °C; got {array.dtype} of shape {array.shape}"
        )
    pictures.check_size(array.shape[1], array.shape[0])
    return np.ascontiguousarray(array)


def name_order(name: str) -> list[str | int]:
    """A sort key that orders names as people do: frame9 comes before frame10."""
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in SYSTEM_NAMES


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, in name order, less hidden and system files."""
    try:
        with os.scandir(folder) as entries:
            shown = [entry for entry in entries if is_visible(entry.name)]
    except OSError as error:
        raise RoundsmanError(f"{folder}: cannot be read as a folder: {error.strerror}") from error
    return sorted(shown, key=lambda entry: (name_order(entry.name), entry.name))


def find_files(folder: Path, suffixes: frozenset[str] = SUFFIXES, _above: frozenset[Path] = frozenset()) -> list[Path]:
    """The pictures and videos in a folder and below it, in name order."""
    real = folder.resolve()
    if real in _above:  # a link back to a folder on the way here
        return []
    found = []
    for entry in visible_entries(folder):
        path = folder / entry.name
        if entry.is_dir():
            found += find_files(path, suffixes, _above | {real})
        elif path.suffix.lower() in suffixes:
            found.append(path)
    return found
