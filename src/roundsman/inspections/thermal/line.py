"""Knowing which connector is which on a line that sways. They move together, so their pattern names them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.thermal.radiometry import Celsius
from roundsman.geometry import Box, Point
from roundsman.inspections.thermal.regions import LEAST_CONTRAST_K, Mask

OWN_PLAY = 0.3  # of the distance between the nearest two: how far one may move against the rest
WIRE_PX = 5  # anything thinner is a wire
MOST_BLOBS = 64


@dataclass(frozen=True)
class Naming:
    names: tuple[str | None, ...]  # of each thing that was seen; None if it is no connector, or might be either of two
    doubtful: tuple[int, ...]  # the things that might be either of two
    shift: Point  # of the line from rest, in pixels


@dataclass(frozen=True)
class Line:
    names: tuple[str, ...]
    homes: tuple[Point, ...]  # where each is at rest, in fractions of the picture
    sway: float  # how far the line may move from there, as a share of the picture's width

    def name(self, boxes: Sequence[Box], size: tuple[int, int]) -> Naming:
        """Tries each shift that would bring a box to a home. A name is given only if all the best shifts agree."""
        if not boxes:
            return Naming((), (), (0.0, 0.0))
        homes, reach = np.multiply(self.homes, size), self.sway * size[0]
        offsets = centres(boxes)[:, None] - homes  # box, home, x and y
        apart = np.linalg.norm(homes[:, None] - homes, axis=-1) + np.diag(np.full(len(homes), np.inf))
        play = min(OWN_PLAY * apart.min(), reach / 2)
        tried: dict[tuple[tuple[int, int], ...], NDArray[np.float64]] = {}
        for shift in offsets[np.linalg.norm(offsets, axis=-1) <= reach + play]:
            middle = np.mean([offsets[pair] for pair in _pairs(offsets, shift, 1.5 * play)], axis=0)
            if np.linalg.norm(middle) <= reach and (pairs := _pairs(offsets, middle, play)):
                tried[pairs] = middle
        best = [pairs for pairs in tried if len(pairs) == max(map(len, tried))]
        options = [{dict(pairs).get(box) for pairs in best} for box in range(len(boxes))]
        sure = [next(iter(each)) if len(each) == 1 else None for each in options]
        x, y = min((tried[pairs] for pairs in best), key=lambda shift: float(np.hypot(*shift)), default=(0, 0))
        return Naming(
            tuple(None if home is None else self.names[home] for home in sure),
            tuple(box for box, each in enumerate(options) if len(each) > 1),
            (float(x), float(y)),
        )


def centres(boxes: Sequence[Box]) -> NDArray[np.float64]:
    return np.asarray(np.reshape(boxes, (-1, 2, 2)).mean(axis=1))


def _pairs(offsets: NDArray[np.float64], shift: NDArray[np.float64], play: float) -> tuple[tuple[int, int], ...]:
    """Each home with the nearest box, if that is near enough. The play is too small for a box to have two homes."""
    misses = np.linalg.norm(offsets - shift, axis=-1)
    return tuple((int(box), home) for home, box in enumerate(misses.argmin(axis=0)) if misses[box, home] <= play)


def warm_blobs(celsius: Celsius, watched: Mask, side_px: int) -> list[Box]:
    """Things that might be connectors: thicker than a wire, smaller than `side_px`, and warmer than all around."""
    solid = cv2.morphologyEx(celsius, cv2.MORPH_OPEN, np.ones((WIRE_PX, WIRE_PX), np.uint8))
    # Walls, masts and the ground run on for further than that, one way or the other.
    long = [cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones(s, np.uint8)) for s in ((1, side_px | 1), (side_px | 1, 1))]
    above = np.asarray(solid - np.maximum(*long), np.float32)
    peaks = cv2.dilate(above, np.ones((side_px // 2 | 1,) * 2, np.uint8))
    warm = watched & (above > np.maximum(LEAST_CONTRAST_K, peaks / 2))
    _, blobs, extents, _ = cv2.connectedComponentsWithStats(warm.view(np.uint8))
    weights = np.bincount(blobs.ravel(), above.ravel())
    heaviest = [blob for blob in np.argsort(-weights) if blob and extents[blob, 4] >= WIRE_PX**2][:MOST_BLOBS]
    return [Box(x, y, x + width, y + height) for x, y, width, height, _ in extents[heaviest].tolist()]
