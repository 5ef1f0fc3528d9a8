"""Hot-rolled steel strip, clean or with defects. The strip runs down the picture."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from roundsman.frames import Pixels
from roundsman.geometry import Box
from roundsman.scenes.noise import Field, mottle, photograph, soften

SIDE = 200  # of one picture, and of the square that one defect is painted in


def _stroke(rng: np.random.Generator, start: Sequence[float], length: float, wander: float, turn: float) -> Field:
    steps = np.column_stack([rng.normal(turn, wander, 8), np.ones(8)]) * length / 8
    return np.asarray(np.vstack([start, start + steps.cumsum(axis=0)]), np.float32)


def _lines(strokes: Sequence[Field], thickness: int) -> Field:
    canvas = np.zeros((SIDE, SIDE), np.uint8)
    cv2.polylines(canvas, [stroke.astype(np.int32) for stroke in strokes], False, 255, thickness, cv2.LINE_AA)
    return np.asarray(canvas / 255, np.float32)


def _region(rng: np.random.Generator) -> Field:
    """A soft, ragged patch near the middle."""
    y, x = np.mgrid[:SIDE, :SIDE]
    (cx, cy), (rx, ry) = rng.uniform(80, 120, 2), rng.uniform(55, 80, 2)
    reach = np.hypot((x - cx) / rx, (y - cy) / ry) + 0.1 * mottle(rng, SIDE, SIDE, 30)
    return np.asarray(np.clip((1 - reach) * 5, 0, 1), np.float32)


def _scratches(rng: np.random.Generator) -> Field:
    turn = rng.normal(0, 0.08)
    starts = rng.uniform((40, 5), (160, 50), (rng.integers(1, 4), 2))
    strokes = [_stroke(rng, start, rng.uniform(100, 145), 0.015, turn) for start in starts]
    return soften(_lines(strokes, int(rng.integers(1, 4))), 0.8) * rng.uniform(55, 100)


def _inclusion(rng: np.random.Generator) -> Field:
    starts = rng.uniform((40, 20), (160, 110), (rng.integers(2, 5), 2))
    strokes = [_stroke(rng, start, rng.uniform(30, 70), 0.08, 0) for start in starts]
    return soften(_lines(strokes, int(rng.integers(5, 9))), 1.8) * -rng.uniform(35, 60)


def _patches(rng: np.random.Generator) -> Field:
    blot = _region(rng) + 0.3 * mottle(rng, SIDE, SIDE, 22, 34) * _region(rng) > 0.7
    return soften(blot, 1.5) * (-rng.uniform(45, 70) + 9 * mottle(rng, SIDE, SIDE, 4))


def _pits(rng: np.random.Generator) -> Field:
    return soften(mottle(rng, SIDE, SIDE, 3.5) > 1.25, 0.7) * _region(rng) * -rng.uniform(55, 85)


def _crazing(rng: np.random.Generator) -> Field:
    return soften(np.abs(mottle(rng, SIDE, SIDE, 20, 11)) < 0.11, 0.6) * _region(rng) * -rng.uniform(45, 70)


DEFECTS: dict[str, Callable[[np.random.Generator], Field]] = {
    "crazing": _crazing,
    "inclusion": _inclusion,
    "patches": _patches,
    "pits": _pits,
    "scratches": _scratches,
}


def render_strip(
    rng: np.random.Generator, width: int, height: int, defects: Sequence[tuple[str, int, int]] = ()
) -> tuple[Pixels, list[Box]]:
    """A grey picture, with each named defect painted in the square whose corner is at x, y; and each one's box."""
    steel = rng.uniform(105, 160) + 5 * mottle(rng, width, height, 260)
    steel += rng.uniform(2, 4) * mottle(rng, width, height, 5, 120) + rng.uniform(3, 5) * mottle(
        rng, width, height, 2, 3
    )
    boxes = []
    for name, x, y in defects:
        paint = DEFECTS[name](rng)
        steel[y : y + SIDE, x : x + SIDE] += paint
        left, top, across, down = cv2.boundingRect((np.abs(paint) > 10).astype(np.uint8))
        boxes.append(Box(x + left, y + top, x + left + across, y + top + down))
    return photograph(rng, steel), boxes


def render_steel(rng: np.random.Generator, label: str) -> Pixels:
    """One picture of a defect, or of clean steel for the label 'good'."""
    return render_strip(rng, SIDE, SIDE, [] if label == "good" else [(label, 0, 0)])[0]


def write_steel(folder: Path, count: int, *, seed: int, labels: Sequence[str] = ("good", *DEFECTS)) -> Path:
    """A folder for each class, with `count` pictures in each."""
    rng = np.random.default_rng(seed)
    for label in labels:
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Image.fromarray(render_steel(rng, label)).save(folder / label / f"{label}_{number:03}.jpg", quality=92)
    return folder
