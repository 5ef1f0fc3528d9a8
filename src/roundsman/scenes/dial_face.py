"""Paints the flat face of a simulated dial: ticks, numerals and the lettering around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from roundsman.scenes.dial import RED, Colour, Dial, Floats, Scale, pick, tint

Pixels = NDArray[np.uint8]

FACE_EXTENT = 1.1
"""The painted square reaches this many face radii from the middle."""
_SHIFT = 4  # OpenCV takes coordinates in sixteenths of a pixel.
_WORDS = (
    "EN 837-1",
    "PRESSURE",
    "CL 1.6",
    "Made in Italy",
    "No.20417",
    "TEMP",
    "316 SS",
    "1.5",
    "Nordwerk",
    "GB/T1226",
)


@dataclass(frozen=True)
class PaintedNumeral:
    value: float
    centre: Floats
    size: tuple[float, float]
    tick: Floats
    """The middle of the tick that it labels."""


@cache
def bundled_fonts() -> tuple[str, ...]:
    """Fonts that come with matplotlib, so that renders are the same on every machine."""
    names = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "STIXGeneralBol", "DejaVuSerif")
    return tuple(str(files("matplotlib") / "mpl-data" / "fonts" / "ttf" / f"{name}.ttf") for name in names)


def fill(canvas: Pixels, points: ArrayLike, colour: Colour | int) -> None:
    """Fills a polygon whose corners lie between pixels."""
    corners = np.round(np.asarray(points) * 2**_SHIFT).astype(np.int32)
    cv2.fillPoly(canvas, [corners], colour, cv2.LINE_8, _SHIFT)


def circle(centre: ArrayLike, radius: float, corners: int = 48) -> Floats:
    angle = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return np.asarray(np.stack([np.cos(angle), np.sin(angle)], 1) * radius + centre)


def rectangle(centre: ArrayLike, half_width: float, half_height: float) -> Floats:
    return np.asarray(np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]]) * (half_width, half_height) + centre)


@lru_cache(maxsize=8192)
def lettering(text: str, font: str) -> Pixels:
    """The ink of a text, cut tight."""
    face = _font(font)
    left, top, right, bottom = (int(edge) for edge in face.getbbox(text))
    image = Image.new("L", (right - left + 2, bottom - top + 2))
    ImageDraw.Draw(image).text((1 - left, 1 - top), text, fill=255, font=face)
    return np.asarray(image)


@cache
def _font(path: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, 44)


def stamp(canvas: Pixels, ink: Pixels, centre: Floats, size: Sequence[float], turn_deg: float, colour: Colour) -> None:
    """Prints `ink` at a place, a size and an angle, in pixels."""
    reach = int(np.linalg.norm(size) / 2) + 2
    x0, y0 = np.maximum(centre.astype(int) - reach, 0)
    x1, y1 = np.maximum(centre.astype(int) + reach, 0)
    patch = canvas[y0:y1, x0:x1]
    if not patch.size:
        return
    width, height = max(round(size[0]), 1), max(round(size[1]), 1)
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    turn = np.array([[cos, -sin], [sin, cos]])
    matrix = np.column_stack([turn, centre - (x0, y0) - turn @ ((width - 1) / 2, (height - 1) / 2)])
    small = cv2.resize(ink, (width, height), interpolation=cv2.INTER_AREA)
    alpha = cv2.warpAffine(small, matrix, patch.shape[1::-1])[..., None] / np.float32(255)
    patch[:] = patch + alpha * (np.asarray(colour, np.float32) - patch)


class _Painter:
    def __init__(self, dial: Dial, size: int, fonts: Sequence[str]) -> None:
        self.dial, self.rng = dial, np.random.default_rng(dial.seed)
        self.font = fonts[dial.font % len(fonts)]
        self.zoom, self.middle = size / (2 * FACE_EXTENT), (size - 1) / 2
        self.canvas = np.empty((size, size, 3), np.uint8)
        cv2.rectangle(self.canvas, (0, 0), (size, size), dial.face_colour, -1)

    def shape(self, points: Floats, colour: Colour) -> None:
        fill(self.canvas, points * self.zoom + self.middle, colour)

    def band(self, start: float, end: float, inner: float, outer: float, colour: Colour) -> None:
        angles = np.linspace(start, end, 60)
        self.shape(np.vstack([self.dial.point(angles, inner), self.dial.point(angles[::-1], outer)]), colour)

    def ticks(self, angles: Sequence[float], radius: float, length: float, width: float, colour: Colour) -> None:
        half = np.degrees(max(width - 0.7 / self.zoom, 0) / 2 / radius) * np.array([-1, 1, 1, -1])
        radii = np.array([radius, radius, radius + length, radius + length])
        for corners in self.dial.point(np.asarray(angles)[:, None] + half, radii):
            self.shape(corners, colour)

    def size_of(self, ink: Pixels, height: float) -> tuple[float, float]:
        return height * ink.shape[1] / ink.shape[0] * self.dial.font_width, height

    def print(self, ink: Pixels, centre: ArrayLike, height: float, colour: Colour, turn_deg: float = 0) -> None:
        size = [side * self.zoom for side in self.size_of(ink, height)]
        stamp(self.canvas, ink, np.asarray(centre) * self.zoom + self.middle, size, turn_deg, colour)

    def scale(self, scale: Scale) -> list[PaintedNumeral]:
        major, width, colour = scale.tick_length * scale.major_length, scale.tick_width, scale.colour
        for start, end in pairwise(scale.angles_deg):
            self.ticks(
                np.linspace(start, end, scale.divisions + 1).tolist(), scale.radius, scale.tick_length, width, colour
            )
            if scale.divisions >= 10:
                longer = major if self.dial.seed % 3 == 0 else (major + scale.tick_length) / 2
                bolder = scale.major_width if self.dial.seed % 6 == 0 else 1
                self.ticks([(start + end) / 2], scale.radius, longer, width * bolder, colour)
        self.ticks(scale.angles_deg, scale.radius, major, width * scale.major_width, colour)
        if self.dial.seed % 11 == 10:  # Wedges in place of bars.
            for angle in scale.angles_deg:
                corners = self.dial.point([angle - 1.8, angle + 1.8, angle], np.array([0, 0, major]) + scale.radius)
                self.shape(corners, colour)
        if scale.arc_line:
            for radius in (scale.radius, scale.radius + scale.tick_length)[: 1 + (self.dial.seed % 5 == 0)]:
                self.band(scale.angles_deg[0], scale.angles_deg[-1], radius - width / 3, radius + width / 3, colour)
        return [self.numeral(scale, *mark) for mark in zip(scale.values, scale.angles_deg, strict=True)]

    def numeral(self, scale: Scale, value: float, angle: float) -> PaintedNumeral:
        ink = lettering(f"{value if scale.signed else abs(value):g}", self.font)
        room = np.radians(min(np.diff(scale.angles_deg))) * (scale.radius - 0.2) * 0.85
        widest = max(len(f"{each:g}") for each in scale.values) * 0.8 * self.dial.font_width
        width, height = self.size_of(ink, min(scale.numeral_height, max(room / widest, 0.055), 0.36 / widest))
        sin, cos = np.abs(np.sin(np.radians(angle))), np.abs(np.cos(np.radians(angle)))
        clearance = scale.numeral_gap + (height if scale.tangential else width * sin + height * cos) / 2
        ends = (scale.radius, scale.radius + scale.tick_length * scale.major_length)
        radius = max(ends) + clearance if scale.numerals_outside else min(ends) - clearance
        centre = self.dial.point(angle, radius) + self.rng.normal(0, 0.008, 2)
        self.print(ink, centre, height, scale.colour, angle if scale.tangential else 0)
        return PaintedNumeral(value, centre, (width, height), self.dial.point(angle, sum(ends) / 2))

    def ideographs(self, count: int) -> Pixels:
        """Strokes that look like Chinese lettering, for which no font is bundled."""
        ink = np.zeros((32, 34 * count), np.uint8)
        for index, stroke in enumerate(self.rng.integers(2, 30, (count * 7, 4)).tolist()):
            x0, y0, x1, y1 = stroke
            x1, y1 = ((x0, y1), (x1, y0), (x1, y1))[index % 3]
            left = index // 7 * 34
            cv2.line(ink, (left + x0, y0), (left + x1, y1), 255, 2)
        return ink

    def clutter(self) -> None:
        rng, scale = self.rng, self.dial.scales[0]
        place = np.array([rng.normal(0, 0.08), pick(rng, (rng.uniform(-0.42, -0.15), rng.uniform(0.15, 0.85)))])
        if self.dial.pivot != (0, 0):
            place = np.array([rng.uniform(-0.6, 0.6), rng.uniform(0.1, 0.75)])
        colour, kind = pick(rng, (scale.colour,) * 4 + (RED, (30, 70, 190))), rng.random()
        if kind < 0.05:  # A window with a counter in it.
            self.shape(rectangle(place, 0.26, 0.11), colour)
            self.shape(rectangle(place, 0.24, 0.09), tint(rng, 20, 240))
            self.print(lettering(f"{rng.integers(1000):03}", self.font), place, 0.1, tint(rng, 0, 255))
        elif kind < 0.4:
            self.print(lettering(pick(rng, _WORDS), self.font), place, rng.uniform(0.04, 0.11), colour)
        elif kind < 0.62:
            count = int(rng.integers(2, 12 if place[1] > 0.55 else 4))
            self.print(self.ideographs(count), place, rng.uniform(0.06, 0.15), colour)
        elif kind < 0.76:
            radius = rng.uniform(0.05, 0.12)
            place[0] += rng.uniform(-0.25, 0.25)
            self.shape(pick(rng, (circle(place, radius), rectangle(place, radius * 1.5, radius))), colour)
            self.shape(circle(place, radius * pick(rng, (0.1, 0.85))), self.dial.face_colour)
            self.print(self.ideographs(1), place, radius, pick(rng, (colour, self.dial.face_colour)))
        elif kind < 0.86:
            apart, level, radius = rng.uniform(0.15, 0.4), rng.uniform(0, 0.6), rng.uniform(0.025, 0.07)
            for x in (-apart, apart):
                self.shape(circle((x, level), radius), tint(rng, 30, 120))
                self.shape(circle((x, level), radius * 0.7), tint(rng, 90, 220))
        else:
            start, end = np.sort(rng.uniform(scale.angles_deg[0], scale.angles_deg[-1], 2)).tolist()
            if kind < 0.93:
                self.ticks([end], scale.radius + 0.04, -rng.uniform(0.12, 0.3), rng.uniform(0.015, 0.04), RED)
            else:
                colour = pick(rng, (RED, (40, 160, 80), (230, 200, 40), scale.colour))
                self.band(start, end, scale.radius, scale.radius + rng.uniform(-0.12, 0.05), colour)


def paint_face(dial: Dial, size: int, fonts: Sequence[str]) -> tuple[Pixels, list[PaintedNumeral]]:
    """The face as a square of `size` pixels, and where its numerals went."""
    painter = _Painter(dial, size, fonts)
    for _ in range(dial.clutter):
        painter.clutter()
    if dial.digital:
        rng = painter.rng
        painter.shape(rectangle((0, 0), rng.uniform(0, 0.8), rng.uniform(0, 0.4)), tint(rng, 10, 190))
        if rng.random() < 0.6:
            painter.print(lettering(f"{rng.uniform(0, 99):.1f}", painter.font), (0, 0), 0.35, tint(rng, 0, 255, 40))
        return painter.canvas, []
    numerals = [numeral for scale in dial.scales for numeral in painter.scale(scale)]
    for index, scale in enumerate(dial.scales):
        centred = dial.pivot == (0, 0)
        level = (0.66 if centred else 0.1) - 0.16 * index
        if dial.clutter and centred and dial.seed % 2:
            level = -0.35 + 0.14 * index
        painter.print(lettering(scale.unit, painter.font), (0 if centred else 0.1, level), 0.11, scale.colour)
    if dial.clutter and painter.rng.random() < 0.2:  # The stop pin.
        scale = dial.scales[0]
        painter.shape(circle(dial.point(scale.angles_deg[0] - 2, scale.radius - 0.1), 0.025), scale.colour)
    return painter.canvas, numerals
