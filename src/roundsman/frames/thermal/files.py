"""Which files hold temperatures, and the decoder for each."""

import io
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.frames.pictures import DecodeError, check_thermal_size, exif_orientation
from roundsman.frames.thermal.flir import MAGICS, decode_fff, fff_in_jpeg
from roundsman.frames.thermal.hikvision import decode_matrix, is_matrix
from roundsman.frames.thermal.radiometry import Thermogram
from roundsman.frames.thermal.tables import decode_table
from roundsman.limits import MAX_TABLE_BYTES

FLIR_SUFFIXES = frozenset({".csq", ".fff", ".seq"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
VENDOR_SUFFIXES = frozenset({".bmt", ".irb", ".irg", ".is2", ".is3", ".ravi"})
SUFFIXES = FLIR_SUFFIXES | VENDOR_SUFFIXES | {".npy"}

Decoded = Iterator[tuple[NDArray[Any] | Thermogram | None, float | None]]  # None: a frame that is lost


def decode_file(path: Path) -> Decoded:
    """For a file with one of the suffixes above."""
    suffix = path.suffix.lower()
    if suffix in VENDOR_SUFFIXES:
        raise DecodeError("only its maker's software reads this format; export the temperatures from that as CSV")
    if suffix in TABLE_SUFFIXES:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise DecodeError(f"the file is over the limit of {MAX_TABLE_BYTES // 2**20} MB for a table")
        yield from ((thermogram, None) for thermogram in decode_table(path.read_bytes()))
    elif suffix == ".npy":
        try:
            stack = np.lib.format.open_memmap(path, mode="r")
        except Exception as error:  # its header is parsed as Python, and fails in many ways
            raise DecodeError("not a NumPy array of numbers, or it is cut off") from error
        several = stack.ndim == 3 and stack.shape[2] > 4 and len(stack)
        yield from ((frame, None) for frame in (stack if several else [stack]))
    else:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield from _timed(decode_fff(data)) if suffix != ".fff" else ((t, None) for t, _ in decode_fff(data))


def decode_bytes(data: bytes) -> Decoded | None:
    """None if these are not FLIR's or Hikvision's."""
    if is_matrix(data):
        return iter([(decode_matrix(data), None)])
    if data[:4] in MAGICS:
        return ((thermogram, None) for thermogram, _ in decode_fff(data))
    if fff := fff_in_jpeg(data):
        return iter([(next(decode_fff(fff, exif_orientation(io.BytesIO(data))))[0], None)])
    return None


def from_floats(values: NDArray[Any]) -> Thermogram:
    check_thermal_size(values.shape[1], values.shape[0])
    with np.errstate(over="ignore", invalid="ignore"):
        celsius = np.array(values, np.float32)
    celsius[~np.isfinite(celsius)] = np.nan
    return Thermogram(celsius, unit_stated=False)


def _timed(frames: Iterator[tuple[Thermogram, float]]) -> Decoded:
    start_s = None
    for thermogram, time_s in frames:
        start_s = time_s if start_s is None else start_s
        yield thermogram, time_s - start_s
