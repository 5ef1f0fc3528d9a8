"""Spills, water and distractions to lay over real dry footage.

Nothing here uses `roundsman.scenes`, from which the network and each camera's head learn.
"""

import csv
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from roundsman.frames.sources import read_frame

GAMMA = 2.2


@dataclass(frozen=True)
class Spill:
    """One polygon of the `spills` set."""

    path: Path
    group: str
    liquid: str
    polygon: np.ndarray
    held_out: bool  # every second file, in name order


@dataclass(frozen=True)
class Overlay:
    """`change` takes the frame's pixels under the overlay, from 0 to 1, to what they become."""

    alpha: np.ndarray
    change: Callable[[np.ndarray], np.ndarray]

    def lay(self, frame: np.ndarray, corner: tuple[int, int]) -> np.ndarray:
        window = np.s_[corner[1] : corner[1] + self.alpha.shape[0], corner[0] : corner[0] + self.alpha.shape[1]]
        under, result = frame[window] / np.float32(255), frame.copy()
        result[window] = np.clip(255 * (under + self.alpha[..., None] * (self.change(under) - under)) + 0.5, 0, 255)
        return result


def groups(folder: Path) -> dict[str, str]:
    with (folder / "groups.csv").open() as file:
        return {row["file"]: row["group"] for row in csv.DictReader(file)}


def spills(folder: Path) -> list[Spill]:
    polygons, group = json.loads((folder / "polygons.json").read_text()), groups(folder)
    return [
        Spill(folder / name, group[name], item["liquid"], np.array(item["polygon"], np.int32), number % 2 == 1)
        for number, name in enumerate(sorted(polygons))
        for item in polygons[name]
    ]


def real_spill(spill: Spill, area: float, room: tuple[int, int], *, opaque: bool) -> Overlay | None:
    """A spill scaled to `area` pixels; None if it is then too long for the `room`, or would be enlarged twofold.

    It is taken as a ratio to the floor around it. That multiplies the new floor, or when `opaque` its mean colour.
    """
    picture = read_frame(spill.path).rgb.astype(np.float32) / 255
    mask = cv2.fillPoly(np.zeros(picture.shape[:2], np.uint8), [spill.polygon], 1)
    ring = cv2.dilate(mask, np.ones((21, 21), np.uint8)) > cv2.dilate(mask, np.ones((5, 5), np.uint8))
    x, y, width, height = cv2.boundingRect(mask)
    scale = np.sqrt(area / mask.sum())
    size = (int(np.ceil(width * scale)), int(np.ceil(height * scale)))
    if size[0] + 4 > room[0] or size[1] + 4 > room[1] or scale > 2:
        return None
    ratio, alpha = (
        cv2.resize(plane[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA)
        for plane in (picture / np.median(picture[ring], axis=0), mask.astype(np.float32))
    )
    ratio = np.pad(ratio, ((2, 2), (2, 2), (0, 0)), mode="edge")
    alpha = ndimage.gaussian_filter(np.pad(alpha, 2), 0.8)
    return Overlay(alpha, lambda under: ratio * (np.median(under, axis=(0, 1)) if opaque else under))


def clear_water(rng: np.random.Generator, area: float) -> Overlay:
    """Water that fills a hollow in an uneven floor, darkens it by internal reflection, and mirrors the room."""
    slant = rng.uniform(0.35, 0.9)  # the cosine of the viewing angle
    width = int(2 * np.sqrt(area / slant))
    height = int(width * slant)
    v, u = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    bumps = ndimage.gaussian_filter(rng.normal(size=u.shape), np.array([height, width]) / rng.uniform(8, 25))
    ground = u**2 + v**2 + rng.uniform(0.04, 0.16) * bumps / bumps.std()
    alpha = ndimage.gaussian_filter((ground <= np.quantile(ground, area / ground.size)).astype(np.float32), 0.7)
    porosity = rng.uniform(0.45, 1)  # a sealed floor darkens less
    fresnel = 0.02 + 0.98 * (1 - slant) ** 5
    room = ndimage.gaussian_filter(rng.normal(size=u.shape), (height / 3, width / 14))
    room = np.exp(0.8 * room / room.std())[..., None]

    def change(under: np.ndarray) -> np.ndarray:
        linear = under**GAMMA
        albedo = np.clip(linear * 0.3 / linear.mean(), 0, 0.95)
        # Angstrom's model: about half of the light that leaves the floor is turned back by the water's surface.
        darkening = 0.53 / (1 - 0.47 * albedo)
        return (linear * (1 - porosity + porosity * darkening) * (1 - fresnel) + fresnel * room * linear.mean()) ** (
            1 / GAMMA
        )

    return Overlay(alpha, change)


def shadow(rng: np.random.Generator, area: float) -> Overlay:
    """The shadow of an oblong under a wide lamp."""
    side = int(2 * np.sqrt(area))
    box = cv2.boxPoints(((side / 2, side / 2), (side * 0.6, side * rng.uniform(0.2, 0.45)), rng.uniform(0, 180)))
    mask = cv2.fillPoly(np.zeros((side, side), np.float32), [box.astype(np.int32)], 1)
    depth = rng.uniform(0.5, 0.85)
    return Overlay(ndimage.gaussian_filter(mask, side * rng.uniform(0.03, 0.08)), lambda under: under * depth)


def thing(rng: np.random.Generator, area: float, photograph: np.ndarray) -> Overlay:
    """An oblong piece of a photograph of equipment, standing in for something put down."""
    width = int(np.sqrt(area * rng.uniform(0.6, 1.7)))
    height, side = int(area / width), int(min(photograph.shape[:2]) * rng.uniform(0.2, 0.6))
    y, x = (rng.integers(length - side) for length in photograph.shape[:2])
    piece = cv2.resize(photograph[y : y + side, x : x + side], (width, height), interpolation=cv2.INTER_AREA) / 255
    piece = np.pad(piece, ((2, 2), (2, 2), (0, 0)), mode="edge")
    return Overlay(ndimage.gaussian_filter(np.pad(np.ones((height, width)), 2), 0.5), lambda under: piece)
