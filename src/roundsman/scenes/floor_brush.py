"""Noise, colours and masks that the floor renderers share.

Pictures here are float32 RGB from 0 to 1, as the camera encodes them. Masks are float32 coverage.
"""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.scenes.noise import mottle, soften

Floats = NDArray[np.float32]
Rng = np.random.Generator
Shape = tuple[int, ...]

# OpenCV draws at fractional positions when coordinates are given in sixteenths of a pixel.
_SUBPIXEL_BITS = 4


def floats(values: object) -> Floats:
    """`values` as float32, without a copy when they already are."""
    return np.asarray(values, dtype=np.float32)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    """A size for which every doubling between `low` and `high` is as likely as the next."""
    return float(low * (high / low) ** rng.random())


def noise(rng: Rng, shape: Shape, cell_x: float, cell_y: float | None = None) -> Floats:
    """Smooth noise of about unit deviation, with features about one cell across."""
    # A generator of its own keeps later draws the same at any size, so a puddle keeps its looks as it grows.
    return mottle(np.random.default_rng(rng.integers(2**63)), shape[1], shape[0], cell_x, cell_y)


def blur(picture: Floats, sigma: float) -> Floats:
    """A Gaussian blur, or three box blurs where the Gaussian would be slow."""
    if sigma < 3:
        return soften(picture, sigma)
    side = 2 * int(sigma) + 1
    for _ in range(3):
        picture = floats(cv2.blur(picture, (side, side)))
    return picture


def colour(hue: float, saturation: float, value: float) -> Floats:
    """RGB from HSV."""
    return floats(colorsys.hsv_to_rgb(hue % 1, saturation, value))


def any_colour(rng: Rng) -> Floats:
    """The colour of clothes or equipment: often dark, more often dull than vivid."""
    value = rng.uniform(0.02, 0.25) if rng.random() < 0.35 else rng.uniform(0.2, 0.95)
    return colour(rng.random(), rng.random() ** 2, value)


def spread(mask: Floats) -> Floats:
    """A one-channel map repeated over three channels: faster than broadcasting it."""
    return floats(cv2.cvtColor(floats(mask), cv2.COLOR_GRAY2RGB))


def tinted(mask: Floats, rgb: Floats) -> Floats:
    """A one-channel map times a colour."""
    return floats(cv2.merge([floats(mask * float(channel)) for channel in rgb]))


def mix(under: Floats, over: Floats, alpha: Floats) -> Floats:
    """`over` laid on `under` with the coverage `alpha`."""
    return under + (over - under) * spread(alpha)


def fill(canvas: NDArray[np.uint8], points: object, value: Sequence[float]) -> None:
    """Fill a polygon on an 8-bit canvas, with smooth edges."""
    corners = np.round(floats(points) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [corners], value, cv2.LINE_AA, _SUBPIXEL_BITS)


def stroke(canvas: NDArray[np.uint8], points: object, width: float, value: Sequence[float]) -> None:
    """Draw a line with round ends on an 8-bit canvas."""
    corners = np.round(floats(points) * 2**_SUBPIXEL_BITS).astype(np.int32)
    thickness = max(1, round(width))
    cv2.polylines(canvas, [corners], False, value, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def polygon_mask(shape: Shape, *polygons: object) -> Floats:
    """The coverage of some polygons."""
    canvas = np.zeros(shape[:2], np.uint8)
    for polygon in polygons:
        fill(canvas, polygon, (255,))
    return from_bytes(canvas)


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> Floats:
    """The corners of an upright ellipse."""
    turn = np.linspace(0, 2 * np.pi, 28, endpoint=False)
    return floats(np.stack([x + radius_x * np.cos(turn), y + radius_y * np.sin(turn)], axis=1))


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Floats:
    """The corners of an upright rectangle."""
    return floats([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])


def rotated(points: Floats, angle: float) -> Floats:
    """Points turned about the origin."""
    cos, sin = np.cos(angle), np.sin(angle)
    return floats(points @ floats([[cos, sin], [-sin, cos]]))


def wander(rng: Rng, steps: int, step: float, bend: float) -> Floats:
    """A path from the origin that keeps turning a little: a crack, a hose or a trickle."""
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, bend, steps))
    return floats(np.cumsum(step * np.stack([np.cos(heading), np.sin(heading)], axis=1), axis=0))


def anywhere(rng: Rng, shape: Shape) -> Floats:
    """A point in a picture, as x, y."""
    return floats(rng.random(2) * (shape[1], shape[0]))


def warp(picture: Floats, matrix: object, *, extend: bool = False) -> Floats:
    """An affine warp; `extend` repeats the border where there would be zeros."""
    border = cv2.BORDER_REPLICATE if extend else cv2.BORDER_CONSTANT
    size = (picture.shape[1], picture.shape[0])
    return floats(cv2.warpAffine(picture, floats(matrix), size, borderMode=border))


def from_bytes(pixels: NDArray[np.uint8]) -> Floats:
    return floats(floats(pixels) / 255)


def to_bytes(picture: Floats) -> NDArray[np.uint8]:
    """Clip and round to 8 bits."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255), dtype=np.uint8)
