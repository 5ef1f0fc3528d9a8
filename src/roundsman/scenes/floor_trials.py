"""Paints puddles, people, things and other light on a dry picture, and keeps the truth."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.scenes import floor_brush as brush
from roundsman.scenes import floor_light as light
from roundsman.scenes.floor_brush import Floats, Rng, floats
from roundsman.scenes.floor_liquids import pour, puddle_mask
from roundsman.scenes.floor_things import put_down

# A puddle that changes its pixels by less than this share cannot be seen, so it is not painted.
_FAINTEST_PUDDLE = 0.062


@dataclass(frozen=True)
class Trial:
    """A dry picture, a later frame of the same view, and what covers the floor in that frame."""

    dry: NDArray[np.uint8]
    frame: NDArray[np.uint8]
    wet: Floats
    covered: Floats


def _spill(rng: Rng, picture: Floats, centre: Floats, area: float) -> tuple[Floats, Floats]:
    mask = puddle_mask(rng, picture.shape, centre, area)
    poured = pour(rng, picture, mask)
    inside = (mask > 0.5).astype(np.uint8)
    change = max(cv2.mean(cv2.absdiff(poured, picture), inside)[:3])
    if change < _FAINTEST_PUDDLE * (max(cv2.mean(picture, inside)[:3]) + 0.1):
        return picture, np.zeros_like(mask)
    return poured, mask


def _relight(rng: Rng, dry: Floats, frame: Floats, facing: Floats | None) -> tuple[Floats, Floats]:
    for change in (light.cast_shadow, light.cast_shadow, light.shine, light.shine):
        if rng.random() < 0.25:
            frame = change(rng, frame)
        if rng.random() < 0.07:  # it was there on the day of teaching, and has gone
            dry = change(rng, dry)
    if rng.random() < 0.35:
        frame = light.switch_lights(rng, frame, facing)
    frame = light.expose(rng, frame, 1.0 if rng.random() < 0.4 else 0.15)
    if rng.random() < 0.5:
        frame = light.blotch(rng, frame)
    if rng.random() < 0.1:
        frame = light.night_mode(rng, frame)
        dry = light.night_mode(rng, dry) if rng.random() < 0.3 else dry
    return dry, frame


def _record(rng: Rng, dry: Floats, frame: Floats) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    if rng.random() < 0.4:
        dx, dy = rng.normal(0, 0.45, 2)
        dry = brush.warp(dry, [[1, 0, dx], [0, 1, dy]], extend=True)
    if rng.random() < 0.15:
        frame = brush.blur(frame, rng.uniform(0.4, 1.0))
    elif rng.random() < 0.15:  # a soft lens
        dry, frame = (brush.blur(picture, 0.8) for picture in (dry, frame))
    dry, frame = (light.smear(rng, picture) if rng.random() < 0.25 else picture for picture in (dry, frame))
    if rng.random() < 0.15:
        corner, scale = brush.anywhere(rng, dry.shape) - floats((40, 0)), rng.uniform(0.2, 0.7)
        dry, frame = (
            light.burn_in(picture, f"12:{rng.integers(10**6)}", corner, scale, rng.random() < 0.75)
            for picture in (dry, frame)
        )
    grain, quality = brush.log_uniform(rng, 0.002, 0.022), int(rng.integers(55, 99))
    return (
        light.photograph(rng, dry, grain / 2, min(98, quality + 15)),
        light.photograph(rng, frame, grain, quality),
    )


def paint_trial(rng: Rng, dry: Floats, facing: Floats | None = None) -> Trial:
    """A random later frame of the view in `dry`; about two in three have a puddle."""
    frame, shape = dry, dry.shape
    wet, covered = np.zeros(shape[:2], np.float32), np.zeros(shape[:2], np.float32)
    if rng.random() < 0.15:  # something has been taken away, or an old stain cleaned up
        if rng.random() < 0.6:
            dry, _ = put_down(rng, dry)
        else:
            dry, _ = _spill(rng, dry, brush.anywhere(rng, shape), brush.log_uniform(rng, 100, 3000))
    for _ in range(rng.choice([0, 1, 2], p=[0.3, 0.5, 0.2])):
        centre, whole = brush.anywhere(rng, shape), shape[0] * shape[1]
        area = brush.log_uniform(rng, 110, max(0.17 * whole, 120))
        if rng.random() < 0.1:  # a flood
            centre, area = floats((centre + brush.anywhere(rng, shape)) / 2), whole * rng.uniform(0.15, 1)
        frame, mask = _spill(rng, frame, centre, area)
        wet = np.maximum(wet, mask)
    things: list[dict[str, Any]] = [{}] * rng.choice([0, 1, 2], p=[0.4, 0.4, 0.2])
    if rng.random() < 0.06:  # people talking
        size, foot = rng.uniform(30, 90), brush.anywhere(rng, shape)
        things = [{"kind": "person", "size": size, "foot": foot + size * rng.normal(0, (0.3, 0.06))} for _ in range(3)]
    for thing in things:
        frame, mask = put_down(rng, frame, **thing)
        wet, covered = wet * (1 - mask), np.maximum(covered, mask)
    return Trial(*_record(rng, *_relight(rng, dry, frame, facing)), wet, covered)
