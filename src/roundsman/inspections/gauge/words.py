"""A numeral, a unit or a label as it was taught, and how its place looks in a frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, resize, to_grey
from roundsman.inspections.gauge.lettering import Patch, read_number, read_text
from roundsman.inspections.gauge.polar import Floats, Map, apply, heading, square
from roundsman.inspections.modelfile import stored_number

Kind = Literal["numeral", "unit", "label"]
Size = NDArray[np.intp]

INK_HEIGHT = 12  # the pixels of a strip that the letters fill
# Beside and above the letters. There is room for one more digit; a unit stands near the hub, where the needle is broad.
MARGINS = {"numeral": np.array([7, 2]), "label": np.array([7, 2]), "unit": np.array([1, 2])}
SLIP = 3  # the pixels of a strip by which a word may lie off its place
# The share of a letter's ink that may be unexplained. True frames mostly leave 0.02, and another digit 0.4.
SAME = {"numeral": 0.06, "label": 0.04, "unit": 0.15}
ENLARGED, READ_WIDER = 3, (8, 0.6)  # for reading
MOST_WORDS, WIDEST_STRIP = 40, 256


@dataclass(frozen=True, eq=False)
class Word:
    """In each method, `moved` takes the taught picture to the `pixels` of a frame."""

    kind: Kind
    text: str  # of a numeral, the digits alone, as points and minus signs come and go with the focus
    matrix: Floats  # from its strip to the taught picture; 3 x 3
    strip: Pixels  # upright and grey

    @classmethod
    def cut(cls, kind: Kind, pixels: Pixels, plane: Floats, centre: Floats, size: Floats, up_deg: float) -> Word:
        """Not yet read. Its `centre`, `size` and top are in a `plane`, which is a map onto the pixels."""
        step = size[1] / INK_HEIGHT
        shape = np.minimum(np.round(size / step).astype(int) + 2 * MARGINS[kind], WIDEST_STRIP)
        linear = np.column_stack([heading(up_deg + 90), heading(up_deg + 180)]) * step
        matrix = square(plane) @ square(np.column_stack([linear, centre - linear @ (shape - 1) / 2]))
        return cls(kind, "", matrix, _strip(pixels, matrix, shape))

    @cached_property
    def size(self) -> Size:
        return np.array(self.strip.shape[::-1])

    @cached_property
    def _ink_size(self) -> Size:
        return np.asarray(self.size - 2 * MARGINS[self.kind])

    @cached_property
    def corners(self) -> Floats:
        """Of its letters, in the taught picture."""
        return apply(
            self.matrix, MARGINS[self.kind] - 0.5 + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self._ink_size
        )

    @property
    def height(self) -> float:
        return float(np.linalg.norm(self.corners[3] - self.corners[0]))

    def distance(self, other: Word) -> float:
        return float(np.linalg.norm((self.corners - other.corners).mean(0)))

    def looks_the_same(self, pixels: Pixels, moved: Floats) -> bool:
        """Whether light, focus and a slip explain what the frame shows there, letter by letter."""
        around = _strip(pixels, moved @ self.matrix @ _SLIPPED, self.size + 2 * SLIP)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, self.strip, cv2.TM_CCOEFF_NORMED))[3]
        seen = _softened(around[y : y + self.size[1], x : x + self.size[0]], 0.7).ravel()
        shades, looks = self._looks
        seen = seen - shades @ (seen @ shades)
        left = (seen - looks @ (seen @ looks)).reshape(self.strip.shape)
        worst = np.convolve((left * left).sum(0), _LETTER).max()
        return bool(worst < SAME[self.kind] * (seen @ seen / max(self._ink_size[0], 1) - 1))

    @cached_property
    def _looks(self) -> tuple[Map, Map]:
        """Orthonormal columns: for shading, and for the word as exposure, a small shift or the focus may leave it."""
        ink, soft, (y, x) = _softened(self.strip, 0.7), _softened(self.strip, 1.8), np.indices(self.strip.shape)
        down, across = np.gradient(ink)
        bends = [*np.gradient(down), np.gradient(across, axis=1)]
        terms = [np.ones_like(ink), x, y, ink, soft, ink * ink, ink * x, down, across, *bends]
        columns = np.linalg.qr(np.stack([term.ravel() for term in terms], 1))[0].astype(np.float32)
        return columns[:, :3].copy(), columns[:, 3:].copy()

    def read(self, pixels: Pixels, moved: Floats) -> tuple[str, float]:
        """What its place in a frame says, and the confidence in that."""
        size = ENLARGED * (self.size + 2 * SLIP)
        line = _strip(pixels, moved @ self.matrix @ _SLIPPED @ _finer(ENLARGED), size)
        patch = Patch((size - 1) / 2, *(ENLARGED * (self._ink_size + READ_WIDER)).tolist())
        if self.kind != "numeral":
            return read_text(line, patch)
        text, confidence = read_number(line, patch, 0)
        return "".join(filter(str.isdigit, text)), confidence


def to_stored(words: Sequence[Word]) -> tuple[list[dict[str, Any]], Pixels]:
    """Their settings, and their strips side by side."""
    settings = [
        {"kind": word.kind, "text": word.text, "matrix": word.matrix[:2].tolist(), "width": word.strip.shape[1]}
        for word in words
    ]
    return settings, np.hstack([np.zeros((_STRIP_HEIGHT, 0), np.uint8), *(word.strip for word in words)])


def from_stored(settings: Sequence[dict[str, Any]], strips: Pixels) -> tuple[Word, ...]:
    stored_number(len(settings), 0, MOST_WORDS)
    words, start = [], 0
    for each in settings:
        width, matrix = each["width"], square(np.array(each["matrix"], float).reshape(2, 3))
        stored_number(width - 2 * MARGINS[each["kind"]][0], 0, WIDEST_STRIP)
        stored_number(np.abs(matrix).max(), high=1e6)
        strip, start = np.ascontiguousarray(strips[:, start : start + width]), start + width
        if strip.shape != (_STRIP_HEIGHT, width) or strip.dtype != np.uint8:
            raise ValueError("a word has no picture")
        words.append(Word(each["kind"], str(each["text"]), matrix, strip))
    return tuple(words)


_STRIP_HEIGHT = INK_HEIGHT + 2 * MARGINS["numeral"][1]
_SLIPPED = square(np.array([[1, 0, -SLIP], [0, 1, -SLIP]]))
_LETTER = np.full(INK_HEIGHT // 2, 2 / INK_HEIGHT)


@cache
def _finer(times: int) -> Floats:
    return np.array([[1 / times, 0, (1 / times - 1) / 2], [0, 1 / times, (1 / times - 1) / 2], [0, 0, 1]])


def _strip(pixels: Pixels, matrix: Floats, size: Size) -> Pixels:
    """Large print is sampled finely and averaged down, or it would alias."""
    step = math.hypot(matrix[0, 1], matrix[1, 1])
    times = 1 if step < 1.5 else 2 if step < 6 else 4
    flags, finer = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, matrix[:2] @ _finer(times)
    large = cv2.warpAffine(pixels, finer, (size * times).tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return resize(to_grey(np.asarray(large, np.uint8)), *size.tolist())


def _softened(strip: Pixels, sigma: float) -> Map:
    return np.asarray(cv2.GaussianBlur(strip.astype(np.float32), (0, 0), sigma), np.float32)
