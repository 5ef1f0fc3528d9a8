"""A pressure gauge on a pipe."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from roundsman.demo.scenery.painter import GREEN, STEEL, Painter, Rgb
from roundsman.scenes import floor_brush as brush
from roundsman.scenes.dial import Dial
from roundsman.scenes.dial_scene import View, render_scene
from roundsman.scenes.floor_brush import Floats

WIDTH, HEIGHT = 960, 540
DIAL = Dial(case_colour=(150, 154, 158))
BRASS = (0.72, 0.58, 0.28)
PLACE, REACH = (430, 196), 190  # of the dial, and of the window that is drawn again when its needle moves


@dataclass(frozen=True)
class Pipework:
    seed: int
    tag: str
    paint: Rgb = GREEN

    @lru_cache(maxsize=4)  # noqa: B019 - the demo's scenes last as long as it does
    def picture(self, value: float) -> Floats:
        (x, y), picture = PLACE, self._backdrop.copy()
        window = picture[y - REACH : y + REACH, x - REACH : x + REACH]
        view = View((REACH, REACH), 132, roll_deg=2, tilt_deg=9, wear=0.15)
        window[:] = brush.from_bytes(render_scene(brush.to_bytes(window), [(DIAL, value, view)])[0])
        return picture

    @cached_property
    def _backdrop(self) -> Floats:
        art, (x, y) = Painter(WIDTH, HEIGHT, self.seed), PLACE
        art.block_wall(HEIGHT, 84, (0.74, 0.75, 0.72))
        art.cylinder((52, 0, 78, HEIGHT), STEEL, upright=True, cast=True)
        art.cylinder((96, 0, 112, HEIGHT), STEEL, upright=True, cast=True)
        art.slab((36, 150, 130, 170), STEEL)
        art.picture = brush.blur(art.picture, 1.6)
        art.shadow(brush.ellipse(x + 24, y + 30, 150, 150), 0.35, 14)
        art.cylinder((0, 432, WIDTH, 528), self.paint, cast=True)
        art.flange(190, 480, 74, self.paint)
        art.valve(790, 480, 48, self.paint)
        art.cylinder((x - 11, y + 100, x + 11, 436), STEEL, upright=True, cast=True)
        art.cylinder((x - 22, y + 152, x + 22, y + 176), BRASS, upright=True)
        art.cylinder((x - 17, y + 190, x + 17, y + 220), BRASS, upright=True)
        art.cylinder((x - 26, 424, x + 26, 440), self.paint, upright=True)
        art.plate(770, 120, self.tag, 26)
        return art.finished()
