"""From the head's cells to one box for each object."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.geometry import Boxes, overlaps
from roundsman.limits import MAX_BOXES_A_PICTURE
from roundsman.metrics.whitening import Floats

FAINTEST = 0.01  # for precision-recall curves; a model's own threshold is far higher
MOST_CANDIDATES = 3000
SAME_OBJECT_IOU = 0.45
VOTING_IOU = 0.65
VOTER_SHARE = 0.5  # of the threshold: cells just under it still help to place a box


def _likeliest(scores: Floats, threshold: float) -> tuple[NDArray[np.intp], ...]:
    flat = scores.ravel()
    chosen = np.flatnonzero(flat >= VOTER_SHARE * threshold)
    if len(chosen) > MOST_CANDIDATES:
        chosen = chosen[np.argpartition(flat[chosen], -MOST_CANDIDATES)[-MOST_CANDIDATES:]]
    return np.unravel_index(chosen, scores.shape)


def listed_candidates(scores: Floats, boxes: Floats, threshold: float) -> Boxes:
    """From K x classes and K x 4."""
    places, classes = _likeliest(scores, threshold)
    return Boxes(boxes[places], classes, scores[places, classes])


def candidates(scores: Floats, distances: Floats, stride: int, threshold: float) -> Boxes:
    _, rows, columns, classes = chosen = _likeliest(scores, threshold)
    points = (np.column_stack([columns, rows, columns, rows]) + 0.5) * stride
    return Boxes((points + distances[0, rows, columns] * (-1, -1, 1, 1)).astype(np.float32), classes, scores[chosen])


def merge(found: Boxes, threshold: float) -> Boxes:
    """Keep the surest of each cluster, the surest first, and place it at the weighted mean of its cluster."""
    rectangles = np.hstack([found.xyxy[:, :2], found.sizes])
    keep = cv2.dnn.NMSBoxesBatched(rectangles, found.scores, found.classes, threshold, SAME_OBJECT_IOU)  # type: ignore[arg-type]
    kept = found[np.array(keep, np.intp)[:MAX_BOXES_A_PICTURE]]
    votes = (overlaps(kept.xyxy, found.xyxy) > VOTING_IOU) * (kept.classes[:, None] == found.classes) * found.scores
    return Boxes(votes @ found.xyxy / np.maximum(votes.sum(axis=1, keepdims=True), 1e-9), kept.classes, kept.scores)
