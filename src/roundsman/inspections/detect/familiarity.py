"""Whether a picture is of the sort that a detector was taught from. In any other, finding nothing means nothing."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import FAST, Network
from roundsman.datasets.boxes import BoxSet
from roundsman.datasets.splits import assign_folds
from roundsman.frames import Pixels, resize
from roundsman.frames.frame import fit, to_rgb
from roundsman.geometry import Boxes, overlaps
from roundsman.metrics.whitening import Floats, Spread, whiten
from roundsman.progress import track

SIDE = 160  # of a square with the area that the picture is described at
MOST_PICTURES, FOLDS = 120, 5
SHRINKAGE = 0.1
SPREAD_FLOOR = 0.5  # of the median feature's deviation, added to each
OUTER_QUANTILE, MARGIN = (
    0.9,
    1.4,
)  # new pictures of the taught sort reach 1.2 times that quantile, and other subjects 1.6
GAINS = (0.7, 1.3)
TRIED_PLACES = 30


def describe(network: Network, pixels: Pixels) -> Floats:
    height, width = pixels.shape[:2]
    cells = np.clip(np.rint(np.array([width, height]) * SIDE / np.sqrt(width * height) / FAST.stride), 2, 50)
    shown = to_rgb(resize(pixels, *(FAST.stride * cells.astype(int)).tolist()))
    return np.asarray(network.run(shown[None])[0][0], np.float32)


@dataclass(frozen=True, eq=False)
class Familiarity:
    centre: Floats
    scale: Floats  # such that a distance of 1 is the limit
    damping: Floats

    def strangeness(self, features: Floats) -> Floats:
        """Over 1 for a picture that is unlike those taught."""
        return np.asarray(np.linalg.norm(whiten((features - self.centre) / self.scale, self.damping), axis=-1))

    @classmethod
    def learn(cls, network: Network, pictures: BoxSet, seed: int) -> Familiarity:
        """Also from each picture with its objects painted out, since a sound part is often missing from the labels."""
        chosen, rng, described = pictures.examples.evenly(MOST_PICTURES), np.random.default_rng(seed), []
        for item, frame in track(zip(chosen.items, chosen.frames(), strict=True), "Learning the view", len(chosen)):
            small = fit(frame.pixels, 4 * SIDE)
            empty = _emptied(small, pictures.boxes[item].moved(np.divide(small.shape[1::-1], frame.size)), rng)
            relit = np.clip(empty * rng.uniform(*GAINS), 0, 255).astype(np.uint8)
            described.append([describe(network, each) for each in (small, empty, relit)])
        features = np.array(described)
        digests = np.array([item.digest for item in chosen.items])
        folds = assign_folds(
            np.zeros(len(chosen)), digests if len(set(digests)) > 1 else np.arange(len(chosen)), FOLDS, seed
        )
        left_out = [cls._of(features[folds != fold]).strangeness(features[folds == fold]) for fold in set(folds)]
        limit = MARGIN * np.quantile(np.concatenate(left_out), OUTER_QUANTILE, axis=0).max()
        whole = cls._of(features)
        return cls(whole.centre, whole.scale * np.float32(limit), whole.damping)

    @classmethod
    def _of(cls, features: Floats) -> Familiarity:
        rows = features.reshape(-1, features.shape[-1])
        centre, scale = rows.mean(axis=0), rows.std(axis=0)
        scale += SPREAD_FLOOR * np.median(scale) + 1e-6
        return cls(centre, scale, Spread.of((rows - centre) / scale).damping(SHRINKAGE))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {f"familiar/{each.name}": getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Familiarity | None:
        """None for a model from before this was learnt."""
        return cls(*(arrays[f"familiar/{each.name}"] for each in fields(cls))) if "familiar/centre" in arrays else None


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
