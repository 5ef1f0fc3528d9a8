"""An overhead line through a thermal camera: wires, a mast and connectors against the sky, with exact truth."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roundsman.geometry import Box
from roundsman.scenes.noise import Field, mottle, soften

SIDE = 480
FINE = 3  # shapes are drawn this many times larger and shrunk, for smooth edges
OPTICS_PX, NOISE_K = 0.7, 0.08
PLACES = ((120, 150), (250, 255), (370, 170))  # of the connectors when the line is at rest
ZONES = {"a": (0.12, 0.19, 0.38, 0.43), "b": (0.39, 0.41, 0.65, 0.65), "c": (0.64, 0.23, 0.9, 0.48)}  # allow for sway


@dataclass(frozen=True, eq=False)
class Connector:
    box: Box
    mask: NDArray[np.bool_]
    mean_c: float
    max_c: float


@dataclass(frozen=True, eq=False)
class LineScene:
    celsius: Field
    ambient_c: float
    connectors: list[Connector]


def _cover(polygons: list[NDArray[np.float64]], thickness: float | None = None) -> Field:
    """How much of each pixel some filled polygons cover, or lines of the given thickness."""
    canvas, points = np.zeros((SIDE * FINE,) * 2, np.uint8), [np.rint(p * FINE).astype(np.int32) for p in polygons]
    if thickness:
        cv2.polylines(canvas, points, False, 255, round(thickness * FINE))
    for polygon in [] if thickness else points:
        cv2.fillPoly(canvas, [polygon], 255)
    return np.asarray(cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255), np.float32)


def _rectangle(x0: float, y0: float, x1: float, y1: float) -> NDArray[np.float64]:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float64)


def render_line(
    rng: np.random.Generator,
    *,
    ambient_c: float | None = None,
    rises_k: tuple[float, float, float] | None = None,
    hot_backgrounds: bool = True,
    sway_px: float | tuple[float, float] = 28,
    hidden: Collection[int] = (),
) -> LineScene:
    """Three connectors on a swaying line. What is not given is random: any season, and some that are loose.

    `sway_px` is the most that the line moves each way, or exactly how far. `hidden` connectors are not drawn.
    """
    air = rng.uniform(-15, 36) if ambient_c is None else ambient_c
    rises = rises_k or [rng.uniform(15, 70) if rng.random() < 0.12 else rng.uniform(2, 6) for _ in PLACES]
    heights = np.linspace(1, 0.55, SIDE, dtype=np.float32)[:, None]
    scene = air - rng.uniform(10, 40) * heights + rng.uniform(0.3, 2) * mottle(rng, SIDE, SIDE, 110, 60)

    def paint(cover: Field, temperature_c: float | Field) -> None:
        scene[:] += cover * (temperature_c - scene)

    skyline = np.column_stack([np.linspace(0, SIDE, 14), rng.uniform(350, 410, 14)])
    paint(_cover([np.vstack([skyline, (SIDE, SIDE), (0, SIDE)])]), air + mottle(rng, SIDE, SIDE, 18))
    for _ in range(rng.integers(0, 3) if hot_backgrounds else 0):  # chimneys and sunlit walls, and a lamp
        x, top, width = rng.uniform(0, SIDE - 60), rng.uniform(90, 300), rng.uniform(25, 90)
        paint(
            _cover([_rectangle(x, top, x + width, SIDE)]), air + rng.uniform(12, 55) + 0.7 * mottle(rng, SIDE, SIDE, 30)
        )
        x, y = rng.uniform((20, 320), (SIDE - 20, 440))
        paint(_cover([np.array([(x, y), (x + 2, y)])], rng.uniform(8, 20)), air + rng.uniform(30, 90))
    x = rng.uniform(8, 30)
    paint(_cover([np.array([(x, 20), (x, SIDE)])], 14), air + 0.5)
    paint(_cover([np.array([(x, 60), (200, 40)]), np.array([(x, 130), (200, 40)])], 5), air + 0.5)

    sway = np.array(sway_px) if isinstance(sway_px, tuple) else rng.uniform(-sway_px, sway_px, 2)
    zoom, connectors = rng.uniform(0.85, 1.25), []
    poses = [(np.add(place, sway) + rng.uniform(-10, 10, 2), np.radians(rng.uniform(-14, 14))) for place in PLACES]
    for centre, turn in poses:
        along = np.array([np.cos(turn), np.sin(turn)])
        wires = [centre + np.outer((-600, 600), along), np.array([centre, (centre[0] + rng.uniform(-25, 25), 0)])]
        paint(_cover(wires, 2), air + 1.5)
    for number, ((centre, turn), rise) in enumerate(zip(poses, rises, strict=True)):
        if number in hidden:
            connectors.append(Connector(Box(0, 0, 0, 0), np.zeros((SIDE, SIDE), np.bool_), np.nan, np.nan))
            continue
        turning = zoom * np.array([(np.cos(turn), np.sin(turn)), (-np.sin(turn), np.cos(turn))])
        parts = [_rectangle(-17, -6, 17, 6), _rectangle(-13, -11, -4, 9), _rectangle(4, -11, 13, 9)]
        cover = _cover([part @ turning + centre for part in parts])
        y, x = np.mgrid[:SIDE, :SIDE]
        warmth = np.asarray(
            air + rise * (0.9 + 0.1 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / 150)), np.float32
        )
        paint(cover, warmth)
        mask = cover > 0.5
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = Box(left, top, left + width, top + height)
        connectors.append(Connector(box, mask, float(warmth[mask].mean()), float(warmth[mask].max())))
    return LineScene(soften(scene, OPTICS_PX) + NOISE_K * rng.standard_normal(scene.shape, np.float32), air, connectors)


def write_lines(folder: Path, count: int, *, seed: int, ambient_c: float | None = None) -> Path:
    """Float TIFFs of °C with YOLO labels."""
    rng = np.random.default_rng(seed)
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("connector\n")
    for number in range(count):
        scene = render_line(rng, ambient_c=ambient_c)
        Image.fromarray(scene.celsius).save(folder / "images" / f"line_{number:03}.tiff")
        boxes = [each.box for each in scene.connectors]
        rows = [np.divide(((b.x0 + b.x1) / 2, (b.y0 + b.y1) / 2, b.width, b.height), SIDE) for b in boxes]
        (folder / "labels" / f"line_{number:03}.txt").write_text(
            "".join(f"0 {' '.join(map(str, row))}\n" for row in rows)
        )
    return folder
