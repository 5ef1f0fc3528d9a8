"""Hikvision's temperature matrix: a multipart answer, with a JSON part that describes a binary one."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from roundsman.frames.pictures import DecodeError, check_thermal_size
from roundsman.frames.thermal.radiometry import ZERO_C_K, Thermogram

KEY = "JpegPictureWithAppendData"
LONGEST_HEAD_BYTES = 1024
DAMAGED = "the camera's description of its temperatures is missing or damaged"

_BOUNDARY = re.compile(rb"\s{0,8}(--[ -~]{1,200})\r?\n")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


def is_matrix(data: bytes) -> bool:
    return bool(_BOUNDARY.match(data)) and KEY.encode() in data


def is_stale(data: bytes) -> bool:
    """Whether the camera says that these are old readings, as it does while its shutter is closed to calibrate."""
    return str(_description(dict(_parts(data))).get("isFreezedata")).lower() in ("true", "1")


def decode_matrix(data: bytes) -> Thermogram:
    if is_stale(data):
        raise DecodeError("the camera marks these temperatures as frozen")
    parts = dict(_parts(data))
    about, matrix = _description(parts), parts.get("application/octet-stream", b"")
    try:
        width, height, stated, depth = (
            int(about[key]) for key in ("jpegPicWidth", "jpegPicHeight", "p2pDataLen", "temperatureDataLength")
        )
        scale, offset = (float(about["scale"]), float(about["offset"])) if depth == 2 else (1.0, 0.0)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise DecodeError(DAMAGED) from None
    if depth not in (2, 4) or width < 0 or not 0 < scale < np.inf or not np.isfinite(offset):
        raise DecodeError(DAMAGED)
    check_thermal_size(width, height)
    if not len(matrix) == stated == width * height * depth:
        raise DecodeError(
            f"{width} x {height} temperatures take {width * height * depth} bytes; "
            f"the camera stated {stated} and sent {len(matrix)}"
        )
    values = np.frombuffer(matrix, "<f4" if depth == 4 else "<u2").reshape(height, width).astype(np.float32)
    if depth == 2:
        values = values / np.float32(scale) + np.float32(offset - ZERO_C_K)
    values[~(np.isfinite(values) & (values > -ZERO_C_K))] = np.nan
    return Thermogram(values)


def _description(parts: dict[str, bytes]) -> dict[str, Any]:
    try:
        return dict(json.loads(parts["application/json"])[KEY])
    except (KeyError, TypeError, ValueError, RecursionError):
        raise DecodeError(DAMAGED) from None


def _parts(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Each part's type and content."""
    boundary = _BOUNDARY.match(data)
    for part in data.split(boundary[1].rstrip(), 16)[1:] if boundary else ():
        blank = _BLANK_LINE.search(part, 0, LONGEST_HEAD_BYTES)
        if blank and (kind := re.search(rb"(?i)content-type: *([\w/+-]+)", part[: blank.start()])):
            content = part[blank.end() :]
            length = re.search(rb"(?i)content-length: *(\d{1,12})", part[: blank.start()])
            yield kind[1].decode().lower(), content[: int(length[1])] if length else content.removesuffix(b"\r\n")
