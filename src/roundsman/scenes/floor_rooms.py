"""Dry rooms: concrete, tiles or paint, with joints, cracks, old stains, walls and equipment."""

import cv2
import numpy as np

from roundsman.scenes import floor_brush as brush
from roundsman.scenes.floor_brush import Floats, Rng, Shape, floats
from roundsman.scenes.floor_liquids import pour, puddle_mask
from roundsman.scenes.floor_things import put_down


def _markings(rng: Rng, side: int) -> Floats:
    """A square of floor from above, in flat colours."""
    saturation = rng.uniform(0, 0.16) if rng.random() < 0.7 else rng.uniform(0.15, 0.65)
    base = brush.colour(rng.random(), saturation, rng.uniform(0.25, 0.8)) * 255
    plan = np.full((side, side, 3), base, np.uint8)
    if rng.random() < 0.55:
        pitch, joint = int(brush.log_uniform(rng, 14, 110)), rng.choice([0.55, 0.8, 1.25])
        tiles = 1 + rng.normal(0, brush.log_uniform(rng, 0.01, 0.15), (side // pitch + 1,) * 2)
        shades = np.kron(tiles, np.ones((pitch, pitch)))[:side, :side]
        shades[::pitch], shades[:, ::pitch] = joint, joint
        plan = brush.to_bytes(brush.tinted(floats(shades), floats(base / 255)))
    for _ in range(rng.choice([0, 0, 1, 2, 3])):  # painted bays and lines
        x, y = brush.anywhere(rng, plan.shape)
        bay = brush.rectangle(x, y, x + rng.uniform(-side, side), y + rng.uniform(-side, side))
        if rng.random() < 0.5:
            brush.fill(plan, bay, (brush.any_colour(rng) * 190 + 45).tolist())
        brush.stroke(plan, bay[:3], rng.uniform(2, 8), (215, 175 + 40 * rng.random(), 40))
    for _ in range(rng.integers(0, 7)):  # cracks and veins
        crack = brush.wander(rng, 14, rng.uniform(2, 8), 0.5) + brush.anywhere(rng, plan.shape)
        brush.stroke(plan, crack, 1, np.minimum(base * rng.uniform(0.45, 1.3), 255).tolist())
    return brush.from_bytes(plan)


def bare_floor(rng: Rng, shape: Shape) -> Floats:
    """A worn floor that fills the picture, seen at a slant."""
    height, width = shape[:2]
    side = 2 * max(height, width)
    near, far = side * rng.uniform(0.15, 0.25), side * rng.uniform(0.25, 0.35)
    seen = floats([(-far, -0.35 * side), (far, -0.35 * side), (near, near), (-near, near)])
    seen = brush.rotated(seen, rng.uniform(0, np.pi)) + side / 2
    view = cv2.getPerspectiveTransform(floats(seen), brush.rectangle(0, 0, width, height))
    floor = floats(cv2.warpPerspective(brush.blur(_markings(rng, side), 0.6), view, (width, height)))
    rough = 0.06 if rng.random() < 0.65 else 0.012
    wear = sum(
        brush.log_uniform(rng, 0.003, rough) * brush.noise(rng, shape, cell * 1.5, cell) for cell in (1, 2, 5, 12, 30)
    )
    floor *= brush.spread(floats(np.exp(wear)))
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        stain = puddle_mask(rng, shape, brush.anywhere(rng, shape), brush.log_uniform(rng, 80, 2500))
        floor = pour(rng, floor, stain * rng.uniform(0.3, 1))
    return floor


def _tangle(rng: Rng, picture: Floats, facing: Floats) -> Floats:
    """Fine clutter, such as pipework, a grating or a plant. Marks it in `facing`."""
    shape = picture.shape
    grain = brush.noise(rng, shape, rng.uniform(2, 6), rng.uniform(2, 6))
    cover = np.clip(3 * (brush.noise(rng, shape, 45) + 0.3 * grain - rng.uniform(0.4, 1)), 0, 1)
    facing[cover > 0.5] = 1 + 0.04 * grain[cover > 0.5]
    return brush.mix(picture, brush.tinted(np.exp(0.5 * grain), brush.any_colour(rng) * 0.6 + 0.08), floats(cover))


def room(rng: Rng, shape: Shape, *, clutter: int) -> tuple[Floats, Floats]:
    """A dry room, and a map that is 0 on the floor and one value on each other surface."""
    height, width = shape[:2]
    picture, facing = bare_floor(rng, shape), np.zeros((height, width), np.float32)
    if rng.random() < 0.5:
        left, right = rng.uniform(0, 0.4 * height, 2)
        wall = brush.polygon_mask(shape, [(0, 0), (width, 0), (width, right), (0, left)])
        picture = brush.mix(picture, bare_floor(rng, shape) * rng.uniform(0.5, 1.4), wall)
        facing[wall > 0.5] = rng.random()
    for _ in range(clutter):
        picture, cover = put_down(rng, picture, size=brush.log_uniform(rng, 12, 0.5 * height))
        facing[cover > 0.5] = rng.random() + 0.3 * picture[cover > 0.5, 1]
    if clutter > 1 and rng.random() < 0.6:
        picture = _tangle(rng, picture, facing)
    light = np.exp(rng.uniform(0.02, 0.22) * brush.noise(rng, shape, width * rng.uniform(0.3, 0.8)))
    return np.clip(picture * brush.spread(light), 0.01, 1), facing
