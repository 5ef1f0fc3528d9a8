"""Builds the dry floor from teaching frames in which people walk, lights change, and a puddle may have slipped in."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from roundsman.errors import RoundsmanError
from roundsman.frames.frame import Pixels
from roundsman.inspections.leak.floor import OTHER_LIGHTING, Floor, Look, lighting_gap, steadied
from roundsman.inspections.leak.puddles import SMALLEST_CELLS, grown
from roundsman.inspections.leak.reader import COVERED, DRY, Reader
from roundsman.inspections.leak.view import CELL, Mask, View
from roundsman.vision.landmarks import Landmarks

MOST_LOOKS = 4
FEWEST_FOR_A_LOOK = 3  # a median of fewer keeps whoever walks through them
MOST_BLOCKED = 0.08  # a long recording may have this share of frames in which something fills the view
MOST_RIVALS = 10  # for the emptiest frame; each is set against every other
# A doubtful spot stays in the median: leaving it out would make one frame's flaws the standard for all others.
SURELY_NOT_DRY, PLAIN_TO_SEE = 0.15, 0.1
SURELY_WET = 0.95  # a frame is left out only on more proof than an alarm needs


@dataclass(frozen=True, eq=False)
class Shot:
    """What teaching keeps of a frame."""

    name: str
    cut: Pixels
    overview: Pixels


def steady(view: View, landmarks: Landmarks, shot: Shot) -> Shot | None:
    """A shot moved onto the view of `landmarks`; None if it is of another view."""
    pose = landmarks.locate(shot.overview)
    if pose.lost or pose.moved:
        return None
    if pose.motion is None:
        return shot
    cut, _ = steadied(view, shot.cut, landmarks.motion_in(pose, view.size), view.size)
    return replace(shot, cut=cut, overview=pose.motion.undo(shot.overview))


def one_view(view: View, shots: list[Shot]) -> tuple[list[Shot], list[Shot]]:
    """The shots, aligned, and the few that are blocked. Raises if they are of several views."""
    sample = shots[:: max(1, len(shots) // 10)]
    marks = [Landmarks(shot.overview) for shot in sample]
    kinship = [sum(float(mark.agreement(other.overview).sum()) for other in sample) for mark in marks]
    anchor = int(np.argmax([total / max(1, mark.tiles) for total, mark in zip(kinship, marks, strict=True)]))
    aligned = [steady(view, marks[anchor], shot) for shot in shots]
    strays = [shot for shot, moved in zip(shots, aligned, strict=True) if moved is None]
    if len(strays) > MOST_BLOCKED * len(shots):
        others = f" (nor do {len(strays) - 1} more)" if strays[1:] else ""
        raise RoundsmanError(
            f"{strays[0].name}: does not show the same view as {sample[anchor].name}{others}; "
            "teach one model for each fixed camera, and leave out frames in which it is blocked"
        )
    return [shot for shot in aligned if shot is not None], strays


def _median(pictures: list[Pixels], left_out: list[Mask] | None = None) -> Pixels:
    """The median of pictures brought to one exposure, without the pixels that are `left_out` of each."""
    stack = np.stack(pictures).astype(np.float32) + 1
    sample = stack[:, ::4, ::4]
    stack *= np.median(np.median(sample, axis=0) / sample, axis=(1, 2), keepdims=True)
    skipped = np.zeros(stack.shape[:3], np.bool_) if left_out is None else np.stack(left_out)
    stack[skipped] = np.inf
    stack.sort(axis=0)
    counts = np.isfinite(stack).sum(axis=0, keepdims=True)
    low, high = (np.take_along_axis(stack, rank, axis=0)[0] for rank in ((counts - 1) // 2, counts // 2))
    return np.asarray(np.clip((low + high) / 2 - 0.5, 0, 255), np.uint8)


def _added(reader: Reader, cut: Pixels, dry: Pixels) -> Mask:
    """The cells of `cut` with something on them that `dry` lacks, or its shadow. What only `dry` has does not count."""
    reading = reader.read(cut, dry)
    contrast = cv2.blur(reading.contrast, (3, 3))
    added = (reader.chances(reading)[DRY] < SURELY_NOT_DRY) & (np.linalg.norm(contrast, axis=2) > PLAIN_TO_SEE)
    shaded = contrast[..., 0] < -PLAIN_TO_SEE
    return np.asarray(added | shaded if added.sum() >= SMALLEST_CELLS else added)


def _look(reader: Reader, shots: list[Shot]) -> Look:
    """A median of bare floor. A plain one would keep whoever stood still for half of the frames."""
    sample = [shot.cut for shot in shots[:: -(-len(shots) // MOST_RIVALS)]]
    added = np.array([[0 if cut is dry else _added(reader, cut, dry).sum() for dry in sample] for cut in sample])
    emptiest = sample[int(np.argmin(added.sum(axis=1) - added.sum(axis=0)))]
    left_out = [
        grown(_added(reader, shot.cut, emptiest), 3).repeat(CELL, 0).repeat(CELL, 1) & (shot.cut is not emptiest)
        for shot in shots
    ]
    return Look(_median([shot.cut for shot in shots], left_out), Landmarks(_median([s.overview for s in shots])))


def build(view: View, reader: Reader, shots: list[Shot]) -> Floor:
    """One look for each lighting that enough of the shots share."""
    gaps = np.zeros((len(shots), len(shots)))
    for i, j in zip(*np.triu_indices(len(shots), 1), strict=True):
        gaps[i, j] = gaps[j, i] = lighting_gap(shots[i].cut, shots[j].cut)
    left, looks = np.ones(len(shots), np.bool_), list[Look]()
    while left.any() and len(looks) < MOST_LOOKS:
        alike = (gaps < OTHER_LIGHTING) & left & left[:, None]
        group = alike[np.argmax(alike.sum(axis=1))]
        if group.sum() < FEWEST_FOR_A_LOOK and not looks:  # each is lit differently, so all have a say
            group = left & (gaps[np.argmax(group)] < 1)
        elif group.sum() < FEWEST_FOR_A_LOOK and gaps[np.argmax(group), ~left].min() < 1:
            left &= ~group  # too few, unless they are all there is of night mode or of day
            continue
        looks.append(_look(reader, [shot for shot, member in zip(shots, group, strict=True) if member]))
        left = left & ~group
    return Floor(view, tuple(looks), reader)


def wet_among(floor: Floor, shots: list[Shot]) -> list[Shot]:
    """The shots that show a puddle which the floor built from them all does not have."""
    wet = []
    for shot in shots:
        sighting = floor.sight_cut(shot.cut)
        beside_somebody = grown(sighting.chances[COVERED] > 0.5, 3)
        if any(p.score >= SURELY_WET and not (p.mask & beside_somebody).any() for p in sighting.puddles):
            wet.append(shot)
    return wet if len(wet) < len(shots) else []
