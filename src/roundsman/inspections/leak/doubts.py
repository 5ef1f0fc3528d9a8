"""Frames in which the network would see no puddle, though there may be one."""

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, to_grey
from roundsman.inspections.leak.compare import Floats, logarithm
from roundsman.inspections.leak.view import Mask

FLOODED = "much of the floor has darkened behind a sharp edge: a flood, or a hard shadow"
DIMMED = "all of the floor has darkened, and nothing else is in view: a flood, or less light than was taught"

EDGE_SPAN, EDGE_SHARE = 8, 0.05  # pixels of the cut; and the share of the dry floor's steps that count as its edges
LEAST_EDGE = 0.06  # log brightness; a floor whose edges are fainter has only noise to compare
LEAST_SHARPNESS = 0.3  # sound frames of the real clips keep about 0.9, and seldom under 0.4; puddles go at about 0.2
FLOOD_DARKENING = 0.1  # log brightness
STEADY = 0.1  # what the rest of the view may have darkened by. It brightens when the camera makes up for a flood
FLOODED_SHARE, DRY_SHARE = 0.4, 0.05  # the least of the floor, and of the whole view
TWO_LEVELS = 2.0  # as much unchanged as half changed; lamps that switch give about 1, since light falls off slowly
SHADE = 0.6  # of the floor's grey level: darker things move with the camera's tone curve
EVEN_DARKENING = 0.04  # log brightness; the faintest water that is found elsewhere dims a floor by 0.06
NOISE = 0.03  # log brightness: what sensor and compression add to a tenth of an overview
SPILL = 0.2  # where lamps go out, even the far side of the view loses up to this share of what the rest does
UNLIKE_FLOOR = 0.1  # log brightness past the floor's own range


def sharpness(cut: Pixels, dry: Pixels) -> float:
    """How much of the dry floor's steepest steps is left, against its broad ones. The worse of across and down."""
    now, before = logarithm(to_grey(cut)), logarithm(to_grey(dry))

    def kept(now: Floats, before: Floats, span: int) -> float | None:
        steps, taught = (plane[span:, ::3] - plane[:-span, ::3] for plane in (now, before))
        heights = np.abs(taught)
        edges = heights > max(np.quantile(heights[::3], 1 - EDGE_SHARE), LEAST_EDGE / 2)
        if not edges.any() or (usual := np.median(heights[edges])) < LEAST_EDGE:
            return None
        return float(np.median(steps[edges] * np.sign(taught[edges])) / usual)

    pairs = [[kept(*planes, span) for span in (1, EDGE_SPAN)] for planes in ((now, before), (now.T, before.T))]
    return min((fine / max(broad, 0.1) for fine, broad in pairs if fine is not None and broad is not None), default=1.0)


def _change(now: Pixels, taught: Pixels) -> Floats:
    return np.asarray(cv2.blur(logarithm(now) - logarithm(taught), (3, 3)), np.float32)


def _telling(taught: Pixels, floor: Mask) -> Mask:
    return np.asarray((taught >= SHADE * np.median(taught[floor])) & (taught < 245))


def has_surroundings(taught: Pixels, floor: Mask) -> bool:
    """Whether an overview shows walls or equipment, which a flood leaves dry. Outside the zones may be more floor."""
    level = logarithm(np.asarray(cv2.medianBlur(taught, 5), np.uint8))
    low, high = np.quantile(level[floor], (0.1, 0.9))
    unlike = (level < low - UNLIKE_FLOOR) | (level > high + UNLIKE_FLOOR)
    return bool(np.mean(unlike & ~floor & _telling(taught, floor)) >= DRY_SHARE)


def darkening(now: Pixels, taught: Pixels, floor: Mask) -> float:
    """How much nearly all of an overview has darkened by, in log brightness."""
    change = _change(now, taught)[_telling(taught, floor)]
    if not change.size:
        return 0.0
    usual, least = np.quantile(-change, (0.5, 0.1)).tolist()
    return float(min(usual, least + NOISE - SPILL * (usual - least)))


def darkened_alone(now: Pixels, taught: Pixels, floor: Mask) -> bool:
    """Whether the floor has darkened evenly while some of the view has not at all, with little in between.

    A flood from wall to wall has no edge of its own, so only the walls tell it from dimmer light. These are overviews.
    """
    change = _change(now, taught)
    if not floor.any() or np.mean(change[floor] < -FLOOD_DARKENING / 2) < FLOODED_SHARE:
        return False
    telling = _telling(taught, floor)
    if not (floor & telling).any():
        return False
    dark, rest = np.quantile(change[floor & telling], FLOODED_SHARE), np.quantile(change[telling], 1 - DRY_SHARE)
    if rest - dark < FLOOD_DARKENING or rest < -STEADY:
        return False
    level = (change[telling] - dark) / (rest - dark)
    return bool(np.mean(np.abs(level - 1) < 1 / 4) > TWO_LEVELS * np.mean((level > 1 / 3) & (level < 3 / 4)))
