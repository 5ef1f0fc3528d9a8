"""From a map of chances to separate puddles."""

from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.reader import COVERED, WET, Reading
from roundsman.inspections.leak.view import Mask

SMALLEST_CELLS = 24  # about 10 x 10 pixels of the cut; below it, a shape says nothing of what it is
OUTLINE_CHANCE = 0.45
THRESHOLD = 0.8  # on a puddle's score
CERTAIN = 0.98  # a puddle that scores this counts even with somebody standing in it
JOINED_RIM, JOINED_SIZE = 0.12, 1.5  # a shoe meets its leg over an eighth of its rim, and is the smaller part
FAINTEST = 0.04  # log brightness
TRUST = (1.0, 0.4, 0.4)  # in brightness and the two colours, which compression treats far worse
MOST_PUDDLES = 16


@dataclass(frozen=True, eq=False)
class Puddle:
    mask: Mask
    score: float


def grown(mask: Mask, cells: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * cells + 1,) * 2, np.uint8)) > 0)


def patches(mask: Mask) -> list[Mask]:
    """The largest connected parts of a mask. Parts a cell or two apart, as a reflection leaves them, are one."""
    _, labels = cv2.connectedComponents(grown(mask, 1).view(np.uint8))
    sizes = np.bincount(labels[mask], minlength=1)
    largest = np.argsort(-sizes, kind="stable")[:MOST_PUDDLES]
    return [mask & (labels == label) for label in largest if sizes[label] >= SMALLEST_CELLS]


def _level(chances: Floats) -> float:
    """The chance that the wettest `SMALLEST_CELLS` cells, and a quarter of all, reach."""
    rank = min(len(chances), max(SMALLEST_CELLS, len(chances) // 4))
    return float(np.partition(chances, -rank)[-rank]) if rank else 0.0


def _belongs_to_a_thing(mask: Mask, covered: Floats) -> bool:
    """Whether a patch is the shoe of a leg or the dark side of a box: joined, over much of its rim, to more of it."""
    rim = grown(mask, 2) & ~mask
    if covered[rim].mean() < JOINED_RIM:
        return False
    _, labels = cv2.connectedComponents(grown((covered > OUTLINE_CHANCE) | mask, 1).view(np.uint8))
    return bool(covered[labels == labels[mask][0]].sum() > JOINED_SIZE * mask.sum())


def _stands_out(mask: Mask, reading: Reading) -> bool:
    """Whether a patch differs from the floor around it by more than compression alone would make it."""
    contrast, around = cv2.blur(reading.contrast, (3, 3)), grown(mask, 4) & ~grown(mask, 1)
    usual = np.median(np.asarray(contrast[around], np.float32), axis=0) if around.any() else 0
    return bool(np.quantile(np.linalg.norm((contrast[mask] - usual) * TRUST, axis=1), 0.6) > FAINTEST)


def candidates(reading: Reading, chances: Floats, watched: Mask) -> list[Puddle]:
    """Every patch that may be wet, with a score from 0 to 1."""
    wet, found = chances[WET], []
    for mask in patches((wet > OUTLINE_CHANCE) & watched):
        score = _level(wet[mask])
        free = score >= CERTAIN or not _belongs_to_a_thing(mask, chances[COVERED])
        if free and _stands_out(mask, reading):
            found.append(Puddle(mask, score))
    return found


def background_score(chances: Floats, zone: Mask) -> float:
    """A score for a zone with no candidate, below that of any candidate, so that it can still be trended."""
    wet = chances[WET][zone]
    rank = min(len(wet), SMALLEST_CELLS)
    return min(OUTLINE_CHANCE, float(np.partition(wet, -rank)[-rank])) if rank else 0.0
