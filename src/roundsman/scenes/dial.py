"""What is printed on a simulated dial, and a generator of plausible ones.

Lengths are in face radii, x right and y down from the middle of the face. Angles are degrees clockwise from up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Colour = tuple[float, float, float]
Floats = NDArray[np.float64]
T = TypeVar("T")

INK: Colour = (20, 20, 20)
RED: Colour = (200, 35, 30)
_ACCENTS: tuple[Colour, ...] = (RED, RED, (30, 70, 190), (20, 130, 70), (225, 130, 20))
_UNITS = ("bar", "MPa", "psi", "kPa", "°C", "°F", "V", "A", "mA", "mbar", "%", "kg/cm2")
# The step between numerals and the numbers of steps that makers pair with it.
_STEPS = ((1, (3, 4, 5, 6, 7, 8, 10)), (2, (3, 4, 5, 6, 7, 8)), (5, (3, 4, 5, 6)), (4, (4,)))


@dataclass(frozen=True)
class Scale:
    """One row of ticks and numerals. The value is linear in angle between neighbouring numerals."""

    values: tuple[float, ...] = (0, 2, 4, 6, 8, 10)
    angles_deg: tuple[float, ...] = (-135, -81, -27, 27, 81, 135)
    unit: str = "bar"
    radius: float = 0.9
    """Where the ticks start, from the pivot."""
    tick_length: float = -0.07
    """Of the minor ticks; negative ones point inwards."""
    tick_width: float = 0.009
    major_length: float = 1.7
    major_width: float = 2.2
    divisions: int = 10
    numeral_height: float = 0.12
    numeral_gap: float = 0.04
    numerals_outside: bool = False
    tangential: bool = False
    signed: bool = True
    """Vacuum scales often print no minus sign."""
    arc_line: bool = False
    colour: Colour = INK

    def angle_of(self, value: float) -> float:
        """The needle's angle for a value; beyond the ends, the end divisions are continued."""
        index = int(np.clip(np.searchsorted(self.values, value), 1, len(self.values) - 1))
        (low, high), (start, end) = self.values[index - 1 : index + 1], self.angles_deg[index - 1 : index + 1]
        return start + (end - start) * (value - low) / (high - low)

    @property
    def span(self) -> float:
        return self.values[-1] - self.values[0]


@dataclass(frozen=True)
class Needle:
    length: float = 0.86
    width: float = 0.05
    tip_width: float = 0.008
    tail: Literal["fan", "ball", "bar", "none"] = "fan"
    tail_length: float = 0.3
    tail_width: float = 0.15
    spade: bool = False
    hub: float = 0.08
    hub_colour: Colour = (150, 140, 110)
    height: float = 0.05
    """Above the face: the cause of parallax and of the shadow."""
    colour: Colour = INK


@dataclass(frozen=True)
class Dial:
    """A gauge. The defaults are a plain 0-10 bar pressure gauge."""

    scales: tuple[Scale, ...] = (Scale(),)
    """The outer scale first."""
    needle: Needle = Needle()
    pivot: tuple[float, float] = (0.0, 0.0)
    face_size: tuple[float, float] | None = None
    """Half the width and height of a rectangular face; None for a round one."""
    face_colour: Colour = (240, 240, 235)
    case_colour: Colour = (60, 60, 64)
    bezel: float = 0.14
    depth: float = 0.5
    square_case: bool = False
    cover: float = 0.0
    """Radius of a plate that hides the pivot."""
    drag_pointers_deg: tuple[float, ...] = ()
    digital: bool = False
    """A display in place of the scale and the needle: it looks much like a dial, and is none."""
    font: int = 0
    font_width: float = 0.9
    clutter: int = 0
    """How many lines of lettering, logos, screws and limit marks there are besides the scale."""
    seed: int = 0

    def point(self, angle_deg: ArrayLike, radius: ArrayLike) -> Floats:
        """Face coordinates at an angle and a distance from the pivot."""
        angle = np.radians(np.asarray(angle_deg, float))
        offset = np.stack([np.sin(angle), -np.cos(angle)], -1) * np.asarray(radius, float)[..., None]
        return np.asarray(offset + self.pivot)


def even_scale(low: float, high: float, steps: int, start_deg: float = -135, end_deg: float = 135) -> Scale:
    """A linear scale with `steps` divisions between numerals."""
    values = np.round(np.linspace(low, high, steps + 1), 9)
    return Scale(tuple(values.tolist()), tuple(np.linspace(start_deg, end_deg, steps + 1).tolist()))


def pick(rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def tint(rng: np.random.Generator, low: float, high: float, spread: float = 8) -> Colour:
    """A nearly grey colour."""
    red, green, blue = np.clip(rng.uniform(low, high) + rng.normal(0, spread, 3), 0, 255).tolist()
    return red, green, blue


def random_dial(rng: np.random.Generator) -> Dial:
    """A round gauge or a panel meter, in any of the styles that makers use."""
    dark = rng.random() < 0.16
    ink = tint(rng, 200, 255) if dark else tint(rng, 0, 70)
    dial = Dial(
        face_colour=tint(rng, 5, 90) if dark else tint(rng, 190, 255, pick(rng, (4, 8, 22))),
        case_colour=pick(rng, (tint(rng, 5, 60), tint(rng, 120, 250), tint(rng, 40, 220, 35))),
        bezel=pick(rng, (rng.uniform(0.04, 0.2), rng.uniform(0.08, 0.2), rng.uniform(0.1, 0.45))),
        depth=rng.uniform(0.1, 0.9),
        square_case=rng.random() < 0.12,
        font=int(rng.integers(1000)),
        font_width=rng.uniform(0.6, 1.05),
        clutter=int(rng.integers(1, 11)),
        seed=int(rng.integers(2**31)),
    )
    panel = rng.random() < 0.24
    dial, reach, start, end = _panel_layout(rng, dial) if panel else _round_layout(rng, dial)
    scales = _random_scales(rng, reach, start, end, ink, panel)
    needle = _random_needle(rng, scales[0], ink, panel)
    drags: tuple[float, ...] = ()
    if needle.colour == ink and rng.random() < 0.18:
        drags = tuple(rng.uniform(start, end, pick(rng, (1, 1, 2))).tolist())
    return replace(
        dial, cover=min(dial.cover, 0.6 * needle.length), scales=scales, needle=needle, drag_pointers_deg=drags
    )


def _round_layout(rng: np.random.Generator, dial: Dial) -> tuple[Dial, float, float, float]:
    half = pick(rng, (135, 135, rng.uniform(115, 150), rng.uniform(85, 168)))
    cover = rng.uniform(0.15, 0.6) if rng.random() < 0.07 else 0.0
    return replace(dial, cover=cover), pick(rng, (rng.uniform(0.88, 0.98), rng.uniform(0.76, 0.98))), -half, half


def _panel_layout(rng: np.random.Generator, dial: Dial) -> tuple[Dial, float, float, float]:
    if rng.random() < 0.4:
        corner = rng.uniform(0.45, 0.62)
        dial = replace(dial, face_size=(0.85, 0.85), pivot=(corner, corner), cover=pick(rng, (0, 0.15, 0.28)))
        return dial, corner + rng.uniform(0.62, 0.78), -90, rng.uniform(-4, 4)
    half = rng.uniform(35, 60)
    size = None if rng.random() < 0.25 else (0.95, rng.uniform(0.55, 0.9))
    top = size[1] * rng.uniform(0.65, 0.9) if size else rng.uniform(0.6, 0.85)
    reach = min((0.85 if size else 0.75) / np.sin(np.radians(half)), top + 0.85) * pick(rng, (1, rng.uniform(0.7, 1)))
    dial = replace(dial, face_size=size, pivot=(0.0, reach - top), cover=pick(rng, (0, 0.15, 0.3, 0.45)))
    return dial, reach, -half, half


def _random_row(rng: np.random.Generator, start: float, end: float, most: int) -> Scale:
    digit, counts = pick(rng, _STEPS)
    step, steps = digit * 10.0 ** pick(rng, (-2, -1, -1, 0, 0, 0, 1, 1, 1, 2, 3)), min(pick(rng, counts), most)
    low = -step * pick(rng, (1, 1, 2, steps)) if rng.random() < 0.18 else 0.0
    return replace(even_scale(low, low + step * steps, steps, start, end), unit=pick(rng, _UNITS))


def _random_scales(
    rng: np.random.Generator, reach: float, start: float, end: float, ink: Colour, panel: bool
) -> tuple[Scale, ...]:
    row = _random_row(rng, start, end, 5 if panel else 10)
    place = np.linspace(0, 1, len(row.values))
    if rng.random() < (0.45 if panel else 0.1):
        bend = rng.uniform(-0.5, 0.7)
        place = place + bend * place * (place - 1)
    elif rng.random() < 0.15:  # A stop pin shortens the first division.
        place[0] = place[1] * rng.uniform(0.1, 0.3)
    dual = rng.random() < 0.25
    outside = rng.random() < (0.65 if dual or panel else 0.1)
    height = rng.uniform(0.07, 0.14) if dual else rng.uniform(0.08, 0.21)
    length, major = rng.uniform(0.035, 0.1), pick(rng, (1.15, rng.uniform(1.3, 2.1), rng.uniform(1.3, 2.5)))
    gap = rng.uniform(0.01, 0.08)
    outer = replace(
        row,
        angles_deg=tuple((start + (end - start) * place).tolist()),
        radius=reach - (length * major + gap + height * 1.15 if outside else 0),
        tick_length=length if outside else -length,
        tick_width=rng.uniform(0.004, 0.016),
        major_length=major,
        major_width=rng.uniform(1.0 if major > 1.4 else 2.0, 3.2),
        divisions=pick(rng, (2, 4, 5, 5, 10, 10, 10, 10, 20) if len(place) < 8 else (2, 4, 5, 5, 10)),
        numeral_height=height,
        numeral_gap=gap,
        numerals_outside=outside,
        tangential=rng.random() < (0.6 if outside else 0.08),
        arc_line=rng.random() < (0.7 if dual else 0.3),
        colour=ink,
    )
    if not dual:
        if not outside and rng.random() < 0.12:  # Ticks stand on an inner circle and point outwards.
            outer = replace(outer, radius=reach - length * major, tick_length=length, arc_line=True)
        return (outer,)
    row = _random_row(rng, start, start + (end - start) * rng.uniform(0.86, 1), 5 if panel else 8)
    inner = replace(
        outer,
        values=row.values,
        angles_deg=row.angles_deg,
        unit=pick(rng, [unit for unit in _UNITS if unit != outer.unit]),
        radius=outer.radius - (rng.uniform(0, 0.03) if outside else length * major + gap + height * 1.7),
        tick_length=-length * rng.uniform(0.6, 1),
        numeral_height=height * rng.uniform(0.65, 1),
        numerals_outside=False,
        tangential=outer.tangential and rng.random() < 0.3,
        colour=pick(rng, (ink, ink, *_ACCENTS[:3])),
    )
    return outer, inner


def _random_needle(rng: np.random.Generator, scale: Scale, ink: Colour, panel: bool) -> Needle:
    width = rng.uniform(0.007, 0.04) if panel or rng.random() < 0.2 else rng.uniform(0.025, 0.1)
    if panel and rng.random() < 0.3:
        width = rng.uniform(0.004, 0.01)
    return Needle(
        length=scale.radius + scale.tick_length / 2 + pick(rng, (rng.uniform(-0.05, 0.05), rng.uniform(-0.18, 0.06))),
        width=width,
        tip_width=min(width, rng.uniform(0.005, 0.025)),
        tail=pick(rng, ("none", "none", "bar") if panel else ("fan", "fan", "fan", "ball", "bar", "bar", "none")),
        tail_length=rng.uniform(0.05, 0.2) if panel else rng.uniform(0.2, 0.58) * scale.radius,
        tail_width=rng.uniform(0.08, 0.24),
        spade=rng.random() < 0.14,
        hub=rng.uniform(0.04, 0.13),
        hub_colour=pick(rng, (ink, tint(rng, 90, 230), (190, 160, 80))),
        height=rng.uniform(0.02, 0.1),
        colour=pick(rng, (RED, RED, (235, 110, 30), (30, 50, 130))) if rng.random() < 0.14 else ink,
    )
