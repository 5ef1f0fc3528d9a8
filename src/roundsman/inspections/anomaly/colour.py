"""The colours of good parts, and how far a picture's lie from them once exposure and white balance are allowed for.

Distances are in CIELAB, with lightness weighted down, since shading moves that most.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Pixels, resize
from roundsman.inspections.anomaly.framing import PATCH, Framed, Mask
from roundsman.metrics.whitening import Floats, squared_distances

CELLS_A_PATCH = 3
LIGHTNESS_WEIGHT = 0.7
QUANTILES = np.linspace(0.1, 0.9, 9)
MOST_EXPOSURE, MOST_CAST = 0.2, 0.06  # the drift that is allowed for, in natural logarithms: 0.2 is about 20%
CLIPPED, BLACK = 250, 4  # grey levels; the second keeps the logarithm of black finite
LEAST_DISTANCE = 4.0  # less than this is no more than the width of the bins
BIN = 3.0  # colours are counted in bins this wide
MOST_SHADES = 400  # of a zone's palette; wider bins are used where it would have more
SAME_SHADE = 6.0
LEAST_SUPPORT = 0.2  # good parts must show a shade over this share of the area that it covers in the picture
FLAW_CELLS = np.ones((CELLS_A_PATCH,) * 2, np.uint8)  # less is an edge or a glint, and the other scorers' business


class Cells(NamedTuple):
    """A whole picture in cells smaller than a patch. Those that are not inspected still show the light's drift."""

    rgb: Pixels
    inspected: Mask

    @classmethod
    def of(cls, framed: Framed) -> Cells:
        size = [CELLS_A_PATCH * side for side in framed.canvas.grid]
        hidden = cv2.dilate(framed.hidden, np.ones((PATCH // CELLS_A_PATCH + 2,) * 2, np.uint8))
        return cls(resize(framed.bare, *size), cv2.resize(hidden, size, interpolation=cv2.INTER_NEAREST_EXACT) == 0)

    def within(self, patches: Mask) -> Mask:
        return patches.repeat(CELLS_A_PATCH, axis=0).repeat(CELLS_A_PATCH, axis=1) & self.inspected


@dataclass(frozen=True, eq=False)
class Palette:
    """Each zone's shades with their areas; and for aligned parts, the range of colour at each place."""

    levels: Floats  # see `_levels`
    shades: Floats  # zone, the three coordinates, and the share of the zone's area
    ranges: Floats | None  # least and most x rows x columns x coordinates

    @classmethod
    def learn(cls, pictures: Sequence[Cells], zones: Sequence[Sequence[Mask]], *, aligned: bool) -> Palette:
        """From each good picture's cells, and its zones' patches."""
        levels = np.median([_levels(cells.rgb, aligned) for cells in pictures], axis=0).astype(np.float32)
        colours, shades = [_colours(cells.rgb, levels, aligned) for cells in pictures], []
        for zone, masks in enumerate(zip(*zones, strict=True)):
            inside = (cells.within(mask) for cells, mask in zip(pictures, masks, strict=True))
            means, areas, _ = _counted(np.concatenate([each[at] for each, at in zip(colours, inside, strict=True)]))
            shades.append(np.column_stack([np.full(len(areas), zone), means, areas]))
        ranges, near = None, np.ones((2 * CELLS_A_PATCH - 1,) * 2, np.uint8)
        if aligned:
            least, most = cv2.erode(np.min(colours, axis=0), near), cv2.dilate(np.max(colours, axis=0), near)
            ranges = np.array([least, most], np.float32)
        return cls(levels, np.vstack(shades).astype(np.float32), ranges)

    def distances(self, cells: Cells, zones: Sequence[Mask]) -> tuple[Floats, Floats | None]:
        """For each patch, how far it is from its zone's shades; and for aligned parts, from those of its place."""
        colours = _colours(cells.rgb, self.levels, self.ranges is not None)
        strange = np.zeros(colours.shape[:2], np.float32)
        for zone, inside in enumerate(map(cells.within, zones)):
            if inside.any() and zone in self.shades[:, 0]:
                strange[inside] = np.maximum(strange[inside], self._strangeness(colours[inside], zone))
        if self.ranges is None:
            return _by_patch(strange), None
        misplaced = np.linalg.norm(colours - np.clip(colours, *self.ranges), axis=2) * cells.inspected
        return _by_patch(strange), _by_patch(misplaced)

    def _strangeness(self, colours: Floats, zone: int) -> Floats:
        """How far one must go from each colour to find as much of it in good parts.

        The nearest shade alone would not do: a part painted in the colour of a good part's shadow would pass.
        """
        means, areas, members = _counted(colours)
        needed = LEAST_SUPPORT * ((squared_distances(means, means) < SAME_SHADE**2) @ areas)
        known = self.shades[self.shades[:, 0] == zone]
        gaps = squared_distances(means, known[:, 1:4])
        order = gaps.argsort(axis=1)
        enough = (known[:, 4][order].cumsum(axis=1) >= needed[:, None]).argmax(axis=1)
        shades = np.arange(len(means))
        return np.asarray(np.sqrt(gaps[shades, order[shades, enough]])[members])

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {f"{prefix}/{name}": array for name, array in vars(self).items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Palette | None:
        """None if no palette is stored under that prefix."""
        if f"{prefix}/shades" not in arrays:
            return None
        return cls(arrays[f"{prefix}/levels"], arrays[f"{prefix}/shades"], arrays.get(f"{prefix}/ranges"))


def _levels(cells: Pixels, aligned: bool) -> Floats:
    """Log brightness in each channel: at each patch of an aligned picture, and at QUANTILES of any other."""
    if aligned:
        chosen = cells[1::CELLS_A_PATCH, 1::CELLS_A_PATCH].reshape(-1, 3)
    else:
        chosen = np.sort(cells.reshape(-1, 3), axis=0, kind="stable")[(QUANTILES * cells[..., 0].size).astype(int)]
    return np.asarray(np.log(chosen + np.float32(BLACK)))


def _colours(cells: Pixels, usual: Floats, aligned: bool) -> Floats:
    """A drift moves all of the picture's levels alike, where another paint moves only some, or moves them further."""
    levels = _levels(cells, aligned)
    unclipped = (np.maximum(levels, usual) < np.log(CLIPPED + BLACK)).all(axis=1)
    drift = np.median((levels - usual)[unclipped], axis=0) if unclipped.any() else np.zeros(3)
    exposure = drift.mean()
    drift = np.clip(exposure, -MOST_EXPOSURE, MOST_EXPOSURE) + np.clip(drift - exposure, -MOST_CAST, MOST_CAST)
    steady = cells * np.exp(-drift)
    # A clipped channel was at least that bright, and is taken to be as near the usual white as that allows.
    steady = np.minimum(np.where(cells >= CLIPPED, np.maximum(steady, np.exp(usual.max(axis=0)) - BLACK), steady), 255)
    lab = cv2.cvtColor(steady.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    return np.asarray(lab * np.array([LIGHTNESS_WEIGHT, 1, 1], np.float32))


def _by_patch(gaps: Floats) -> Floats:
    solid = cv2.dilate(cv2.morphologyEx(gaps, cv2.MORPH_OPEN, FLAW_CELLS), FLAW_CELLS)
    return np.maximum(solid[CELLS_A_PATCH // 2 :: CELLS_A_PATCH, CELLS_A_PATCH // 2 :: CELLS_A_PATCH], LEAST_DISTANCE)


def _counted(colours: Floats) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """The mean of each occupied bin, its share of the colours, and each colour's bin."""
    width = BIN
    while True:
        keys = np.rint(colours / width).astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
        _, members, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if len(counts) <= MOST_SHADES:
            means = np.column_stack([np.bincount(members, each) for each in colours.T]) / counts[:, None]
            return means.astype(np.float32), (counts / len(colours)).astype(np.float32), members
        width *= 1.3
