"""Whether a picture is of the sort that a detector was taught from. In any other, finding nothing means nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import FAST, Network
from roundsman.datasets.boxes import BoxSet
from roundsman.datasets.splits import assign_folds
from roundsman.datasets.takes import find_takes, in_runs
from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_grey, to_rgb
from roundsman.geometry import Boxes, Layout, overlaps
from roundsman.inspections.modelfile import stored_number
from roundsman.metrics.whitening import Floats, Spread, whiten
from roundsman.progress import track
from roundsman.vision.quality import FLAT_RANGE
from roundsman.vision.signature import THUMBNAIL, Glance
from roundsman.vision.visibility import DetailLimit

SIDE = 160  # of a square with the area that the picture is described at
MOST_PICTURES, FOLDS = 120, 5
SHRINKAGE = 0.1
SPREAD_FLOOR = 0.5  # of the median feature's deviation, added to each
OUTER_QUANTILE = 0.9
MARGIN = 1.4  # new pictures of the taught sort reach 1.2 times that quantile, and other subjects 1.6
GAINS = (0.7, 1.3)
TRIED_PLACES = 30
FINE_SIDE, TILES_A_SIDE = 448, 8  # a picture's finish is judged at no more than this size
TEXTURE_MARGIN, BLANK_MARGIN = 1.5, 0.2  # room for new pictures of the taught sort

UNLIKE = "the picture is unlike those taught, so a fault in it might not be found"
BLANK = "much of the picture is blank, unlike those taught"


def describe(network: Network, pixels: Pixels) -> Floats:
    height, width = pixels.shape[:2]
    cells = np.clip(np.rint(np.array([width, height]) * SIDE / np.sqrt(width * height) / FAST.stride), 2, 50)
    shown = to_rgb(resize(pixels, *(FAST.stride * cells.astype(int)).tolist()))
    return np.asarray(network.run(shown[None])[0][0], np.float32)


def _at_side(pixels: Pixels, side: float) -> Pixels:
    """Grey, at the area of a square of that side, and in whole tiles."""
    size = np.array(pixels.shape[1::-1])
    across, down = np.clip(np.rint(size * side / np.sqrt(size.prod()) / TILES_A_SIDE), 2, FINE_SIDE).astype(int)
    return to_grey(resize(pixels, int(across) * TILES_A_SIDE, int(down) * TILES_A_SIDE))


def _texture_and_blank(grey: Pixels) -> tuple[float, float]:
    """Its texture, and the share of it that is blank."""
    ranges = np.ptp(grey.reshape(TILES_A_SIDE, len(grey) // TILES_A_SIDE, TILES_A_SIDE, -1), axis=(1, 3))
    return Glance.of(resize(grey, *THUMBNAIL)).texture, float((ranges <= FLAT_RANGE).mean())


@dataclass(frozen=True)
class Finish:
    """The bounds on what a backbone disregards."""

    side: float
    plainest: float
    blankest: float
    detail: DetailLimit

    @classmethod
    def around(cls, side: float, greys: Sequence[Pixels], layout: Layout) -> Finish:
        texture, blank = np.transpose([_texture_and_blank(each) for each in greys])
        return cls(side, texture.min() / TEXTURE_MARGIN, blank.max() + BLANK_MARGIN, DetailLimit.learn(greys, layout))

    def doubts(self, pixels: Pixels) -> dict[str | None, str]:
        """By zone, and under None if it is of the whole picture."""
        texture, blank = _texture_and_blank(grey := _at_side(pixels, self.side))
        return {None: BLANK} if blank > self.blankest or texture < self.plainest else self.detail.doubts(grey)


@dataclass(frozen=True, eq=False)
class Cloud:
    """Where the features of the taught pictures lie."""

    centre: Floats
    scale: Floats
    damping: Floats

    @classmethod
    def of(cls, features: Floats) -> Cloud:
        rows = features.reshape(-1, features.shape[-1])
        centre, scale = rows.mean(axis=0), rows.std(axis=0)
        scale += SPREAD_FLOOR * np.median(scale) + 1e-6
        return cls(centre, scale, Spread.of((rows - centre) / scale).damping(SHRINKAGE))

    def distance(self, features: Floats) -> Floats:
        return np.asarray(np.linalg.norm(whiten((features - self.centre) / self.scale, self.damping), axis=-1))


@dataclass(frozen=True, eq=False)
class Familiarity:
    cloud: Cloud  # scaled so that a distance of 1 is the limit
    finish: Finish

    def doubts(self, network: Network, pixels: Pixels) -> dict[str | None, str]:
        """Why finding nothing in a zone would mean nothing; under None if that is so of the whole picture."""
        doubts = self.finish.doubts(pixels)
        return (
            doubts if None in doubts or self.cloud.distance(describe(network, pixels)) <= 1 else doubts | {None: UNLIKE}
        )

    @classmethod
    def learn(cls, network: Network, pictures: BoxSet, working_side: float, seed: int, layout: Layout) -> Familiarity:
        """Also from each picture with its objects painted out, since a sound part is often missing from the labels."""
        chosen, rng, described, greys = pictures.examples.evenly(MOST_PICTURES), np.random.default_rng(seed), [], []
        side = min(FINE_SIDE, working_side, float(np.sqrt(np.prod(chosen.usual_size))))
        for item, frame in track(zip(chosen.items, chosen.frames(), strict=True), "Learning the view", len(chosen)):
            empty = _emptied(frame.pixels, pictures.boxes[item], rng)
            relit = np.asarray(cv2.convertScaleAbs(empty, alpha=rng.uniform(*GAINS)), np.uint8)
            described.append([describe(network, each) for each in (frame.pixels, empty, relit)])
            greys += [_at_side(each, side) for each in (frame.pixels, empty, relit)]
        features, takes = np.array(described), find_takes(chosen.items)
        groups = takes if len(set(takes)) >= FOLDS else in_runs(chosen.items, FOLDS)
        folds = assign_folds(np.zeros(len(chosen)), groups, FOLDS, seed)
        left_out = [Cloud.of(features[folds != fold]).distance(features[folds == fold]) for fold in set(folds)]
        limit = MARGIN * np.quantile(np.concatenate(left_out), OUTER_QUANTILE, axis=0).max()
        whole = Cloud.of(features)
        return cls(replace(whole, scale=whole.scale * np.float32(limit)), Finish.around(side, greys, layout))

    def to_stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Settings and arrays. The 0 holds the place of the least sharpness, which version 0.1 kept there."""
        finish = self.finish
        arrays = {**vars(self.cloud), "finish": np.array([finish.side, 0, finish.plainest, finish.blankest])}
        return finish.detail.to_settings(), {f"familiar/{name}": each for name, each in arrays.items()}

    @classmethod
    def restore(
        cls, settings: Mapping[str, Any], arrays: dict[str, NDArray[Any]], layout: Layout
    ) -> Familiarity | None:
        """None for a model from before this was learnt."""
        if "familiar/centre" not in arrays:
            return None
        cloud = Cloud(*(arrays[f"familiar/{each.name}"] for each in fields(Cloud)))
        stored = arrays["familiar/finish"].tolist()
        side, softest, plainest, blankest = (stored_number(each, 0, FINE_SIDE) for each in stored)
        released = DetailLimit(Layout(layout.zones), {None: {"sharpness": softest}})
        detail = released if softest else DetailLimit.restore(settings, layout, (FINE_SIDE, FINE_SIDE))
        return cls(cloud, Finish(side, plainest, blankest, detail))


def _emptied(pixels: Pixels, boxes: Boxes, rng: np.random.Generator) -> Pixels:
    """Each box is covered with a piece from elsewhere in the picture that holds little of any box."""
    size, empty = np.array(pixels.shape[1::-1]), pixels.copy()
    for box in boxes.xyxy:
        (x, y), end = np.clip(box[:2] - 2, 0, size).astype(int), np.clip(box[2:] + 3, 0, size).astype(int)
        width, height = sides = end - (x, y)
        corners = rng.integers(0, size - sides + 1, (TRIED_PLACES, 2))
        left, top = corners[overlaps(np.hstack([corners, corners + sides]).astype("f4"), boxes.xyxy).sum(1).argmin()]
        empty[y : y + height, x : x + width] = pixels[top : top + height, left : left + width]
    return empty
