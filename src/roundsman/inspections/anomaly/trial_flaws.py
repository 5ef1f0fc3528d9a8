"""Flaws painted onto good pictures, to find out what a model would catch."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from roundsman.frames import Pixels, resize
from roundsman.geometry import Box
from roundsman.inspections.anomaly.framing import PATCH, Framed
from roundsman.scenes.noise import Field, mottle, soften
from roundsman.vision.pose import part_box

CONTRAST = 60  # grey levels
MIDDLE = 0.33  # of the part's box: trial flaws lie this near its middle, and so on the part
UNLIKE_BACKDROP = 30  # grey levels; what is nearer its colour may be a hole in the part
SUBPIXEL_BITS = 4


class Site(NamedTuple):
    """Where a trial flaw goes, in the pixels of `Framed.source`."""

    x: int
    y: int
    part_side: float  # of a square with the area of the part's box


def site_on_part(framed: Framed, rng: np.random.Generator) -> Site:
    inspected, box = np.any(framed.zones, axis=0), part_box(framed.pixels)
    colours = resize(framed.pixels, *framed.canvas.grid).astype(np.float32)
    on_part = inspected & (np.abs(colours - np.median(colours[[0, -1]], axis=(0, 1))).max(axis=2) > UNLIKE_BACKDROP)
    places = (np.argwhere(on_part if box and on_part.any() else inspected)[:, ::-1] + 0.5) * PATCH
    part = np.reshape(box or Box(0, 0, *framed.canvas.size), (2, 2))
    offsets = np.linalg.norm((places - part.mean(axis=0)) / (part[1] - part[0] + 1), axis=1)
    place = places[rng.choice(np.flatnonzero(offsets <= max(MIDDLE, np.quantile(offsets, 0.05))))]
    size = np.array(framed.source.shape[1::-1])
    enlarge = size / framed.canvas.size
    x, y = np.clip(framed.moved.matrix @ [*place + rng.uniform(-0.3, 0.3, 2) * PATCH, 1] * enlarge, 0, size - 1)
    return Site(int(x), int(y), float(np.sqrt(np.prod((part[1] - part[0]) * enlarge))))


def with_spot(pixels: Pixels, site: Site, diameter_px: float) -> Pixels:
    cover, unit = np.zeros(pixels.shape[:2], np.uint8), 2**SUBPIXEL_BITS
    cv2.circle(
        cover, (site.x * unit, site.y * unit), round(diameter_px * unit / 2), 255, -1, cv2.LINE_AA, SUBPIXEL_BITS
    )
    return _shaded(pixels, np.asarray(cover / 255, np.float32), site)


def with_flaw(framed: Framed, sort: str, rng: np.random.Generator) -> Pixels:
    """A framed picture's source with one of FLAWS on it. Each is sized to the part, and is plain to the eye."""
    site, pixels = site_on_part(framed, rng), framed.source.copy()
    reach = round(0.3 * site.part_side) + 1
    near = Box(site.x - reach, site.y - reach, site.x + reach, site.y + reach).within(Box(0, 0, *pixels.shape[1::-1]))
    pixels[near.slices] = FLAWS[sort](pixels[near.slices], site._replace(x=site.x - near.x0, y=site.y - near.y0), rng)
    return pixels


def _spot(pixels: Pixels, site: Site, rng: np.random.Generator) -> Pixels:
    return with_spot(pixels, site, site.part_side * rng.uniform(0.025, 0.05))


def _scratch(pixels: Pixels, site: Site, rng: np.random.Generator) -> Pixels:
    return _shaded(pixels, _line(pixels, site, rng.uniform(0.15, 0.3), 0.005, rng), site)


def _crack(pixels: Pixels, site: Site, rng: np.random.Generator) -> Pixels:
    return _shaded(pixels, 2.5 * _line(pixels, site, rng.uniform(0.35, 0.55), rng.uniform(0.008, 0.025), rng), site)


def _stain(pixels: Pixels, site: Site, rng: np.random.Generator) -> Pixels:
    return _shaded(pixels, 0.8 * _blot(pixels, site, rng), site)


FLAWS: dict[str, Callable[[Pixels, Site, np.random.Generator], Pixels]] = {
    "spots": _spot,
    "scratches": _scratch,
    "cracks": _crack,
    "stains": _stain,
}


def _line(pixels: Pixels, site: Site, length: float, width: float, rng: np.random.Generator) -> Field:
    """Its length and width are shares of the part's side."""
    angle, length_px = rng.uniform(0, np.pi), length * site.part_side
    along = np.linspace(-0.5, 0.5, 6)[:, None] * length_px * (np.cos(angle), np.sin(angle))
    points = ((along + site[:2] + rng.normal(0, length_px / 40, (6, 2))) * 2**SUBPIXEL_BITS).astype(np.int32)
    cover = np.zeros(pixels.shape[:2], np.uint8)
    cv2.polylines(cover, [points], False, 255, max(1, round(width * site.part_side)), cv2.LINE_AA, SUBPIXEL_BITS)
    return np.asarray(cover / np.float32(255))


def _blot(pixels: Pixels, site: Site, rng: np.random.Generator) -> Field:
    (height, width), diameter_px = pixels.shape[:2], site.part_side * rng.uniform(0.1, 0.2)
    rows, columns = np.ogrid[:height, :width]
    reach = np.hypot(columns - site.x, rows - site.y) / (diameter_px / 2)
    return soften(reach + 0.25 * mottle(rng, width, height, max(2.0, diameter_px / 3)) < 1, 1)


def _shaded(pixels: Pixels, cover: Field, site: Site) -> Pixels:
    """Lighter where the part is dark, and darker where it is light."""
    change = (CONTRAST if pixels[site.y, site.x].mean() < 100 else -CONTRAST) * cover
    return np.asarray(np.clip(pixels + (change[..., None] if pixels.ndim == 3 else change), 0, 255), np.uint8)
