"""Photographs simulated dials: perspective, case, needle, shadow, glass and camera, with exact truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from roundsman.scenes.dial import RED, Colour, Dial, Floats, Needle, pick, tint
from roundsman.scenes.dial_backdrop import blotches
from roundsman.scenes.dial_face import FACE_EXTENT, Pixels, bundled_fonts, circle, fill, paint_face, rectangle

_OVERSAMPLE = 2  # Edges are drawn hard at twice the size, and averaged down.


@dataclass(frozen=True)
class View:
    """Where a dial is in the picture, and from where it is seen."""

    centre: tuple[float, float]
    radius: float
    """Of the face, in pixels."""
    roll_deg: float = 0.0
    tilt_deg: float = 0.0
    tilt_axis_deg: float = 90.0
    distance: float = 12.0
    """From the camera, in face radii."""
    shadow: tuple[float, float] = (0.4, 0.6)
    """How far the needle's shadow falls for each unit of its height."""
    shadow_depth: float = 0.2
    wear: float = 0.0
    """From 0 to 1: glare, dirt and uneven light on the face."""

    def project(self, points: ArrayLike, height: float = 0.0) -> Floats:
        """Pixels of face points that stand `height` above the face."""
        axis = np.radians(self.tilt_axis_deg)
        tilt = cv2.Rodrigues(np.array([np.cos(axis), np.sin(axis), 0]) * np.radians(self.tilt_deg))[0]
        roll = cv2.Rodrigues(np.array([0, 0, np.radians(self.roll_deg)]))[0]
        rotation = np.asarray(tilt @ roll, float)
        space = np.asarray(points, float) @ rotation[:, :2].T - height * rotation[:, 2]
        return np.asarray(space[..., :2] / (1 + space[..., 2:] / self.distance) * self.radius + self.centre)


@dataclass(frozen=True)
class DialTruth:
    """Where the parts of a rendered dial are, in pixels."""

    box: Floats
    rim: Floats
    """The unit circle of the face."""
    hub: Floats
    needle_start: Floats
    """Where the needle comes out from under its cover."""
    tip: Floats
    ring: Floats
    """Along the outer scale's ticks, from its first to its last."""
    ticks: Floats
    numerals: Floats
    numeral_sizes: Floats


def render_dial(
    dial: Dial | None = None, value: float = 0.0, view: View | None = None, size: tuple[int, int] = (480, 480)
) -> Pixels:
    """An RGB picture of one dial on a plain wall. `size` is width and height."""
    view = view or View((size[0] / 2, size[1] / 2), min(size) * 0.38)
    wall = np.full((size[1], size[0], 3), 150, np.uint8)
    return render_scene(wall, [(dial or Dial(), value, view)])[0]


def render_scene(
    backdrop: Pixels, dials: Sequence[tuple[Dial, float, View]], fonts: Sequence[str] = ()
) -> tuple[Pixels, list[DialTruth]]:
    """Mounts dials, each showing a value, on a backdrop."""
    canvas = np.asarray(cv2.resize(backdrop, None, fx=_OVERSAMPLE, fy=_OVERSAMPLE), np.uint8)
    truths = [_Mount(canvas, dial, view).draw(value, fonts or bundled_fonts()) for dial, value, view in dials]
    return np.asarray(cv2.resize(canvas, backdrop.shape[1::-1], interpolation=cv2.INTER_AREA)), truths


def _needle_outlines(needle: Needle) -> list[Floats]:
    """Polygons of a needle that points along x."""
    half, tip, tail, wide = needle.width / 2, needle.tip_width / 2, -needle.tail_length, needle.tail_width / 2
    halves = [[(0, half), (needle.length, tip)]]
    if needle.spade:
        halves.append(
            [(needle.length * 0.55, half / 2), (needle.length * 0.65, half + 0.03), (needle.length * 0.85, tip)]
        )
    if needle.tail == "fan":
        halves.append([(tail, wide), (tail * 0.3, half), (0, half)])
    elif needle.tail != "none":
        halves.append([(tail, half * 1.3), (0, half)])
    outlines = [np.array([*side, *[(x, -y) for x, y in side[::-1]]], float) for side in halves]
    if needle.tail == "ball":
        outlines.append(circle((tail + wide / 2, 0), wide * 0.8))
    return [*outlines, circle((0, 0), needle.hub)]


class _Mount:
    def __init__(self, canvas: Pixels, dial: Dial, view: View) -> None:
        self.canvas, self.dial, self.view = canvas, dial, view
        self.rng = np.random.default_rng(dial.seed + 1)

    def pixels(self, points: ArrayLike, height: float = 0.0) -> Floats:
        return (self.view.project(points, height) + 0.5) * _OVERSAMPLE - 0.5

    def outline(self, margin: float, square: bool = False) -> Floats:
        if self.dial.face_size is None and not square:
            return circle((0, 0), 1 + margin, 96)
        half_width, half_height = self.dial.face_size or (1, 1)
        return rectangle((0, 0), half_width + margin, half_height + margin)

    def draw(self, value: float, fonts: Sequence[str]) -> DialTruth:
        dial, view, scale = self.dial, self.view, self.dial.scales[0]
        glass = dial.needle.height + self.rng.uniform(0.02, 0.1)
        body = self.case(glass)
        x0, y0 = np.maximum(body.min(0).astype(int), 0)
        x1, y1 = np.maximum(body.max(0).astype(int) + 1, 0)
        region, origin = self.canvas[y0:y1, x0:x1], np.array([x0, y0])
        size = int(np.clip(view.radius * _OVERSAMPLE * 2.6, 128, 1400))
        face, numerals = paint_face(dial, size, fonts)
        angle = scale.angle_of(value)
        if region.size:
            corners = rectangle((0, 0), FACE_EXTENT, FACE_EXTENT)
            source = rectangle(((size - 1) / 2,) * 2, size / 2, size / 2).astype(np.float32)
            matrix = cv2.getPerspectiveTransform(source, (self.pixels(corners) - origin).astype(np.float32))
            inside = np.asarray(
                cv2.warpPerspective(face, matrix, region.shape[1::-1], borderMode=cv2.BORDER_REPLICATE), np.uint8
            )
            if not dial.digital:
                self.behind_glass(inside, origin, angle)
            window = np.zeros(region.shape[:2], np.uint8)
            fill(window, self.pixels(self.outline(0), glass) - origin, 255)
            region[:] = cv2.copyTo(self.weather(inside), window, region.copy())
        sweep = np.linspace(scale.angles_deg[0], scale.angles_deg[-1], 60)
        visible = dial.cover
        if dial.face_size:
            visible = max(visible, (dial.pivot[1] - dial.face_size[1]) / max(np.cos(np.radians(angle)), 0.3))
        hub, start, tip = view.project(dial.point(angle, [0, visible, dial.needle.length]), dial.needle.height)
        return DialTruth(
            box=np.concatenate([body.min(0), body.max(0)]) / _OVERSAMPLE,
            rim=view.project(circle((0, 0), 1)),
            hub=hub,
            needle_start=start,
            tip=tip,
            ring=view.project(dial.point(sweep, scale.radius + scale.tick_length / 2)),
            ticks=view.project(np.reshape([numeral.tick for numeral in numerals], (-1, 2))),
            numerals=view.project(np.reshape([numeral.centre for numeral in numerals], (-1, 2))),
            numeral_sizes=np.array([numeral.size for numeral in numerals]) * view.radius,
        )

    def case(self, glass: float) -> Floats:
        """Draws the stem, the body and the bezel, and returns the corners of the body."""
        dial, rng = self.dial, self.rng

        def shade(low: float, high: float) -> Colour:
            red, green, blue = (np.array(dial.case_colour) * rng.uniform(low, high) + rng.uniform(0, 25)).tolist()
            return red, green, blue

        if dial.face_size is None:
            for width, length in ((0.12, rng.uniform(0.4, 2)), (0.24, 0.35)):
                stem = rectangle((0, 1 + length / 2), width, length / 2 + 0.1)
                fill(self.canvas, self.pixels(stem, -dial.depth / 2), pick(rng, ((170, 135, 60), tint(rng, 30, 200))))
        front = self.outline(dial.bezel, dial.square_case)
        body = np.vstack([self.pixels(front, glass), self.pixels(front * 0.96, -dial.depth)])
        fill(self.canvas, cv2.convexHull(body.astype(np.float32))[:, 0], shade(0.5, 1))
        fill(self.canvas, self.pixels(front, glass), shade(0.8, 1.1))
        for share in np.sort(rng.uniform(0.1, 0.95, rng.integers(1, 5)))[::-1]:
            ring = self.pixels(self.outline(dial.bezel * share), glass)
            fill(self.canvas, ring, shade(0.4, 1.4))
            for start in rng.integers(0, len(ring), rng.integers(0, 4)):  # Reflections in polished steel.
                fill(self.canvas, ring[start : start + rng.integers(4, 30)], shade(0.1, 1.8))
        if dial.face_size is None and rng.random() < 0.12:  # A knurled or notched rim.
            colour, count = shade(0.1, 1.8), int(rng.integers(12, 120))
            for notch in circle((0, 0), 1 + dial.bezel / 2, count):
                fill(self.canvas, self.pixels(circle(notch, min(dial.bezel / 3, 1.2 / count), 8), glass), colour)
        if dial.square_case or rng.random() < 0.12:
            reach = (1 + dial.bezel) * 1.15 if dial.square_case else 1 + dial.bezel / 2
            for screw in circle((0, 0), reach, 8)[1::2]:
                fill(self.canvas, self.pixels(circle(screw, 0.06), glass), tint(rng, 20, 200))
        return body

    def behind_glass(self, inside: Pixels, origin: Floats, angle_deg: float) -> None:
        """Draws the shadow, the drag pointers, the needle and the plate over its pivot."""
        dial, needle, rng = self.dial, self.dial.needle, self.rng

        def turned(points: Floats, turn_deg: float) -> Floats:
            sin, cos = np.sin(np.radians(turn_deg)), np.cos(np.radians(turn_deg))
            return np.asarray(points @ np.array([[sin, -cos], [cos, sin]]) + dial.pivot)

        outlines = [turned(outline, angle_deg) for outline in _needle_outlines(needle)]
        cast = np.array(self.view.shadow)
        shadow = np.full(inside.shape[:2], 255, np.uint8)
        fill(shadow, self.pixels(self.outline(0) + cast * 0.15) - origin, 0)
        for outline in outlines:
            fill(shadow, self.pixels(outline + cast * needle.height) - origin, 255)
        soft = 1 + 2 * int(self.view.radius * rng.uniform(0.005, 0.04))
        light = cv2.convertScaleAbs(cv2.blur(shadow, (soft, soft)), alpha=-self.view.shadow_depth, beta=255)
        cv2.multiply(inside, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), inside, 1 / 255)
        for drag in dial.drag_pointers_deg:
            root, half = pick(rng, (0, 0, 0, needle.length * 0.75)), rng.uniform(0.01, 0.035)
            end = needle.length * rng.uniform(0.88, 1.08)
            pointer = turned(np.array([(root, half), (end, 0.005), (end, -0.005), (root, -half)]), drag)
            colour = pick(rng, (RED, RED, RED, (225, 80, 40), (30, 140, 80)))
            fill(inside, self.pixels(pointer, needle.height) - origin, colour)
        for outline in outlines:
            fill(inside, self.pixels(outline, needle.height) - origin, needle.colour)
        cap = circle(dial.pivot, needle.hub * rng.uniform(0.3, 0.9))
        fill(inside, self.pixels(cap, needle.height) - origin, needle.hub_colour)
        if dial.cover:
            plate = circle(dial.pivot, dial.cover)
            wide = dial.pivot[0] == 0 and dial.pivot[1] != 0 and rng.random() < 0.6
            if wide:
                plate = rectangle((0, dial.pivot[1] + 0.5), 1.2, dial.cover + 0.5)
            colour = pick(rng, (dial.case_colour, dial.face_colour, tint(rng, 10, 200)))
            fill(inside, self.pixels(plate, needle.height) - origin, colour)
            if wide:
                edge = rectangle((0, dial.pivot[1] - dial.cover), 1.2, rng.uniform(0, 0.015))
                fill(inside, self.pixels(edge, needle.height) - origin, tint(rng, 0, 120))

    def weather(self, inside: Pixels) -> Pixels:
        """Uneven light, dirt, haze, glare, scratches and the level of a liquid filling."""
        wear, rng = self.view.wear, self.rng
        if not wear:
            return inside
        height, width = inside.shape[:2]
        gain = 1 - wear * rng.uniform(0, 0.7) * blotches(rng, 64, 3)
        gain *= 1 - wear * pick(rng, (0, 0, 0.7)) * blotches(rng, 64, 24) ** 4
        haze = wear * pick(rng, (0.1, 0.3, 0.8)) * blotches(rng, 64, 3)
        if rng.random() < wear * 0.7:
            glare = np.zeros((64, 64), np.float32)
            place, axes = rng.integers(8, 56, 2).tolist(), rng.integers(2, 22, 2).tolist()
            cv2.ellipse(glare, place, axes, rng.uniform(0, 180), 0, 360, rng.uniform(0.2, 0.8), -1)
            haze = np.maximum(haze, cv2.GaussianBlur(glare, (0, 0), rng.uniform(0.4, 3)))
        if rng.random() < 0.12:
            level = int(rng.integers(12, 30))
            gain[level] *= rng.uniform(0.4, 0.9)
            gain[level:] *= rng.uniform(0.8, 1)
        keep, add = (
            cv2.cvtColor(cv2.resize(cv2.convertScaleAbs(field, alpha=255), (width, height)), cv2.COLOR_GRAY2RGB)
            for field in (gain * (1 - haze), haze)
        )
        worn = np.asarray(cv2.add(cv2.multiply(inside, keep, scale=1 / 255), add), np.uint8)
        for _ in range(pick(rng, (0, 0, 0, 1, 3))):
            start, end = (rng.random((2, 2)) * (width, height)).astype(int).tolist()
            cv2.line(worn, start, end, tint(rng, 120, 255), 1)
        return worn
