"""FLIR's file format: alone (FFF), one after another (SEQ), or in the segments of a radiometric JPEG.

An FFF is a header, a directory of 32-byte entries, and records. Each of them has its own byte order. The camera's make
is never looked at, since other makers house FLIR's cores.
"""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from roundsman.frames.pictures import DecodeError, check_thermal_size, decode_picture, upright
from roundsman.frames.thermal.radiometry import ZERO_C_K, Conditions, Sensor, Thermogram
from roundsman.result import is_capture_time

MAGICS = (b"FFF\0", b"AFF\0")
RAW_DATA, CAMERA_INFO = 0x01, 0x20
RECORD_HEADER = 32
MOST_ENTRIES = 1024
JPEG_APP1, JPEG_SCAN = 0xE1, 0xDA
DAMAGED = "its FLIR data is cut off or damaged"


def fff_in_jpeg(data: bytes) -> bytes | None:
    """The FFF that a radiometric JPEG carries in numbered pieces; None for any other file."""
    pieces, last, place = {}, 0, 2
    while data[:2] == b"\xff\xd8" and data[place : place + 1] == b"\xff" and place + 4 <= len(data):
        marker, length = struct.unpack_from(">BH", data, place + 1)
        if marker == JPEG_SCAN:
            break
        if marker == JPEG_APP1 and data[place + 4 : place + 9] == b"FLIR\0" and len(data) >= place + 12:
            pieces[data[place + 10]], last = data[place + 12 : place + 2 + length], data[place + 11]
        place += 1 if marker == 0xFF else 2 + length
    if pieces and sorted(pieces) != list(range(last + 1)):
        raise DecodeError(DAMAGED)
    return b"".join(pieces[number] for number in sorted(pieces)) or None


def decode_fff(data: bytes | mmap.mmap, orientation: int = 1) -> Iterator[tuple[Thermogram, float]]:
    """Each frame, with the time that the camera gave it, in seconds since 1970."""
    start = 0
    while start >= 0:
        try:
            records, end = _records(data, start)
            if RAW_DATA not in records or CAMERA_INFO not in records:
                raise DecodeError("its FLIR data has no temperatures; set the camera to save radiometric pictures")
            counts = upright(_counts(records[RAW_DATA]), orientation)
            sensor, conditions = _camera(records[CAMERA_INFO])
            time_s, taken_at = _time(records[CAMERA_INFO])
        except struct.error as error:
            raise DecodeError(DAMAGED) from error
        yield replace(Thermogram.from_counts(counts, sensor, conditions), taken_at=taken_at), time_s
        start = data.find(data[:4], end)


def _records(data: bytes | mmap.mmap, start: int) -> tuple[dict[int, bytes], int]:
    """The two records that matter, and where this FFF ends."""
    if data[start : start + 4] not in MAGICS:
        raise DecodeError("not a FLIR FFF or SEQ file")
    order = ">" if 100 <= struct.unpack_from(">I", data, start + 0x14)[0] < 200 else "<"  # the format's version
    directory, count = struct.unpack_from(f"{order}II", data, start + 0x18)
    if not 0 < count <= MOST_ENTRIES:
        raise DecodeError(DAMAGED)
    records: dict[int, bytes] = {}
    end = start + directory + 32 * count
    for entry in range(start + directory, end, 32):
        kind, offset, length = struct.unpack_from(f"{order}H10xII", data, entry)
        if kind in (RAW_DATA, CAMERA_INFO) and kind not in records:
            if start + offset + length > len(data):
                raise DecodeError(DAMAGED)
            records[kind] = data[start + offset : start + offset + length]
        end = max(end, start + offset + length) if kind else end
    return records, end


def _order(record: bytes) -> str:
    """A record starts with the number 2, the bytes in a pixel."""
    return "<" if record[:2] == b"\2\0" else ">"


def _counts(record: bytes) -> NDArray[np.uint16]:
    width, height = struct.unpack_from(f"{_order(record)}2xHH", record)
    check_thermal_size(width, height)
    payload = record[RECORD_HEADER:]
    if payload.startswith(b"\x89PNG"):
        if struct.unpack_from(">16xIIBB", payload) != (width, height, 16, 0):
            raise DecodeError(DAMAGED)
        # Most cameras write their PNG with the bytes swapped, and nothing says which do. The right order is smoother.
        counts: NDArray[np.uint16] = next(decode_picture(payload))[0]
        return min(counts.byteswap(), counts, key=lambda each: np.abs(np.diff(each[::8].astype(np.int32))).sum())
    if payload.startswith(b"\xff\xd8\xff"):
        raise DecodeError("its frames are compressed, as in a CSQ; export them from FLIR's software as SEQ or CSV")
    if len(payload) < 2 * width * height:
        raise DecodeError(DAMAGED)
    return np.frombuffer(payload, f"{_order(record)}u2", width * height).reshape(height, width).astype(np.uint16)


def _camera(record: bytes) -> tuple[Sensor, Conditions]:
    def at(place: int, layout: str) -> tuple[float, ...]:
        return struct.unpack_from(_order(record) + layout, record, place)

    emissivity, distance_m, reflected_k, air_k, window_k, window, humidity = at(0x20, "6f4xf")
    r1, b, f = at(0x58, "3f")
    alpha1, alpha2, beta1, beta2, x = at(0x70, "5f")
    (clip_k,) = at(0x98, "f")
    offset, r2, top_count = at(0x308, "if2xH")
    if not (0 < r1 < 1e9 and 0 < r2 < 1e9 and 100 < b < 1e5 and 0 <= f < 1e3):
        raise DecodeError("it holds uncalibrated counts; record it with the camera in a temperature range")
    if not (0 < emissivity <= 1 and 0 <= distance_m < 1e6 and 0 <= humidity <= 100 and 0 <= window <= 1):
        raise DecodeError(DAMAGED)
    if not (0 <= reflected_k < 5000 and 150 < air_k < 500):
        raise DecodeError(DAMAGED)
    sensor = Sensor(r1, r2, b, f, offset, (alpha1, alpha2), (beta1, beta2), x, top_count or 2**16 - 1)
    if ZERO_C_K < clip_k < 5000 and np.exp(b / clip_k) > f:
        sensor = replace(sensor, top_count=min(sensor.top_count, sensor.count_at(clip_k - ZERO_C_K)))
    humidity_percent = humidity if humidity > 2 else 100 * humidity  # cameras differ
    temperatures = (max(kelvin, 1.0) - ZERO_C_K for kelvin in (reflected_k, air_k, window_k))
    reflected_c, air_c, window_c = temperatures
    conditions = Conditions(emissivity, distance_m, reflected_c, air_c, humidity_percent, window_c, window or 1)
    return sensor, conditions


def _time(record: bytes) -> tuple[float, datetime | None]:
    """In seconds since 1970, and as a date. A zone of 0 is one that was never set, so that date is given none."""
    seconds, milliseconds, minutes_west = struct.unpack_from(f"{_order(record)}IIh", record.ljust(0x38E, b"\0"), 0x384)
    time_s = seconds + milliseconds % 2**16 / 1000
    moment = datetime.fromtimestamp(time_s, UTC)
    if 0 < abs(minutes_west) <= 14 * 60:
        moment = moment.astimezone(timezone(-timedelta(minutes=minutes_west)))
    else:
        moment = moment.replace(tzinfo=None)
    return time_s, moment if is_capture_time(moment) else None
