"""What surrounds a simulated dial: the clutter of a plant, and the faults of a camera."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.scenes.dial import pick, tint
from roundsman.scenes.dial_face import Pixels, bundled_fonts, circle, fill, lettering, rectangle, stamp


def blotches(rng: np.random.Generator, size: int, cells: int) -> NDArray[np.float32]:
    """A smooth random square of values from 0 to 1."""
    coarse = rng.random((cells, cells), np.float32)
    return np.asarray(np.clip(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC), 0, 1), np.float32)


def random_backdrop(rng: np.random.Generator, size: int) -> Pixels:
    """A square of pipes, struts, signs, flanges and handwheels: much that is round, and no dial."""
    colours = np.array([[tint(rng, 10, 250, pick(rng, (5, 30))) for _ in range(3)] for _ in range(3)], np.uint8)
    canvas = np.asarray(cv2.resize(colours, (size, size)), np.uint8)
    if rng.random() < 0.12:
        canvas[:] = pick(rng, ((255, 255, 255), tint(rng, 20, 250)))
        return canvas
    for blur in (rng.uniform(0.3, 5), rng.uniform(0.3, 0.8)):
        for _ in range(rng.integers(0, 16)):
            _add_object(rng, canvas)
        texture = (blotches(rng, size, pick(rng, (8, 24, 60, 140))) - 0.5) * pick(rng, (0, 15, 30, 90))
        canvas = np.clip(cv2.GaussianBlur(canvas, (0, 0), blur) + texture[..., None], 0, 255).astype(np.uint8)
    return canvas


def _add_object(rng: np.random.Generator, canvas: Pixels) -> None:
    size, kind = len(canvas), rng.random()
    centre, reach = rng.uniform(0, size, 2), size * rng.uniform(0.15, 0.55) ** 2
    colour = tint(rng, 0, 255, pick(rng, (5, 5, 50)))
    if kind < 0.35:
        angle = pick(rng, (0, np.pi / 2, rng.uniform(0, np.pi)))
        along = np.array([np.cos(angle), np.sin(angle)]) * size * rng.uniform(0.2, 1)
        for step in range(pick(rng, (1, 1, 1, 3, 8))):
            start, end = (np.array([centre - along, centre + along]) + step * reach / 3).astype(int).tolist()
            cv2.line(canvas, start, end, colour, 1 + int(reach * rng.random() ** 3 / (1 + step)), cv2.LINE_AA)
    elif kind < 0.55:
        fill(canvas, rectangle(centre, reach, size * rng.uniform(0.02, 0.4)), colour)
    elif kind < 0.65:
        fill(canvas, centre + rng.normal(0, reach, (5, 2)), colour)
    elif kind < 0.8:
        ink = lettering(pick(rng, ("150", "08-22 15:51", "Camera 01", "P-30", "7", "EXIT")), pick(rng, bundled_fonts()))
        stamp(canvas, ink, centre, (reach * ink.shape[1] / ink.shape[0] / 2, reach / 2), rng.normal(0, 8), colour)
    else:
        squash = np.array([1, rng.uniform(0.5, 1)])
        for share in (1, rng.uniform(0.7, 0.95), rng.uniform(0, 0.6)):
            fill(canvas, circle((0, 0), reach * share) * squash + centre, tint(rng, 0, 255))
        if kind < 0.85:
            fill(canvas, rectangle(centre, reach * 0.55, reach * 0.2), tint(rng, 20, 160))
        for spot in circle((0, 0), reach * 0.8, int(rng.integers(3, 10))) * squash + centre:
            if kind > 0.95:
                cv2.line(canvas, centre.astype(int).tolist(), spot.astype(int).tolist(), colour, 2)
            elif kind > 0.9:
                fill(canvas, circle(spot, reach * 0.08), colour)


def photograph(rng: np.random.Generator, picture: Pixels, harshness: float = 1.0) -> Pixels:
    """The picture through a real camera: soft focus, colour cast, exposure, noise and JPEG."""
    soft = cv2.GaussianBlur(picture, (0, 0), 0.3 + harshness * 1.3 * rng.random() ** 3)
    level = np.linspace(0, 1, 256)[:, None] ** np.exp(harshness * rng.normal(0, 0.3))
    gain = (1 - harshness * 0.75 * rng.random() ** 2) * np.exp(harshness * rng.normal(0.05, 0.06, 3))
    table = np.clip(level * gain * 255 + harshness * rng.uniform(-10, 30), 0, 255).astype(np.uint8)
    noise = rng.standard_normal(picture.shape[:2], np.float32)[..., None] * (1 + harshness * 6 * rng.random() ** 3)
    noisy = np.clip(cv2.LUT(soft, table[:, None]) + noise, 0, 255).astype(np.uint8)
    quality = int(95 - harshness * 55 * rng.random())
    return np.asarray(
        cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
    )
