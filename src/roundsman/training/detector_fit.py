"""Fitting the detector's head to cached feature maps, and handing it back as ONNX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from roundsman.backbones import Network
from roundsman.geometry import Boxes
from roundsman.training.detector_head import COARSE_STRIDE, Head, head_loss, label_tensors
from roundsman.training.export import export
from roundsman.training.loop import begin, mixed_precision, tensor, train
from roundsman.training.recipes import Run, Schedule

BATCH = 16
SCHEDULE = Schedule(
    0,
    BATCH,
    3e-3,
    weight_decay=0.1,
    annealed=True,
    averaged=True,
    keep="accuracy",
    patience=5,
    noise=0.02,  # a few pictures cannot tell such checks apart
    enough=0.995,
    most_checks=12,
    unchecked_share=0.25,
)
SPLICE_CHANCE, SPLICED_SHARE = 0.6, 0.85  # the run ends on whole windows, as the camera gives them
LEAST_VISIBLE = 0.3

Outputs = tuple[NDArray[np.float32], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of one size: their maps, each windows x h x w x C, and their labelled boxes."""

    maps: Sequence[NDArray[np.float16]]
    boxes: Sequence[Boxes]


@dataclass(frozen=True, eq=False)
class _Course:
    network: Any
    count: int
    taught: Windows
    left_out: Windows
    merit: Callable[[list[Outputs]], float]
    steps: int

    def batch(self, picks: NDArray[np.intp], rng: np.random.Generator, step: int) -> Windows:
        maps, boxes = [each[picks] for each in self.taught.maps], [self.taught.boxes[number] for number in picks]
        for number in range(len(picks) if step < SPLICED_SHARE * self.steps else 0):
            if rng.random() < SPLICE_CHANCE:
                boxes[number] = _splice(rng, [each[number] for each in maps], boxes[number], self.taught)
        return Windows(maps, boxes)

    def loss(self, batch: Windows) -> tuple[Tensor, None]:
        with mixed_precision():
            logits, distances = self.network(*(tensor(each).float() for each in batch.maps))
        return self._loss(logits, distances, batch.boxes), None

    def _loss(self, logits: Tensor, distances: Tensor, boxes: Sequence[Boxes]) -> Tensor:
        stride = COARSE_STRIDE >> (len(self.taught.maps) - 1)
        return head_loss(logits, distances, stride, *label_tensors(boxes, logits.device))

    def check(self, network: Any) -> tuple[float, float]:
        losses, outputs = [], []
        for number, boxes in enumerate(self.left_out.boxes):
            logits, distances = network(*(tensor(each[number : number + 1]).float() for each in self.left_out.maps))
            losses.append(self._loss(logits, distances, [boxes]).item())
            outputs.append((logits.sigmoid().cpu().numpy(), distances.cpu().numpy()))
        return float(np.mean(losses)), self.merit(outputs)


def fit_head(
    taught: Windows,
    left_out: Windows,
    merit: Callable[[list[Outputs]], float],
    *,
    classes: int,
    width: int,
    steps: int,
    seed: int,
    description: str,
) -> Network:
    """`merit` scores the outputs for the windows left out, from 0 to 1. Stops early once that no longer rises."""
    begin(seed)
    chosen = np.random.default_rng(seed).permutation(len(taught.boxes))[:64]
    samples = [each[chosen].astype(np.float32) for each in taught.maps]
    usual_side_px = float(np.median(np.sqrt(Boxes.joined(taught.boxes).sizes.prod(axis=1))))
    head = Head(list(map(torch.from_numpy, samples)), classes, usual_side_px, width)
    course = _Course(head, len(taught.boxes), taught, left_out, merit, steps)
    kept, _ = train(course, Run(replace(SCHEDULE, least_steps=steps), seed, description))
    return export(kept, {f"map{number}": each[:1] for number, each in enumerate(samples)}, free_axes=(1, 2))[0]


def _splice(rng: np.random.Generator, maps: list[NDArray[np.float16]], boxes: Boxes, others: Windows) -> Boxes:
    """Overwrite one end of a window's maps with a strip from anywhere in another's, and return its new boxes.

    The cache holds only so many windows; this makes each step's new, at no cost in the backbone.
    """
    axis, other = int(rng.integers(2)), int(rng.integers(len(others.boxes)))
    cells = maps[0].shape[axis]
    length = int(rng.integers(max(1, cells // 4), cells * 3 // 4 + 1))
    source, target = int(rng.integers(cells - length + 1)), int(rng.choice([0, cells - length]))
    for ours, theirs in zip(maps, others.maps, strict=True):
        k = ours.shape[axis] // cells
        strip = theirs[other].swapaxes(0, axis)[source * k : (source + length) * k]
        ours.swapaxes(0, axis)[target * k : (target + length) * k] = strip

    along = np.eye(2)[1 - axis] * COARSE_STRIDE
    whole = np.multiply(maps[0].shape[1::-1], COARSE_STRIDE)

    def part(these: Boxes, start: int, count: int, put_at: int) -> Boxes:
        inside, visible = these.moved(shift=-start * along).clipped(*(whole - (cells - count) * along))
        return inside[visible >= LEAST_VISIBLE].moved(shift=put_at * along)

    kept = 0 if target else length
    return Boxes.joined([part(boxes, kept, cells - length, kept), part(others.boxes[other], source, length, target)])
