"""Knowing which connector is which on a line that sways. They move together, so their pattern names them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.thermal.radiometry import Celsius
from roundsman.geometry import Box, Point
from roundsman.inspections.thermal.regions import LEAST_CONTRAST_K, RIM_PX, Mask

OWN_PLAY = 0.3  # of the distance between the nearest two: how far one may move against the rest
CLEARLY_BETTER = 0.25  # of that play: by how much one naming must fit better to rule out another
WIRE_PX = 5  # anything thinner is a wire
MOST_BLOBS = 64
MOST_THIN = 0.3  # a blob's warmth in parts as thin as a wire, over that in the rest
LEAST_FILL = 0.4  # of a blob's box; a strut that runs aslant fills less
SHARP_SHARE = 0.5  # of a blob's rise, which must come within its rim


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
        best = [pairs for pairs in best if len(pairs) > 1 or len(homes) < 3]  # one thing alone makes no pattern
        misfits = {pairs: np.mean([np.hypot(*(offsets[pair] - tried[pairs])) for pair in pairs]) for pairs in best}
        best = [pairs for pairs in best if misfits[pairs] <= min(misfits.values()) + CLEARLY_BETTER * play]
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
    """What might be connectors: thicker than a wire, smaller than `side_px`, sharp, and warmer than all around."""
    solid = cv2.morphologyEx(celsius, cv2.MORPH_OPEN, np.ones((WIRE_PX, WIRE_PX), np.uint8))
    # Walls, masts and the ground run on for further, one way or the other, and behind any wire that crosses them.
    whole = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((2 * WIRE_PX + 1,) * 2, np.uint8))
    long = [cv2.morphologyEx(whole, cv2.MORPH_OPEN, np.ones(s, np.uint8)) for s in ((1, side_px | 1), (side_px | 1, 1))]
    above = np.asarray(solid - np.maximum(*long), np.float32)
    peaks = cv2.dilate(above, np.ones((side_px // 2 | 1,) * 2, np.uint8))
    warm = watched & (above > np.maximum(LEAST_CONTRAST_K, peaks / 2))
    thin = celsius - solid  # a wire's blur is left behind, but most of its warmth is here
    _, blobs, extents, _ = cv2.connectedComponentsWithStats(warm.view(np.uint8))
    weights, lost = (np.bincount(blobs.ravel(), each.ravel()) for each in (above, thin))
    found = []
    for blob in [blob for blob in np.argsort(-weights) if blob and lost[blob] < MOST_THIN * weights[blob]][:MOST_BLOBS]:
        x, y, width, height, area = extents[blob].tolist()
        if area >= LEAST_FILL * width * height and WIRE_PX <= min(width, height) <= max(width, height) <= side_px:
            box = Box(x, y, x + width, y + height)
            around = Box(*(np.array(box) + RIM_PX * np.array([-2, -2, 2, 2]))).within(Box(0, 0, *celsius.shape[::-1]))
            step_k = _step_k(celsius[around.slices], blobs[around.slices] == blob)
            found += [box] * bool(step_k > max(LEAST_CONTRAST_K, SHARP_SHARE * weights[blob] / area))
    return found


def _step_k(celsius: Celsius, inside: Mask) -> float:
    """By how much a blob is warmer than nearly all just outside it. A cloud's edge is a slope, and a wall runs on."""
    near, far = (cv2.dilate(inside.view(np.uint8), np.ones((2 * by + 1,) * 2, np.uint8)) for by in (RIM_PX, 2 * RIM_PX))
    return float(np.median(celsius[inside]) - np.quantile(celsius[far > near], 0.85)) if (far > near).any() else 0.0
