"""Files that people hand over, as frames."""

import tempfile
from dataclasses import replace
from pathlib import Path, PurePosixPath

from roundsman.cameras.camera import Shot
from roundsman.errors import UnreadableError
from roundsman.frames import Frame, read_only_frame
from roundsman.frames.thermal import files as thermal
from roundsman.site import pictures


def read_upload(data: bytes, name: str) -> Frame:
    """Tables and arrays of temperatures are known by their suffix, and pass through a temporary file."""
    suffix = PurePosixPath(name).suffix.lower()
    try:
        if suffix not in thermal.SUFFIXES | thermal.TABLE_SUFFIXES:
            return replace(read_only_frame(data), source=name)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            (path := Path(folder, f"upload{suffix}")).write_bytes(data)
            return replace(read_only_frame(path), source=name)
    except UnreadableError as error:
        raise UnreadableError(name or "the file", error.cause) from None


def as_example(data: bytes, name: str = "") -> bytes:
    """A file that teaching finds in a folder: the same one if it is a picture, or else its temperatures as a TIFF."""
    frame = read_upload(data, name)
    return data if pictures.suffix_of(data) != ".bin" else pictures.as_file(Shot(0.0, lambda: frame))
