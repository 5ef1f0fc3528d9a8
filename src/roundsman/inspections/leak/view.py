"""The part of a camera's picture that is inspected, and the sizes that it is worked on at.

A *cut* is that part, shrunk. A *map* has one cell for each 2 x 2 pixels of the cut.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, resize, to_rgb
from roundsman.geometry import Box, Layout

Mask = NDArray[np.bool_]

CELL = 2
# The floor is shrunk to about this many pixels: a puddle of 1% is then 20 across, and a frame takes milliseconds.
FLOOR_PIXELS = 45_000
MOST_PIXELS = 130_000  # of the whole cut, which zones far apart would otherwise make large
MARGIN = 32  # pixels of the cut around the zones: legs are told from puddles by the body above them
STRIDE = 16  # the network halves its input four times
LAYOUT_SIDE = 512


@dataclass(frozen=True, eq=False)
class View:
    layout: Layout
    size: tuple[int, int]  # of the teaching frames
    box: Box  # the inspected part of them
    cut_size: tuple[int, int]

    @classmethod
    def plan(cls, layout: Layout, size: tuple[int, int]) -> "View":
        watched = layout.mask(LAYOUT_SIDE, LAYOUT_SIDE)
        x, y, across, down = cv2.boundingRect(watched.view(np.uint8))
        corners = np.array([(x, y), (x + across, y + down)]) * size / LAYOUT_SIDE
        floor, around = watched.mean() * size[0] * size[1], np.prod(corners[1] - corners[0])
        scale = min(1.0, np.sqrt(FLOOR_PIXELS / floor), np.sqrt(MOST_PIXELS / around))
        box = Box.around(corners + np.array([[-1], [1]]) * MARGIN / scale).within(Box(0, 0, *size))
        width, height = (STRIDE * max(2, round(side * scale / STRIDE)) for side in (box.width, box.height))
        return cls(layout, size, box, (width, height))

    @property
    def map_size(self) -> tuple[int, int]:
        return self.cut_size[0] // CELL, self.cut_size[1] // CELL

    def has_shape_of(self, size: tuple[int, int]) -> bool:
        """Whether frames of this size can be the same picture, as a camera's second stream is."""
        return abs(size[0] * self.size[1] / (size[1] * self.size[0]) - 1) < 0.02

    def box_in(self, size: tuple[int, int]) -> Box:
        return Box.around(np.reshape(self.box, (2, 2)) * size / self.size)

    def cut(self, pixels: Pixels) -> Pixels:
        box = self.box_in((pixels.shape[1], pixels.shape[0]))
        return to_rgb(resize(pixels[box.slices], *self.cut_size))

    def placement(self, grid: tuple[int, int], size: tuple[int, int]) -> NDArray[np.float64]:
        """The 3 x 3 matrix from pixel centres of a cut or a map, of size `grid`, to those of a frame."""
        box = self.box_in(size)
        x, y = box.width / grid[0], box.height / grid[1]
        return np.array([[x, 0, box.x0 + (x - 1) / 2], [0, y, box.y0 + (y - 1) / 2], [0, 0, 1]])

    def to_map(self, plane: NDArray[Any]) -> NDArray[Any]:
        """A plane that spans the whole frame, at any resolution, as a map."""
        matrix = self.placement(self.map_size, (plane.shape[1], plane.shape[0]))[:2]
        return cv2.warpAffine(plane, matrix, self.map_size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)

    @cached_property
    def zones(self) -> dict[str | None, Mask]:
        """Each zone's cells."""
        scale = min(1.0, 2 * self.cut_size[0] / self.box.width)
        masks = self.layout.masks(*(max(1, round(side * scale)) for side in self.size))
        return {name: self.to_map(mask.view(np.uint8)) > 0 for name, mask in masks.items()}

    @cached_property
    def watched(self) -> Mask:
        return np.asarray(np.any(list(self.zones.values()), axis=0))
