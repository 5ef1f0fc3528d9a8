"""Finding out from the good pictures how their parts lie, and so at what size and where to look."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from roundsman.datasets.examples import Example, Examples
from roundsman.errors import RoundsmanError
from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_grey, to_rgb
from roundsman.geometry import Box, Layout
from roundsman.inspections.anomaly.framing import (
    MOST_TURN_DEG,
    PATCH,
    Framing,
    Placement,
    Size,
    canvas_of,
    in_patches,
    within_play,
    wrong_shape,
)
from roundsman.limits import MAX_PATCHES
from roundsman.progress import in_parallel
from roundsman.vision.pose import PoseFinder, part_box, part_outline, squaring_up
from roundsman.vision.registration import Alignment

# The part's working size, as the side of a square of the same area: it is shrunk by this much, within these bounds.
SHRINK, LEAST_SIDE, MOST_SIDE = 3.2, 266, 700
SAMPLED, SURVEY_SIDE = 16, 384
MIXED_SHARE = 0.15  # of the pictures: if more are of another shape than the usual one, those are no mistakes
RIGID_MATCH, LOOSE_MATCH = 0.75, 0.65  # parts that match this well once aligned gain from being aligned
RUNNING_SHARE = 0.8  # of a strip's coarse detail is the same all along it
OUTLINED_SHARE = 0.6  # of the pictures must show a part's outline, or they are of a surface
AGREEING = 0.85  # of the sampled pictures; the rest may be bad parts among the good
ANY_TURN_DEG, TURN_MARGIN = 45, 1.5  # parts seen to turn further than this may lie any way round
WINDOW_MARGIN = 0.04  # of the part's long side
LEAST_WINDOW, MOST_WINDOW = 0.15, 0.75  # of the picture: a smaller part is not enlarged further, a larger gains nothing
PLAIN_GRAIN = 1.2  # grey levels; a backdrop with more may be the very surface that is to be inspected


def of_usual_shape(items: Sequence[Example]) -> Size | None:
    """The size of a picture of the usual shape, or None if they come in many."""
    sizes = sorted((item.size for item in items), key=lambda size: size[0] / size[1])
    usual = sizes[len(sizes) // 2]
    return usual if np.mean([wrong_shape(size, usual) is not None for size in sizes]) <= MIXED_SHARE else None


def choose_framing(good: Examples, layout: Layout, resolution: int | None) -> Framing:
    sampled = good.evenly(SAMPLED)
    if of_usual_shape(good.items) is None:
        item = min(sampled.items, key=lambda each: abs(np.prod(each.size) - np.prod(good.usual_size)))
        typical = good.frame_of(item).pixels
        plan = Framing(
            layout=layout, placement=Placement.SURFACE, reference=typical, taught_size=item.size, mixed_sizes=True
        )
        return _at_working_size(plan, typical, None, resolution)

    size = in_patches(good.usual_size, SURVEY_SIDE / np.sqrt(np.prod(good.usual_size)))
    pictures = list(in_parallel(lambda frame: to_rgb(resize(frame.pixels, *size)), sampled.frames()))
    thumbnails = np.array([resize(picture, 64, 64) for picture in pictures], np.float32)
    number = int(((thumbnails - np.median(thumbnails, axis=0)) ** 2).sum(axis=(1, 2, 3)).argmin())
    plan = Framing(
        layout=layout, placement=Placement.SURFACE, reference=pictures.pop(number), taught_size=good.usual_size
    )
    typical = good.frame_of(sampled.items[number]).pixels
    outlined = np.mean([box is not None for box in in_parallel(part_box, pictures)]) >= OUTLINED_SHARE
    if not outlined and _runs_on(plan.reference):
        return _at_working_size(plan, typical, None, resolution)

    fits = list(in_parallel(plan.aligner.align, pictures))
    rigid = np.median([each.match for each in fits]) >= RIGID_MATCH
    in_fixture = rigid and np.mean([within_play(each, size) for each in fits]) >= AGREEING
    # Zones are drawn on the picture and not on the part, so only a fixture's play may move them.
    # A repeating pattern matches at many shifts too, but moving it would take some of it out of sight.
    if outlined and not in_fixture and not layout.zones and (loose := _as_loose(plan, pictures)):
        return _at_working_size(*loose, resolution)
    if not rigid:
        plan = replace(plan, placement=Placement.VARIED if outlined else Placement.SURFACE)
        return _at_working_size(plan, typical, None, resolution)
    if layout.zones:
        part: Box | None = Box.around(np.vstack([zone.outline(*size) for zone in layout.zones]))
    elif (part := _common_box(plan.reference, pictures, fits)) and not _plain_around(plan.reference, part):
        part = None
    return _at_working_size(replace(plan, placement=Placement.FIXTURE), typical, part, resolution)


def _runs_on(picture: Pixels) -> bool:
    """Whether a picture is much the same all along one way, as a strip is. Its edges match, but fix no place."""
    light = np.log(to_grey(resize(picture, 64, 64)) + np.float32(16))
    detail = light - cv2.blur(light, (11, 11))
    return any(detail.mean(axis=axis).var() > RUNNING_SHARE * detail.var() for axis in (0, 1))


def _as_loose(plan: Framing, pictures: Sequence[Pixels]) -> tuple[Framing, Pixels, Box | None] | None:
    """If the parts match once moved and turned: the plan, its reference, and the box that the parts fill."""
    middle, reference, outline = np.array(plan.size) / 2, plan.reference, part_outline(plan.reference)
    sought = Box.around(middle + np.array([[-0.7], [0.7]]) * middle.min() if outline is None else outline)
    fits = list(in_parallel(PoseFinder(reference, sought).align, pictures))
    if np.mean([each.match >= LOOSE_MATCH for each in fits]) < AGREEING:
        return None
    turn_deg = max(abs(each.turn_deg) for each in fits if each.match >= LOOSE_MATCH)
    most_turn_deg = 180 if turn_deg > ANY_TURN_DEG else TURN_MARGIN * turn_deg + MOST_TURN_DEG
    if outline is not None:
        square = squaring_up(outline, plan.size, turn=turn_deg > ANY_TURN_DEG)
        reference, sought = square.undo(reference), Box.around((outline - square.matrix[:, 2]) @ square.matrix[:, :2])
        fits = [Alignment(each.matrix @ np.vstack([square.matrix, [0, 0, 1]]), each.match) for each in fits]
    plan = replace(plan, placement=Placement.LOOSE, part=sought, most_turn_deg=most_turn_deg)
    return plan, reference, None if outline is None else _common_box(reference, pictures, fits)


def _common_box(reference: Pixels, pictures: Sequence[Pixels], fits: Sequence[Alignment]) -> Box | None:
    """The box that holds nearly all of the parts, once they are aligned with the reference."""
    aligned = [reference, *(each.undo(picture) for picture, each in zip(pictures, fits, strict=True))]
    boxes = np.array([box for box in map(part_box, aligned) if box])
    if len(boxes) < AGREEING * len(aligned):
        return None
    return Box.around(np.array([np.quantile(boxes[:, :2], 0.25, axis=0), np.quantile(boxes[:, 2:], 0.75, axis=0)]))


def _plain_around(picture: Pixels, part: Box) -> bool:
    grey = to_grey(picture).astype(np.float32)
    grain = np.abs(cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 3))
    outside = np.ones(grey.shape, np.bool_)
    outside[part.slices] = False
    return bool(outside.any() and np.median(grain[outside]) < PLAIN_GRAIN)


def _at_working_size(plan: Framing, typical: Pixels, part: Box | None, resolution: int | None) -> Framing:
    """The plan, from the size that it was surveyed at to the one that gives `part` its share of patches."""
    corners = np.array([(0.0, 0.0), (1.0, 1.0)])
    if part:
        margin = WINDOW_MARGIN * max(part.width, part.height)
        around = np.clip((np.reshape(part, (2, 2)) + np.array([[-margin], [margin]])) / plan.size, 0, 1)
        corners = around if np.prod(around[1] - around[0]) <= MOST_WINDOW else corners
    size = working_size(plan.taught_size, resolution, max(LEAST_WINDOW, float(np.prod(corners[1] - corners[0]))))
    canvas = canvas_of(plan.layout, size)
    for zone, pixels in zip(plan.layout.zones, canvas.zone_pixels, strict=False):
        if not pixels.any():
            raise RoundsmanError(f"the ignored areas cover all of zone '{zone.name}'")
    window = Box.around(corners * canvas.grid)
    return replace(
        plan,
        reference=to_rgb(resize(typical, *size)),
        window=None if window == (0, 0, *canvas.grid) else window,
        part=plan.part and Box.around(np.reshape(plan.part, (2, 2)) / plan.size * size),
    )


def working_size(size: Size, resolution: int | None, part_share: float = 1.0) -> Size:
    """The size to work at, for pictures of which the part covers `part_share`."""
    side = float(np.sqrt(size[0] * size[1]))
    if resolution is None:
        part_side = side * part_share**0.5
        scale = np.clip(part_side / SHRINK, LEAST_SIDE, MOST_SIDE) / part_side
        scale = min(scale, max(1.0, LEAST_SIDE / side), (0.95 * MAX_PATCHES) ** 0.5 * PATCH / side)
        return in_patches(size, scale)
    width, height = in_patches(size, resolution / max(size))
    if resolution < 8 * PATCH or width * height > MAX_PATCHES * PATCH**2:
        most = int(max(size) / side * np.sqrt(MAX_PATCHES) - 1) * PATCH
        raise RoundsmanError(f"for these pictures the resolution runs from {8 * PATCH} to {most}; got {resolution}")
    return width, height
