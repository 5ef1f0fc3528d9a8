"""The classical baselines: threshold, k-means and Canny for leaks, and Otsu for connectors.

The studies give no settings, so each method takes those of a small grid that do best on the teaching pictures.
Hough and LSD for needles are in `gauges_needles`, and Otsu for splitting a found connector is in `thermal`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from roundsman.frames import Pixels, read_frame, resize
from roundsman.frames.frame import to_grey
from roundsman.geometry import Boxes
from roundsman.metrics.detection import Tally

SIDE = 96
CLUSTERS = 4


def _smooth(path: Path) -> Pixels:
    return cv2.GaussianBlur(resize(read_frame(path).rgb, SIDE, SIDE), (0, 0), 1)


def _largest_share(mask: np.ndarray) -> float:
    areas = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return float(areas.max(initial=0)) / mask.size


def threshold(path: Path, level: float) -> float:
    """The largest patch that is darker than that share of the floor's brightness."""
    grey = to_grey(_smooth(path))
    return _largest_share(grey < level * np.median(grey))


def k_means(path: Path, lightness: float) -> float:
    """How far the colour of the oddest of four clusters is from the largest's, with lightness weighted so."""
    colours = (cv2.cvtColor(_smooth(path), cv2.COLOR_RGB2Lab).reshape(-1, 3) * (lightness, 1, 1)).astype(np.float32)
    cv2.setRNGSeed(0)
    _, owners, centres = cv2.kmeans(
        colours, CLUSTERS, None, (cv2.TERM_CRITERIA_MAX_ITER, 10, 0), 1, cv2.KMEANS_PP_CENTERS
    )
    return float(np.linalg.norm(centres - centres[np.bincount(owners.ravel()).argmax()], axis=1).max())


def canny(path: Path, high: int) -> float:
    """The length of the longest edge."""
    return _largest_share(cv2.Canny(_smooth(path), high / 2, high) > 0)


LEAK_METHODS = {
    "threshold": [partial(threshold, level=level) for level in (0.6, 0.7, 0.8, 0.9, 0.95)],
    "k-means": [partial(k_means, lightness=weight) for weight in (0.25, 0.5, 1)],
    "Canny": [partial(canny, high=high) for high in (20, 40, 80, 160)],
}


def fit_leak_rule(measures: Sequence[Callable[[Path], float]], files: Sequence[Path]) -> Callable[[Path], bool]:
    """Whether a crop is wet, by the measure and the cut that get most of `files` right."""
    wet, rules = np.array([path.parent.name == "wet" for path in files]), []
    for measure in measures:
        values = np.array([measure(path) for path in files])
        right = ((values > values[:, None]) == wet).sum(axis=1)
        rules.append((right.max(), values[right.argmax()], measure))
    _, cut, measure = max(rules, key=lambda rule: rule[0])
    return lambda path: bool(measure(path) > cut)


def otsu_boxes(path: Path, rounds: int, grown_px: int) -> Boxes:
    """Boxes around what stays bright when Otsu's threshold is taken so many times, each time of what is left."""
    grey = cv2.GaussianBlur(read_frame(path).grey, (0, 0), 1.5)
    bright = np.ones(grey.shape, bool)
    for _ in range(rounds):
        bright = grey > cv2.threshold(grey[bright], 0, 1, cv2.THRESH_OTSU)[0] if bright.any() else bright
    count, spots, stats, _ = cv2.connectedComponentsWithStats(bright.astype(np.uint8))
    corners = np.hstack([stats[1:, :2] - grown_px, stats[1:, :2] + stats[1:, 2:4] + grown_px]).astype(np.float32)
    scores = np.array([grey[spots == number].max() / grey.max() for number in range(1, count)], np.float32)
    return Boxes(corners, np.zeros(len(corners), np.intp), scores)


def fit_otsu(files: Sequence[Path], truth: Sequence[Boxes]) -> Callable[[Path], Boxes]:
    finders = [partial(otsu_boxes, rounds=r, grown_px=g) for r, g in product((1, 2, 3, 4), (0, 4, 8))]
    return max(finders, key=lambda find: Tally.of(list(map(find, files)), truth).mean_average_precision()[0])
