"""From a map of chances to separate puddles."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.reader import COVERED, DRY, WET, Reading
from roundsman.inspections.leak.view import Mask

SMALLEST_CELLS = 24  # about 10 x 10 pixels of the cut; below it, a shape says nothing of what it is
OUTLINE_CHANCE = 0.45
THRESHOLD = 0.8  # on a puddle's score; 0.7 finds under 1% more puddles, and raises more false alarms
CERTAIN = 0.98  # a puddle that scores this counts even with somebody standing in it
JOINED_RIM, JOINED_SIZE = 0.12, 1.5  # a shoe meets its leg over an eighth of its rim, and is the smaller part
FAINTEST = 0.04  # log brightness
TRUST = np.array([1.0, 0.4, 0.4], np.float32)  # in brightness and the two colours, which compression treats far worse
SAME_HUE, MOST_VIVID = 0.8, 0.12  # a cosine; and the most colour that a stain gains or loses, if it has so much
SLOPE_NOISE, OLD_EDGE = 0.005, 0.04  # log brightness a cell
# Nine puddles in ten reach this agreement. A patch of uneven light has about 0.3, which cuts its odds fivefold.
GOOD_RIM, RIM_PENALTY = 0.55, 6.5
MOST_PUDDLES = 16


@dataclass(frozen=True, eq=False)
class Puddle:
    mask: Mask
    score: float


def grown(mask: Mask, cells: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * cells + 1,) * 2, np.uint8)) > 0)


def union(found: list[Puddle], like: Mask) -> Mask:
    return np.asarray(np.any([np.zeros_like(like), *(puddle.mask for puddle in found)], axis=0))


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


def _against_surroundings(plane: Floats, mask: Mask) -> Floats:
    """Each cell of a patch less the floor around it, with colours weighted by how far they can be trusted."""
    around = grown(mask, 4) & ~grown(mask, 1)
    return np.asarray((plane[mask] - (np.median(plane[around], axis=0) if around.any() else 0)) * TRUST, np.float32)


def _stands_out(mask: Mask, reading: Reading) -> bool:
    """Whether a patch differs from the floor around it by more than the camera alone would make it."""
    change = _against_surroundings(np.asarray(cv2.blur(reading.contrast, (3, 3))), mask)
    if np.quantile(np.abs(change[:, 0]), 0.7) > FAINTEST:
        return True
    # It differs in colour alone, as an old stain does when the camera's exposure makes it more or less vivid.
    new, old = change.mean(axis=0), _against_surroundings(reading.colour - reading.contrast, mask).mean(axis=0)
    tint, stain = math.hypot(*new[1:]), math.hypot(*old[1:])
    same_hue = abs(new[1:] @ old[1:]) > SAME_HUE * tint * stain
    return bool(tint > FAINTEST and not (same_hue and tint < min(stain, MOST_VIVID)))


def _slope(plane: Floats) -> Floats:
    return np.stack([cv2.Sobel(plane, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))], dtype=np.float32)


def rim_agreement(mask: Mask, reading: Reading, visible: Mask) -> float:
    """Near 1 where the floor steps the same way all round a patch, as at a puddle's edge; near 0 for uneven light.

    Stretches where the dry floor has an edge of its own count for little: other lamps make steps there too.
    """
    rim = grown(mask, 1) & grown(~mask, 1) & (visible | mask)
    if not rim.any():
        return 0.0
    change = _against_surroundings(reading.contrast, mask).mean(axis=0)
    direction = change / (np.linalg.norm(change) + 1e-6) * TRUST
    inwards, new, old = (
        _slope(np.asarray(plane, np.float32))[:, rim]
        for plane in (
            cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.5),
            reading.contrast @ direction,
            (reading.colour - reading.contrast) @ direction,
        )
    )
    cosines = (new * inwards).sum(axis=0) / ((np.hypot(*new) + SLOPE_NOISE) * (np.hypot(*inwards) + 1e-6))
    return float(np.average(cosines, weights=1 / (1 + (np.hypot(*old) / OLD_EDGE) ** 2)))


def candidates(reading: Reading, chances: Floats, watched: Mask) -> list[Puddle]:
    """Every patch that may be wet, with a score from 0 to 1."""
    wet, found = chances[WET], []
    for mask in patches((wet > OUTLINE_CHANCE) & watched):
        level = _level(wet[mask])
        if (level < CERTAIN and _belongs_to_a_thing(mask, chances[COVERED])) or not _stands_out(mask, reading):
            continue
        shortfall = max(0.0, GOOD_RIM - rim_agreement(mask, reading, chances[DRY] > 0.5))
        if level >= CERTAIN:  # reflections can make a true rim step both ways
            shortfall /= 2
        odds = level * math.exp(-RIM_PENALTY * shortfall)
        found.append(Puddle(mask, odds / (odds + 1 - level)))
    return found


def background_score(chances: Floats, zone: Mask) -> float:
    """A score for a zone with no candidate, far below the threshold, so that it can still be trended."""
    wet = chances[WET][zone]
    rank = min(len(wet), SMALLEST_CELLS)
    return min(OUTLINE_CHANCE, float(np.partition(wet, -rank)[-rank])) if rank else 0.0
