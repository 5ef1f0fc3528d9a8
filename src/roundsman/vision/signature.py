"""A frame boiled down to where its edges lie and how crisp they are, which lighting hardly changes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Frame, Pixels, resize, to_grey

Floats = NDArray[np.float32]

SIZE = (96, 72)  # whatever the frame's shape
GRID = (8, 6)  # tiles across and down
LOOK_PIXELS = 480 * 270  # sharpness is judged at about this size
EDGE_SPAN = 8
LEAST_DETAIL = 0.008  # a tile with less contrast than this shows only noise
ALIKE = 0.6  # the correlation above which a tile shows the same thing


@dataclass(frozen=True, eq=False)
class Glance:
    thumbnail: Pixels
    detail: Floats  # local contrast of the thumbnail
    contrast: Floats  # each tile's
    sharpness: float  # see `_edges`
    grain: float  # the usual step from pixel to pixel, in grey levels

    @classmethod
    def at(cls, frame: Frame) -> Glance:
        """Worked out once for a frame, however many points look at it."""
        if (glance := _GLANCES.get(frame)) is None:
            grey = _look(frame.pixels, frame.size)
            glance = _GLANCES[frame] = cls.of(resize(grey, *SIZE), *_edges(grey))
        return glance

    @classmethod
    def of(cls, thumbnail: Pixels, sharpness: float = 1.0, grain: float = 0.0) -> Glance:
        light = cv2.log(thumbnail.astype(np.float32) + 16)
        detail = cast(Floats, cv2.GaussianBlur(light, (0, 0), 0.8) - cv2.blur(light, (9, 9)))
        return cls(thumbnail, detail, np.sqrt(_by_tile(detail * detail)), sharpness, grain)

    @property
    def marked(self) -> NDArray[np.bool_]:
        """The tiles that have something to know them by."""
        return self.contrast > LEAST_DETAIL

    @property
    def texture(self) -> float:
        """The contrast that a quarter of the tiles have."""
        return float(np.quantile(self.contrast, 0.75))

    @property
    def border(self) -> Floats:
        """The logarithm of the brightness, once round the picture's very edge."""
        each = self.thumbnail
        return np.log(np.concatenate([each[1], each[:, -2], each[-2, ::-1], each[::-1, 1]]).astype(np.float32) + 16)

    def alike(self, other: Glance) -> NDArray[np.bool_]:
        """The tiles that show the same in both, or its negative: what is warm by day may be cold by night."""
        return np.abs(_by_tile(self.detail * other.detail)) > ALIKE * self.contrast * other.contrast + 1e-7

    def aligned_to(self, other: Glance) -> tuple[Glance, float]:
        """This one shifted onto the other, and how far that was, as a share of the picture's width or height."""
        (dx, dy), _ = cv2.phaseCorrelate(other.detail * _WINDOW, self.detail * _WINDOW)
        if not np.isfinite(dx + dy):
            return self, 0.0
        detail = cast(Floats, cv2.warpAffine(self.detail, np.array([[1, 0, -dx], [0, 1, -dy]]), SIZE))
        shifted = replace(self, detail=detail, contrast=np.sqrt(_by_tile(detail * detail)))
        return shifted, float(np.hypot(dx / SIZE[0], dy / SIZE[1]))

    def likeness(self, other: Glance) -> float:
        """The share of the marked tiles that show the same in both; 1 where neither has any."""
        marked = self.marked | other.marked
        return float(self.alike(other)[marked].mean()) if marked.any() else 1.0


_GLANCES: WeakKeyDictionary[Frame, Glance] = WeakKeyDictionary()
_WINDOW = cast(Floats, np.sqrt(cv2.createHanningWindow(SIZE, cv2.CV_32F)))


def grain_at(pixels: Pixels, size: tuple[int, int]) -> tuple[float, float]:
    """A picture's grain once it is of about this size, and its mean, both in grey levels."""
    grey = _look(pixels, size)
    return _edges(grey)[1], cv2.mean(grey)[0]


def _by_tile(values: NDArray[Any]) -> Floats:
    return cast(Floats, cv2.resize(values, GRID, interpolation=cv2.INTER_AREA))


def _look(pixels: Pixels, whole: tuple[int, int]) -> Pixels:
    """Grey, and small. Each pixel is the mean of four, which is enough against noise, and far quicker than all."""
    width, height = whole
    step = max(1, round((width * height / LOOK_PIXELS) ** 0.5))
    size = max(1, width // step), max(1, height // step)
    return to_grey(cast(Pixels, cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)))


def _edges(grey: Pixels) -> tuple[float, float]:
    """The sharpness and the grain.

    Sharpness is how much of an edge's height is climbed in one pixel: 1 for a step, 1 / EDGE_SPAN for a slope.
    It is the median over the tiles with the strongest edges, so neither noise nor a burnt-in clock has much say, and
    the worse of across and down, since motion smears only one way.
    """
    if min(grey.shape) < EDGE_SPAN + max(GRID):
        return 1.0, 0.0
    ratios, grain = [], 0.0
    for x, y in (1, 0), (0, 1):
        fine, whole = (_steepest(grey, x * by, y * by) for by in (1, EDGE_SPAN))
        strongest = np.argsort(whole)[len(whole) // 2 :]
        ratios.append(np.sort((fine[strongest] + 1.0) / (whole[strongest] + 1.0))[len(strongest) // 2])
        grain += float(fine.mean()) / 2
    return float(min(*ratios, 1.0)), grain


def _steepest(grey: Pixels, dx: int, dy: int) -> NDArray[Any]:
    """Each tile's greatest difference between pixels that lie so far apart."""
    values = cv2.absdiff(grey[dy:, dx:], grey[: -dy or None, : -dx or None])
    (across, down), (height, width) = GRID, values.shape
    rows = values[: height - height % down].reshape(down, -1, width).max(axis=1)
    return cast(NDArray[Any], rows[:, : width - width % across].reshape(down * across, -1).max(axis=1))
