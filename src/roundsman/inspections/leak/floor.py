"""The taught floor, and what one frame shows of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from roundsman.frames import Frame
from roundsman.frames.frame import Pixels, resize, to_grey
from roundsman.inspections.leak import compare, puddles
from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.doubts import (
    COLOUR_DRIFT,
    DIMMED,
    EVEN_DARKENING,
    FLOODED,
    OTHER_COLOUR,
    TINTED,
    Hues,
    darkened_alone,
    darkening,
    has_surroundings,
    tint,
)
from roundsman.inspections.leak.pools import may_be_flooded, with_pools
from roundsman.inspections.leak.puddles import Puddle
from roundsman.inspections.leak.reader import COVERED, Reader, Reading
from roundsman.inspections.leak.view import STRIDE, Mask, View
from roundsman.vision.detail import Detail, tile_means
from roundsman.vision.landmarks import UNMOVED, Landmarks, Pose
from roundsman.vision.quality import unusable
from roundsman.vision.registration import Matrix
from roundsman.vision.visibility import Texture, Visibility

# Under this grey level, water changes a floor by two or three levels, which compression wipes out.
DARK_LEVEL = 20
WHITE_LEVEL = 251
OTHER_LIGHTING = 0.06  # a gap in log brightness that exposure alone does not leave
LEAST_DETAIL = 0.5  # of the size that the floor is worked on at
WITHIN_STAIN = 0.8  # of a patch
MOST_UNSEEN = 0.3  # of a zone; a person or a pallet takes less, and the rest of the floor can still pass

MOVED = "the camera has moved; turn it back, or teach the new view"
LOST = "the view is not the taught one: the camera has moved, or something blocks it"


class Light(NamedTuple):
    """How the whole floor differs from the taught one: by its light, or by a flood that has no edge in view."""

    darkening: float = 0.0  # only where the view is all floor
    tint: float = 0.0


AS_TAUGHT = Light()


@dataclass(frozen=True, eq=False)
class Sighting:
    """What one frame shows. Maps are in the taught view, wherever the camera has swayed to."""

    placement: Matrix  # from the maps to the frame
    reading: Reading
    chances: Floats
    unseen: Mask  # covered, too dark, washed out or out of view
    candidates: list[Puddle]
    scores: dict[str | None, float]  # by zone
    doubts: dict[str | None, str]  # why a zone cannot pass
    cut: Pixels
    dry: Pixels  # what it was set against
    grey: bool
    moved: bool
    watched: Mask
    light: Light = AS_TAUGHT

    @cached_property
    def change(self) -> Floats:
        """The map of the frame against the dry floor, with any change of exposure left in."""
        return self.reading.colour - compare.opponent(resize(self.dry, *self.watched.shape[::-1]))

    @cached_property
    def puddles(self) -> list[Puddle]:
        return [puddle for puddle in self.candidates if puddle.score >= puddles.THRESHOLD]


@dataclass(frozen=True, eq=False)
class Look:
    """The dry floor under one lighting."""

    cut: Pixels
    landmarks: Landmarks

    @cached_property
    def detail(self) -> Detail:
        return _detail(self.cut)

    @cached_property
    def hues(self) -> Hues:
        return Hues.of(self.cut)


def _detail(cut: Pixels) -> Detail:
    return Detail.of(cut, (cut.shape[1] // STRIDE, cut.shape[0] // STRIDE))


def lighting_gap(cut: Pixels, other: Pixels) -> float:
    """How unlike two cuts are lit, exposure aside. It is a median, so people in them count for little."""
    small, other_small = (resize(each, cut.shape[1] // 8, cut.shape[0] // 8) for each in (cut, other))
    now, before = compare.matched(small, other_small)
    other_mode = compare.is_grey(cut) != compare.is_grey(other)
    return float(np.quantile(np.abs(now - before)[..., 0], 0.6)) + other_mode


def steadied(view: View, cut: Pixels, motion: Matrix, size: tuple[int, int]) -> tuple[Pixels, Mask]:
    """A cut moved back onto the taught view, and the cells that the camera's motion has taken out of it."""
    placement = view.placement(view.cut_size, size)
    matrix = (np.linalg.inv(placement) @ motion @ placement)[:2]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(cut, matrix, view.cut_size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(np.ones(cut.shape[:2], np.uint8), matrix, view.cut_size, flags=cv2.WARP_INVERSE_MAP)
    return np.asarray(moved, np.uint8), np.asarray(inside[::2, ::2] == 0)


@dataclass(frozen=True, eq=False)
class Floor:
    view: View
    looks: tuple[Look, ...]
    reader: Reader = field(default_factory=Reader.shipped)
    stains: Mask | None = None  # places that looked wet in several of the dry frames
    dimmest: float = 0.0  # the most `darkening` among the dry frames

    def sight(self, frame: Frame, cut: Pixels | None = None, *, dusk: Light = AS_TAUGHT) -> Sighting | str:
        """What a frame shows of the floor, or why it shows nothing.

        `cut` saves cutting it again. `dusk` is a change that is known to be the light's.
        """
        if frame.width < LEAST_DETAIL * self.view.cut_size[0] * self.view.size[0] / self.view.box.width:
            return "at {} x {} the picture is too small to show a puddle".format(*frame.size)
        if not self.view.has_shape_of(frame.size):
            return "the picture is {} x {}, not the shape of the taught {} x {}".format(*frame.size, *self.view.size)
        if fault := unusable(frame.pixels):
            return fault
        cut = self.view.cut(frame.pixels) if cut is None else cut
        look = self.nearest_look(cut)
        landmarks = look.landmarks
        seen = to_grey(resize(frame.pixels, *landmarks.size))
        pose = landmarks.locate(seen)
        if pose.lost:
            dark = np.median(to_grey(cut)) < DARK_LEVEL
            return "the floor is too dark" if dark else LOST
        sighting = self.sight_cut(cut, pose, frame.size)
        seen = seen if pose.motion is None else pose.motion.undo(seen)
        sighting = self._with_visibility(sighting, look, seen, frame.size)
        if sighting.puddles and not self.view.layout.zones[1:]:  # it fails whatever else is in doubt
            return sighting
        light, floor = self._light(sighting.cut, seen, landmarks.taught), self._in_overview
        if darkened_alone(seen, landmarks.taught, floor):
            doubt = FLOODED
        elif light.darkening > max(self.dimmest, dusk.darkening) + EVEN_DARKENING:
            doubt = DIMMED
        elif light.tint > max(OTHER_COLOUR, dusk.tint + COLOUR_DRIFT):
            doubt = TINTED
        else:
            return replace(sighting, light=light)
        return replace(sighting, light=light, doubts=dict.fromkeys(self.view.zones, doubt) | sighting.doubts)

    def _light(self, cut: Pixels, seen: Pixels, taught: Pixels) -> Light:
        darker = darkening(seen, taught, self._in_overview) if self.fills_view else 0.0
        hues = Hues.of(cut)
        tints = (tint(hues, look.hues, self.view.watched, fills_view=self.fills_view) for look in self.looks)
        return Light(darker, min(tints))

    def _with_visibility(self, sighting: Sighting, look: Look, seen: Pixels, size: tuple[int, int]) -> Sighting:
        """With a doubt on each zone that fog or blur hides, and such places unseen, so that no leak seems to dry."""
        view, dry = self.view, look.detail
        if (shown := view.box_in(size)).width < view.cut_size[0]:  # a camera's smaller stream is not blurred
            dry = _detail(resize(resize(look.cut, shown.width, shown.height), *view.cut_size))
        visible, grid = Visibility.between(dry, _detail(sighting.cut)), (dry.level.shape[1], dry.level.shape[0])
        # A floor too plain to tell is answered for by what is around it, and failing that by the whole view.
        around = (
            visible if visible.can_tell() else Visibility.between(Detail.of(look.landmarks.taught), Detail.of(seen))
        )
        wet = puddles.union(sighting.puddles, view.watched)
        unseen, doubts = sighting.unseen, {}
        for name, zone in view.zones.items():
            tiles = tile_means(zone & ~wet, grid) > 0.5
            if doubt := visible.doubt(tiles) if visible.can_tell(tiles) else around.doubt():
                doubts[name], unseen = doubt, unseen | (zone & ~wet)
        return replace(sighting, doubts=doubts | sighting.doubts, unseen=unseen)

    @cached_property
    def fills_view(self) -> bool:
        """Whether a flood could cover all that is in view, and so look like dimmer light."""
        floor = self._in_overview
        return bool(floor.any()) and not any(has_surroundings(look.landmarks.taught, floor) for look in self.looks)

    def with_dimmest(self, cuts_and_overviews: Iterable[tuple[Pixels, Pixels]]) -> "Floor":
        """This floor, knowing how dim its dry frames were."""
        if not self.fills_view:
            return self
        taught = ((seen, self.nearest_look(cut).landmarks.taught) for cut, seen in cuts_and_overviews)
        return replace(self, dimmest=max(0.0, *(darkening(*pair, self._in_overview) for pair in taught)))

    @cached_property
    def _in_overview(self) -> Mask:
        return self.view.layout.mask(*self.looks[0].landmarks.size)

    def nearest_look(self, cut: Pixels) -> Look:
        return min(self.looks, key=lambda look: lighting_gap(cut, look.cut)) if self.looks[1:] else self.looks[0]

    def read(self, cut: Pixels) -> Reading:
        return self.reader.read(cut, self.nearest_look(cut).cut)

    def sight_cut(self, cut: Pixels, pose: Pose = UNMOVED, size: tuple[int, int] | None = None) -> Sighting:
        view, look = self.view, self.nearest_look(cut)
        dry, size = look.cut, size or view.size
        motion, outside = look.landmarks.motion_in(pose, size), np.zeros_like(view.watched)
        if pose.motion is not None:
            cut, outside = steadied(view, cut, motion, size)
        reading = self.reader.read(cut, dry)
        chances = with_pools(self.reader.chances(reading), self.reader, reading, cut, dry)
        blind = self._blind(cut, dry)
        lit = ~puddles.grown(outside, 2 if pose.moved else 0)
        if np.mean(blind["too dark"][view.watched]) > 0.9:  # what little shows is noise
            lit = np.zeros_like(lit)
        found = puddles.candidates(reading, chances, view.watched & lit)
        if self.stains is not None:  # a leak onto one shows as soon as it spreads past it
            found = [puddle for puddle in found if self.stains[puddle.mask].mean() < WITHIN_STAIN]
        wet = puddles.union([puddle for puddle in found if puddle.score >= puddles.THRESHOLD], lit)
        level = np.ascontiguousarray(reading.colour[..., 0])
        texture = Texture.between(level - reading.contrast[..., 0], level)
        causes = {**blind, "hidden": (chances[COVERED] > 0.5) | outside | texture.veiled(view.watched)}
        unseen = np.any(list(causes.values()), axis=0) & ~wet
        flooded = not wet.any() and may_be_flooded(reading, dry, view.watched)
        scores, doubts = {}, {}
        for name, zone in view.zones.items():
            inside = [puddle.score for puddle in found if (puddle.mask & zone).any()]
            scores[name] = max(inside) if inside else puddles.background_score(chances, zone & lit)
            share = unseen[zone].mean()
            if pose.moved:
                doubts[name] = MOVED
            elif share > MOST_UNSEEN:
                cause = max(causes, key=lambda cause: np.count_nonzero(causes[cause] & zone))
                doubts[name] = f"{share:.0%} of {f'zone {name!r}' if name else 'the floor'} is {cause}"
            elif flooded:
                doubts[name] = FLOODED
        placement = motion @ view.placement(view.map_size, size)
        grey = compare.is_grey(cut)
        return Sighting(
            placement, reading, chances, unseen, found, scores, doubts, cut, dry, grey, pose.moved, view.watched
        )

    def _blind(self, cut: Pixels, dry: Pixels) -> dict[str, Mask]:
        """Cells that the light has put beyond reading. What was black or white when taught is simply not floor."""
        now, before = (cv2.blur(resize(to_grey(each), *self.view.map_size), (3, 3)) for each in (cut, dry))
        watched = self.view.watched
        return {
            "too dark": (now < DARK_LEVEL) & ((before > 1.5 * DARK_LEVEL) | (np.mean(now[watched] < DARK_LEVEL) > 0.7)),
            "washed out": (now > WHITE_LEVEL) & (before < WHITE_LEVEL - 10),
        }
