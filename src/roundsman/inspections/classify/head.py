"""From pooled features to a class: the nearest class mean, after whitening the variation within classes.

That is a linear discriminant with equal priors, so a rare class counts as much as a common one. The same distance
says when a picture is unlike anything taught.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.splits import assign_folds
from roundsman.metrics.whitening import Floats, Spread, squared_distances, whiten

Indices = NDArray[np.intp]

SHRINKAGES = (0.03, 0.3)  # the first suits hundreds of pictures a class and the second tens
FOLDS = 10
SPREAD_FLOOR = 0.05  # of the median feature's deviation: a feature that never varied must not dominate when it does
OWN_SCALE_COUNT = 10  # with this many pictures, a class's own usual distance counts as much as that of all classes
OUTER_QUANTILE, OUTER_MARGIN = 0.95, 1.15  # a class of several looks keeps all of them familiar
# The share of its limit that a passing class keeps at its border with a failing one, by its number of pictures. A
# typical picture lies at half of the limit or less. Few pictures place the border badly, so they get less room there.
UNCLEAR_COUNTS, UNCLEAR_SHARES = (10, 100), (0.5, 0.65)
FAR = np.float32(1e30)


@dataclass(frozen=True, eq=False)
class Head:
    classes: Indices  # which of the model's classes this head knows; the other arrays follow this order
    centre: Floats
    scale: Floats
    damping: Floats
    means: Floats  # whitened
    limits: Floats  # the squared distance past which a picture is unlike the class
    sharpness: Floats  # turns squared distances into log-odds
    unclear: Floats  # the share of each limit that holds where another class is as near

    def distances(self, features: Floats) -> Floats:
        return squared_distances(whiten((features - self.centre) / self.scale, self.damping), self.means)

    @cached_property
    def separations(self) -> Floats:
        """The squared distances between the classes."""
        return squared_distances(self.means, self.means)

    def log_odds(self, distances: Floats) -> Floats:
        """Each class against the nearest one."""
        return np.asarray((distances.min(axis=-1, keepdims=True) - distances) * self.sharpness)

    def direction(self, towards: int, away_from: NDArray[np.bool_]) -> Floats:
        """How much each raw feature speaks for one class against the mean of some others."""
        return np.asarray(whiten(self.means[towards] - self.means[away_from].mean(axis=0), self.damping) / self.scale)

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {f"{prefix}/{each.name}": getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], prefix: str, class_count: int) -> Head:
        arrays = {f"{prefix}/unclear": np.ones_like(arrays[f"{prefix}/limits"])} | arrays  # which older files lack
        head = cls(**{each.name: arrays[f"{prefix}/{each.name}"] for each in fields(cls)})
        classes, features = head.means.shape
        shapes = np.arange(class_count)[head.classes].shape, head.limits.shape, head.scale.shape, head.sharpness.shape
        if shapes != ((classes,), (classes,), (features,), (1,)) or head.unclear.shape != (classes,):
            raise ValueError("the head's arrays do not fit together")
        return head


@dataclass(frozen=True, eq=False)
class Fit:
    head: Head
    held_out: Floats  # each picture's distances from a head that had not seen it


def probabilities(log_odds: Floats) -> Floats:
    odds = np.exp(log_odds)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def fit_head(
    features: Floats, labels: Indices, groups: Indices, *, use: NDArray[np.bool_], margin: float, seed: int
) -> Fit:
    """Fit on the pictures that `use` picks, and score every picture left out.

    `groups` keeps copies in one fold. A picture is unlike a class at `margin` times that class's usual distance.
    """
    classes = np.unique(labels[use])
    columns = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    folds = assign_folds(np.where(use, labels, -1), groups, FOLDS, seed)
    trials = np.empty((len(SHRINKAGES), len(labels), len(classes)), np.float32)
    for fold in np.unique(folds):
        rest = use & (folds != fold)
        for trial, head in zip(trials, _heads(features[rest], columns[rest], classes), strict=True):
            trial[folds == fold] = head.distances(features[folds == fold])

    weights = 1 / np.bincount(columns[use])[columns[use]]
    calibrations = [_calibrate(trial[use], columns[use], weights) for trial in trials]
    best = int(np.argmin([loss for loss, _ in calibrations]))
    head = _heads(features[use], columns[use], classes)[best]
    own = [trials[best][use & (labels == label), column] for column, label in enumerate(classes)]
    head.limits[:] = _limits(own, margin)
    head.sharpness[:] = calibrations[best][1]
    return Fit(head, trials[best])


def _heads(features: Floats, columns: Indices, classes: Indices) -> list[Head]:
    """One uncalibrated head for each shrinkage."""
    counts = np.bincount(columns, minlength=len(classes))
    weights = (1 / counts[columns]).astype(np.float32)
    weights /= weights.mean()
    centre = np.average(features, axis=0, weights=weights)
    scale = np.sqrt(np.average((features - centre) ** 2, axis=0, weights=weights))
    scale = np.maximum(scale, SPREAD_FLOOR * np.median(scale) + 1e-6)
    standard = (features - centre) / scale
    means = np.stack([standard[columns == c].sum(axis=0) / max(int(n), 1) for c, n in enumerate(counts)])
    spread = Spread.of((standard - means[columns]) * np.sqrt(weights)[:, None])
    unclear = np.interp(counts, UNCLEAR_COUNTS, UNCLEAR_SHARES).astype(np.float32)
    return [
        Head(
            classes,
            centre,
            scale,
            damping,
            whiten(means, damping),
            np.full(len(classes), FAR),
            np.ones(1, "f4"),
            unclear,
        )
        for damping in map(spread.damping, SHRINKAGES)
    ]


def _calibrate(distances: Floats, columns: Indices, weights: NDArray[np.float64]) -> tuple[float, float]:
    """The least log loss on pictures left out, and the sharpness that gives it.

    Each target is softened by one picture's worth, so that few pictures never yield certainty.
    """
    count, classes = distances.shape
    gaps = distances.min(axis=1, keepdims=True) - distances
    runner_up = np.argsort(distances, axis=1)[:, min(1, classes - 1)]
    doubt, rows = 1 / (count + 2), np.arange(count)
    outcomes = []
    for sharpness in np.geomspace(0.3, 300, 31) / max(float(np.median(-gaps[rows, runner_up])), 1e-9):
        logs = gaps * sharpness - np.log(np.exp(gaps * sharpness).sum(axis=1, keepdims=True))
        loss = -np.average((1 - doubt) * logs[rows, columns] + doubt * logs[rows, runner_up], weights=weights)
        outcomes.append((float(loss), float(sharpness)))
    return min(outcomes)


def _limits(own_distances: list[Floats], margin: float) -> list[float]:
    usual = np.array([np.median(each) for each in own_distances]) + 1e-6
    trust = np.array([len(each) / (len(each) + OWN_SCALE_COUNT) for each in own_distances])
    blended = usual**trust * np.median(usual) ** (1 - trust)
    return [
        float(max(margin**2 * scale, OUTER_MARGIN**2 * np.quantile(each, OUTER_QUANTILE, method="lower")))
        for scale, each in zip(blended, own_distances, strict=True)
    ]
