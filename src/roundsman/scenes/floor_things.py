"""People, and things that get put down on a floor."""

from collections.abc import Callable

import cv2
import numpy as np

from roundsman.scenes import floor_brush as brush
from roundsman.scenes.floor_brush import Floats, Rng, Shape, floats


class _Sketch:
    """Draws in a thing's own units: the origin is where it stands, and y = -1 is its top."""

    def __init__(self, shape: Shape, foot: Floats, size: float, lean: float) -> None:
        self.rgba = np.zeros((*shape[:2], 4), np.uint8)
        self._foot, self._size, self._lean = foot, size, lean

    def _place(self, points: object) -> Floats:
        return brush.rotated(floats(points) * self._size, self._lean) + self._foot

    @staticmethod
    def _paint(rgb: Floats) -> list[float]:
        return [*(min(255.0, 255 * float(channel)) for channel in rgb), 255.0]

    def fill(self, points: object, rgb: Floats) -> None:
        brush.fill(self.rgba, self._place(points), self._paint(rgb))

    def stroke(self, points: object, width: float, rgb: Floats) -> None:
        brush.stroke(self.rgba, self._place(points), width * self._size, self._paint(rgb))


def _person(rng: Rng, sketch: _Sketch) -> None:
    trousers, shirt, shoes = (brush.any_colour(rng) for _ in range(3))
    if rng.random() < 0.3:
        shirt = shoes = trousers = trousers * rng.uniform(0.2, 1)
    skin = brush.colour(0.06, rng.uniform(0.25, 0.55), rng.uniform(0.25, 0.85))
    crouch = rng.uniform(0.15, 0.3) if rng.random() < 0.12 else 0.0
    hip, build, stride = crouch - 0.5, rng.uniform(0.8, 1.4), rng.uniform(0, 0.2) * rng.random()
    toe = rng.uniform(-0.15, 0.15)
    for side in (-1, 1):
        x, y = side * (0.04 + stride), rng.uniform(-0.07, -0.01)
        knee = (x * 0.8 + rng.normal(0, 0.02) + crouch / 2, (hip + y) / 2)
        cloth = trousers * rng.uniform(0.8, 1.15)
        sketch.stroke([(side * 0.035, hip), knee], 0.09 * build, cloth)
        sketch.stroke([knee, (x, y - 0.03)], 0.068 * build, cloth)
        shoe = [(-0.2, -0.05), (0.25, -0.045), (0.5, -0.02), (0.9, -0.005), (1, 0.02), (-0.28, 0.02)]
        sketch.fill([(x + u * toe, y + v) for u, v in shoe], shoes)
        sketch.stroke([(x, y), (x + 0.7 * toe, y + 0.006)], 0.035, shoes)
    hem = hip + (rng.uniform(0.1, 0.4) if rng.random() < 0.15 else 0.03)
    half, top = 0.095 * build, hip - 0.33
    sketch.fill([(-half, hem), (-half * 1.1, top), (half * 1.1, top), (half, hem)], shirt)
    for side in (-1, 1):
        hand = (side * half * 1.2 + rng.normal(0, 0.07), hip - rng.uniform(-0.03, 0.2))
        arm = [(side * half, top + 0.03), (side * half * 1.4, top + 0.17), hand]
        sketch.stroke(arm, 0.052, shirt * rng.uniform(0.75, 1.15))
        sketch.fill(brush.ellipse(*hand, 0.023, 0.03), skin)
    sketch.fill(brush.ellipse(0, top - 0.08, 0.053, 0.073), skin)
    sketch.fill(brush.ellipse(0, top - 0.115, 0.058, 0.048), brush.any_colour(rng))


def _box(rng: Rng, sketch: _Sketch) -> None:
    rgb = brush.any_colour(rng)
    if rng.random() < 0.35:
        rgb = brush.colour(0.09, rng.uniform(0.3, 0.65), rng.uniform(0.35, 0.8))  # cardboard
    half = rng.uniform(0.25, 0.9)
    sketch.fill(brush.rectangle(-half, -1, half, 0), rgb)
    if rng.random() < 0.6:
        back = floats((rng.uniform(-0.4, 0.4), -rng.uniform(0.1, 0.5)))
        edge = half if back[0] > 0 else -half
        for a, b, shade in (((-half, -1), (half, -1), 1.25), ((edge, -1), (edge, 0), 0.7)):
            sketch.fill([a, b, b + back, a + back], rgb * shade * rng.uniform(0.85, 1.15))
    elif rng.random() < 0.4:
        outline = brush.rectangle(-half, -1, half, 0)[[0, 1, 2, 3, 0]]
        sketch.stroke(outline, 0.04, rgb * 0.5)
    for _ in range(rng.integers(0, 4)):
        x0, x1 = np.sort(rng.uniform(-half, half, 2))
        y = rng.uniform(-0.95, -0.3)
        sketch.fill(brush.rectangle(x0, y, x1, y + rng.uniform(0.04, 0.3)), brush.any_colour(rng))


def _drum(rng: Rng, sketch: _Sketch) -> None:
    """A drum, a bucket or a traffic cone, by how much it tapers."""
    rgb, base, slant = brush.any_colour(rng), rng.uniform(0.22, 0.6), rng.uniform(0.2, 0.7)
    top = base * float(rng.choice([1, 1, 1.3, 0.15]))
    sketch.fill(brush.ellipse(0, 0, base, base * slant), rgb * 0.8)
    lit = rng.uniform(-0.7, 0.7)
    for u in np.linspace(-1, 0.75, 8):
        strip = [(u * base, 0), (u * top, -1), (top, -1), (base, 0)]
        sketch.fill(strip, rgb * (1.1 - 0.3 * abs(u - lit)))
    sketch.fill(brush.ellipse(0, -1, top, top * slant), rgb * 1.25)
    sketch.fill(brush.ellipse(0, -1, top * 0.85, top * slant * 0.85), rgb * rng.uniform(0.3, 1.2))


def _hose(rng: Rng, sketch: _Sketch) -> None:
    path = brush.wander(rng, 24, 0.16, rng.uniform(0, 0.45)) * floats((1, 0.6))
    rgb, width = brush.any_colour(rng), rng.uniform(0.03, 0.16)
    sketch.stroke(path, width, rgb)
    sketch.stroke(path - floats((0, width / 5)), width / 3, rgb * 1.3 + 0.08)


def _frame(rng: Rng, sketch: _Sketch) -> None:
    """A pallet, a ladder or a trolley: slats between two rails."""
    rgb, half, skew = brush.any_colour(rng), rng.uniform(0.25, 0.9), rng.uniform(-0.4, 0.4)
    for side in (-half, half):
        sketch.stroke([(side, 0), (side + skew, -1)], 0.06, rgb * 0.7)
        if rng.random() < 0.5:
            sketch.fill(brush.ellipse(side, 0.04, 0.09, 0.1), floats((0.06, 0.06, 0.06)))
    thickness = rng.uniform(0.04, 0.16)
    for y in np.linspace(0.1, 1, rng.integers(2, 7)):
        slat = brush.rectangle(-half + skew * y, -y, half + skew * y, thickness - y)
        sketch.fill(slat, rgb * rng.uniform(0.85, 1.15))


def _heap(rng: Rng, sketch: _Sketch) -> None:
    """A bag, a rag or a heap of parts: many facets, each catching the light differently."""
    rgb, mixed, wide = brush.any_colour(rng) + 0.05, rng.random() < 0.4, rng.uniform(0.15, 0.4)
    for _ in range(rng.integers(12, 30)):
        facet = rng.normal((0, -0.45), (wide, 0.18)) + rng.normal(0, 0.17, (4, 2))
        shade = brush.any_colour(rng) if mixed else rgb * rng.uniform(0.4, 1.5)
        sketch.fill(cv2.convexHull(floats(facet))[:, 0], shade)


def _mat(rng: Rng, sketch: _Sketch) -> None:
    """A mat, a board or a sheet of paper, lying flat."""
    half = rng.uniform(0.5, 1.1)
    corners = brush.rotated(brush.rectangle(-half, -0.6, half, 0.6), rng.uniform(0, np.pi))
    sketch.fill(corners * floats((1, rng.uniform(0.35, 1))), brush.any_colour(rng))


def _machine(rng: Rng, sketch: _Sketch) -> None:
    """A case or a tool chest: oblong, and busy with panels, dials and print."""
    half, rgb = rng.uniform(0.3, 0.9), brush.any_colour(rng)
    sketch.fill(brush.rectangle(-half, -1, half, 0), rgb)
    for _ in range(rng.integers(2, 22)):
        x, y, across, down = rng.uniform(-half, half), -rng.random(), *rng.exponential(0.17, 2)
        part = brush.ellipse(x, y, across, down) if rng.random() < 0.4 else rng.normal((x, y), (across, down), (4, 2))
        shade = brush.any_colour(rng) if rng.random() < 0.4 else rgb * rng.uniform(0.6, 1.4)
        sketch.fill(np.clip(part, (-half, -1), (half, 0)), shade)


THINGS: dict[str, Callable[[Rng, _Sketch], None]] = {
    "person": _person,
    "box": _box,
    "drum": _drum,
    "hose": _hose,
    "frame": _frame,
    "heap": _heap,
    "mat": _mat,
    "machine": _machine,
}
_THING_SHARES = (0.37, 0.19, 0.1, 0.04, 0.05, 0.08, 0.06, 0.11)


def _sketch(rng: Rng, shape: Shape, kind: str, foot: Floats, size: float) -> Floats:
    """A thing as premultiplied RGBA."""
    sketch = _Sketch(shape, foot, size, lean=rng.normal(0, 0.12) * (rng.random() < 0.6))
    THINGS[kind](rng, sketch)
    return brush.from_bytes(sketch.rgba)


def silhouette(rng: Rng, shape: Shape) -> Floats:
    """The shadow of a person or of steelwork that is itself out of view."""
    kind = str(rng.choice(["person", "person", "frame", "box"]))
    foot = brush.anywhere(rng, shape)
    upright = _sketch(rng, shape, kind, foot, rng.uniform(40, 170))[..., 3]
    turn = cv2.getRotationMatrix2D((float(foot[0]), float(foot[1])), rng.uniform(0, 360), 1)
    return brush.warp(np.ascontiguousarray(upright), turn)


def put_down(
    rng: Rng,
    picture: Floats,
    *,
    kind: str | None = None,
    foot: Floats | None = None,
    size: float | None = None,
) -> tuple[Floats, Floats]:
    """`picture` with one of `THINGS` and its shadow, and the coverage of the thing alone."""
    kind = kind or str(rng.choice(list(THINGS), p=_THING_SHARES))
    shape = picture.shape
    if size is None:
        size = brush.log_uniform(rng, 30, 750) if kind == "person" else brush.log_uniform(rng, 10, 80)
    if foot is None:
        foot = brush.anywhere(rng, shape) + floats((0, 0.4 * rng.random() ** 2 * size))
    rgba = _sketch(rng, shape, kind, foot, size)
    if rng.random() < 0.8:
        smear = int(rng.integers(3, 9)) if kind == "person" and rng.random() < 0.2 else 0
        rgba = floats(cv2.blur(rgba, (smear, 2))) if smear else brush.blur(rgba, rng.uniform(0.3, 0.9))
    cover, thing = np.ascontiguousarray(rgba[..., 3]), floats(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB))
    if rng.random() < 0.75:
        cell = brush.log_uniform(rng, 1.5, 14)
        folds = brush.noise(rng, shape, cell, cell * rng.uniform(0.7, 3))
        thing *= brush.spread(1 + rng.uniform(0.02, 0.22) * folds)
    y = float(foot[1])
    if rng.random() < 0.55:  # the shadow lies on the floor, from the foot outwards
        lean, reach = rng.normal(0, 0.7), rng.choice([-1, 1]) * rng.uniform(0.12, 0.7)
        shadow = brush.warp(cover, [[1, lean, -lean * y], [0, reach, y * (1 - reach) + 1]])
        shadow = brush.blur(shadow, brush.log_uniform(rng, 0.8, 7))
        picture = picture * brush.spread(1 - rng.uniform(0.1, 0.55) * shadow)
    if rng.random() < 0.3:  # a polished floor mirrors it
        echo = brush.blur(brush.warp(cover, [[1, 0, 0], [0, -1, 2 * y]]), rng.uniform(1, 4))
        picture = picture * brush.spread(1 - rng.uniform(0.08, 0.35) * echo)
    exposure = float(np.clip(picture.mean() * 2.2, 0.4, 1.1))
    if kind == "person" and rng.random() < 0.15:  # close to the lens and against the light: all but black
        exposure *= rng.uniform(0.03, 0.3)
    return floats(picture * brush.spread(1 - cover) + thing * exposure), cover
