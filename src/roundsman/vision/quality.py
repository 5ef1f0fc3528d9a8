"""Whether a picture shows anything at all."""

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, to_grey

SAMPLES_A_SIDE = 96
DARK_LEVEL = 12  # below this, sensor noise and JPEG blocks outweigh the scene
WHITE_LEVEL = 250
FLAT_RANGE = 2
COHERENCE_ROWS = 16
FILLS = (np.array(128), np.array((0, 135, 0)))  # what JPEG and video decoders make of zeros
REPEATED = 1.0  # grey levels between two rows, on average: what compressing the picture again adds
SMEARED_SHARE = 0.2
LEAST_ROWS = 32

BLURRED = "the picture is far less sharp than the taught ones: the lens is dirty, misted or out of focus"


def unusable(pixels: Pixels) -> str | None:
    """Why nothing can be judged from this picture, or None if something can."""
    height, width = pixels.shape[:2]
    size = min(width, SAMPLES_A_SIDE), min(height, SAMPLES_A_SIDE)
    sample = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST), np.uint8)
    grey = to_grey(sample)
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum()
    low, high = np.searchsorted(counts, counts[-1] * np.array([0.002, 0.998]))
    if high < DARK_LEVEL:
        return "the picture is too dark"
    if low > WHITE_LEVEL:
        return "the picture is washed out to white"
    if high - low <= FLAT_RANGE:
        return "the picture is blank"
    return "the picture is cut off: its lower part is filled in or smeared" if _cut_off(sample, grey) else None


def _cut_off(sample: Pixels, grey: Pixels) -> bool:
    """A decoder that runs out of data fills the remaining rows with one colour, or repeats the last one that it has.

    A border or a drawing's plain background is at the top too, and a drawing has no grain.
    """
    if len(grey) < LEAST_ROWS:
        return False

    def apart(row: int, other: int) -> float:
        return float(cv2.norm(grey[row], grey[other], cv2.NORM_L1) / grey.shape[1])

    if apart(-1, -2) > REPEATED or apart(0, 1) <= REPEATED / 4:
        return False
    if any(np.abs(sample[-2:] - fill).max() <= (1 if fill.ndim == 0 else 4) for fill in FILLS[: sample.ndim - 1]):
        return True
    reach = round(SMEARED_SHARE * len(grey))
    streaks = np.abs(np.diff(grey[-1].astype(np.int16))).mean()
    return bool(apart(-1, -reach) <= min(REPEATED, streaks / 3, apart(0, reach) / 4) and streaks > REPEATED)


def coherence(pixels: Pixels) -> float:
    """How alike neighbouring pixels are: near 1 for any scene, near 0 for pure noise."""
    rows = to_grey(np.ascontiguousarray(pixels[:: max(1, len(pixels) // COHERENCE_ROWS)])).astype(np.float32).ravel()
    rows -= rows.mean()
    return float(rows[1:] @ rows[:-1] / (rows @ rows + 1e-6))
