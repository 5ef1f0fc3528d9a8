"""What a simulated camera sees, and the forms in which it sends that."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.frames.pictures import to_jpeg
from roundsman.frames.thermal.hikvision import KEY
from roundsman.frames.thermal.radiometry import ZERO_C_K

Picture = bytes | NDArray[Any]
Pictures = Sequence[Picture] | Callable[[], Picture]

COUNTS_A_KELVIN = 50
_PREVIEW = to_jpeg(np.full((8, 8), 128, np.uint8))


def pick(pictures: Pictures, turn: int) -> Picture:
    return pictures() if callable(pictures) else pictures[turn % len(pictures)]


def encode(picture: Picture, *, depth: int = 4, frozen: bool = False) -> tuple[str, bytes]:
    """The content type and the body."""
    if isinstance(picture, bytes):
        return "image/jpeg", picture
    if picture.dtype == np.uint8:
        return "image/jpeg", to_jpeg(picture)
    matrix = picture.astype("<f4") if depth == 4 else np.round((picture + ZERO_C_K) * COUNTS_A_KELVIN).astype("<u2")
    about = {
        "channel": 2,
        "jpegPicLen": len(_PREVIEW),
        "jpegPicWidth": picture.shape[1],
        "jpegPicHeight": picture.shape[0],
        "p2pDataLen": matrix.nbytes,
        "temperatureDataLength": depth,
        "isFreezedata": frozen,
    } | ({"scale": COUNTS_A_KELVIN, "offset": 0} if depth == 2 else {})
    parts = [
        part("application/json", json.dumps({KEY: about}).encode()),
        part("image/pjpeg", _PREVIEW),
        part("application/octet-stream", matrix.tobytes()),
    ]
    return "multipart/form-data; boundary=boundary", b"".join([*parts, b"--boundary--\r\n"])


def part(kind: str, content: bytes) -> bytes:
    return b"--boundary\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s\r\n" % (
        kind.encode(),
        len(content),
        content,
    )
