"""From the head's cells to one box for each object."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from roundsman.frames import Pixels
from roundsman.geometry import Boxes, overlaps
from roundsman.limits import MAX_BOXES_A_PICTURE
from roundsman.metrics.whitening import Floats

Cells = tuple[Floats, Floats]  # K x classes and K x 4: each cell's scores and box, row by row

FAINTEST = 0.01  # for precision-recall curves; a model's own threshold is far higher
MOST_CANDIDATES = 3000
SAME_OBJECT_IOU = 0.45
VOTING_IOU = 0.65
VOTER_SHARE = 0.5  # of the threshold: cells just under it still help to place a box
OUTWARDS = np.array((-1, -1, 1, 1), np.float32)
MIRRORS = ((1, 1), (-1, -1), (-1, 1), (1, -1))


def listed(scores: Floats, distances: Floats, stride: int) -> Cells:
    """From maps of 1 x h x w x classes and 1 x h x w x 4."""
    _, rows, columns, classes = scores.shape
    return scores.reshape(-1, classes), _middles(rows, columns, stride) + distances.reshape(-1, 4) * OUTWARDS


@lru_cache(16)
def _middles(rows: int, columns: int, stride: int) -> Floats:
    down, across = (np.indices((rows, columns), np.float32).reshape(2, -1) + 0.5) * stride
    return np.column_stack([across, down, across, down])


def mirrored_mean(look: Callable[[Pixels], Cells], window: Pixels, stride: int, views: int) -> Cells:
    """Each cell's mean over so many mirror images. Joining their boxes instead gains far less."""
    if views == 1:
        return look(window)
    (height, width), scores, boxes = window.shape[:2], [], []
    for across, down in MIRRORS[:views]:
        own_scores, own_boxes = look(window[::down, ::across])
        order = np.arange(len(own_scores)).reshape(-1, width // stride)[::down, ::across].ravel()
        back = Boxes(own_boxes[order], order, own_scores[:, 0]).moved(
            (across, down), (width * (across < 0), height * (down < 0))
        )
        scores.append(own_scores[order])
        boxes.append(back.xyxy)
    weights = np.max(scores, axis=2, keepdims=True) + FAINTEST
    return np.mean(scores, axis=0), (weights * boxes).sum(axis=0) / weights.sum(axis=0)


def candidates(scores: Floats, boxes: Floats, threshold: float) -> Boxes:
    flat = scores.ravel()
    chosen = np.flatnonzero(flat >= VOTER_SHARE * threshold)
    if len(chosen) > MOST_CANDIDATES:
        chosen = chosen[np.argpartition(flat[chosen], -MOST_CANDIDATES)[-MOST_CANDIDATES:]]
    places, classes = np.unravel_index(chosen, scores.shape)
    return Boxes(boxes[places], classes, flat[chosen])


def merge(found: Boxes, threshold: float) -> Boxes:
    """Keep the surest of each cluster, the surest first, and place it at the weighted mean of its cluster."""
    rectangles = np.hstack([found.xyxy[:, :2], found.sizes])
    keep = cv2.dnn.NMSBoxesBatched(rectangles, found.scores, found.classes, threshold, SAME_OBJECT_IOU)  # type: ignore[arg-type]
    kept = found[np.array(keep, np.intp)[:MAX_BOXES_A_PICTURE]]
    votes = (overlaps(kept.xyxy, found.xyxy) > VOTING_IOU) * (kept.classes[:, None] == found.classes) * found.scores
    return Boxes(votes @ found.xyxy / np.maximum(votes.sum(axis=1, keepdims=True), 1e-9), kept.classes, kept.scores)
