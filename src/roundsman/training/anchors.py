"""YOLOv2's anchors: the boxes' sizes, clustered by k-means++ with 1 - IoU as the distance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Sizes = NDArray[np.float32]

MOST_ANCHORS = 12
LEAST_MEAN_IOU = 0.8
STARTS, MOST_ROUNDS = 8, 50
MOST_CLUSTERED = 5000


@dataclass(frozen=True, eq=False)
class Clustering:
    sizes: Sizes  # those that were clustered
    anchors: Sizes  # the smallest first
    mean_ious: list[float]  # with one anchor, two, and so on


def size_overlaps(these: Sizes, those: Sizes) -> Sizes:
    """The IoU of each of N widths and heights with each of M, about one centre."""
    shared = np.minimum(these[:, None], those).prod(axis=2)
    return np.asarray(shared / (these.prod(axis=1)[:, None] + those.prod(axis=1) - shared))


def choose_anchors(sizes: Sizes, seed: int) -> Clustering:
    """As many as at the curve's elbow, or more until the mean IoU is above 0.8."""
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(sizes)[:MOST_CLUSTERED]
    counts = range(1, min(MOST_ANCHORS, len(np.unique(sizes.round(4), axis=0))) + 1)
    fits = [max((_cluster(rng, sizes, count) for _ in range(STARTS)), key=lambda fit: fit[0]) for count in counts]
    ious = np.array([iou for iou, _ in fits])
    elbow = int(np.argmax(ious - np.linspace(ious[0], ious[-1], len(ious))))  # furthest above the curve's chord
    chosen = next((number for number in range(elbow, len(fits)) if ious[number] > LEAST_MEAN_IOU), len(fits) - 1)
    anchors = fits[chosen][1]
    return Clustering(sizes, anchors[np.argsort(anchors.prod(axis=1))], ious.tolist())


def _cluster(rng: np.random.Generator, sizes: Sizes, count: int) -> tuple[float, Sizes]:
    centres = sizes[rng.integers(len(sizes), size=1)]
    while len(centres) < count:
        weights = (1 - size_overlaps(sizes, centres).max(axis=1).astype(float)) ** 2 + 1e-18
        centres = np.vstack([centres, sizes[rng.choice(len(sizes), p=weights / weights.sum())]])
    for _ in range(MOST_ROUNDS):
        owners, before = size_overlaps(sizes, centres).argmax(axis=1), centres.copy()
        for number in np.unique(owners):
            centres[number] = sizes[owners == number].mean(axis=0)
        if np.array_equal(before, centres):
            break
    return float(size_overlaps(sizes, centres).max(axis=1).mean()), centres
