"""Whether a frame shows one view or another, going by what surrounds the thing that is inspected.

Two identical dials differ only in their surroundings, perhaps only in a label. So pictures are compared place by place,
by their local detail, and between two views only the places where those two differ have a say.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from roundsman.frames.frame import Pixels, resize, to_grey
from roundsman.vision.detail import Mask
from roundsman.vision.registration import MOST_PLAY, Alignment, Motion, register
from roundsman.vision.signature import ALIKE, Places, ViewSignature

SIDE = 192  # views are compared at this size, which is what a gauge model keeps of its scene
CAPTION_SHARE = 0.08  # at the top and the bottom, where cameras burn in a clock and the name of the preset asked for
LEAST_DETAIL = 0.02  # in logarithms of brightness; noise and JPEG blocks leave less
PLACES = Places(7, 2, 7, LEAST_DETAIL)  # small and overlapping, so that one digit of a label has places of its own
DIFFERENT = 0.7  # where two views differ, their correlation is below this
MARGIN = 0.2  # by which a place must correlate better with one view to speak for it
LEAST_PLACES = 12  # fewer may be a fly or a glint
MANY_PLACES = 200  # so many that their absence says something too
LEAST_SHOWN = 0.45  # of a view's landmarks, and of those that set it apart from another
LEAST_AGREED = 0.7  # of the landmarks of either
MOST_STRANGE, MOST_STRANGE_IF_PLAIN = 0.4, 0.1  # of a view: new detail in more than this is not a shadow
MOST_DISSENT = 0.3  # places that speak for the other view, as a share of those that speak for this one


def look_of(pixels: Pixels, size: tuple[int, int]) -> ViewSignature:
    return ViewSignature.of(to_grey(resize(pixels, *size)), PLACES)


@dataclass(frozen=True, eq=False)
class Scene:
    """A known view: small and grey, with the pixels that may be trusted to stay as they are."""

    grey: Pixels
    steady: Mask
    subject: Mask | None = None  # what a look-alike would show too, such as a gauge's case

    @property
    def size(self) -> tuple[int, int]:
        return self.grey.shape[1], self.grey.shape[0]

    @cached_property
    def look(self) -> ViewSignature:
        return look_of(self.grey, self.size)

    @cached_property
    def places(self) -> Mask:
        steady, caption = self.steady.astype(np.float32), round(CAPTION_SHARE * len(self.grey))
        steady[:caption] = steady[len(steady) - caption :] = 0
        return PLACES.means(steady) > 0.99

    def aim(self, look: ViewSignature, play: float = MOST_PLAY) -> Alignment:
        """The small shift, turn and zoom that lay a look on this one. A larger one is another view."""
        reach = min(round(play * math.hypot(*self.size)), (min(self.size) - 1) // 3)
        own, seen = (each.levelled(4 * LEAST_DETAIL) for each in (self.look, look))
        return register(own, seen, Motion.AFFINE, reach_px=reach)

    def laid_on(self, pixels: Pixels) -> ViewSignature:
        look = look_of(pixels, self.size)
        return look.moved(self.aim(look))

    def is_shown_by(self, seen: ViewSignature) -> bool:
        """Whether its landmarks are there, or their negatives: what is dark by day may be bright by infrared."""
        places = self._around(seen)
        landmarks, alike = places & self.look.marked, self.look.alike(seen)
        strange = (places & ~alike & (seen.contrast > 2 * np.maximum(self.look.contrast, LEAST_DETAIL / 2))).sum()
        if landmarks.sum() < MANY_PLACES:
            return bool(strange <= MOST_STRANGE_IF_PLAIN * places.sum())
        return bool(alike[landmarks].mean() >= LEAST_SHOWN and strange <= MOST_STRANGE * places.sum())

    def agrees_with(self, seen: ViewSignature) -> bool:
        """Stricter, for visits soon after one another: a look-alike has much in common with it, but not so much."""
        either = self._around(seen) & (self.look.marked | seen.marked)
        return bool((self.look.correlation(seen) > ALIKE)[either].sum() >= LEAST_AGREED * either.sum())

    def _around(self, seen: ViewSignature) -> Mask:
        places = self.places & np.isfinite(seen.contrast)
        return places if self.subject is None else places & (PLACES.means(self.subject) == 0)

    def kept_by(self, seen: ViewSignature) -> Scene:
        """Without the landmarks that have changed, such as swaying wires and passing people."""
        changed = (self.look.marked | seen.marked) & (np.abs(self.look.correlation(seen)) < ALIKE)
        spread = cv2.resize(changed.astype(np.uint8), self.size, interpolation=cv2.INTER_NEAREST)
        return Scene(self.grey, self.steady & (spread == 0), self.subject)


@dataclass(frozen=True, eq=False)
class Contrast:
    """Where a view differs from one other."""

    own: Scene
    other: Scene
    alignment: Alignment  # lays the other on it
    own_marks: Mask
    other_marks: Mask

    @classmethod
    def between(cls, own: Scene, other: Scene) -> Contrast:
        look = look_of(other.grey, own.size)
        alignment = own.aim(look, 2 * MOST_PLAY)
        laid = look.moved(alignment)
        steady = alignment.undo(resize(other.steady.astype(np.float32), *own.size), np.nan)
        differ = own.places & (PLACES.means(steady) > 0.99) & (own.look.correlation(laid) < DIFFERENT)
        # The fainter of two would be seen in the other's place too, if only as noise.
        own_marks = differ & own.look.marked & (own.look.contrast > laid.contrast / 2)
        return cls(own, other, alignment, own_marks, differ & laid.marked & (laid.contrast > own.look.contrast / 2))

    @property
    def is_telling(self) -> bool:
        """A shadow at teaching can give a view a few marks, so it takes many for their absence to be evidence."""
        return bool(self.own_marks.sum() >= LEAST_PLACES or self.other_marks.sum() >= MANY_PLACES)

    def votes(self, seen: ViewSignature) -> tuple[int, int]:
        """How many places of a frame, laid on the own view, speak for it, and how many for the other."""
        other = look_of(self.other.grey, self.own.size).moved(self.alignment)
        as_own, as_other = self.own.look.correlation(seen), other.correlation(seen)
        for_own = self.own_marks & (as_own > ALIKE) & (as_own > as_other + MARGIN)
        for_other = self.other_marks & (as_other > ALIKE) & (as_other > as_own + MARGIN)
        return int(for_own.sum()), int(for_other.sum())

    def favours_own(self, seen: ViewSignature) -> bool:
        for_own, for_other = self.votes(seen)
        in_sight = np.isfinite(seen.contrast)
        own_marks, other_marks = (int((marks & in_sight).sum()) for marks in (self.own_marks, self.other_marks))
        if for_own >= max(LEAST_PLACES / 2, LEAST_SHOWN * own_marks) and for_other <= MOST_DISSENT * for_own:
            return True
        return other_marks >= max(MANY_PLACES, 2 * own_marks) and for_other <= MOST_DISSENT**2 * other_marks
