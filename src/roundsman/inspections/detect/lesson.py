"""What every way of teaching a detector does first and last."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from roundsman.backbones import FAST
from roundsman.datasets.boxes import BoxSet, read_box_set
from roundsman.datasets.folders import is_good
from roundsman.datasets.splits import assign_folds
from roundsman.datasets.takes import find_takes
from roundsman.errors import RoundsmanError
from roundsman.geometry import Boxes, Layout
from roundsman.inspections.detect.decoding import FAINTEST
from roundsman.inspections.detect.familiarity import Familiarity
from roundsman.inspections.detect.framing import SMALL_SIDE_PX, Framing
from roundsman.inspections.detect.model import Detector
from roundsman.inspections.modelfile import Teaching
from roundsman.metrics.detection import Tally

Taught = TypeVar("Taught", bound=Detector)

LEAST_PICTURES = 6  # with boxes
LEFT_OUT_FOLDS, MOST_LEFT_OUT = 7, 150  # a seventh of the pictures choose the threshold and when to stop
LARGEST_TAKE = 0.25  # of the pictures, that can be left out together
LEAST_THRESHOLD, MOST_THRESHOLD = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class Lesson:
    data: Path
    everything: BoxSet
    taught: BoxSet
    left_out: BoxSet
    passing: tuple[bool, ...]
    familiarity: Familiarity

    @classmethod
    def read(
        cls, data: Path, good: Iterable[str], held_out: Collection[Path] | None, seed: int, layout: Layout
    ) -> Lesson:
        everything, good = read_box_set(data).split(None, "val"), list(good)
        everything = everything.only(lambda item: item.path not in (held_out or ()))
        for name in good:
            if name.casefold() not in map(str.casefold, everything.classes):
                raise RoundsmanError(
                    f"{data}: has no class '{name}' to pass; its classes are {', '.join(everything.classes)}"
                )
        if (count := sum(map(bool, everything.truth))) < LEAST_PICTURES:
            raise RoundsmanError(
                f"{data}: has {count} pictures with boxes; a detector needs {LEAST_PICTURES}, and 50 are better"
            )
        passing = tuple(is_good(label, good) for label in everything.classes)
        familiarity = Familiarity.learn(FAST.open(), everything, _framing(everything).side, seed, layout)
        return cls(data, everything, *_leave_out(everything, seed), passing, familiarity)

    def framing(self, small_px: int = SMALL_SIDE_PX) -> Framing:
        return _framing(self.everything, small_px)

    def least_side(self, framing: Framing) -> float:
        return min(framing.side, *(float(np.sqrt(np.prod(item.size))) for item in self.taught.examples.items))

    def tally(self, model: Detector) -> Tally:
        found = self.left_out.examples.map(lambda frame: model.locate(frame.pixels, FAINTEST), "Checking")
        return Tally.of(list(found), self.left_out.truth)

    def conclude(self, model: Taught, tally: Tally, layout: Layout) -> Taught:
        """The model with its threshold, its zones, and its summary filled out with counts."""
        if not tally.hits.any():
            raise RoundsmanError(
                f"{self.data}: the detector found none of the boxes left out; check the labels, or add pictures"
            )
        everything = self.everything
        threshold = float(np.clip(tally.best_threshold(), LEAST_THRESHOLD, MOST_THRESHOLD))
        counts = np.bincount(Boxes.joined(everything.truth).classes, minlength=len(everything.classes))
        right, false, missed = tally.counts(threshold)
        summary = [
            f"Taught from {len(everything.examples)} pictures. Boxes: "
            + ", ".join(f"{label} {count}" for label, count in zip(everything.classes, counts, strict=True))
            + ".",
            *model.teaching.summary,
            f"On the {len(self.left_out.examples)} pictures left out, at the threshold {threshold:.2f} chosen on them: "
            f"{right} of {right + missed} boxes found, {false} false; mAP50 {tally.mean_average_precision()[0]:.2f}.",
        ]
        teaching = replace(
            Teaching.of(everything.examples, summary), method=model.teaching.method, record=model.teaching.record
        )
        model = replace(model, fast=FAST.open(), familiarity=self.familiarity)
        return replace(model, layout=layout, teaching=teaching, passing=self.passing, threshold=threshold)


def _framing(pictures: BoxSet, small_px: int = SMALL_SIDE_PX) -> Framing:
    return Framing.choose([item.size for item in pictures.examples.items], pictures.truth, small_px)


def _leave_out(everything: BoxSet, seed: int) -> tuple[BoxSet, BoxSet]:
    """The user's own validation pictures if they have boxes, or else a share of each class."""
    taught, left_out = everything.split(None), everything.split("val")
    if any(taught.truth) and any(left_out.truth):
        return taught, left_out
    items, labels = everything.examples.items, everything.first_classes
    takes, count = find_takes(items), max(LEFT_OUT_FOLDS, len(items) // MOST_LEFT_OUT)
    if np.bincount(takes).max() > len(items) * LARGEST_TAKE:  # one fixed view, in which only the objects change
        takes = np.array([item.digest for item in items])
    folds = assign_folds(labels, takes, count, seed)
    # The second of each class's deal, so that a class in only one picture is taught.
    out = {
        item
        for item, fold, label in zip(items, folds, labels, strict=True)
        if fold == 1 and (labels == label).sum() > 1
    }
    if not any(everything.boxes[item] for item in out):
        out.add(next(item for item in items if everything.boxes[item]))
    return everything.only(lambda item: item not in out), everything.only(out.__contains__)
