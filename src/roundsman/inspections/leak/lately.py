"""A second opinion under lighting that was not taught, where faint water is lost among the changes of light.

The frame is also set against the first clear frame under this lighting. That can only add puddles: all that the
taught floor shows still counts, so whatever this frame held is not thereby taken for dry.
"""

from dataclasses import replace

import cv2
import numpy as np

from roundsman.frames.frame import Pixels
from roundsman.inspections.leak.floor import OTHER_LIGHTING, Floor, Sighting, lighting_gap
from roundsman.inspections.leak.puddles import candidates, grown, union
from roundsman.inspections.leak.reader import COVERED

SAME_LIGHTING = 0.025  # as `lighting_gap` measures it; sensor noise gives about 0.01
SURE = 0.9  # over the usual threshold, since one frame is a noisier reference than a median
# As the sun moves, the edge of every shadow does. A puddle counts here only if little else has changed.
CHANGED, MOST_CHANGED = 0.06, 0.03


class Lately:
    """Remembers one frame, for as long as its lighting lasts."""

    def __init__(self, floor: Floor) -> None:
        self._floor = floor
        self._cut: Pixels | None = None

    def review(self, sighting: Sighting, *, all_clear: bool) -> Sighting:
        """`sighting`, with any further puddles. `all_clear` says that no puddle is being followed."""
        cut, watched = sighting.cut, sighting.watched
        if sighting.doubts:
            return sighting
        if self._cut is None or lighting_gap(cut, self._cut) > SAME_LIGHTING:
            clear = all_clear and not sighting.puddles
            self._cut = cut if clear and lighting_gap(cut, sighting.dry) > OTHER_LIGHTING else None
            return sighting
        reading = self._floor.reader.read(cut, self._cut)
        chances = self._floor.reader.chances(reading)
        seen = candidates(reading, chances, watched)
        explained = grown(union(seen, watched) | (chances[COVERED] > 0.5), 3)
        changed = np.abs(cv2.blur(reading.contrast[..., 0], (3, 3))) > CHANGED
        if np.mean((changed & ~explained)[watched]) > MOST_CHANGED:
            self._cut = cut if all_clear and not seen and not sighting.puddles else self._cut
            return sighting
        sure = union(sighting.puddles, watched)
        found = [puddle for puddle in seen if puddle.score >= SURE and not (puddle.mask & sure).any()]
        kept = [old for old in sighting.candidates if not any((old.mask & new.mask).any() for new in found)]
        return replace(sighting, reading=reading, candidates=kept + found)
