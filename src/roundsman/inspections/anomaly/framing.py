"""From a picture to what the networks are shown: resized, aligned, and with what is not inspected painted over."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import LOCAL
from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_rgb
from roundsman.geometry import Box, Layout
from roundsman.inspections.modelfile import stored_box, stored_number, stored_size
from roundsman.limits import MAX_SURFACE_PATCHES, MAX_WORKING_SIDE
from roundsman.vision.pose import PoseFinder
from roundsman.vision.registration import Aligner, Alignment

Size = tuple[int, int]
Mask = NDArray[np.bool_]

PATCH = LOCAL.stride
LEAST_PATCHES_A_SIDE = 2
ASPECT_TOLERANCE = 0.1
LEAST_DETAIL = 0.75  # of the working size, or of the taught size if that is smaller
# A fixture lets a part move this much. More is a misplaced part, which must not be put back.
MOST_SHIFT, MOST_TURN_DEG, LEAST_MATCH = 0.08, 6.0, 0.5
LEAST_COVER = 0.3  # of a patch, for it to belong to a zone
STILL = Alignment(np.eye(2, 3), 1.0)


class Placement(StrEnum):
    """How the parts lie in the pictures."""

    FIXTURE = "fixture"  # always at one place, but for a little play
    LOOSE = "loose"  # rigid, and anywhere: each is found and turned as the reference lies
    VARIED = "varied"  # each of another form, in pictures of one shape
    SURFACE = "surface"  # no outline to go by, in pictures of any shape


def wrong_shape(size: Size, taught: Size) -> str | None:
    if abs(size[0] * taught[1] / (size[1] * taught[0]) - 1) <= ASPECT_TOLERANCE:
        return None
    return (
        f"at {size[0]} x {size[1]} its aspect ratio is over {ASPECT_TOLERANCE:.0%} from that of the taught pictures "
        f"({taught[0]} x {taught[1]})"
    )


def in_patches(size: Sequence[float], scale: float) -> Size:
    """A scaled size, rounded to whole patches."""
    width, height = (PATCH * max(LEAST_PATCHES_A_SIDE, round(length * scale / PATCH)) for length in size)
    return width, height


@dataclass(frozen=True, eq=False)
class Canvas:
    """A layout at one working size."""

    layout: Layout
    size: Size

    @property
    def grid(self) -> Size:
        """Columns and rows of patches."""
        return self.size[0] // PATCH, self.size[1] // PATCH

    @cached_property
    def zone_pixels(self) -> list[Mask]:
        return list(self.layout.masks(*self.size).values())

    @cached_property
    def zone_patches(self) -> list[Mask]:
        """Each zone's patches; never none."""
        covers = [cv2.resize(mask.astype("f4"), self.grid, interpolation=cv2.INTER_AREA) for mask in self.zone_pixels]
        return [cover >= min(LEAST_COVER, cover.max()) for cover in covers]

    @cached_property
    def ignored(self) -> Pixels:
        """One pixel wider, since resizing smears what is ignored into its neighbours."""
        return cast(Pixels, cv2.dilate(self.layout.ignored_mask(*self.size).view(np.uint8), np.ones((3, 3), np.uint8)))

    @cached_property
    def unwatched(self) -> Pixels:
        """Attention reaches across the picture, so what lies well outside every zone must not be seen either."""
        near = cv2.dilate(np.any(self.zone_pixels, axis=0).view(np.uint8), np.ones((2 * PATCH + 1,) * 2, np.uint8))
        return np.asarray((near == 0) | self.ignored, np.uint8)


canvas_of = lru_cache(maxsize=16)(Canvas)


@dataclass(frozen=True, eq=False)
class Framed:
    """One picture, ready for the networks."""

    source: Pixels  # as it came
    pixels: Pixels  # RGB, at the canvas's size, and painted over where `hidden`
    bare: Pixels  # the same, not painted over
    hidden: Pixels
    canvas: Canvas
    part: Box | None  # in patches: where the part is, if the model looks for that
    moved: Alignment = STILL  # from the canvas to the resized picture
    seen: Mask | None = None  # of a loose part: the patches that show an inspected place of its picture

    @property
    def window(self) -> Box:
        """Where the costly network looks."""
        return self.part or Box(0, 0, *self.canvas.grid)

    @cached_property
    def zones(self) -> list[Mask]:
        """The patches that are scored for each zone."""
        return self.canvas.zone_patches if self.seen is None else [self.seen]

    @cached_property
    def zone_pixels(self) -> list[Mask]:
        return self.canvas.zone_pixels if self.seen is None else [self.seen.repeat(PATCH, 0).repeat(PATCH, 1)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Framing:
    layout: Layout
    placement: Placement
    reference: Pixels  # a typical good picture, RGB, at its working size
    taught_size: Size  # of a typical picture
    window: Box | None = None  # in patches; None for the whole picture
    part: Box | None = None  # where a loose part lies in the reference
    most_turn_deg: float = MOST_TURN_DEG
    mixed_sizes: bool = False  # whether the taught pictures were cut to many sizes, and so are all at one scale
    as_format_1: bool = False  # which shrank and painted over more simply, and must score as it did

    @property
    def size(self) -> Size:
        """The working size of a typical picture."""
        return self.reference.shape[1], self.reference.shape[0]

    @property
    def aligns(self) -> bool:
        return self.placement in (Placement.FIXTURE, Placement.LOOSE)

    @property
    def window_patches(self) -> int:
        return self.window.area if self.window else self.size[0] * self.size[1] // PATCH**2

    @property
    def window_share(self) -> float:
        return self.window_patches * PATCH**2 / (self.size[0] * self.size[1])

    def working_size(self, size: Size) -> Size:
        """The whole view at another resolution is brought to the usual size; another cut of it keeps its scale."""
        if self.placement is not Placement.SURFACE or not (self.mixed_sizes or wrong_shape(size, self.taught_size)):
            return self.size
        return in_patches(size, float(np.sqrt(np.prod(self.size) / np.prod(self.taught_size))))

    def objection(self, size: Size) -> str | None:
        """Why a picture of this size cannot be judged, if it cannot."""
        if self.placement is not Placement.SURFACE and (cause := wrong_shape(size, self.taught_size)):
            return cause
        width, height = self.working_size(size)
        if width * height > MAX_SURFACE_PATCHES * PATCH**2:
            return f"at {size[0]} x {size[1]} the picture is too large to inspect at the taught scale; cut it in pieces"
        enlarged = max(1.0, self.size[0] / self.taught_size[0])
        if enlarged * size[0] < LEAST_DETAIL * width or enlarged * size[1] < LEAST_DETAIL * height:
            return f"at {size[0]} x {size[1]} the picture is too small to show a flaw"
        return None

    def resized(self, pixels: Pixels) -> Pixels:
        width, height = self.working_size((pixels.shape[1], pixels.shape[0]))
        if self.as_format_1 or self.placement is Placement.FIXTURE or pixels.shape[1] <= width:
            return to_rgb(resize(pixels, width, height))
        # Each pixel is the mean of all that it covers, or a weave would show a moire that shifts with each picture.
        near = resize(pixels, 4 * width, 4 * height) if pixels.shape[1] > 4 * width else pixels
        return to_rgb(cast(Pixels, cv2.resize(near, (width, height), interpolation=cv2.INTER_AREA)))

    def frame(self, pixels: Pixels) -> Framed:
        shown = self.resized(pixels)
        canvas = canvas_of(self.layout, (shown.shape[1], shown.shape[0]))
        if self.placement is Placement.LOOSE:
            return self._turned_upright(pixels, shown, canvas)
        moved, hidden = self._play(shown) if self.aligns else STILL, canvas.unwatched
        if moved is not STILL:
            # Moving at twice the size keeps the sharpness the same for a whole-pixel and a half-pixel shift.
            doubled, (width, height) = moved.matrix.copy(), self.size
            doubled[:, 2] = 2 * doubled[:, 2] + 0.5 - 0.5 * doubled[:, :2].sum(axis=1)
            shown = to_rgb(resize(Alignment(doubled, 1).undo(resize(pixels, 2 * width, 2 * height)), width, height))
            # An ignored area may be a serial number, which moves with the part, or a clock, which does not.
            flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
            unseen = cv2.warpAffine(canvas.ignored, moved.matrix, self.size, flags=flags, borderValue=(1,))
            hidden = hidden | cast(Pixels, unseen)
        return Framed(pixels, self._painted_over(shown, hidden), shown, hidden, canvas, self.window, moved)

    def as_it_is(self, shown: Pixels) -> Framed:
        """A picture of the usual working size, neither moved nor painted over."""
        canvas = canvas_of(self.layout, self.size)
        return Framed(shown, shown, shown, canvas.unwatched, canvas, self.window)

    def _play(self, shown: Pixels) -> Alignment:
        found = self.aligner.align(shown)
        return found if within_play(found, self.size) else STILL

    def _turned_upright(self, source: Pixels, shown: Pixels, canvas: Canvas) -> Framed:
        """What the turn brings in from past the picture's edge is a smooth continuation of that edge.

        It is scored only where the part should be, so that a part which is cut off by that edge does not pass.
        """
        shown = self._painted_over(shown, canvas.unwatched)
        moved = self._finder.align(shown)
        if abs(moved.turn_deg) > self.most_turn_deg:
            moved = STILL
        rimmed = cv2.blur(shown, (PATCH + 1, PATCH + 1))
        rimmed[2:-2, 2:-2] = shown[2:-2, 2:-2]
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        upright: Any = cv2.warpAffine(rimmed, moved.matrix, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        middles = (np.indices(canvas.grid[::-1])[::-1].transpose(1, 2, 0) + 0.5) * PATCH
        sources = middles @ moved.matrix[:, :2].T + moved.matrix[:, 2]
        columns, rows = np.clip(sources, 0, np.subtract(self.size, 1)).astype(int).transpose(2, 0, 1)
        seen = ((sources >= 0) & (sources < self.size)).all(axis=2) & (canvas.ignored[rows, columns] == 0)
        seen[Box.around(np.reshape(self._part, (2, 2)) / PATCH).slices] = True
        hidden = cv2.warpAffine(
            canvas.unwatched, moved.matrix, self.size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        )
        return Framed(source, upright, upright, cast(Pixels, hidden), canvas, self.window, moved, seen)

    def _painted_over(self, shown: Pixels, hidden: Pixels) -> Pixels:
        if not hidden.any():
            return shown
        filler = resize(self._filler, shown.shape[1], shown.shape[0])
        if not self.as_format_1:  # by the median, so that the filler follows the light, and neither a flaw nor clutter
            ratios = (shown[::8, ::8] + np.float32(1)) / (filler[::8, ::8] + np.float32(1))
            lit = cv2.transform(filler, np.diag(np.median(ratios.reshape(-1, 3), axis=0)))
        else:
            seen = 1 - hidden
            lit = cv2.convertScaleAbs(filler, alpha=sum(cv2.mean(shown, seen)) / max(sum(cv2.mean(filler, seen)), 1))
        return cast(Pixels, cv2.copyTo(lit, hidden, shown.copy()))

    @cached_property
    def aligner(self) -> Aligner:
        ignored = canvas_of(self.layout, self.size).ignored
        return Aligner(self.reference, mask=ignored == 0 if self.layout.ignored else None)

    @property
    def _part(self) -> Box:
        return (self.part or Box(0, 0, *self.size)).within(Box(0, 0, *self.size))

    @cached_property
    def _finder(self) -> PoseFinder:
        return PoseFinder(self.reference, self._part, self.most_turn_deg)

    @cached_property
    def _filler(self) -> Pixels:
        if self.placement is Placement.FIXTURE:
            return self.reference
        if self.placement is Placement.LOOSE:
            return np.full_like(self.reference, np.median(self.reference, axis=(0, 1)))
        return cast(Pixels, cv2.blur(self.reference, (4 * PATCH, 4 * PATCH)))

    def to_settings(self) -> dict[str, Any]:
        names = "placement", "taught_size", "window", "part", "most_turn_deg", "mixed_sizes", "as_format_1"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], layout: Layout, reference: Pixels) -> Framing:
        stored_size(reference.shape[:2], MAX_WORKING_SIDE**2)
        window, part = (settings[name] and stored_box(settings[name]) for name in ("window", "part"))
        return cls(
            layout=layout,
            placement=Placement(settings["placement"]),
            reference=reference,
            taught_size=stored_size(settings["taught_size"]),
            window=window,
            part=part,
            most_turn_deg=stored_number(settings["most_turn_deg"], 0, 180),
            mixed_sizes=bool(settings["mixed_sizes"]),
            as_format_1=bool(settings["as_format_1"]),
        )


def within_play(found: Alignment, size: Size) -> bool:
    """Whether a part sits in its fixture."""
    near = found.shift_px(*size) <= MOST_SHIFT * max(size) and abs(found.turn_deg) <= MOST_TURN_DEG
    return near and found.match >= LEAST_MATCH
