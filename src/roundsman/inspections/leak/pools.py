"""Pools too wide for the network to see across, found by reading the floor again from three times as far.

From afar a shadow's edge looks as sharp as a puddle's, so each pool's edge is then checked up close.
"""

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, resize
from roundsman.inspections.leak.compare import Floats, opponent
from roundsman.inspections.leak.puddles import OUTLINE_CHANCE, grown, patches, rim_agreement
from roundsman.inspections.leak.reader import DRY, WET, Reader, Reading
from roundsman.inspections.leak.view import STRIDE, Mask

DISTANCE = 3
SMALLEST_POOL = 1200  # cells, about a tenth of the floor; the first reading does well up to twice that
# The step in contrast within one cell of the edge, against that within four. A penumbra gives about a third.
SHARP = 0.6
FAINTEST_EDGE = 0.05
NEW = 1.5  # times the dry floor's own step there: lamps switching make edges only where surfaces already meet
LEAST_AGREEMENT = 0.35  # lower than a puddle's: an outline drawn from afar strays from the true edge
EDGED = 0.6  # of the rim
FLOOD_SHARE, FLOOD_DARKENING = 0.3, 0.12  # of the floor, and in log brightness against the rest


def _step(plane: Floats, cells: int) -> Floats:
    """The range of values within some cells of each."""
    return np.asarray(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((2 * cells + 1,) * 2, np.uint8)), np.float32)


def _has_own_edge(mask: Mask, reading: Reading) -> bool:
    """Whether most of a patch's rim is a sharp step that the dry floor does not have."""
    rim = grown(mask, 1) & ~mask
    if not rim.any() or grown(rim, 4).all():
        return False
    direction = reading.contrast[mask].mean(axis=0) - reading.contrast[grown(mask, 5) & ~mask].mean(axis=0)
    direction /= np.linalg.norm(direction) + 1e-6
    change, dry = reading.contrast @ direction, (reading.colour - reading.contrast) @ direction
    near = _step(change, 1)
    sharp = (near > FAINTEST_EDGE) & (near > SHARP * _step(change, 4)) & (near > NEW * _step(dry, 1))
    edged = grown(sharp, 2)[rim].mean() > EDGED and sharp[rim].mean() > 2 * sharp[~grown(rim, 4)].mean()
    return bool(edged and rim_agreement(mask, reading, ~mask) > LEAST_AGREEMENT)


def may_be_flooded(reading: Reading, dry: Pixels, watched: Mask) -> bool:
    """Whether much of the floor has darkened behind a sharp new edge.

    The network sets a patch against the floor around it, so it takes a patch this wide for the light.
    """
    change = np.asarray(cv2.blur(np.ascontiguousarray(reading.contrast[..., 0]), (3, 3)), np.float32)
    low, high = np.quantile(change[::2, ::2], (FLOOD_SHARE / 2, 0.9))
    if high - low < FLOOD_DARKENING:
        return False
    # Beside a patch of sun the floor is darker too, but no darker than it was taught.
    dimmed = reading.colour[..., 0] - opponent(resize(dry, *watched.shape[::-1]))[..., 0] < -FLOOD_DARKENING / 2
    darkened = patches(dimmed & (change < (low + high) / 2))
    return any(mask[watched].mean() > FLOOD_SHARE and _has_own_edge(mask, reading) for mask in darkened)


def with_pools(chances: Floats, reader: Reader, reading: Reading, cut: Pixels, dry: Pixels) -> Floats:
    """`chances`, with any wide pool made wet."""
    size = [STRIDE * max(2, round(side / DISTANCE / STRIDE)) for side in cut.shape[1::-1]]
    afar = reader.chances(reader.read(resize(cut, *size), resize(dry, *size)))
    wet = cv2.resize(afar[WET], chances.shape[:0:-1])
    if np.count_nonzero(wet > OUTLINE_CHANCE) < SMALLEST_POOL:
        return chances
    for mask in patches(wet > OUTLINE_CHANCE):
        if mask.sum() >= SMALLEST_POOL and _has_own_edge(mask, reading):
            surer = np.maximum(chances[WET, mask], wet[mask])
            chances[:, mask] = 0
            chances[WET, mask], chances[DRY, mask] = surer, 1 - surer
    return chances
