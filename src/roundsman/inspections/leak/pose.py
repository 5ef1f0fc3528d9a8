"""Whether a frame still shows the taught view, and how far the camera has moved."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, fit, resize, to_grey
from roundsman.inspections.leak.compare import Floats, logarithm
from roundsman.vision.registration import Aligner, Alignment, Matrix

OVERVIEW_SIDE = 192
TILE = 12  # pixels of the overview
PLAIN = 0.008  # a tile with less detail than this, in log brightness, cannot vouch for the view
ABOVE_NOISE = 0.7  # a tile's detail against the picture's finest grain; sensor noise alone gives about 0.3
FEWEST_TILES = 10
BUSY = 0.025  # detail that neither noise nor light gives a blank floor
AGREES = 0.55  # correlation of a tile with the taught one; unrelated tiles seldom reach it
# People, puddles and shadows spoil some tiles. Another view leaves only the clock and a few straight edges.
SAME_VIEW = 0.3
WELL_ALIGNED = 0.7
# Sway and a settling bracket are corrected. Past this share of the diagonal, the zones are no longer where they were.
MOST_SWAY = 0.02


@dataclass(frozen=True)
class Pose:
    motion: Matrix | None = None  # 3 x 3, from the taught overview to this frame's; None where it has not moved
    moved: bool = False  # too far for a pass, though the floor that is still in view can be read
    lost: bool = False


UNMOVED = Pose()


def overview(pixels: Pixels) -> Pixels:
    """The whole view, small and grey."""
    return to_grey(fit(pixels, OVERVIEW_SIDE))


def _detail(grey: Pixels) -> Floats:
    light = logarithm(grey)
    return np.asarray(cv2.GaussianBlur(light, (0, 0), 0.8) - cv2.blur(light, (7, 7)), np.float32)


def _by_tile(plane: Floats) -> Floats:
    tiles = (max(1, plane.shape[1] // TILE), max(1, plane.shape[0] // TILE))
    return np.asarray(cv2.resize(plane, tiles, interpolation=cv2.INTER_AREA), np.float32)


class Landmarks:
    """The detail of the taught view, tile by tile, so that a change in one part does not outvote the rest."""

    def __init__(self, taught: Pixels) -> None:
        self.taught = taught
        self.size = (taught.shape[1], taught.shape[0])
        self._aligner = Aligner(taught, longest=OVERVIEW_SIDE)
        self._detail = _detail(taught)
        self._energy = _by_tile(self._detail**2)
        light = logarithm(taught)
        grain = np.quantile(_by_tile((light - cv2.GaussianBlur(light, (0, 0), 0.8)) ** 2), 0.25)
        self._telling = self._energy > max(PLAIN**2, ABOVE_NOISE * float(grain))
        self.tiles = int(self._telling.sum())

    def agreement(self, grey: Pixels) -> Floats:
        """How well each telling tile of an overview correlates with the taught one."""
        detail = _detail(grey)
        correlation = _by_tile(detail * self._detail) / np.sqrt(_by_tile(detail**2) * self._energy + 1e-12)
        return np.asarray(correlation[self._telling], np.float32)

    def locate(self, pixels: Pixels) -> Pose:
        grey = to_grey(resize(pixels, *self.size))
        if self.tiles < FEWEST_TILES:  # a blank floor looks the same wherever the camera points, if at a blank floor
            busy = _by_tile(_detail(grey) ** 2) > BUSY**2 + 4 * self._energy
            return Pose(lost=bool(busy.mean() > 1 - SAME_VIEW))
        unmoved = self.agreement(grey)
        if np.median(unmoved) > 0.985:
            return UNMOVED
        alignment = self._aligner.align(grey)
        aligned = self.agreement(alignment.undo(grey))
        # A person can pull the fit aside, so it counts only if most tiles are the better for it.
        if np.mean(aligned > unmoved) < 0.65 or np.median(aligned - unmoved) < 0.003:
            return Pose(lost=bool(np.mean(unmoved > AGREES) < SAME_VIEW))
        moved = self._sway(alignment) > MOST_SWAY
        lost = np.mean(aligned > AGREES) < (WELL_ALIGNED if moved else SAME_VIEW)
        return Pose(np.vstack([alignment.matrix, [0, 0, 1]]), moved, bool(lost))

    def _sway(self, alignment: Alignment) -> float:
        return alignment.shift_px(*self.size) / math.hypot(*self.size) + math.radians(abs(alignment.turn_deg)) / 2

    def motion_in(self, pose: Pose, size: tuple[int, int]) -> Matrix:
        """The pose's motion in pixels of a frame of this size."""
        if pose.motion is None:
            return np.eye(3)
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        enlarge = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return np.asarray(enlarge @ pose.motion @ np.linalg.inv(enlarge))
