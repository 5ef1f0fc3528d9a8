"""Angles and circles. Angles are degrees clockwise from up, as on a dial; points are x, y with y down."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Map = NDArray[np.float32]


class UnclearError(Exception):
    """The evidence does not bear a reading. The message is the cause, in words for an operator."""


def heading(angle_deg: ArrayLike) -> Floats:
    """Unit vectors."""
    angle = np.radians(np.asarray(angle_deg, float))
    return np.stack([np.sin(angle), -np.cos(angle)], -1)


def bearing(vectors: Floats) -> Floats:
    return np.asarray(np.degrees(np.arctan2(vectors[..., 0], -vectors[..., 1])))


def near(angle_deg: ArrayLike, middle_deg: float = 0.0) -> Floats:
    """The same directions, written within half a turn of `middle_deg`."""
    return np.asarray((np.asarray(angle_deg, float) - middle_deg + 180) % 360 - 180 + middle_deg)


def apply(matrix: NDArray[Any], points: ArrayLike) -> Floats:
    """Points through an affine map."""
    return np.asarray(np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2])


def square(matrix: Floats) -> Floats:
    """An affine map as 3 x 3, to be chained and inverted."""
    return np.vstack([matrix[:2], (0, 0, 1)])


def rays(centre: Floats, angles_deg: ArrayLike, radii: ArrayLike) -> Floats:
    """A grid of points: one row for each radius, one column for each angle."""
    return np.asarray(centre + np.asarray(radii, float)[:, None, None] * heading(angles_deg))


def sample(image: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """The image at a grid of points that lie between its pixels."""
    grid = np.asarray(points, np.float32)
    return cv2.remap(image, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def fit_circle(points: Floats, weights: Floats | None = None) -> tuple[Floats, float]:
    """The centre and radius, by algebraic least squares."""
    root = np.ones(len(points)) if weights is None else np.sqrt(weights)
    terms = np.column_stack([2 * points, np.ones(len(points))])
    solution = np.linalg.lstsq(terms * root[:, None], (points**2).sum(1) * root)[0]
    return solution[:2], float(np.sqrt(max(solution[2] + solution[:2] @ solution[:2], 1e-9)))


def peaks(heat: Map, least: float) -> tuple[Floats, Floats]:
    """The local maxima of a map, to a fraction of a cell, and their heights; the highest first."""
    rows, columns = np.nonzero((heat >= cv2.dilate(heat, np.ones((5, 5), np.uint8))) & (heat > least))
    order = np.argsort(-heat[rows, columns])
    rows, columns = rows[order], columns[order]
    log = np.log(np.pad(heat, 1, "edge").astype(float) + 1e-4)
    places = []
    for step_y, step_x, cells in ((0, 1, columns), (1, 0, rows)):
        before, at, after = (log[rows + 1 + k * step_y, columns + 1 + k * step_x] for k in (-1, 0, 1))
        places.append(cells + (after - before) / (2 * np.maximum(2 * at - before - after, 1e-6)))
    return np.stack(places, 1), heat[rows, columns].astype(float)
