"""Training a whole detector, and the one that `finetune` trains.

A detector's `forward` takes uint8 N x H x W x 3, and its `loss` takes what that gives. Its `score` gives each
candidate's chance of each class, N x K x C, and its box in pixels, N x K x 4.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from roundsman.errors import RoundsmanError
from roundsman.frames import Pixels, resize
from roundsman.geometry import Boxes
from roundsman.training.detector_head import COARSE_STRIDE, Head, cell_middles, head_loss, label_tensors
from roundsman.training.export import Trained, check_size, export
from roundsman.training.loop import Module, begin, mixed_precision, tensor, train
from roundsman.training.pretrained import Scaling, feature_planes, pretrained
from roundsman.training.recipes import Recipe, Run

Window = tuple[Pixels, Boxes]

HEAD_WIDTH = 96
SAMPLED_WINDOWS = 8
STEPS_A_SIZE = 10
RESIZED_SHARE = 0.8  # the run ends at the size that inspects, so that batch normalisation keeps its statistics


@dataclass(frozen=True, eq=False)
class BoxLesson:
    """Every window is of one `size`."""

    classes: int
    size: tuple[int, int]
    stride: int
    count: int
    window: Callable[[np.random.Generator, int, float], Window]  # a varied one of a picture, so far through the run
    left_out: Sequence[Window]
    merit: Callable[[list[tuple[NDArray[np.float32], NDArray[np.float32]]]], float]  # of `score` on those
    anchors: NDArray[np.float32] | None = None  # in fractions of the window


class AnchorFree(Module):  # type: ignore[misc]
    """A detector whose `forward` ends in an `Exit`, on cells of `stride` pixels."""

    sides = ()  # that the input changes among while training
    stride: int

    def loss(self, outputs: tuple[Tensor, Tensor], boxes: Sequence[Boxes]) -> Tensor:
        return head_loss(*outputs, self.stride, *label_tensors(boxes, outputs[0].device))

    def decode(self, outputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        logits, distances = outputs
        points, distances = cell_middles(logits, self.stride), distances.flatten(1, 2)
        return logits.sigmoid().flatten(1, 2), torch.cat([points - distances[..., :2], points + distances[..., 2:]], -1)

    def score(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.decode(self(pixels))


def usual_side_px(lesson: BoxLesson, samples: Sequence[Window]) -> float:
    sides = np.sqrt(Boxes.joined([boxes for _, boxes in (*samples, *lesson.left_out)]).sizes.prod(axis=1))
    return float(np.median(sides)) if len(sides) else 32.0


class FineTuned(AnchorFree):
    """The default detector's head, on a backbone that learns with it."""

    def __init__(self, recipe: Recipe, lesson: BoxLesson, samples: Sequence[Window]) -> None:
        super().__init__()
        self.backbone = pretrained(str(recipe.backbone), lesson.size, features_only=True)
        self.scaling, self.stride = Scaling(self.backbone), lesson.stride
        self.reductions = np.array(self.backbone.feature_info.reduction())
        with torch.no_grad():
            maps = self.eval().maps(torch.from_numpy(np.stack([pixels for pixels, _ in samples])))
        self.head = Head(maps, lesson.classes, usual_side_px(lesson, samples), HEAD_WIDTH)

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """The backbone's deep maps side by side at stride 16, then its nearest to each finer stride of the head."""
        planes, maps = feature_planes(self.backbone, self.scaling(pixels)), []
        for stride in (s for s in (COARSE_STRIDE, 8, 4) if s >= self.stride):
            nearest = int(np.abs(np.log(self.reductions / stride)).argmin())
            grid = [int(side) // stride for side in pixels.shape[1:3]]
            chosen = planes[nearest:] if stride == COARSE_STRIDE else [planes[nearest]]
            fitted = [e if list(e.shape[2:]) == grid else functional.interpolate(e, grid) for e in chosen]
            maps.append(torch.cat(fitted, 1).permute(0, 2, 3, 1))
        return maps

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        outputs: tuple[Tensor, Tensor] = self.head(*self.maps(pixels))
        return outputs


@dataclass(frozen=True, eq=False)
class _Course:
    network: Any
    count: int
    lesson: BoxLesson
    run: Run

    def batch(self, picks: NDArray[np.intp], rng: np.random.Generator, step: int) -> list[Window]:
        progress = step / self.run.schedule.steps(self.count)
        windows = [self.lesson.window(rng, number, progress) for number in picks]
        if not self.network.sides or progress >= RESIZED_SHARE:
            return windows
        side = int(np.random.default_rng([self.run.seed, 3, step // STEPS_A_SIZE]).choice(self.network.sides))
        return [(resize(p, side, side), boxes.moved(np.divide(side, self.lesson.size))) for p, boxes in windows]

    def loss(self, batch: Sequence[Window]) -> tuple[Tensor, None]:
        return self._forward(self.network, batch)[1], None

    def _forward(self, network: Any, windows: Sequence[Window]) -> tuple[Any, Tensor]:
        with mixed_precision():
            outputs = network(tensor(np.stack([pixels for pixels, _ in windows])))
        return outputs, network.loss(outputs, [boxes for _, boxes in windows])

    def check(self, network: Any) -> tuple[float, float]:
        windows, size, losses = self.lesson.left_out, self.run.schedule.batch, []
        found: list[Any] = []
        for start in range(0, len(windows), size):
            outputs, loss = self._forward(network, windows[start : start + size])
            losses.append(loss.item())
            found += zip(*(each.cpu().numpy() for each in network.decode(outputs)), strict=True)
        return float(np.mean(losses)), self.lesson.merit(found)


def train_detector(recipe: Recipe, lesson: BoxLesson, run: Run) -> Trained:
    begin(run.seed)
    rng = np.random.default_rng(run.seed)
    samples = [lesson.window(rng, int(number), 1.0) for number in rng.integers(lesson.count, size=SAMPLED_WINDOWS)]
    try:
        network = resolve_name(recipe.network)(recipe, lesson, samples)
    except (RuntimeError, AssertionError) as error:
        raise RoundsmanError(
            f"{recipe.backbone} cannot take pictures of {lesson.size[0]} x {lesson.size[1]}"
        ) from error
    check_size(network, str(recipe.backbone))
    pixels = {"pixels": np.stack([pixels for pixels, _ in samples[:2]])}
    if "backbone" in recipe.settable and recipe.backbone:
        export(network, pixels)  # a backbone that ONNX cannot hold is refused now, not after the training
    network, history = train(_Course(network, lesson.count, lesson, run), run)
    exported, gap = export(network, pixels)
    return Trained(exported, history, gap)
