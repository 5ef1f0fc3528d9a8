"""A pump on its plinth, and the floor in front of it, on which its seal can leak."""

from functools import cached_property

import numpy as np

from roundsman.demo.scenery.painter import BLUE, DARK, GREEN, STEEL, YELLOW, Painter
from roundsman.scenes import floor_brush as brush
from roundsman.scenes.floor_brush import Floats, floats

WIDTH, HEIGHT, SKIRTING = 960, 540, 232
FLOOR_ZONE = (0.03, 0.62, 0.97, 0.98)


class PumpHall:
    def __init__(self, seed: int, tag: str, paint: tuple[float, float, float] = BLUE) -> None:
        self._seed, self._tag, self._paint = seed, tag, paint

    def picture(self, leak: float = 0.0) -> Floats:
        """`leak` runs from 0, dry, to 1, a puddle a metre or two across."""
        if leak <= 0:
            return self._room
        reach = 190 * leak**0.5
        y, x = np.ogrid[:HEIGHT, :WIDTH]
        distance = np.hypot(x - 395 + 0.15 * reach, (y - 345 - 0.33 * reach) * 2.7) * self._roughness
        depth = floats((reach - distance) * (y > 333))
        wet, rim = np.clip(depth / 2.5, 0, 1), np.exp(-(((depth - 3) / 2) ** 2))
        water = self._room * floats((0.5, 0.53, 0.56)) + 0.2 * self._mirrored + brush.spread(floats(0.1 * rim))
        return brush.mix(self._room, water, floats(wet))

    @cached_property
    def _roughness(self) -> Floats:
        rng = np.random.default_rng(self._seed)
        return floats(
            np.exp(
                sum(
                    depth * brush.noise(rng, (HEIGHT, WIDTH), 3 * cell, cell) for cell, depth in ((34, 0.17), (9, 0.04))
                )
            )
        )

    @cached_property
    def _mirrored(self) -> Floats:
        return brush.blur(brush.warp(self._room, [[1, 0, 0], [0, -1, 2 * 318]], extend=True), 2.5)

    @cached_property
    def _room(self) -> Floats:
        art = Painter(WIDTH, HEIGHT, self._seed)
        _floor(art)
        art.block_wall(SKIRTING, 26, (0.76, 0.77, 0.73))
        art.slab((0, SKIRTING - 16, WIDTH, SKIRTING), (0.3, 0.34, 0.36), cast=False)
        art.shadow(brush.rectangle(0, SKIRTING, WIDTH, SKIRTING + 8), 0.3, 6)
        art.cylinder((0, 44, WIDTH, 84), GREEN, cast=True)
        for x in (130, 560, 880):
            art.flange(x, 64, 31, GREEN)
        art.cylinder((812, 84, 818, 120), STEEL, upright=True, cast=True)
        art.slab((770, 112, 862, 206), (0.68, 0.7, 0.7))
        for x, colour in ((792, (0.1, 0.6, 0.25)), (816, (0.75, 0.15, 0.1)), (840, DARK)):
            art.lay(brush.ellipse(x, 138, 5, 5), colour)
        art.plate(816, 176, self._tag, 10)
        self._pump(art)
        return art.finished()

    def _pump(self, art: Painter) -> None:
        paint = self._paint
        art.shadow([(250, 300), (700, 290), (730, 334), (238, 340)], 0.5, 9)
        art.lay([(278, 272), (676, 272), (700, 304), (254, 304)], (0.66, 0.65, 0.62))
        art.slab((254, 304, 700, 331), (0.5, 0.49, 0.47), cast=False)
        art.slab((300, 278, 660, 294), DARK)
        art.cylinder((0, 206, 330, 250), GREEN, cast=True)
        art.slab((208, 250, 218, 300), STEEL, cast=False)
        art.valve(130, 228, 22, GREEN)
        art.cylinder((352, 80, 390, 190), GREEN, upright=True, cast=True)
        art.flange(371, 150, 30, GREEN, upright=True)
        for x in (345, 535, 610):
            art.slab((x, 255, x + 34, 280), [0.7 * each for each in paint], cast=False)
        art.cylinder((400, 206, 470, 250), paint)
        art.cylinder((326, 190, 344, 266), paint)
        art.cylinder((342, 172, 402, 278), paint)
        art.flange(306, 228, 35, paint)
        art.cylinder((458, 200, 514, 256), YELLOW)
        art.cylinder((512, 184, 640, 270), paint)
        for y in np.linspace(191, 263, 11):
            art.lay(brush.rectangle(520, y, 632, y + 1), (0, 0, 0), 0.38)
        art.cylinder((636, 181, 668, 273), [0.75 * each for each in paint])
        art.slab((552, 164, 598, 188), paint, cast=False)


def _floor(art: Painter) -> None:
    wear = art.texture((1.2, 3, 9, 40, 130), 0.017)
    art.lay(brush.rectangle(0, 0, WIDTH, HEIGHT), brush.tinted(wear, floats((0.6, 0.595, 0.57))))
    for x in np.linspace(-900, WIDTH + 900, 8):
        near, far = (x, HEIGHT), (WIDTH / 2 + 0.42 * (x - WIDTH / 2), SKIRTING)
        art.lay([far, (far[0] + 0.5, far[1]), (near[0] + 2, near[1]), near], DARK, 0.3)
    for y in (272, 350, 480):
        art.lay(brush.rectangle(0, y, WIDTH, y + 0.5), DARK, 0.3)
    art.lay([(752, SKIRTING), (761, SKIRTING), (WIDTH + 30, 470), (WIDTH + 4, 470)], YELLOW, 0.85)
    art.lay([(640, 440), (736, 440), (756, 472), (650, 472)], (0.3, 0.3, 0.3))
    for share in np.linspace(0.07, 0.87, 8):
        top, bottom = 642 + 94 * share, 650 + 104 * share
        art.lay([(top, 444), (top + 4, 444), (bottom + 4, 468), (bottom, 468)], (0.04, 0.04, 0.04))
