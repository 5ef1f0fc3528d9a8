"""One decoded, upright picture."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.thermal.radiometry import Thermogram

Pixels = NDArray[np.uint8]
Sample = TypeVar("Sample", bound=np.generic)

SENSOR_BITS = (8, 10, 12, 14, 16)
CHECKED_ROWS = 32
CAPTION_SHARE = 0.12  # at the top and the bottom, where a burnt-in clock ticks on over a frozen picture


@dataclass(frozen=True, eq=False)
class Frame:
    """`pixels` is 8-bit, H x W x 3 in RGB order or H x W for grey, which keeps a long grey strip small.

    A 16-bit picture also keeps its `counts`, and `bits` is the depth whose top count is shown as white.
    """

    pixels: Pixels
    source: str = ""
    index: int = 0
    time_s: float | None = None  # from the start of a video or animation; None for a still picture or a page
    decode_ms: float = 0.0
    counts: NDArray[np.uint16] | None = None
    bits: int | None = None
    thermal: Thermogram | None = None  # the temperatures, of which `pixels` is then a grey picture
    taken_at: datetime | None = None  # where the file says; it has a time zone if the file gives one

    @classmethod
    def from_array(cls, samples: NDArray[Any] | Thermogram, **others: Any) -> Frame:
        """The depth of 16-bit samples is taken as the least that holds them; see `at_depth`."""
        if isinstance(samples, Thermogram):
            return cls(samples.to_grey(), thermal=samples, taken_at=samples.taken_at, **others)
        if samples.dtype == np.uint8:
            return cls(samples, **others)
        counts = samples.astype(np.uint16, copy=False)
        needed = int(counts.max()).bit_length()
        bits = next(bits for bits in SENSOR_BITS if bits >= needed)
        return cls(_to_8_bits(counts, bits), counts=counts, bits=bits, **others)

    def at_depth(self, bits: int | None) -> Frame:
        """The frame at the depth that a model was taught with, so that a dark picture stays dark.

        A picture that is mostly above that depth's white comes from a deeper format, and keeps its own.
        """
        if self.counts is None or bits is None or bits == self.bits or np.median(self.counts[::8, ::8]) >= 2**bits:
            return self
        return replace(self, pixels=_to_8_bits(self.counts, bits), bits=bits)

    @cached_property
    def checksum(self) -> int:
        """The same for a repeated picture, even under a ticking caption. A working sensor's noise always changes it."""
        samples = self.thermal.celsius if self.thermal else self.pixels if self.counts is None else self.counts
        caption = 0 if self.thermal else int(CAPTION_SHARE * len(samples))
        rows = samples[caption : len(samples) - caption : 1 + len(samples) // CHECKED_ROWS]
        return zlib.crc32(np.ascontiguousarray(rows).data)

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def rgb(self) -> Pixels:
        return to_rgb(self.pixels)

    @property
    def grey(self) -> Pixels:
        return to_grey(self.pixels)


def to_rgb(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 3 else cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))


def to_grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def resize(pixels: NDArray[Sample], width: int, height: int) -> NDArray[Sample]:
    """Resize without aliasing. Halving is OpenCV's fast case, so a large picture is halved until it is near."""
    current: Any = pixels
    while current.shape[1] >= 2 * width and current.shape[0] >= 2 * height:
        current = cv2.resize(current, (current.shape[1] // 2, current.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    far = current.shape[1] >= 2 * width or current.shape[0] >= 2 * height
    resized = cv2.resize(current, (width, height), interpolation=cv2.INTER_AREA if far else cv2.INTER_LINEAR)
    return cast(NDArray[Sample], resized)


def fit(pixels: NDArray[Sample], longest: int) -> NDArray[Sample]:
    """Shrink, keeping the aspect, until no side is over `longest`."""
    height, width = pixels.shape[:2]
    scale = longest / max(width, height)
    return pixels if scale >= 1 else resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))


def _to_8_bits(counts: NDArray[np.uint16], bits: int) -> Pixels:
    return cast(Pixels, cv2.convertScaleAbs(counts, alpha=255 / (2**bits - 1)))
