"""Fits the network's head to one floor, on puddles, shadows and things painted onto its own dry frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels
from roundsman.inspections.leak import compare
from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.dry import Shot
from roundsman.inspections.leak.floor import Floor
from roundsman.inspections.leak.puddles import THRESHOLD, candidates, grown, patches
from roundsman.inspections.leak.reader import COVERED, DRY, WET, Reader, Reading, softmax
from roundsman.inspections.leak.view import CELL, Mask
from roundsman.progress import track
from roundsman.scenes.floor_brush import Rng, floats, from_bytes
from roundsman.scenes.floor_trials import Trial, paint_trial

FITTING_TRIALS, TESTING_TRIALS = 120, 100
TRIAL_SIDE = 128
CELLS_A_TRIAL = 300
CLASS_WEIGHTS = np.array([1.0, 2.0, 1.5], np.float32)  # as in the network's own training
# How firmly the head keeps to the shipped one, which has seen thousands of times more trials than these.
PRIOR = 0.1
LIQUID_PRIOR = 0.00002
WET_WEIGHT = 0.15  # of the real wet pictures, against all the painted ones
MOST_LIQUIDS = 6
VISIBLE = 0.08  # contrast that marks the changed part of a wet picture
LARGE_CELLS = 100  # the puddles counted in the summary: 20 x 20 pixels of the cut


@dataclass(frozen=True)
class Forecast:
    puddles: int
    found: int
    dry_scenes: int
    false_alarms: int


def class_shares(trial: Trial) -> Floats:
    """How much of each cell is dry, wet and covered, classes first."""
    wet, covered = (cv2.resize(mask, None, fx=1 / CELL, fy=1 / CELL) for mask in (trial.wet, trial.covered))
    return np.stack([np.maximum(1 - wet - covered, 0), wet, covered]).astype(np.float32)


def _trials(rng: Rng, floor: Floor, count: int) -> Iterator[tuple[Reading, Floats]]:
    spots = np.argwhere(floor.view.watched) * CELL
    for number in track(range(count), "Painting puddles"):
        cut = floor.looks[number % len(floor.looks)].cut
        y, x = np.clip(rng.choice(spots) - TRIAL_SIDE // 2, 0, np.maximum(np.array(cut.shape[:2]) - TRIAL_SIDE, 0))
        trial = paint_trial(rng, from_bytes(cut[y : y + TRIAL_SIDE, x : x + TRIAL_SIDE]))
        frame = compare.without_colour(trial.frame) if compare.is_grey(cut) else trial.frame
        yield floor.reader.read(frame, trial.dry), class_shares(trial)


def wet_part(floor: Floor, cut: Pixels) -> tuple[Reading, Mask] | None:
    """Where a picture said to be wet is wet: its puddles or, if the network sees none, its largest change."""
    reading = floor.read(cut)
    found = [puddle.mask for puddle in candidates(reading, floor.reader.chances(reading), floor.view.watched)]
    if not found:
        strength = np.linalg.norm(cv2.blur(reading.contrast, (3, 3)), axis=2) * floor.view.watched
        found = patches(strength > max(VISIBLE, 0.5 * np.quantile(strength, 0.998)))
    return (reading, found[0]) if found else None


def _liquids(wet: list[tuple[Reading, Mask]]) -> Floats:
    liquids: list[Floats] = []
    for reading, mask in wet:
        contrast = np.median(reading.contrast[mask], axis=0)
        strength = np.linalg.norm(contrast)
        if strength > VISIBLE and all(np.linalg.norm(contrast - known) > 0.25 * strength for known in liquids):
            liquids.append(contrast)
    return floats(liquids[:MOST_LIQUIDS]).reshape(-1, 3)


def _fit_head(start: Floats, prior: Floats, inputs: Floats, targets: Floats) -> Floats:
    """Weighted logistic regression that is pulled towards `start`; `targets` carry the weights."""
    from scipy.optimize import minimize

    weights = targets.sum(axis=0)

    def cost(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        step = flat.reshape(start.shape) / np.sqrt(prior)  # scaled so that every row converges alike
        chances = softmax(floats(start + step).T @ inputs)
        loss = -np.sum(targets * np.log(chances + 1e-9), dtype=np.float64) + flat @ flat / 2
        return float(loss), (inputs @ (chances * weights - targets).T / np.sqrt(prior)).ravel() + flat

    found = minimize(cost, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"maxiter": 80})
    return floats(start + found.x.reshape(start.shape) / np.sqrt(prior))


def fit(rng: Rng, floor: Floor, dry: list[Shot], wet: list[tuple[Reading, Mask]]) -> Reader:
    """The floor's reader, with its head fitted to painted trials, the dry frames as they are, and the wet ones."""
    liquids = _liquids(wet)
    start = np.vstack([floor.reader.head, np.zeros((len(liquids), 3), np.float32)])
    reader = replace(floor.reader, head=start, liquids=liquids)
    inputs, targets = [], []

    def add(reading: Reading, shares: Floats, cells: Mask | None = None, weight: float = 1.0) -> None:
        chosen = rng.choice(shares[0].size if cells is None else np.flatnonzero(cells), CELLS_A_TRIAL)
        inputs.append(reader.inputs(reading)[:, chosen])
        targets.append(shares.reshape(3, -1)[:, chosen] * CLASS_WEIGHTS[:, None] * weight)

    for reading, shares in _trials(rng, floor, FITTING_TRIALS):
        add(reading, shares)
    for shot in dry:  # whether a cell of these is dry or covered is not known, only that it is not wet
        reading = floor.read(shot.cut)
        shares = reader.chances(reading)
        shares[[DRY, COVERED]] /= shares[DRY] + shares[COVERED] + 1e-6
        shares[WET] = 0
        add(reading, shares, floor.view.watched)
    for reading, mask in wet:
        shares = np.zeros((3, *mask.shape), np.float32)
        shares[WET] = 1
        add(reading, shares, mask, WET_WEIGHT * FITTING_TRIALS / len(wet) / CLASS_WEIGHTS[WET])
    prior = floats([PRIOR] * len(floor.reader.head) + [LIQUID_PRIOR] * len(liquids))[:, None]
    every = np.hstack(targets)
    return replace(reader, head=_fit_head(start, prior, np.hstack(inputs), every / every.sum()))


def forecast(rng: Rng, floor: Floor) -> Forecast:
    """How the floor's reader does on single frames, on trials that it was not fitted to."""
    puddles = found = dry_scenes = false_alarms = 0
    for reading, shares in _trials(rng, floor, TESTING_TRIALS):
        truth = shares[WET] > 0.5
        patches_seen = candidates(reading, floor.reader.chances(reading), np.ones_like(truth))
        seen = [patch.mask for patch in patches_seen if patch.score >= THRESHOLD]
        if truth.sum() >= LARGE_CELLS:
            puddles, found = puddles + 1, found + any((grown(truth, 1) & mask).any() for mask in seen)
        elif not shares[WET].any():
            dry_scenes, false_alarms = dry_scenes + 1, false_alarms + bool(seen)
    return Forecast(puddles, found, dry_scenes, false_alarms)
