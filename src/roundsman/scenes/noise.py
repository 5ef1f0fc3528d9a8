"""Random textures, and what a camera does to a scene."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Pixels

Field = NDArray[np.float32]


def mottle(rng: np.random.Generator, width: int, height: int, grain_x: float, grain_y: float | None = None) -> Field:
    """Smooth noise of about unit deviation, with blobs of the given size in pixels."""
    shape = (int(height / (grain_y or grain_x)) + 3, int(width / grain_x) + 3)
    return cast(
        Field, cv2.resize(rng.standard_normal(shape, np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    )


def soften(field: NDArray[np.generic], sigma: float) -> Field:
    return cast(Field, cv2.GaussianBlur(field.astype(np.float32), (0, 0), sigma))


def photograph(rng: np.random.Generator, scene: Field, noise: float = 2.0) -> Pixels:
    return np.clip(scene + noise * rng.standard_normal(scene.shape, np.float32), 0, 255).astype(np.uint8)
