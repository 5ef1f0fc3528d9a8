"""Painting plant equipment: lit cylinders, slabs, plates and their shadows. Places are in pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from roundsman.scenes import floor_brush as brush
from roundsman.scenes.dial_face import bundled_fonts, lettering
from roundsman.scenes.floor_brush import Floats, floats

Rgb = Sequence[float]  # from 0 to 1
Corners = tuple[float, float, float, float]

STEEL, BLUE, GREEN, RED, YELLOW = (
    (0.6, 0.62, 0.64),
    (0.13, 0.33, 0.58),
    (0.16, 0.42, 0.33),
    (0.68, 0.13, 0.1),
    (0.86, 0.68, 0.1),
)
DARK = (0.13, 0.14, 0.15)


class Painter:
    """Light comes from above and a little from the left."""

    def __init__(self, width: int, height: int, seed: int) -> None:
        self.rng, self.shape = np.random.default_rng(seed), (height, width)
        self.picture = np.zeros((height, width, 3), np.float32)
        self._grime = self.texture((2, 6, 25), 0.018)

    def texture(self, cells: Sequence[float], depth: float) -> Floats:
        return floats(np.exp(sum(depth * brush.noise(self.rng, self.shape, cell) for cell in cells)))

    def lay(self, outline: object, paint: Rgb | Floats, opacity: float = 1.0, soft: float = 0.0) -> None:
        cover = brush.polygon_mask(self.shape, outline)
        cover = brush.blur(cover, soft) if soft else cover
        x, y, width, height = cv2.boundingRect((cover > 0.004).view(np.uint8))
        window, whole = np.s_[y : y + height, x : x + width], np.broadcast_to(floats(paint), self.picture.shape)
        painted = whole[window] * self._grime[window][..., None]
        self.picture[window] += (painted - self.picture[window]) * (opacity * cover[window][..., None])

    def shadow(self, outline: object, depth: float = 0.4, soft: float = 7) -> None:
        self.lay(outline, (0, 0, 0.01), depth, soft)

    def slab(self, corners: Corners, paint: Rgb, *, cast: bool = True) -> None:
        x0, y0, x1, y1 = corners
        if cast:
            self.shadow(brush.rectangle(*corners) + floats((4, 7)), 0.35, 4)
        fall = np.clip((np.arange(self.shape[0]) - y0) / (y1 - y0), 0, 1)[:, None, None]
        self.lay(brush.rectangle(*corners), floats(np.multiply(paint, 1.08 - 0.22 * fall)))
        self.lay(brush.rectangle(x0, y0, x1, y0 + 1), (1, 1, 1), 0.3)
        self.lay(brush.rectangle(x0, y1 - 1, x1, y1), (0, 0, 0), 0.35)

    def cylinder(self, corners: Corners, paint: Rgb, *, upright: bool = False, cast: bool = False) -> None:
        x0, y0, x1, y1 = corners
        if cast:
            self.shadow(brush.rectangle(*corners) + floats((13, 4) if upright else (4, 16)))
        low, high = (x0, x1) if upright else (y0, y1)
        across = np.clip((np.arange(self.shape[upright]) - low) / (high - low) * 2 - 1, -1, 1)
        facing = np.clip(np.sqrt(1 - across**2) * 0.88 - across * 0.47, 0, 1)
        lit = np.outer(0.32 + 0.78 * facing, paint) + (0.32 * facing**40)[:, None]
        self.lay(brush.rectangle(*corners), floats(lit[None] if upright else lit[:, None]))

    def flange(self, x: float, y: float, radius: float, paint: Rgb, *, upright: bool = False) -> None:
        """Two bolted discs across a pipe."""

        def part(along: tuple[float, float], across: tuple[float, float], colour: Rgb) -> None:
            (x0, x1), (y0, y1) = (across, along) if upright else (along, across)
            self.cylinder((x + x0 * radius, y + y0 * radius, x + x1 * radius, y + y1 * radius), colour, upright=upright)

        for bolt in (-0.84, -0.36, 0.36, 0.84):
            part((-0.36, 0.36), (bolt - 0.075, bolt + 0.075), STEEL)
        part((-0.04, 0.04), (-0.92, 0.92), DARK)
        for side in ((-0.22, -0.03), (0.03, 0.22)):
            part(side, (-1, 1), paint)

    def valve(self, x: float, y: float, radius: float, paint: Rgb) -> None:
        """A gate valve on a level pipe of this radius."""
        top = y - 3.6 * radius
        self.cylinder((x - 0.12 * radius, top, x + 0.12 * radius, y), STEEL, upright=True)
        self.cylinder((x - 1.4 * radius, y - 1.15 * radius, x + 1.4 * radius, y + 1.15 * radius), paint)
        self.cylinder((x - 0.65 * radius, y - 2.3 * radius, x + 0.65 * radius, y - 0.7 * radius), paint, upright=True)
        self.flange(x, y - 2 * radius, radius, paint, upright=True)
        self.cylinder((x - 1.5 * radius, top - 0.14 * radius, x + 1.5 * radius, top + 0.14 * radius), RED, cast=True)
        for side in (-1.5, 1.5):
            self.flange(x + side * radius, y, 1.55 * radius, paint)

    def plate(
        self, x: float, y: float, text: str, height: float, paint: Rgb = (0.9, 0.9, 0.86), ink: Rgb = DARK
    ) -> None:
        letters = lettering(text, bundled_fonts()[1])
        width = round(letters.shape[1] * height / letters.shape[0])
        left, top, margin = round(x - width / 2), round(y - height / 2), 0.55 * height
        self.slab((left - margin, top - margin, left + width + margin, top + height + margin), paint)
        cover = cv2.resize(letters, (width, round(height)), interpolation=cv2.INTER_AREA)[..., None] / 255
        window = self.picture[top : top + round(height), left : left + width]
        window += (floats(ink) - window) * cover

    def block_wall(self, bottom: float, course: float, paint: Rgb) -> None:
        width = self.shape[1]
        self.lay(brush.rectangle(0, 0, width, bottom), brush.tinted(self.texture((1.3, 60), 0.016), floats(paint)))
        joints = np.zeros(self.shape, np.uint8)
        for row, y in enumerate(np.arange(bottom, 0, -course)):
            brush.stroke(joints, [(0, y), (width, y)], course / 20, (255,))
            for x in np.arange(row % 2 * course, width, 2 * course):
                brush.stroke(joints, [(x, y), (x, y - course)], course / 20, (255,))
        self.picture *= brush.spread(1 - 0.13 * brush.blur(brush.from_bytes(joints), 0.8))

    def finished(self) -> Floats:
        """Through a lens: a little soft, and darker towards the corners."""
        y, x = np.ogrid[-1 : 1 : self.shape[0] * 1j, -1 : 1 : self.shape[1] * 1j]
        return brush.blur(self.picture, 0.55) * brush.spread(floats(1.04 - 0.13 * (x**2 + y**2)))
