"""Frames in which the network would see no puddle, though there may be one."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, resize
from roundsman.inspections.leak.compare import Floats, is_grey, logarithm, opponent
from roundsman.inspections.leak.view import Mask
from roundsman.vision.detail import tile_means

FLOODED = "much of the floor has darkened behind a sharp edge: a flood, or a hard shadow"
DIMMED = "all of the floor has darkened, and nothing else is in view: a flood, or less light than was taught"
TINTED = "much of the floor has changed colour: a flood, or another light than was taught"

FLOOD_DARKENING = 0.1  # log brightness
STEADY = 0.1  # what the rest of the view may have darkened by. It brightens when the camera makes up for a flood
FLOODED_SHARE, DRY_SHARE = 0.4, 0.05  # the least of the floor, and of the whole view
TWO_LEVELS = 2.0  # as much unchanged as half changed; lamps that switch give about 1, since light falls off slowly
SHADE = 0.6  # of the floor's grey level: darker things move with the camera's tone curve
EVEN_DARKENING = 0.04  # log brightness; the faintest water that is found elsewhere dims a floor by 0.06
NOISE = 0.03  # log brightness: what sensor and compression add to a tenth of an overview
SPILL = 0.2  # where lamps go out, even the far side of the view loses up to this share of what the rest does
UNLIKE_FLOOR = 0.1  # log brightness past the floor's own range
# Distances in `opponent` colours. White balance and lamps move the real clips' floors by up to 0.15; a grey floor
# under weak tea moves by 0.3. Daylight drifts by less than the second between two frames that a watcher inspects.
OTHER_COLOUR, COLOUR_DRIFT = 0.2, 0.15
NEUTRAL = 0.05  # a picture with no colour and less cast than this is in night mode
TINT_CELL = 8  # pixels of the cut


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


class Hues(NamedTuple):
    """A cut's two `opponent` colours, cell by cell."""

    colours: Floats
    is_grey: bool

    @classmethod
    def of(cls, cut: Pixels) -> Hues:
        return cls(opponent(resize(cut, cut.shape[1] // TINT_CELL, cut.shape[0] // TINT_CELL))[..., 1:], is_grey(cut))


def tint(now: Hues, dry: Hues, floor: Mask, *, fills_view: bool) -> float:
    """How far FLOODED_SHARE of the floor has changed colour: against what surrounds it, if the view has anything else.

    The network's input has the white balance taken out, and with it a coloured flood that has no edge in view.
    """
    inside = tile_means(floor, (now.colours.shape[1], now.colours.shape[0]))
    on_floor, around = inside >= inside.max() / 2, inside == 0
    if now.is_grey and np.linalg.norm(np.median(now.colours, axis=(0, 1))) < NEUTRAL:
        return 0.0
    change = now.colours - dry.colours
    if not fills_view and around.any():
        if dry.is_grey:  # taught in night mode, perhaps: then the floor's own colour is new
            return 0.0
        change -= np.median(change[around], axis=0)
    return float(np.quantile(np.linalg.norm(change[on_floor], axis=1), 1 - FLOODED_SHARE))
