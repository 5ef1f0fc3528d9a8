"""A view boiled down to where its edges lie, which lighting hardly changes, and compared place by place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Frame, Pixels, resize
from roundsman.vision.detail import Detail, Floats, Mask, reduced, tile_means
from roundsman.vision.registration import Alignment, Motion, local_contrast, register

THUMBNAIL = (96, 72)  # whatever the frame's shape
ALIKE = 0.6  # the correlation above which a place shows the same thing; unrelated places seldom reach it
SIGMA_PX = 0.8  # of the smoothing against noise


class Places(NamedTuple):
    """How a small picture is divided for comparing: into squares of `side` pixels, one every `step`."""

    side: int
    step: int
    background_px: int  # shading that is wider than this is taken for light
    least_contrast: float  # in log brightness; a place with less shows only noise

    def means(self, values: NDArray[Any]) -> Floats:
        if self.step == self.side:
            return tile_means(values, (max(1, values.shape[1] // self.side), max(1, values.shape[0] // self.side)))
        box = np.full(self.side, 1 / self.side, np.float32)  # not `cv2.blur`, whose running sums would carry a NaN on
        sliding = cv2.sepFilter2D(values.astype(np.float32, copy=False), -1, box, box)
        return cast(Floats, sliding[self.step // 2 :: self.step, self.step // 2 :: self.step])


TILES = Places(12, 12, 9, 0.008)  # 8 x 6 of a thumbnail


@dataclass(frozen=True, eq=False)
class ViewSignature:
    """A small picture's local contrast. Place by place, so that a change in one part does not outvote the rest."""

    detail: Floats
    places: Places

    @classmethod
    def of(cls, grey: Pixels, places: Places) -> ViewSignature:
        return cls(local_contrast(grey, sigma_px=SIGMA_PX, background_px=places.background_px), places)

    @cached_property
    def contrast(self) -> Floats:
        """Each place's root mean square."""
        return np.asarray(np.sqrt(np.maximum(self.places.means(self.detail * self.detail), 0)), np.float32)

    @property
    def marked(self) -> Mask:
        """The places that have something to know them by."""
        return self.contrast > self.places.least_contrast

    def levelled(self, knee: float) -> Floats:
        """The detail with none much stronger than `knee`, so that one bright thing cannot pull a fit its way."""
        return cast(Floats, np.tanh(self.detail / np.float32(knee)))

    def correlation(self, other: ViewSignature) -> Floats:
        shared = self.places.means(self.detail * other.detail)
        return np.asarray(shared / (self.contrast * other.contrast + 2e-7), np.float32)

    def alike(self, other: ViewSignature) -> Mask:
        """The places that show the same in both, or its negative: what is warm by day may be cold by night."""
        return np.abs(self.correlation(other)) > ALIKE

    def likeness(self, other: ViewSignature) -> float:
        """The share of the marked places that are alike; 1 where neither has any."""
        marked = self.marked | other.marked
        return float(self.alike(other)[marked].mean()) if marked.any() else 1.0

    def moved(self, alignment: Alignment, fill: float = np.nan) -> ViewSignature:
        """Laid on the reference. As NaN, what comes in from beyond the edge compares as neither alike nor unlike."""
        return ViewSignature(alignment.undo(self.detail, fill), self.places)

    def shifted_onto(self, other: ViewSignature) -> tuple[ViewSignature, float]:
        """This one laid on the other, and the `travel` of that."""
        found = register(other.detail, self.detail, Motion.SHIFT)
        return self.moved(found, 0), found.travel(self.detail.shape[1], self.detail.shape[0])


@dataclass(frozen=True, eq=False)
class Glance:
    """The quick measurements of a frame that a site takes of every one."""

    thumbnail: Pixels
    signature: ViewSignature
    sharpness: float  # and the grain, as `Detail` has them
    grain: float

    @classmethod
    def at(cls, frame: Frame) -> Glance:
        """Worked out once for a frame, however many points look at it."""
        if (glance := _GLANCES.get(frame)) is None:
            grey = reduced(frame.pixels)
            detail = Detail.of(grey)
            glance = _GLANCES[frame] = cls.of(resize(grey, *THUMBNAIL), detail.sharpness, detail.grain)
        return glance

    @classmethod
    def of(cls, thumbnail: Pixels, sharpness: float = 1.0, grain: float = 0.0) -> Glance:
        return cls(thumbnail, ViewSignature.of(thumbnail, TILES), sharpness, grain)

    @property
    def texture(self) -> float:
        """The contrast that a quarter of the tiles have."""
        return float(np.quantile(self.signature.contrast, 0.75))

    def likeness(self, other: Glance) -> float:
        return self.signature.likeness(other.signature)


_GLANCES: WeakKeyDictionary[Frame, Glance] = WeakKeyDictionary()


def grain_at(pixels: Pixels, size: tuple[int, int]) -> tuple[float, float]:
    """A picture's grain once it is of about this size, and its mean, both in grey levels."""
    detail = Detail.of(reduced(pixels, size))
    return detail.grain, float(detail.level.mean())
