"""Whether a frame still shows the taught view, and how far the camera has moved."""

from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, fit, resize, to_grey
from roundsman.vision.detail import Floats
from roundsman.vision.registration import BLACK_OFFSET, MOST_DRIFT, Alignment, Matrix, Motion, broad_contrast, register
from roundsman.vision.signature import SIGMA_PX, TILES, ViewSignature

OVERVIEW_SIDE = 192
PLACES = TILES._replace(background_px=7)
ABOVE_NOISE = 0.7  # a tile's detail against the picture's finest grain; sensor noise alone gives about 0.3
FEWEST_TILES = 10
BUSY = 0.025  # detail that neither noise nor light gives a blank floor
AGREES = 0.55  # correlation of a tile with the taught one; unrelated tiles seldom reach it
# People, puddles and shadows spoil some tiles. Another view leaves only the clock and a few straight edges.
SAME_VIEW = 0.3
WELL_ALIGNED = 0.7


@dataclass(frozen=True)
class Pose:
    motion: Alignment | None = None  # from the taught overview to this frame's; None where it has not moved
    moved: bool = False  # too far for a pass, though what is still in view can be read
    lost: bool = False


UNMOVED = Pose()


def overview(pixels: Pixels) -> Pixels:
    """The whole view, small and grey."""
    return to_grey(fit(pixels, OVERVIEW_SIDE))


class Landmarks:
    """The detail of the taught view, tile by tile, so that a change in one part does not outvote the rest."""

    def __init__(self, taught: Pixels) -> None:
        self.taught = taught
        self.size = (taught.shape[1], taught.shape[0])
        self._broad = broad_contrast(taught)
        self._signature = ViewSignature.of(taught, PLACES)
        light = np.log(taught.astype(np.float32) + BLACK_OFFSET)
        grain = np.quantile(PLACES.means((light - cv2.GaussianBlur(light, (0, 0), SIGMA_PX)) ** 2), 0.25)
        self._telling = self._signature.marked & (self._signature.contrast**2 > ABOVE_NOISE * grain)
        self.tiles = int(self._telling.sum())

    def agreement(self, grey: Pixels) -> Floats:
        """How well each telling tile of an overview correlates with the taught one."""
        return self._signature.correlation(ViewSignature.of(grey, PLACES))[self._telling]

    def locate(self, pixels: Pixels) -> Pose:
        grey = to_grey(resize(pixels, *self.size))
        if self.tiles < FEWEST_TILES:  # a blank floor looks the same wherever the camera points, if at a blank floor
            busy = ViewSignature.of(grey, PLACES).contrast > np.hypot(BUSY, 2 * self._signature.contrast)
            return Pose(lost=bool(busy.mean() > 1 - SAME_VIEW))
        unmoved = self.agreement(grey)
        if np.median(unmoved) > 0.985:
            return UNMOVED
        pose = self._pose(grey, unmoved, register(self._broad, broad_contrast(grey), Motion.RIGID))
        if not pose.lost:
            return pose
        # On a plain floor, one white car outweighs all of the landmarks. So each is given an equal say.
        own, seen = (
            each.levelled(2 * PLACES.least_contrast) for each in (self._signature, ViewSignature.of(grey, PLACES))
        )
        return self._pose(grey, unmoved, register(own, seen, Motion.RIGID))

    def _pose(self, grey: Pixels, unmoved: Floats, alignment: Alignment) -> Pose:
        aligned = self.agreement(alignment.undo(grey))
        # A person can pull the fit aside, so it counts only if most tiles are the better for it.
        if np.mean(aligned > unmoved) < 0.65 or np.median(aligned - unmoved) < 0.003:
            return Pose(lost=bool(np.mean(unmoved > AGREES) < SAME_VIEW))
        moved = alignment.travel(*self.size) > MOST_DRIFT
        lost = np.mean(aligned > AGREES) < (WELL_ALIGNED if moved else SAME_VIEW)
        return Pose(alignment, moved, bool(lost))

    def motion_in(self, pose: Pose, size: tuple[int, int]) -> Matrix:
        """The pose's motion in pixels of a frame of this size; 3 x 3."""
        if pose.motion is None:
            return np.eye(3)
        return np.vstack([pose.motion.scaled(*np.divide(size, self.size)).matrix, [0, 0, 1]])
