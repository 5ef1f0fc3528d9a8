"""Rendered pictures for the dial network, and the maps that it should draw for them."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.scenes.dial import Floats, pick, random_dial
from roundsman.scenes.dial_backdrop import photograph, random_backdrop
from roundsman.scenes.dial_face import Pixels, fill
from roundsman.scenes.dial_scene import DialTruth, View, render_scene

Sample = tuple[Pixels, list[DialTruth]]
Maps = NDArray[np.float32]

SIZE = 224
PART_STRIDE, DIAL_STRIDE = 2, 8
PARTS = ("needle", "tip", "hub", "tick", "numeral", "ring", "start", "end")


def _random_view(rng: np.random.Generator, centre: Floats, radius: float, tilt_deg: float) -> View:
    return View(
        (centre[0], centre[1]),
        radius,
        roll_deg=pick(rng, (rng.normal(0, 4), rng.normal(0, 12), rng.uniform(-180, 180))),
        tilt_deg=tilt_deg,
        tilt_axis_deg=rng.uniform(0, 360),
        distance=rng.uniform(4, 25),
        shadow=(rng.normal(0, 0.8), rng.normal(0.3, 0.8)),
        shadow_depth=rng.uniform(0, 0.7) ** 2,
        wear=rng.random(),
    )


def render_sample(rng: np.random.Generator, close_up: bool, fonts: Sequence[str]) -> Sample:
    """One dial that fills the picture, as the reader crops it; or a scene with a few, or none."""
    size = SIZE
    views: list[View] = []
    if close_up:
        tilt = pick(rng, (10, 25, 45, 68)) * rng.random()
        views.append(_random_view(rng, rng.normal(size / 2, 6, 2), size * rng.uniform(0.36, 0.5), tilt))
    for _ in range(0 if close_up else pick(rng, (0, 0, 1, 1, 2, 4, 6))):
        radius, centre = np.exp(rng.uniform(np.log(14), np.log(80))), rng.uniform(0.15, 0.85, 2) * size
        if all(np.hypot(*(centre - view.centre)) > 1.35 * (radius + view.radius) for view in views):
            views.append(_random_view(rng, centre, radius, pick(rng, (rng.uniform(0, 30), rng.uniform(20, 68)))))
    digital = not close_up and rng.random() < 0.25
    if digital:
        views = [
            _random_view(rng, rng.normal(size / 2, 12, 2), pick(rng, (96, rng.uniform(20, 100))), 40 * rng.random())
        ]
    mounted = []
    for view in views:
        dial = replace(random_dial(rng), digital=digital)
        share = rng.uniform(-0.02, 0.01) if rng.random() < 0.12 else rng.uniform(0, 1.04)
        mounted.append((dial, dial.scales[0].values[0] + share * dial.scales[0].span, view))
    backdrop = cv2.resize(random_backdrop(rng, pick(rng, (size, size, size, size // 3))), (size, size))
    picture, truths = render_scene(np.asarray(backdrop), mounted, fonts)
    if rng.random() < 0.2 and (close_up or digital or not truths):  # Far away, and enlarged by the crop.
        small = int(rng.integers(90 if close_up else 40, 160))
        picture = photograph(rng, np.asarray(cv2.resize(picture, (small, small), interpolation=cv2.INTER_AREA)), 0.5)
        picture = np.asarray(cv2.resize(picture, (size, size), interpolation=cv2.INTER_CUBIC))
    else:
        picture = photograph(rng, picture, 1.0 if close_up else 0.7)
    return picture, [] if digital else truths


def vary(rng: np.random.Generator, sample: Sample) -> Sample:
    """The sample turned, shifted and recoloured a little, so that it is not learnt by heart."""
    picture, truths = sample
    size, zoom = len(picture), rng.uniform(0.94, 1.06)
    turn = rng.normal(0, 3) + pick(rng, (0, 0, 0, 0, 0, 90, 180, 270))
    matrix = np.asarray(cv2.getRotationMatrix2D((size / 2, size / 2), turn, zoom), float)
    matrix[:, 2] += rng.uniform(-6, 6, 2)
    picture = np.asarray(cv2.warpAffine(picture, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE))
    if rng.random() < 0.25:  # The crop runs past the edge of the photo.
        edge = int(rng.integers(4, 24 if truths else 90))
        side = np.rot90(picture, int(rng.integers(4)))
        side[:edge] = side[edge]
    grey = pick(rng, (0, 0, 0.5 * rng.random(), rng.random(), 1.0))
    mix = ((1 - grey) * np.eye(3) + grey / 3) * rng.uniform(0.9, 1.1, (3, 1)) * rng.uniform(0.7, 1.3)
    moved = []
    for truth in truths:
        box, *points, sizes = astuple(truth)
        corners = box.reshape(2, 2) @ matrix[:, :2].T + matrix[:, 2]
        box = np.concatenate([corners.min(0), corners.max(0)])
        moved.append(DialTruth(*[box, *[each @ matrix[:, :2].T + matrix[:, 2] for each in points], sizes * zoom]))
    return np.asarray(cv2.transform(picture, mix)), moved


def _cells(points: Floats, stride: int) -> Floats:
    return (points + 0.5) / stride - 0.5


def _spots(points: Floats, size: int, sigma: float) -> Maps:
    offsets = np.arange(size, dtype=np.float32) - np.reshape(points, (-1, 2, 1)).astype(np.float32)
    bells = np.exp(-np.minimum(offsets**2 / np.float32(2 * sigma**2), 30))
    return np.asarray(np.minimum(bells[:, 1].T @ bells[:, 0], 1), np.float32)


def _stroke(points: Floats, size: int) -> Maps:
    line = np.zeros((size, size), np.uint8)
    cv2.polylines(line, [np.round(points * 16).astype(np.int32)], False, 255, 1, cv2.LINE_AA, 4)
    return np.asarray(np.minimum(cv2.GaussianBlur(line.astype(np.float32), (5, 5), 0.8) / 140, 1), np.float32)


def part_targets(truths: Sequence[DialTruth]) -> Maps:
    """For a close-up: a heat map for each of `PARTS`, then the log width and height of the numerals."""
    size = SIZE // PART_STRIDE
    maps = np.zeros((len(PARTS) + 2, size, size), np.float32)
    if not truths:
        return maps
    truth = truths[0]
    start, tip, hub, ticks, numerals, ring = (
        _cells(points, PART_STRIDE)
        for points in (truth.needle_start, truth.tip, truth.hub, truth.ticks, truth.numerals, truth.ring)
    )
    maps[0], maps[5] = _stroke(np.array([start, tip]), size), _stroke(ring, size)
    spots = ((1, tip, 2.0), (2, hub, 2.0), (3, ticks, 1.2), (4, numerals, 1.6), (6, ring[0], 2.0), (7, ring[-1], 2.0))
    for channel, points, sigma in spots:
        maps[channel] = _spots(points, size, sigma)
    for (x, y), extent in zip(np.round(numerals).astype(int).clip(3), truth.numeral_sizes, strict=True):
        maps[-2:, y - 3 : y + 4, x - 3 : x + 4] = np.log(extent / 12)[:, None, None]
    return maps


def dial_targets(truths: Sequence[DialTruth]) -> Maps:
    """Heat at each dial's middle, and its face; then the way to the middle, and the log size of face and case."""
    size = SIZE // DIAL_STRIDE
    maps, faces = np.zeros((6, size, size), np.float32), np.zeros((SIZE, SIZE), np.uint8)
    grid = np.stack(np.meshgrid(np.arange(size), np.arange(size)))
    for truth in truths:
        fill(faces, truth.rim, 255)
        middle, radius = truth.rim.mean(0), np.sqrt(cv2.contourArea(truth.rim.astype(np.float32)) / np.pi)
        heat = _spots(_cells(middle, DIAL_STRIDE), size, max(0.8, radius / DIAL_STRIDE / 6))
        near = heat > maps[0]
        maps[0] = np.maximum(maps[0], heat / max(heat.max(), 0.5))
        way = (_cells(middle, DIAL_STRIDE)[:, None, None] - grid) * DIAL_STRIDE / radius
        case = np.sqrt(np.prod(truth.box[2:] - truth.box[:2]) / np.prod(np.ptp(truth.rim, axis=0)))
        maps[2:4, near] = way[:, near]
        maps[4:, near] = np.log([radius / 48, case])[:, None]
    maps[1] = cv2.resize(faces, (size, size), interpolation=cv2.INTER_AREA) / 255
    return maps
