"""Whether a picture shows anything at all."""

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, to_grey

SAMPLES_A_SIDE = 96
DARK_LEVEL = 12  # below this, sensor noise and JPEG blocks outweigh the scene
WHITE_LEVEL = 250
FLAT_RANGE = 2
COHERENCE_ROWS = 16


def unusable(pixels: Pixels) -> str | None:
    """Why nothing can be judged from this picture, or None if something can."""
    height, width = pixels.shape[:2]
    size = min(width, SAMPLES_A_SIDE), min(height, SAMPLES_A_SIDE)
    sample = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST), np.uint8)
    counts = cv2.calcHist([to_grey(sample)], [0], None, [256], [0, 256]).cumsum()
    low, high = np.searchsorted(counts, counts[-1] * np.array([0.002, 0.998]))
    if high < DARK_LEVEL:
        return "the picture is too dark"
    if low > WHITE_LEVEL:
        return "the picture is washed out to white"
    return "the picture is blank" if high - low <= FLAT_RANGE else None


def coherence(pixels: Pixels) -> float:
    """How alike neighbouring pixels are: near 1 for any scene, near 0 for pure noise."""
    rows = to_grey(np.ascontiguousarray(pixels[:: max(1, len(pixels) // COHERENCE_ROWS)])).astype(np.float32).ravel()
    rows -= rows.mean()
    return float(rows[1:] @ rows[:-1] / (rows @ rows + 1e-6))
