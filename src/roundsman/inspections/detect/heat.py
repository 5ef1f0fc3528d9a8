"""Thermal pictures for teaching: telling them from photographs, and varying them as a thermal camera would."""

import cv2
import numpy as np

from roundsman.datasets.examples import Examples
from roundsman.frames import Frame, Pixels
from roundsman.frames.frame import to_grey
from roundsman.geometry import Boxes, overlaps
from roundsman.inspections.detect.augmenting import Zoom

SAMPLED_PICTURES, SAMPLES_A_SIDE = 24, 96
LEAST_BEND = 32.0  # levels, on average, between a palette and a straight line; photographs stay under 25
OFF_PALETTE_SHARE = 0.18  # of that, by which pixels may miss it: JPEG leaves 0.14, and a rainbow palette 0.23
HEAT_ZOOM = Zoom(3.0, 0.75)  # a network that starts from nothing knows only the sizes that it is shown
MOST_GAMMA = 1.5
FLOORS, CEILINGS = (-0.25, 0.25), (0.925, 1.125)  # of the range, that become its new ends
FEATHER = (0.9, 2.0)  # in half sides from a box's middle: where a pasted piece begins to fade, and where it has
KEPT_SHARE = 0.7  # of the brightness under a pasted piece, so that its cold surroundings cut no hole


def are_thermal(examples: Examples) -> bool:
    """Whether they hold temperatures, or show them in a palette that brightens with heat."""
    return bool(np.median(list(map(_is_thermal, examples.evenly(SAMPLED_PICTURES).frames()))) == 1)


def _is_thermal(frame: Frame) -> bool:
    """Each colour then follows from its brightness, and not as in a mix of two paints."""
    if frame.thermal or frame.pixels.ndim == 2:
        return frame.thermal is not None
    sample = np.asarray(cv2.resize(frame.pixels, (SAMPLES_A_SIDE,) * 2, interpolation=cv2.INTER_NEAREST), np.uint8)
    grey = to_grey(sample).ravel()
    colours = sample.reshape(-1, 3) - grey[:, None].astype(np.float32)
    steps, step_of = np.unique(grey // 4, return_inverse=True)
    palette = np.array([np.median(colours[step_of == step], axis=0) for step in range(len(steps))])
    line = np.column_stack([steps, np.ones(len(steps))])
    bend = np.linalg.norm(palette - line @ np.linalg.lstsq(line, palette)[0], axis=1).mean()
    off = np.linalg.norm(colours - palette[step_of], axis=1).mean()
    return bool(bend > LEAST_BEND and off < OFF_PALETTE_SHARE * bend)


def turned(picture: Pixels, boxes: Boxes) -> tuple[Pixels, Boxes]:
    """Mirrored about its diagonal."""
    return np.asarray(cv2.transpose(picture), np.uint8), Boxes(boxes.xyxy[:, [1, 0, 3, 2]], boxes.classes, boxes.scores)


def pasted(rng: np.random.Generator, first: tuple[Pixels, Boxes], second: tuple[Pixels, Boxes]) -> tuple[Pixels, Boxes]:
    """One window, with an object from another of the same size at the place that it has there."""
    (pixels, boxes), (source, others) = first, second
    free = others[~overlaps(others.xyxy, boxes.xyxy).any(axis=1)]
    if not len(free):
        return first
    chosen = free[rng.integers(len(free), size=1)]
    across, down = (
        np.abs(np.arange(length, dtype=np.float32) - middle) / (side / 2)
        for length, middle, side in zip(pixels.shape[1::-1], chosen.centres[0], chosen.sizes[0], strict=True)
    )
    share = np.minimum.outer(*(np.interp(each, FEATHER, (1, 0)).astype(np.float32) for each in (down, across)))
    piece = cv2.max(source, cv2.convertScaleAbs(pixels, alpha=KEPT_SHARE))
    return np.asarray(cv2.blendLinear(piece, pixels, share, 1 - share), np.uint8), Boxes.joined([boxes, chosen])


def respanned(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    """With another range of temperatures between black and white."""
    floor, ceiling = rng.uniform(*FLOORS), rng.uniform(*CEILINGS)
    levels = (np.linspace(0, 1, 256) ** (MOST_GAMMA ** rng.uniform(-1, 1)) - floor) / (ceiling - floor)
    return np.asarray(cv2.LUT(pixels, np.rint(255 * levels.clip(0, 1)).astype(np.uint8)), np.uint8)
