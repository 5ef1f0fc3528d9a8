"""The pictures to teach from, and their folds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from roundsman.datasets.examples import Example, Examples, digest
from roundsman.datasets.folders import good_and_bad
from roundsman.datasets.takes import Indices, find_takes, in_runs, repeats
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels, read_frame, resize
from roundsman.frames.pictures import to_jpeg
from roundsman.inspections.anomaly.framing import Framing, Placement, wrong_shape
from roundsman.inspections.anomaly.placement import of_usual_shape
from roundsman.inspections.anomaly.specks import MOST_ZOOM
from roundsman.vision.quality import unusable

LEAST_GOOD = 8  # fewer leave the spread of good scores, and so the threshold, a guess
JOLT_SHIFT, JOLT_TURN_DEG, JOLT_QUALITIES = 0.02, 2.0, (75, 100)


def gather(data: Path, good: Sequence[str]) -> tuple[Examples, Examples]:
    """The usable pictures, in which good ones have the label None; and the good ones that each show something new.

    A copy or a near twin adds nothing, and would flatter the threshold.
    """
    examples = Examples.survey(good_and_bad(data, good=good), reject=lambda frame: unusable(frame.pixels))
    if (goods := examples.only(lambda item: item.label is None)) and (usual := of_usual_shape(goods.items)):
        examples = examples.without(lambda item: wrong_shape(item.size, usual))
    first: dict[str, Example] = {}
    for item in sorted(examples.items, key=lambda item: item.label is None):  # a bad label outranks a good one
        first.setdefault(item.digest, item)
    examples = examples.without(
        lambda item: None if first[item.digest] is item else f"repeats {first[item.digest].name}"
    )
    goods = examples.only(lambda item: item.label is None)
    different = replace(goods, items=tuple(compress(goods.items, ~repeats(goods.items))))
    if len(different) < LEAST_GOOD:
        twins = f" (and {len(goods) - len(different)} near twins of those)" * (len(different) < len(goods))
        raise RoundsmanError(
            f"{data}: has {len(different)} different good pictures{twins}, too few to calibrate a threshold; "
            f"it needs {LEAST_GOOD}, and 30 or more are better"
        )
    return examples, different


def deal_folds(items: Sequence[Example], count: int, rng: np.random.Generator) -> Indices:
    """A fold for each picture. A take stays in one; a take that is too long for that is first cut into runs."""
    takes = find_takes(items)
    for take in np.flatnonzero(np.bincount(takes) > len(items) / count):
        own = np.flatnonzero(takes == take)
        takes[own] = own[in_runs([items[number] for number in own.tolist()], -(-len(own) * count // len(items)))]
    _, take_of, sizes = np.unique(takes, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.permutation(len(sizes)), -sizes))
    return np.asarray(np.argsort(order)[take_of] % count)


def jolted(frame: Frame, framing: Framing, seed: int) -> Pixels:
    """A teaching picture as a looser fixture and another JPEG setting might have given it.

    Pictures taken in one sitting are more alike than a year's will be. Without this, the traces that aligning and
    compressing leave would be the most unusual thing that the model ever saw.
    """
    if framing.placement is not Placement.FIXTURE:
        return frame.pixels
    rng = np.random.default_rng([seed, int(digest(frame), 16)])
    width, height = size = min(frame.size, (MOST_ZOOM * framing.size[0], MOST_ZOOM * framing.size[1]))
    move = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1, 1) * JOLT_TURN_DEG, 1), float)
    move[:, 2] += rng.uniform(-1, 1, 2) * JOLT_SHIFT * max(size)
    moved = cv2.warpAffine(
        resize(frame.pixels, *size), move, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return read_frame(to_jpeg(moved, int(rng.integers(*JOLT_QUALITIES))) if rng.random() < 0.5 else moved).pixels
