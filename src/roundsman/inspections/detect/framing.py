"""At what size, and in what windows, a detector looks at a picture."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from roundsman.backbones import FAST, STRONG, Network
from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_rgb
from roundsman.geometry import Box, Boxes
from roundsman.inspections.classify.tiles import tile_grid
from roundsman.inspections.modelfile import stored_number, stored_size
from roundsman.limits import MAX_WORKING_SIDE
from roundsman.metrics.whitening import Floats

CELL = FAST.stride
DEEPEST_STRIDE = 32  # of a whole pretrained network
SMALL_QUANTILE, SMALL_SIDE_PX = 0.1, 16  # the picture is scaled until its small boxes are this large
LEAST_SIDE, MOST_SIDE = 224, 2048  # of a square of the working picture's area
WHOLE_SIDE, WINDOW_SIDE = 400, 320  # a picture up to the first is one window; a larger one is cut to the second
WINDOW_IN_BOXES = 3  # windows overlap by a third, so this keeps a large box whole in one
TONE_LEVELS = 64  # to one unit, which makes tones about as large as features
FINEST_STRIDE = 4
CELLS_A_BOX = 3  # across a small box, at the head's stride


@dataclass(frozen=True)
class Framing:
    side: float  # of a square with the working picture's area
    window: int | None  # the side of the windows that it is cut into; None for one that holds it all
    stride: int

    @classmethod
    def choose(cls, sizes: Sequence[tuple[int, int]], boxes: Sequence[Boxes], small_px: int = SMALL_SIDE_PX) -> Framing:
        natives = np.sqrt(np.prod(sizes, axis=1))
        shares = np.concatenate([each.sizes / native for each, native in zip(boxes, natives, strict=True)])
        small, large = np.quantile(np.sqrt(shares.prod(axis=1)), SMALL_QUANTILE), np.quantile(shares.max(axis=1), 0.95)
        side = float(max(LEAST_SIDE, min(small_px / small, np.median(natives), MOST_SIDE)))
        window = max(WINDOW_SIDE, CELL * int(np.ceil(WINDOW_IN_BOXES * large * side / CELL)))
        stride = next((stride for stride in (16, 8) if small * side >= CELLS_A_BOX * stride), FINEST_STRIDE)
        return cls(side, window if side > max(WHOLE_SIDE, 1.25 * window) else None, stride)

    def checked(self) -> Self:
        """For one from a model file, which must not ask for more work than teaching ever does."""
        stored_number(self.side, CELL / 4, MAX_WORKING_SIDE)
        stored_size(self.window_size((MAX_WORKING_SIDE, MAX_WORKING_SIDE)), MAX_WORKING_SIDE**2)
        if self.window is not None:
            stored_number(min(self.window_size((operator.index(self.window),) * 2)), 2 * CELL)
        stored_number(self.stride, 1, DEEPEST_STRIDE)
        return self

    def working_size(self, size: tuple[int, int]) -> tuple[int, int]:
        scale = self.side / np.sqrt(size[0] * size[1])
        width, height = (CELL * int(np.clip(round(length * scale / CELL), 2, 8 * self.side / CELL)) for length in size)
        return width, height

    def window_size(self, working: tuple[int, int]) -> tuple[int, int]:
        return (min(self.window, working[0]), min(self.window, working[1])) if self.window else working

    def windows(self, working: tuple[int, int]) -> list[Box]:
        return [box for row in tile_grid(working, self.window_size(working)) for box in row]


@dataclass(frozen=True)
class FixedFraming(Framing):
    """For a network that takes one size alone. A picture of another shape is stretched to it, or cut into it."""

    width: int
    height: int

    @classmethod
    def near(cls, framing: Framing, usual_size: tuple[int, int]) -> FixedFraming:
        sides = framing.window_size(framing.working_size(usual_size))
        width, height = (DEEPEST_STRIDE * int(np.ceil(side / DEEPEST_STRIDE)) for side in sides)
        return cls(framing.side, framing.window, framing.stride, width, height)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def working_size(self, size: tuple[int, int]) -> tuple[int, int]:
        width, height = super().working_size(size) if self.window else self.size
        return max(width, self.width), max(height, self.height)

    def window_size(self, working: tuple[int, int]) -> tuple[int, int]:
        return self.size


def feature_maps(window: Pixels, fast: Network, strong: Network | None, stride: int) -> list[Floats]:
    """The head's inputs, coarse to fine. The strong backbone adds its maps to the fast one's coarsest."""
    window = np.ascontiguousarray(to_rgb(window))
    _, at_4, at_8, coarse = fast.run(window[None])
    if strong:
        rows, columns = coarse.shape[1:3]
        _, *maps = strong.run(resize(window, columns * STRONG.stride, rows * STRONG.stride)[None])
        coarse = np.concatenate([coarse, *maps], axis=3)
    wanted = [features for features, own in ((coarse, 16), (at_8, 8), (at_4, 4)) if own >= stride]
    return [np.concatenate([features, _tones(window, *features.shape[2:0:-1])[None]], axis=3) for features in wanted]


def _tones(window: Pixels, columns: int, rows: int) -> Floats:
    """Each cell's colour, and its brightness against the brightest and against its surroundings.

    The backbones were trained to disregard these, and a hot spot is little else.
    """
    colour = resize(window, columns, rows).astype(np.float32) / np.float32(TONE_LEVELS)
    grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    below_top, below_near = grey - grey.max(), grey - cv2.dilate(grey, np.ones((7, 7), np.uint8))
    above_around = [grey - cv2.blur(grey, (side, side)) for side in (5, 13)]
    return np.dstack([colour, below_top, np.exp(3 * below_top), below_near, *above_around]).astype(np.float32)
