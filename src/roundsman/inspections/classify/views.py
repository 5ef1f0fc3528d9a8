"""What the backbone is shown: the picture, or one zone of it, at the working size."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_rgb
from roundsman.geometry import Box, Layout, Zone

HIDDEN_GREY = 120


@dataclass(frozen=True)
class View:
    layout: Layout
    zone: Zone | None
    size: tuple[int, int]

    @classmethod
    def all_of(cls, layout: Layout, picture_size: tuple[int, int], side: int, stride: int) -> tuple[View, ...]:
        """A view for each zone, with the zone's own aspect and about `side` squared pixels."""
        views = []
        for zone in layout.zones or (None,):
            box = zone.box(*picture_size) if zone else Box(0, 0, *picture_size)
            stretch = float(np.clip(box.width / box.height, 1 / 16, 16)) ** 0.5
            width, height = (stride * round(side * factor / stride) for factor in (stretch, 1 / stretch))
            views.append(cls(layout, zone, (width, height)))
        return tuple(views)

    @property
    def name(self) -> str | None:
        return self.zone.name if self.zone else None

    def box(self, width: int, height: int) -> Box:
        return self.zone.box(width, height) if self.zone else Box(0, 0, width, height)

    def cut(self, pixels: Pixels) -> Pixels:
        """A batch of one, with whatever lies outside the zone or is ignored painted over."""
        shown = to_rgb(resize(pixels[self.box(pixels.shape[1], pixels.shape[0]).slices], *self.size))
        if self._hidden is not None:
            shown[self._hidden] = HIDDEN_GREY
        return shown[None]

    @cached_property
    def _hidden(self) -> NDArray[np.bool_] | None:
        side = 2048
        inside = self.layout.masks(side, side)[self.name][self.box(side, side).slices]
        if inside.all():
            return None
        # One pixel wider, since resizing smears what is hidden into its neighbours.
        hidden = (resize((~inside).astype(np.float32), *self.size) > 0.25).astype(np.uint8)
        return np.asarray(cv2.dilate(hidden, np.ones((3, 3), np.uint8)) > 0)
