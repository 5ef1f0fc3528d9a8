"""Varied windows of a teaching picture, with their boxes."""

from typing import NamedTuple

import cv2
import numpy as np

from roundsman.frames import Pixels
from roundsman.frames.frame import to_rgb
from roundsman.geometry import Boxes

LEAST_ZOOM = 1.4  # in or out
STRETCH = 1.15
AIMED_SHARE = 0.7  # of a large picture's windows are put on a box; the rest fall anywhere
LEAST_VISIBLE = 0.25  # of a box, for it to count


class Zoom(NamedTuple):
    most: float = 2.0
    share: float = 0.6  # of the windows; the rest are only mirrored, and show the scene as the camera does

    def suited_to(self, boxes: Boxes) -> "Zoom":
        """Boxes that differ much in size mean a camera at many distances, and the next picture may be from another."""
        small, large = np.quantile(np.sqrt(boxes.sizes.prod(axis=1)), (0.1, 0.9))
        return self._replace(most=float(np.clip(large / small / 2, LEAST_ZOOM, self.most)))


def varied_window(
    rng: np.random.Generator, picture: Pixels, boxes: Boxes, size: tuple[int, int], zooming: Zoom
) -> tuple[Pixels, Boxes]:
    """`picture` is at the working size, and `size` is the window's."""
    whole, window = np.array(picture.shape[1::-1]), np.array(size)
    zoom = (
        zooming.most ** rng.uniform(-1, 1) * STRETCH ** rng.uniform(-1, 1, 2)
        if rng.random() < zooming.share
        else np.ones(2)
    )
    slack = window - whole * zoom
    shift = slack * rng.random(2)
    if len(boxes) and rng.random() < AIMED_SHARE:
        aimed = window * rng.uniform(0.1, 0.9, 2) - rng.choice(boxes.centres) * zoom
        shift = np.where(slack < -window / 2, np.clip(aimed, slack, 0), shift)
    mirror = rng.random(2) < 0.5
    zoom, shift = np.where(mirror, -zoom, zoom), np.where(mirror, window - shift.round(), shift.round())
    matrix = np.column_stack([np.diag(zoom), shift + (zoom - 1) / 2])  # pixel centres lie half a pixel inside boxes
    picture = to_rgb(picture)
    moved = cv2.warpAffine(picture, matrix, size, borderValue=cv2.mean(picture))
    levels = 255 * rng.uniform(0.85, 1.15) * np.linspace(0, 1, 256) ** (1.3 ** rng.uniform(-1, 1))
    boxes, visible = boxes.moved(zoom, shift).clipped(*size)
    return np.asarray(cv2.LUT(moved, levels.clip(0, 255).astype(np.uint8)), np.uint8), boxes[visible >= LEAST_VISIBLE]


def spliced(
    rng: np.random.Generator, first: tuple[Pixels, Boxes], second: tuple[Pixels, Boxes]
) -> tuple[Pixels, Boxes]:
    """One window up to a random seam, and another of the same size beyond it."""
    size, axis = np.array(first[0].shape[1::-1]), int(rng.integers(2))
    seam = np.eye(2, dtype=int)[axis] * int(size[axis] * rng.uniform(0.25, 0.75))
    pixels = first[0].copy()
    pixels[seam[1] :, seam[0] :] = second[0][seam[1] :, seam[0] :]
    before, shown = first[1].clipped(*np.where(seam, seam, size))
    beyond, visible = second[1].moved(shift=-seam).clipped(*(size - seam))
    return pixels, Boxes.joined([before[shown >= LEAST_VISIBLE], beyond[visible >= LEAST_VISIBLE].moved(shift=seam)])
