"""A fixed camera over a plant floor, for the demo and the tests.

scene = FloorScene(seed=1)
dry = scene.frame(0).pixels
shot = scene.frame(1, leak=0.02, person=(0.3, 0.8))   # shot.wet is the exact truth
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roundsman.geometry import Point
from roundsman.scenes import floor_brush as brush
from roundsman.scenes import floor_light
from roundsman.scenes.floor_brush import Floats, floats
from roundsman.scenes.floor_liquids import pour, puddle_mask
from roundsman.scenes.floor_things import put_down

FLOOR_ZONE = (0.0, 0.36, 1.0, 1.0)
_SKIRTING = 0.3  # where the wall meets the floor, as a share of the height
_DRAWN_WIDTH = 480  # larger frames are drawn at this width and enlarged


@dataclass(frozen=True)
class FloorShot:
    pixels: NDArray[np.uint8]
    wet: NDArray[np.bool_]  # the liquid that can be seen


@dataclass(frozen=True)
class FloorScene:
    """A concrete floor with joints, cracks and an old stain, under a wall with a pipe. Places are in fractions."""

    seed: int = 0
    size: tuple[int, int] = (480, 272)

    def _rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *keys])

    @cached_property
    def _extent(self) -> Floats:
        return floats(np.round(np.multiply(self.size, min(1, _DRAWN_WIDTH / self.size[0]))))

    @cached_property
    def _room(self) -> Floats:
        rng, (width, height) = self._rng(0), self._extent.astype(int).tolist()
        shape, skirting = (height, width), _SKIRTING * height
        concrete = brush.colour(rng.uniform(0.08, 0.6), 0.07, rng.uniform(0.5, 0.62)) * 255
        canvas = np.full((*shape, 3), concrete, np.uint8)
        for x in np.linspace(-0.4, 1.4, 7) + rng.uniform(-0.1, 0.1):
            joint = [((0.5 + 0.55 * (x - 0.5)) * width, skirting), (x * width, height)]
            brush.stroke(canvas, joint, 1, (concrete * 0.7).tolist())
        for y in (0.42, 0.6, 0.86):
            brush.stroke(canvas, [(0, y * height), (width, y * height)], 1, (concrete * 0.7).tolist())
        for _ in range(4):
            crack = brush.wander(rng, 14, width / 90, 0.5) + brush.anywhere(rng, shape)
            brush.stroke(canvas, crack, 1, (concrete * 0.62).tolist())
        brush.stroke(canvas, floats([(0.93, 0.32), (0.99, 1)]) * self._extent, width / 80, (205, 170, 45))
        brush.fill(canvas, brush.rectangle(0, 0, width, skirting), (178, 182, 172))
        brush.fill(canvas, brush.rectangle(0, skirting * 0.9, width, skirting), (70, 76, 78))
        pipe = floats([(0, 0.17), (1, 0.17)]) * self._extent
        brush.stroke(canvas, pipe, height / 14, (40, 84, 130))
        brush.stroke(canvas, pipe - (0, height / 70), height / 70, (105, 150, 195))
        for x in np.sort(rng.uniform(0.05, 0.95, 4)) * width:
            brush.fill(canvas, brush.rectangle(x, 0.11 * height, x + width / 50, 0.23 * height), (30, 56, 92))
        wear = sum(0.022 * brush.noise(rng, shape, cell * 1.6, cell) for cell in (1.5, 4, 10, 30))
        picture = brush.blur(brush.from_bytes(canvas), 0.6) * brush.spread(floats(np.exp(wear)))
        stain = puddle_mask(rng, shape, floats((0.17, 0.52)) * self._extent, 0.008 * width * height)
        return pour(rng, picture, 0.6 * stain, "murky")

    def frame(
        self,
        number: int = 0,
        *,
        leak: float = 0.0,
        leak_at: Point = (0.55, 0.7),
        liquid: str = "water",
        person: Point | None = None,
        box: Point | None = None,
        shadow: Point | None = None,
        light: float = 1.0,
        night: bool = False,
        shift: Point = (0.0, 0.0),
    ) -> FloorShot:
        """The frame with this number, which sets the sensor noise and the burnt-in clock.

        `leak` is roughly the share of the picture that is wet; the puddle keeps its shape as it grows. `light`
        multiplies the brightness, and `shift` moves the camera.
        """
        picture, extent = self._room, self._extent
        shape, height = picture.shape, float(extent[1])
        wet = np.zeros(shape[:2], np.float32)
        if leak > 0:
            wet = puddle_mask(self._rng(1), shape, floats(leak_at) * extent, leak * float(extent.prod()))
            wet[: int(_SKIRTING * height)] = 0
            picture = pour(self._rng(2), picture, wet, liquid)
        for key, (kind, place, size) in enumerate((("box", box, 0.2), ("person", person, 0.6))):
            if place is not None:
                foot = floats(place) * extent
                picture, cover = put_down(self._rng(3, key), picture, kind=kind, foot=foot, size=size * height)
                wet = wet * (1 - cover)
        if shadow is not None:
            patch = brush.rotated(brush.rectangle(-0.3, -0.1, 0.3, 0.1) * height, 0.4) + floats(shadow) * extent
            picture = picture * brush.spread(1 - 0.35 * brush.blur(brush.polygon_mask(shape, patch), height / 50))
        if night:
            picture = floor_light.night_mode(self._rng(4), picture)
        dx, dy = floats(shift) * extent
        picture, wet = (brush.warp(each, [[1, 0, dx], [0, 1, dy]], extend=True) for each in (picture * light, wet))
        clock = f"{8 + number // 3600 % 16:02}:{number // 60 % 60:02}:{number % 60:02}"
        picture = floor_light.burn_in(picture, clock, floats((0.02, 0.08)) * extent, height / 600, white=True)
        picture, wet = (floats(cv2.resize(each, self.size)) for each in (picture, wet))
        return FloorShot(floor_light.photograph(self._rng(5, number), picture, 0.006, 88), wet > 0.5)


def write_floor(folder: Path, *, seed: int = 0) -> Path:
    """One camera's frames: `teach/`, ten dry ones; and `test/`, in which people, a box and a leak come in turn.

    `test/` holds `dry/`, `wet/` and `masks/`; the names of its frames put them in order of time.
    """
    scene = FloorScene(seed)
    shots = {f"teach/{n:03}": scene.frame(n, person=(n / 5, 0.8) if n in (2, 3) else None) for n in range(10)}
    for n in range(10, 22):
        person, box = (n / 5 - 2, 0.85) if n < 15 else None, (0.8, 0.6) if n >= 15 else None
        shots[f"test/dry/{n:03}"] = scene.frame(n, person=person, box=box, light=0.6 if n >= 18 else 1.0)
    for n in range(22, 34):
        shots[f"test/wet/{n:03}"] = scene.frame(n, leak=0.003 * (n - 19), box=(0.8, 0.6))
    for name, shot in shots.items():
        pictures = {folder / f"{name}.jpg": Image.fromarray(shot.pixels)}
        if shot.wet.any():
            pictures[folder / "test" / "masks" / f"{Path(name).name}.png"] = Image.fromarray(shot.wet)
        for path, picture in pictures.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, quality=95)
    return folder
