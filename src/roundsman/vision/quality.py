"""Whether a picture shows anything at all."""

import cv2
import numpy as np
from numpy.typing import NDArray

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
# A lens cap shows shading, which stays under the first; a real pipe on a wall, all within 1.1 K, gives twice as much.
# The second is in deviations of the noise from pixel to pixel, which smoothing cuts to a fifth.
LEAST_FEATURE_K, LEAST_FEATURE_NOISES = 0.15, 1.5
FEATURE_PX = (1.5, 4.0)  # the Gaussians whose difference keeps edges and spots, and drops noise and shading
WARMEST_CAP_C = 70.0  # no camera works in air so hot, so an even surface above it is the target itself

FEATURELESS = "nothing can be made out in its temperatures: the lens may be capped, covered or iced over"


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


def is_featureless(celsius: NDArray[np.float32]) -> bool:
    """Whether temperatures, with no gaps or dead pixels, show no edge or spot of any thing, as behind a lens cap."""
    if np.median(celsius[::4, ::4]) > WARMEST_CAP_C:
        return False
    margin = round(3 * FEATURE_PX[1])
    # An odd reflection carries a slope on past the picture's edge, where an even one would make a ridge of it.
    smooth = np.asarray(cv2.GaussianBlur(cv2.medianBlur(celsius, 3), (0, 0), FEATURE_PX[0]), np.float32)
    around = cv2.GaussianBlur(np.pad(smooth, margin, "reflect", reflect_type="odd"), (0, 0), FEATURE_PX[1])
    features = np.abs(smooth - around[margin:-margin, margin:-margin])
    noise = max(_noise_k(celsius[::4]), _noise_k(celsius.T[::4]))  # a sensor's stripes run one way
    return bool(features.max() < max(LEAST_FEATURE_K, LEAST_FEATURE_NOISES * noise))


def _noise_k(rows: NDArray[np.float32]) -> float:
    """The deviation from pixel to pixel along rows, or that of the rounding, down to whole degrees, if it is more."""
    steps = np.abs(np.diff(rows.ravel(), append=rows[-1, -1]))
    return max(1.05 * float(np.median(steps)), 0.29 * float(steps[steps > 0].min(initial=1)))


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
