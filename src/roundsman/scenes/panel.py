"""A painted trim panel in its fixture, good or with a paint flaw."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roundsman.frames import Pixels
from roundsman.scenes.noise import Field, mottle, photograph, soften

WIDTH, HEIGHT = 640, 320
LEFT, TOP, RIGHT, BOTTOM = 50, 48, 590, 272
PAINT = (150, 32, 40)
ZONES = {"upper edge": (0.05, 0.1, 0.95, 0.3), "surface": (0.05, 0.3, 0.95, 0.7), "lower edge": (0.05, 0.7, 0.95, 0.9)}

_Y, _X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


def _bump(x: float, y: float, across: float, down: float) -> Field:
    return np.asarray(np.exp(-(((_X - x) / across) ** 2) - ((_Y - y) / down) ** 2), np.float32)


def _on_surface(rng: np.random.Generator) -> tuple[float, float]:
    return rng.uniform(LEFT + 110, RIGHT - 110), rng.uniform(TOP + 85, BOTTOM - 95)


def _relief(height: Field) -> Field:
    """How a raised bit of paint shows under a lamp above it."""
    return np.asarray(np.gradient(height, axis=0), np.float32)


def _pooling(rng: np.random.Generator) -> Field:
    edge = BOTTOM - 13 if rng.random() < 0.6 else TOP + 13
    bead = _bump(rng.uniform(LEFT + 130, RIGHT - 130), edge, rng.uniform(60, 110), 7)
    return np.asarray(430 * _relief(bead * (1 + 0.22 * mottle(rng, WIDTH, HEIGHT, 22))) - 14 * bead, np.float32)


def _run(rng: np.random.Generator) -> Field:
    (x, y), length = _on_surface(rng), rng.uniform(12, 20)
    drip = 0.6 * _bump(x, y, 5, length) + _bump(x, y + length, 7, 6)
    return np.asarray(260 * _relief(drip) + 210 * np.gradient(drip, axis=1) - 12 * drip, np.float32)


def _orange_peel(rng: np.random.Generator) -> Field:
    return np.asarray(13 * mottle(rng, WIDTH, HEIGHT, 4.5) * np.minimum(1, 1.5 * _bump(*_on_surface(rng), 70, 24)))


def _dust(rng: np.random.Generator) -> Field:
    centres = np.add(_on_surface(rng), rng.normal(0, (22, 8), (rng.integers(2, 6), 2)))
    return np.asarray(sum(rng.uniform(80, 130) * _bump(x, y, 2.4, 2.4) for x, y in centres), np.float32)


def _scratch(rng: np.random.Generator) -> Field:
    middle, reach = np.array(_on_surface(rng)), rng.uniform((25, -16), (60, 16))
    points = np.array([middle - reach, middle + rng.normal(0, 2, 2), middle + reach], np.int32)
    return soften(cv2.polylines(np.zeros((HEIGHT, WIDTH), np.uint8), [points], False, 255, 1, cv2.LINE_AA), 0.6) * 0.4


FLAWS: dict[str, Callable[[np.random.Generator], Field]] = {
    "pooling": _pooling,
    "run": _run,
    "orange_peel": _orange_peel,
    "dust": _dust,
    "scratch": _scratch,
}


def render_panel(
    rng: np.random.Generator,
    flaw: str | None = None,
    *,
    strength: float = 1.0,
    play: float = 1.0,
    paint: tuple[int, int, int] | None = PAINT,
) -> tuple[Pixels, NDArray[np.bool_]]:
    """An RGB picture and the flaw's mask. `play` scales the fixture's looseness; with no `paint` it is empty."""
    corner = 22
    beyond = np.hypot(
        np.maximum(np.abs(_X - WIDTH / 2) - (RIGHT - LEFT) / 2 + corner, 0),
        np.maximum(np.abs(_Y - HEIGHT / 2) - (BOTTOM - TOP) / 2 + corner, 0),
    )
    holes = np.hypot(np.abs(_X - WIDTH / 2) - (RIGHT - LEFT) / 2 + 45, _Y - HEIGHT / 2) - 11
    cover = np.clip(np.minimum(corner - beyond, holes), 0, 1) * (paint is not None)
    gloss = 30 * _bump(WIDTH * rng.uniform(0.42, 0.48), TOP + 52, 330, 24) + 160 * _relief(soften(cover, 3))
    gloss += 0.9 * mottle(rng, WIDTH, HEIGHT, 3) + 1.2 * mottle(rng, WIDTH, HEIGHT, 70)
    mark = strength * FLAWS[flaw](rng) * cover if flaw else np.zeros_like(cover)
    panel = np.multiply(paint or PAINT, (1.08 - 0.2 * _Y / HEIGHT)[..., None]) + (gloss + mark)[..., None]
    shadow = soften(np.roll(cover, 7, axis=0), 5)
    bench = (168 + 2 * mottle(rng, WIDTH, HEIGHT, 90, 2.5) - 18 * _X / WIDTH) * (1 - 0.4 * shadow)
    scene = bench[..., None] * (1 - cover[..., None]) + panel * cover[..., None]

    pose = np.asarray(cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), play * rng.uniform(-0.8, 0.8), 1), float)
    pose[:, 2] += play * rng.uniform(-5, 5, 2)

    def placed(layer: NDArray[np.floating]) -> Field:
        return cast(
            Field, cv2.warpAffine(layer.astype(np.float32), pose, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        )

    exposure = np.float32(1 + play * rng.uniform(-0.06, 0.06))
    return photograph(rng, placed(scene) * exposure), placed(soften(np.abs(mark), 2)) > 5 * strength


def write_panels(folder: Path, counts: Mapping[str, int], *, seed: int, masks: Path | None = None) -> Path:
    """A folder for each label, 'good' or a flaw, with that many pictures."""
    rng = np.random.default_rng(seed)
    for label, count in counts.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture, mask = render_panel(rng, None if label == "good" else label)
            Image.fromarray(picture).save(folder / label / f"{label}_{number:03}.jpg", quality=92)
            if masks and label != "good":
                (masks / label).mkdir(parents=True, exist_ok=True)
                Image.fromarray(mask).save(masks / label / f"{label}_{number:03}_mask.png")
    return folder
