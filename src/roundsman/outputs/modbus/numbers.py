"""Numbers and text in 16-bit registers."""

import math
import struct
from collections.abc import Sequence
from typing import Literal

NumberType = Literal["int16", "uint16", "int32", "uint32", "float32"]

FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
LARGEST_FLOAT = 3.4e38


def width_of(kind: str) -> int:
    return struct.calcsize(FORMATS[kind]) // 2


def to_registers(number: float | None, kind: str, order: str | None) -> list[int]:
    """A missing float is NaN, and a missing integer 0. An unsigned integer wraps round."""
    if kind == "float32":
        number = math.nan if number is None or abs(number) > LARGEST_FLOAT else number
    else:
        number = int(number or 0) % 2 ** (16 * width_of(kind)) if kind.startswith("u") else int(number or 0)
    words = list(struct.unpack(f">{width_of(kind)}H", struct.pack(FORMATS[kind], number)))
    return words[::-1] if order == "low-first" else words


def from_registers(words: Sequence[int], kind: str, order: str | None) -> float:
    packed = struct.pack(f">{width_of(kind)}H", *(words[::-1] if order == "low-first" else words))
    number: float = struct.unpack(FORMATS[kind], packed)[0]
    return number


def text_of(words: Sequence[int]) -> str:
    """Two bytes of UTF-8 a register, the high one first, up to the first zero. Raises ValueError."""
    return struct.pack(f">{len(words)}H", *words).partition(b"\0")[0].decode().strip()
