"""Pictures that are too much alike to check each other: a video's frames, a burst, a copy that was saved again.

They make one take. A picture that is left out while the rest of its take is taught flatters any estimate.
"""

from collections.abc import Sequence
from itertools import groupby

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.examples import THUMBNAIL_SIDE, Example

Indices = NDArray[np.intp]
Floats = NDArray[np.float32]

# Shares of the usual distance between pictures. Different parts in a fixture come within 0.2 of each other by chance,
# but seldom one after the other.
NEXT_SHARE, ANYWHERE_SHARE = 0.3, 0.1
USUAL_QUANTILE = 0.25  # low, so that two batches that look different do not make twins of all within a batch
STILL = 0.06  # the distance that noise and compression leave between frames of a view with clear edges
SAMPLED, BLOCK, LOOKED_BACK = 256, 512, 4096


def find_takes(items: Sequence[Example]) -> Indices:
    """For each item, the number of the first in its take. Use these as `groups` when leaving pictures out."""
    takes = np.arange(len(items))
    for own in _by_label(items):
        details = _details([items[number] for number in own])
        usual = _usual_distance(details)
        nearest, gaps = _nearest_earlier(details)
        for at, step in enumerate(_steps(details), 1):
            item, before = items[own[at]], items[own[at - 1]]
            if step < NEXT_SHARE * usual or (item.filmed and item.path == before.path):
                takes[own[at]] = takes[own[at - 1]]
            elif gaps[at] < ANYWHERE_SHARE * usual:
                takes[own[at]] = takes[own[nearest[at]]]
    return takes


def repeats(items: Sequence[Example]) -> NDArray[np.bool_]:
    """Which items show nothing new: a near copy of an earlier one, or a view that has hardly changed since then."""
    repeated = np.zeros(len(items), np.bool_)
    for own in _by_label(items):
        details = _details([items[number] for number in own])
        usual, (nearest, gaps), last = _usual_distance(details), _nearest_earlier(details), 0
        for at in range(1, len(own)):
            # Parts in a precise fixture may give stills that hardly differ. In a video, a new part has to move in.
            reach = max(NEXT_SHARE * usual, STILL * items[own[at]].filmed)
            copy = gaps[at] < ANYWHERE_SHARE * usual and not repeated[own[nearest[at]]]
            repeated[own[at]] = copy or np.linalg.norm(details[at] - details[last]) < reach
            last = last if repeated[own[at]] else at
    return repeated


def hardly_differ(items: Sequence[Example]) -> bool:
    """Whether many of these could be pictures of one part that lay still."""
    return _usual_distance(_details(items)) < STILL


def in_runs(items: Sequence[Example], count: int) -> Indices:
    """One long take as `count` runs of about equal length, cut where the picture changes most: each item's run."""
    count = min(count, len(items))
    steps, play = _steps(_details(items)), len(items) // (3 * count)
    evenly = [-(-run * len(items) // count) for run in range(1, count)]
    cuts = [at - play + int(steps[at - play - 1 : at + play].argmax()) for at in evenly]
    return np.searchsorted(cuts, np.arange(len(items)), side="right")


def _by_label(items: Sequence[Example]) -> list[list[int]]:
    def label(number: int) -> str:
        return items[number].label or ""

    return [list(own) for _, own in groupby(sorted(range(len(items)), key=label), label)]


def _details(items: Sequence[Example]) -> Floats:
    """Each thumbnail's local contrast, of unit length, so that exposure has no say. Unrelated ones lie 1.4 apart."""
    details = np.empty((len(items), THUMBNAIL_SIDE**2), np.float32)
    for detail, item in zip(details, items, strict=True):
        light = np.log(np.frombuffer(item.thumbnail, np.uint8).reshape(THUMBNAIL_SIDE, -1) + np.float32(16))
        detail[:] = cv2.normalize(light - cv2.blur(light, (5, 5)), np.empty(0)).ravel()
    return details


def _distances(these: Floats, those: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(2 - 2 * these @ those.T, 0)))


def _steps(details: Floats) -> Floats:
    return np.asarray(np.linalg.norm(np.diff(details, axis=0), axis=1))


def _usual_distance(details: Floats) -> float:
    sample = details[:: 1 + len(details) // SAMPLED]
    pairs = _distances(sample, sample)[np.triu_indices(len(sample), 1)]
    return float(np.quantile(pairs, USUAL_QUANTILE)) if len(pairs) else 0.0


def _nearest_earlier(details: Floats) -> tuple[Indices, Floats]:
    nearest, gaps = np.zeros(len(details), np.intp), np.zeros(len(details), np.float32)
    for start in range(0, len(details), BLOCK):
        first, block = max(0, start - LOOKED_BACK), slice(start, start + BLOCK)
        distances = _distances(details[block], details[first : block.stop])
        distances[:, start - first :][np.triu_indices(len(distances))] = np.inf
        nearest[block], gaps[block] = first + distances.argmin(axis=1), distances.min(axis=1)
    return nearest, gaps
