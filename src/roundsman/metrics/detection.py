"""How well found boxes match labelled ones, counted as COCO does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roundsman.geometry import Boxes, overlaps

IOU_LEVELS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)


def match(found: Boxes, truth: Boxes) -> NDArray[np.bool_]:
    """For each found box and each IoU level, whether it hit a labelled box that no surer one had taken."""
    hits = np.zeros((len(found), len(IOU_LEVELS)), np.bool_)
    ious = overlaps(found.xyxy, truth.xyxy) * (found.classes[:, None] == truth.classes)
    free, levels = np.ones((len(IOU_LEVELS), len(truth)), np.bool_), np.arange(len(IOU_LEVELS))
    for number in np.argsort(-found.scores, kind="stable"):
        if (ious[number] >= IOU_LEVELS[0]).any():
            offers = ious[number] * free
            hits[number] = offers.max(axis=1) >= IOU_LEVELS
            free[levels, offers.argmax(axis=1)] &= ~hits[number]
    return hits


@dataclass(frozen=True, eq=False)
class Tally:
    """Every found box of a set of pictures, the surest first."""

    scores: NDArray[np.float32]
    classes: NDArray[np.intp]
    hits: NDArray[np.bool_]
    labelled: NDArray[np.intp]  # the class of every labelled box

    @classmethod
    def of(cls, found: Sequence[Boxes], truth: Sequence[Boxes]) -> Tally:
        every = Boxes.joined(found)
        order = np.argsort(-every.scores, kind="stable")
        hits = np.concatenate([match(these, those) for these, those in zip(found, truth, strict=True)])
        return cls(every.scores[order], every.classes[order], hits[order], Boxes.joined(truth).classes)

    def only(self, label: int) -> Tally:
        keep = self.classes == label
        return Tally(self.scores[keep], self.classes[keep], self.hits[keep], self.labelled[self.labelled == label])

    def curve(self, level: int = 0) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Precision, recall and F1 with the threshold at each box's score."""
        right, taken = self.hits[:, level].cumsum(dtype=np.float64), np.arange(1, len(self.hits) + 1)
        return right / taken, right / max(len(self.labelled), 1), 2 * right / (taken + len(self.labelled))

    def counts(self, threshold: float) -> tuple[int, int, int]:
        """At IoU 0.5: boxes found rightly, found falsely, and missed."""
        taken = self.hits[self.scores >= threshold, 0]
        return int(taken.sum()), int((~taken).sum()), len(self.labelled) - int(taken.sum())

    def mean_average_precision(self) -> tuple[float, float]:
        """mAP50 and mAP50-95, over the classes that have labelled boxes."""
        areas = np.zeros((max(1, len(labels := np.unique(self.labelled))), len(IOU_LEVELS)))
        for row, own in enumerate(map(self.only, labels)):
            for level in range(len(IOU_LEVELS)):
                precision, recall, _ = own.curve(level)
                envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
                areas[row, level] = envelope[np.searchsorted(recall, RECALL_LEVELS)].mean()
        return float(areas[:, 0].mean()), float(areas.mean())

    def best_threshold(self, tolerance: float = 0.01) -> float:
        """The middle of the range of thresholds whose F1 is within `tolerance` of the best."""
        f1 = self.curve()[2]
        near = np.flatnonzero(f1 >= f1.max() - tolerance)
        return float(self.scores[near[0]] + np.append(self.scores, 0)[near[-1] + 1]) / 2
