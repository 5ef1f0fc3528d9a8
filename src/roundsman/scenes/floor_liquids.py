"""Puddles: their outlines, and what a film of liquid does to the floor under it."""

import cv2
import numpy as np

from roundsman.scenes import floor_brush as brush
from roundsman.scenes.floor_brush import Floats, Rng, Shape, floats

LIQUIDS = ("water", "film", "tinted", "murky", "oil", "pale")
_LIQUID_SHARES = (0.36, 0.05, 0.17, 0.16, 0.15, 0.11)


def _lobed(rng: Rng, roughness: float, corners: int = 96) -> Floats:
    """A closed outline of about unit radius, from a few harmonics."""
    turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    order = np.arange(2, rng.integers(5, 22))[:, None]
    amplitude = rng.normal(0, roughness, order.shape) * (2 / order) ** rng.uniform(0.6, 1.5)
    radius = np.exp((amplitude * np.cos(order * turn + rng.uniform(0, 7, order.shape))).sum(0))
    return floats(np.stack([radius * np.cos(turn), radius * np.sin(turn)], axis=1))


def _plan(rng: Rng) -> list[Floats]:
    """A puddle seen from above, as overlapping outlines of about unit radius."""
    style = rng.random()
    if style < 0.38:
        parts = [_lobed(rng, rng.uniform(0.02, 0.24))]
    elif style < 0.6:  # pools that have run together
        parts = [
            _lobed(rng, rng.uniform(0, 0.15)) * rng.uniform(0.35, 0.8) + rng.normal(0, 0.42, 2)
            for _ in range(rng.integers(2, 7))
        ]
    elif style < 0.72:  # a splash, with fingers
        fingers = 1 + np.maximum(rng.normal(0, rng.uniform(0.1, 0.3), (64, 1)), -0.1)
        parts = [floats(_lobed(rng, 0.08, 64) * fingers)]
    elif style < 0.8:  # a trickle that leaves its pool
        path = brush.wander(rng, 14, 0.2, 0.35)
        parts = [_lobed(rng, 0.15) * 0.75]
        parts += [brush.ellipse(x, y, *rng.uniform(0.15, 0.32, 2)) for x, y in path]
    else:  # held by joints and ridges, so nearly straight in places
        parts = [floats(_lobed(rng, rng.uniform(0.03, 0.14), int(rng.integers(7, 15))))]
    if rng.random() < 0.35:
        for x, y in _lobed(rng, 0.2)[rng.integers(0, 96, rng.integers(1, 9))] * 1.3:
            parts.append(brush.ellipse(x, y, *rng.uniform(0.04, 0.15, 2)))
    return parts


def puddle_mask(rng: Rng, shape: Shape, centre: Floats, area: float) -> Floats:
    """The coverage of a puddle of very roughly `area` pixels, seen at a slant or from above."""
    from_above = rng.random() < 0.25
    squash = rng.uniform(0.55, 1) if from_above else rng.uniform(0.1, 0.75)
    tilt = rng.uniform(0, np.pi) if from_above else rng.normal(0, 0.15)
    radii = floats((1, squash)) * np.sqrt(area / np.pi / squash)
    parts = [brush.rotated(part * radii, tilt) + centre for part in _plan(rng)]
    # Soaking into concrete leaves a softer edge than standing on paint.
    softness = rng.uniform(0.9, 1.6) if rng.random() < 0.25 else rng.uniform(0.3, 0.9)
    return brush.blur(brush.polygon_mask(shape, *parts), softness)


def _mirrored(rng: Rng, shape: Shape) -> Floats:
    """What a puddle reflects, from 0 to about 1: walls and pipes as upright bands, and lamps."""
    height, width = shape[:2]
    style = rng.random()
    if style < 0.35:
        cell = brush.log_uniform(rng, 6, 60)
        return np.clip(0.4 + 0.3 * brush.noise(rng, shape, cell, cell * rng.uniform(0.4, 3)), 0, 1)
    canvas = np.full((height, width, 1), int(120 * rng.random() ** 2), np.uint8)
    for _ in range(rng.integers(1, 7)):
        x, y = brush.anywhere(rng, shape)
        half = width * brush.log_uniform(rng, 0.015, 0.25)
        outline = brush.rectangle(x - half, y - height * rng.random(), x + half, y + height / 3)
        if style > 0.8:
            outline = brush.ellipse(x, y, half / 2 + 1, (half / 2 + 1) * rng.uniform(0.3, 1.5))
        brush.fill(canvas, outline, (rng.uniform(0, 255),))
    return brush.blur(brush.from_bytes(canvas[..., 0]), brush.log_uniform(rng, 0.4, 2.5))


def _body(rng: Rng, floor: Floats, depth: Floats, liquid: str) -> Floats:
    """The floor as seen through the liquid, before any reflection."""
    if liquid in ("water", "film"):
        # Light trapped in the film meets the floor again: darker, and deeper in colour.
        loss = brush.log_uniform(rng, 0.08, 0.75) if liquid == "water" else rng.uniform(0, 0.12)
        mean = floats(cv2.mean(floor)[:3]) + 0.02
        deepen = (mean / mean.mean()) ** rng.uniform(0, 0.5) * np.exp(rng.normal(0, 0.025, 3))
        return floor * np.exp(brush.tinted(depth, np.log(deepen) - loss))
    hue = rng.uniform(0.04, 0.16) if rng.random() < 0.8 else rng.random()
    if liquid == "tinted":
        passed = brush.colour(hue, rng.uniform(0.15, 0.92), rng.uniform(0.6, 1.15))
        return floor * np.exp(brush.tinted(depth, np.log(passed)))
    level = float(floor.mean())
    if liquid == "murky":
        own = brush.colour(hue, rng.uniform(0.25, 0.9), level * rng.uniform(0.5, 1.4))
    elif liquid == "oil":
        own = brush.colour(rng.normal(0.05, 0.2), rng.uniform(0, 0.6), brush.log_uniform(rng, 0.01, 0.22))
    else:
        own = brush.colour(rng.normal(0.6, 0.2), rng.uniform(0, 0.2), level * rng.uniform(1.1, 1.7))
    opacity = np.clip(depth * rng.uniform(0.5, 1.9), 0, 1)
    return brush.mix(floor, brush.tinted(0.9 + 0.1 * depth, own), opacity)


def pour(rng: Rng, picture: Floats, mask: Floats, liquid: str | None = None) -> Floats:
    """`picture` with one of `LIQUIDS` standing where `mask` is."""
    liquid = liquid or str(rng.choice(LIQUIDS, p=_LIQUID_SHARES))
    x, y, width, height = cv2.boundingRect((mask > 0.01).astype(np.uint8))
    if min(width, height) < 2:
        return picture
    window = np.s_[y : y + height, x : x + width]
    floor, cover = picture[window], mask[window]
    depth = 1 + rng.uniform(0, 0.22) * brush.noise(rng, cover.shape, brush.log_uniform(rng, 3, 30))
    if rng.random() < 0.35:  # shallow at the rim, or ringed by a damp margin
        inner = brush.blur(mask, rng.uniform(1, 5))[window]
        depth *= np.clip((inner - 0.5) * rng.uniform(2, 6), rng.uniform(0.1, 0.7), 1)
    wet = _body(rng, floor, floats(depth), liquid)
    if rng.random() < 0.2:  # sediment, or a floor that the liquid hides
        wet = brush.blur(wet, 3) if rng.random() < 0.5 else wet * (floor.mean(axis=(0, 1)) + 0.05) / (floor + 0.05)
    elif rng.random() < 0.2:
        wet = brush.blur(wet, rng.uniform(0.5, 1.3))
    level = float(floor.mean()) + 0.05
    if liquid == "film" or rng.random() < 0.6:
        strong = liquid == "film" or rng.random() < (0.55 if liquid == "oil" else 0.2)
        strength = level * (rng.uniform(0.45, 1.3) if strong else rng.uniform(0.1, 0.5))
        light = brush.colour(rng.random(), 0.6 * rng.random() ** 3, strength)
        # Reflected light adds in linear units, which are about the square of encoded ones.
        wet = np.sqrt(wet**2 + brush.tinted(_mirrored(rng, cover.shape), light) ** 2)
        if strong and rng.random() < 0.4:  # a painted door or a machine, mirrored in its own colour
            paint = brush.colour(rng.random(), rng.uniform(0.4, 1), strength * 0.7)
            wet = np.sqrt(wet**2 + brush.tinted(_mirrored(rng, cover.shape) ** 2, paint) ** 2)
    if liquid == "film" or rng.random() < 0.4:  # the meniscus catches the light on one side
        slope = floats(cv2.Sobel(mask, cv2.CV_32F, 0, 1))[window] * rng.uniform(-0.1, 0.1)
        wet = wet + brush.spread(slope * level * (1 + brush.noise(rng, cover.shape, 4)))
    if rng.random() < 0.3:
        ripples = brush.noise(rng, cover.shape, rng.uniform(1.5, 6), rng.uniform(1.5, 3))
        wet = wet + brush.spread(np.clip(ripples - rng.uniform(1.3, 2.2), 0, 0.6))
    result = picture.copy()
    result[window] = brush.mix(floor, floats(wet), cover)
    return result
