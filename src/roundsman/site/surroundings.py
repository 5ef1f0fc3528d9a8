"""Whether a frame shows one view or another, going by what surrounds the thing that is inspected.

Two identical dials differ only in their surroundings, perhaps only in a label. So pictures are compared place by place,
by their local detail, and between two views only the places where those two differ have a say.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, resize, to_grey

Floats = NDArray[np.float32]
Places = NDArray[np.bool_]

SIDE = 192  # views are compared at this size, which is what a gauge model keeps of its scene
WINDOW = (7, 7)  # a place is compared together with this much around it
STEP = 2  # pixels from one place to the next
CAPTION_SHARE = 0.08  # at the top and the bottom, where cameras burn in a clock and the name of the preset asked for
PLAY = 0.06  # of the picture's longer side: how far a head's aim may be out
LEAST_DETAIL = 0.02  # in logarithms of brightness; noise and JPEG blocks leave less
SAME, DIFFERENT = (
    0.6,
    0.7,
)  # the correlation of a frame with its view is above the first; of two views, below the second
MARGIN = 0.2  # by which a place must correlate better with one view to speak for it
LEAST_PLACES = 12  # fewer may be a fly or a glint
MANY_PLACES = 200  # so many that their absence says something too
LEAST_SHOWN = 0.45  # of a view's landmarks, and of those that set it apart from another
LEAST_AGREED = 0.7  # of the landmarks of either
MOST_STRANGE, MOST_STRANGE_IF_PLAIN = 0.4, 0.1  # of a view: new detail in more than this is not a shadow
MOST_DISSENT = 0.3  # places that speak for the other view, as a share of those that speak for this one


@dataclass(frozen=True, eq=False)
class Look:
    """A picture's local detail, which the lighting hardly changes."""

    detail: Floats

    @classmethod
    def of(cls, pixels: Pixels, size: tuple[int, int]) -> Look:
        light = np.log(to_grey(resize(pixels, *size)) + np.float32(16))
        return cls(cast(Floats, cv2.GaussianBlur(light, (0, 0), 0.8) - cv2.blur(light, (7, 7))))

    @cached_property
    def contrast(self) -> Floats:
        return np.asarray(np.sqrt(np.maximum(_by_place(self.detail * self.detail), 0)), np.float32)

    @property
    def marked(self) -> Places:
        return self.contrast > LEAST_DETAIL

    def correlation(self, other: Look) -> Floats:
        return np.asarray(_by_place(self.detail * other.detail) / (self.contrast * other.contrast + 1e-6), np.float32)

    def moved(self, matrix: Floats) -> Look:
        """What comes in from beyond the picture's edge is NaN, so it compares as neither alike nor unlike."""
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, self.detail.shape[::-1]
        return Look(cast(Floats, cv2.warpAffine(self.detail, matrix, size, flags=flags, borderValue=(np.nan,))))


@dataclass(frozen=True, eq=False)
class Scene:
    """A known view: small and grey, with the pixels that may be trusted to stay as they are."""

    grey: Pixels
    steady: NDArray[np.bool_]
    subject: NDArray[np.bool_] | None = None  # what a look-alike would show too, such as a gauge's case

    @property
    def size(self) -> tuple[int, int]:
        return self.grey.shape[1], self.grey.shape[0]

    @cached_property
    def look(self) -> Look:
        return Look.of(self.grey, self.size)

    @cached_property
    def places(self) -> Places:
        steady, caption = self.steady.astype(np.float32), round(CAPTION_SHARE * len(self.grey))
        steady[:caption] = steady[len(steady) - caption :] = 0
        return _by_place(steady) > 0.99

    def aim(self, look: Look, play: float = PLAY) -> Floats:
        """The small shift, turn and zoom that lay a look on this one. A larger one is another view."""
        reach = min(round(play * max(self.size)), (min(self.size) - 1) // 3)
        own, seen = (np.tanh(each.detail / np.float32(4 * LEAST_DETAIL)) for each in (self.look, look))
        padded = cv2.copyMakeBorder(seen, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(padded, own, cv2.TM_CCORR))[3]
        shift = np.array([[1, 0, x - reach], [0, 1, y - reach]], np.float32)
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
        try:
            found = cv2.findTransformECC(own, seen, shift.copy(), cv2.MOTION_AFFINE, stop)[1]
        except cv2.error:
            return shift
        return cast(Floats, found) if np.abs(found - shift)[:, :2].max() < PLAY else shift

    def laid_on(self, pixels: Pixels) -> Look:
        look = Look.of(pixels, self.size)
        return look.moved(self.aim(look))

    def is_shown_by(self, seen: Look) -> bool:
        """Whether its landmarks are there, or their negatives: what is dark by day may be bright by infrared."""
        places = self._around(seen)
        landmarks, alike = places & self.look.marked, np.abs(self.look.correlation(seen)) > SAME
        strange = (places & ~alike & (seen.contrast > 2 * np.maximum(self.look.contrast, LEAST_DETAIL / 2))).sum()
        if landmarks.sum() < MANY_PLACES:
            return bool(strange <= MOST_STRANGE_IF_PLAIN * places.sum())
        return bool(alike[landmarks].mean() >= LEAST_SHOWN and strange <= MOST_STRANGE * places.sum())

    def agrees_with(self, seen: Look) -> bool:
        """Stricter, for visits soon after one another: a look-alike has much in common with it, but not so much."""
        either = self._around(seen) & (self.look.marked | seen.marked)
        return bool((self.look.correlation(seen) > SAME)[either].sum() >= LEAST_AGREED * either.sum())

    def _around(self, seen: Look) -> Places:
        places = self.places & np.isfinite(seen.contrast)
        return places if self.subject is None else places & (_by_place(self.subject.astype(np.float32)) == 0)

    def kept_by(self, seen: Look) -> Scene:
        """Without the landmarks that have changed, such as swaying wires and passing people."""
        changed = (self.look.marked | seen.marked) & (np.abs(self.look.correlation(seen)) < SAME)
        spread = cv2.resize(changed.astype(np.uint8), self.size, interpolation=cv2.INTER_NEAREST)
        return Scene(self.grey, self.steady & (spread == 0), self.subject)


@dataclass(frozen=True, eq=False)
class Contrast:
    """Where a view differs from one other."""

    own: Scene
    other: Scene
    matrix: Floats  # lays the other on it
    own_marks: Places
    other_marks: Places

    @classmethod
    def between(cls, own: Scene, other: Scene) -> Contrast:
        look = Look.of(other.grey, own.size)
        matrix = own.aim(look, 2 * PLAY)
        laid = look.moved(matrix)
        steady = Look(resize(other.steady.astype(np.float32), *own.size)).moved(matrix).detail
        differ = own.places & (_by_place(steady) > 0.99) & (own.look.correlation(laid) < DIFFERENT)
        # The fainter of two would be seen in the other's place too, if only as noise.
        own_marks = differ & own.look.marked & (own.look.contrast > laid.contrast / 2)
        return cls(own, other, matrix, own_marks, differ & laid.marked & (laid.contrast > own.look.contrast / 2))

    @property
    def is_telling(self) -> bool:
        """A shadow at teaching can give a view a few marks, so it takes many for their absence to be evidence."""
        return bool(self.own_marks.sum() >= LEAST_PLACES or self.other_marks.sum() >= MANY_PLACES)

    def votes(self, seen: Look) -> tuple[int, int]:
        """How many places of a frame, laid on the own view, speak for it, and how many for the other."""
        other = Look.of(self.other.grey, self.own.size).moved(self.matrix)
        as_own, as_other = self.own.look.correlation(seen), other.correlation(seen)
        for_own = self.own_marks & (as_own > SAME) & (as_own > as_other + MARGIN)
        for_other = self.other_marks & (as_other > SAME) & (as_other > as_own + MARGIN)
        return int(for_own.sum()), int(for_other.sum())

    def favours_own(self, seen: Look) -> bool:
        for_own, for_other = self.votes(seen)
        in_sight = np.isfinite(seen.contrast)
        own_marks, other_marks = (int((marks & in_sight).sum()) for marks in (self.own_marks, self.other_marks))
        if for_own >= max(LEAST_PLACES / 2, LEAST_SHOWN * own_marks) and for_other <= MOST_DISSENT * for_own:
            return True
        return other_marks >= max(MANY_PLACES, 2 * own_marks) and for_other <= MOST_DISSENT**2 * other_marks


def _by_place(values: Floats) -> Floats:
    """Not `cv2.blur`, whose running sums would carry a NaN on."""
    across, down = (np.full(side, 1 / side, np.float32) for side in WINDOW)
    return cast(Floats, cv2.sepFilter2D(values, -1, across, down)[STEP // 2 :: STEP, STEP // 2 :: STEP])
