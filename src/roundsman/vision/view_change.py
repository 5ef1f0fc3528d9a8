"""A camera's usual view, learnt from its first frames, and how a later frame differs from it."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.vision.detail import GRID, Floats
from roundsman.vision.registration import BLACK_OFFSET, MOST_DRIFT
from roundsman.vision.signature import THUMBNAIL, TILES, Glance
from roundsman.vision.visibility import LEAST_KEPT

Tiles = NDArray[np.bool_]

RIM = np.pad(np.zeros((GRID[1] - 2, GRID[0] - 2), bool), 1, constant_values=True)
FIXED_RIM = 0.4  # the share of the rim that must have landmarks. A part in the middle says nothing of the camera
FEWEST_LANDMARKS = 6  # where no parts come and go
SURELY_SAME = 0.85  # of the landmarks: with so many in place, nothing more is looked into
LOST = 0.3  # of the landmarks. People, puddles and other light leave more than this
FOUND_ELSEWHERE = (0.45, 0.2)  # a shift must explain this share of them, and this much more than no shift does
FLAT = 0.4  # of the usual contrast
BARE = 0.5  # of the least texture. Clean steel varies down to 0.7, and a cover leaves about 0.3 of that
OTHER_LIGHT = 0.65  # a passing frame with fewer landmarks in place is worth keeping as a further look
MOST_LOOKS = 4
SMOOTHER = 0.75  # of the usual grain. A large, soft defect lowers the sharpness too, but leaves the grain
# A backdrop, in the logarithm of brightness: how plain it is, how it may differ in shading, and in exposure.
BACKDROP = (0.025, 0.08, 0.4)


class Change(StrEnum):
    COVERED = "the camera is covered or fogged"
    BLURRED = "the picture is blurred; the lens is out of focus, wet or dirty"
    MOVED = "the camera has moved"
    OTHER = "the view is not the usual one; the camera was turned, or something stands in front of it"


@dataclass(frozen=True, eq=False)
class UsualView:
    """The first look and the sharpness are never changed, so a fault that creeps in is never learnt."""

    sharpness: float
    grain: float
    looks: tuple[Glance, ...]  # the view in different light; none if it is not a fixed one
    landmarks: Tiles  # the tiles that stayed the same while learning
    most_travel: float  # MOST_DRIFT, or twice the travel that was seen while learning
    texture: float  # the least that was seen

    @classmethod
    def learn(cls, glances: Sequence[Glance], *, of_parts: bool) -> UsualView:
        first = max(glances, key=lambda each: sum(map(each.likeness, glances)))  # the one with nobody in the way
        usual, signatures = first.signature, [each.signature for each in glances]
        aligned = [
            (shifted, by) if shifted.likeness(usual) > each.likeness(usual) else (each, 0.0)
            for each in signatures
            for shifted, by in [each.shifted_onto(usual)]
        ]
        landmarks = usual.marked & (np.sum([usual.alike(each) for each, _ in aligned], axis=0) >= len(glances) - 1)
        low, middle = np.quantile([each.sharpness for each in glances], (0, 0.5))
        looks = (
            (first,)
            if (landmarks[RIM].mean() >= FIXED_RIM if of_parts else landmarks.sum() >= FEWEST_LANDMARKS)
            else ()
        )
        grain = round(min(each.grain for each in glances), 1)
        play = max(by for _, by in aligned)
        most_travel, texture = round(max(MOST_DRIFT, 2 * play), 3), round(min(each.texture for each in glances), 4)
        return cls(round(float(low + middle) / 2, 3), grain, looks, landmarks, most_travel, texture)

    def is_bare(self, glance: Glance) -> bool:
        """Whether a view with no landmarks has lost the texture of its parts: they are absent, or it is covered."""
        return not self.looks and glance.texture < min(BARE * self.texture, TILES.least_contrast)

    def change_in(self, glance: Glance, *, of_parts: bool) -> Change | None:
        blurred = Change.BLURRED if glance.sharpness < LEAST_KEPT * self.sharpness else None
        if not self.looks:
            return blurred if glance.grain < SMOOTHER * self.grain else None
        look = max(self.looks, key=lambda each: self._share(each.signature.alike(glance.signature)))
        usual, seen = look.signature, glance.signature
        before = usual.alike(seen)
        if self._share(before) >= SURELY_SAME or (of_parts and _same_backdrop(look, glance)):
            return blurred
        shifted, by = seen.shifted_onto(usual)
        after = usual.alike(shifted)
        share = self._share(after)
        # Where the whole picture shifted from one part to the next, it is the parts' places that it shows.
        loose = of_parts and self.most_travel > MOST_DRIFT
        if by <= self.most_travel or loose:
            before |= after
        elif share >= max(FOUND_ELSEWHERE[0], self._share(before) + FOUND_ELSEWHERE[1]) and self._share(
            after & RIM
        ) > self._share(before & RIM):
            return blurred or Change.MOVED
        if self._share(before) >= LOST:
            return blurred
        flat = np.median(seen.contrast[self.landmarks] / (usual.contrast[self.landmarks] + 1e-6)) < FLAT
        return Change.COVERED if flat else blurred or (None if loose else Change.OTHER)

    def with_look(self, glance: Glance) -> UsualView:
        """Keeps a frame that shows the first look's view, whole and sharp, in a light that is new."""
        seen = glance.signature
        shares = [self._share(look.signature.alike(seen)) for look in self.looks]
        if not shares or max(shares) >= OTHER_LIGHT or shares[0] < LOST:
            return self
        whole = self._share(seen.marked) >= SURELY_SAME and glance.sharpness >= SURELY_SAME * self.sharpness
        if not whole or seen.shifted_onto(self.looks[0].signature)[1] > MOST_DRIFT / 4:
            return self
        return replace(self, looks=(self.looks[0], *self.looks[1:][2 - MOST_LOOKS :], glance))

    def to_json(self) -> dict[str, Any]:
        return {
            "sharpness": self.sharpness,
            "grain": self.grain,
            "looks": [base64.b64encode(zlib.compress(look.thumbnail.tobytes())).decode() for look in self.looks],
            "landmarks": np.packbits(self.landmarks).tobytes().hex(),
            "most_travel": self.most_travel,
            "texture": self.texture,
        }

    @classmethod
    def from_json(cls, state: Mapping[str, Any]) -> UsualView:
        thumbnails = [np.frombuffer(zlib.decompress(base64.b64decode(look)), np.uint8) for look in state["looks"]]
        landmarks = np.unpackbits(np.frombuffer(bytes.fromhex(state["landmarks"]), np.uint8)).reshape(RIM.shape) > 0
        looks = tuple(Glance.of(each.reshape(THUMBNAIL[::-1])) for each in thumbnails)
        # Version 0.1 kept a share of the thumbnail's width, which is 0.8 of its diagonal.
        most_travel = float(state["most_travel"]) if "most_travel" in state else round(0.8 * state["most_shift"], 3)
        texture = float(state.get("texture", 0))
        return cls(float(state["sharpness"]), float(state["grain"]), looks, landmarks, most_travel, texture)

    def _share(self, tiles: Tiles) -> float:
        return np.count_nonzero(tiles & self.landmarks) / np.count_nonzero(self.landmarks)


def shows_view_of(first: Glance, later: Glance) -> bool:
    """For when one frame is all that is known of a view. Its boldest tiles stand for landmarks, as noise is faint."""
    usual, seen = first.signature, later.signature
    boldest = usual.contrast >= first.texture
    return any(usual.alike(each)[boldest].mean() >= LOST for each in (seen, seen.shifted_onto(usual)[0]))


def _same_backdrop(look: Glance, glance: Glance) -> bool:
    """Whether the view is of a part before a plain backdrop, which is still there: then only the part has changed."""
    usual = _border(look)
    change = _border(glance) - usual
    exposure = np.median(change)
    unevenness, shading = np.quantile(np.abs([usual - np.roll(usual, 2), change - exposure]), 0.95, axis=1)
    return bool(np.less((unevenness, shading, abs(exposure)), BACKDROP).all())


def _border(glance: Glance) -> Floats:
    """The logarithm of the brightness, once round the picture's very edge."""
    each = glance.thumbnail
    ring = np.concatenate([each[1], each[:, -2], each[-2, ::-1], each[::-1, 1]])
    return np.log(ring.astype(np.float32) + BLACK_OFFSET)
