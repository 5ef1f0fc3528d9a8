"""The classifiers that `--method` offers, and their training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from roundsman.datasets.shelf import shelve
from roundsman.errors import RoundsmanError
from roundsman.frames import Pixels
from roundsman.progress import track
from roundsman.training.export import Trained, check_size, export
from roundsman.training.loop import Module, begin, device, mixed_precision, tensor, train
from roundsman.training.pretrained import Scaling, pretrained
from roundsman.training.recipes import Recipe, Run

Indices = NDArray[np.intp]

VGG_WIDTH = 256  # of its ReLU layer
FROZEN_BATCH = 8
CACHE_BYTES = 8_000_000_000  # on disk; many pictures get fewer variants each


class ClassNetwork(Module):  # type: ignore[misc]
    """`describe` takes uint8 N x H x W x 3 through `backbone`, and `top` turns what that gives into logits."""

    def describe(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.backbone(self.scaling(pixels))
        return features

    def surprises(self, logits: Tensor) -> Tensor:
        """The loss for each class, were it the true one."""
        return -logits.log_softmax(-1)

    def score(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Features that tell whether the picture is familiar, and each class's chance."""
        features = self.describe(pixels)
        return _pooled(features), (-self.surprises(self.top(features))).softmax(-1)


def _pooled(features: Tensor) -> Tensor:
    return features.mean((2, 3)) if features.ndim == 4 else features


class FineTuned(ClassNetwork):
    def __init__(self, backbone: str, side: int, classes: int) -> None:
        super().__init__()
        self.backbone = pretrained(backbone, (side, side), num_classes=0).eval()
        self.scaling = Scaling(self.backbone)
        with torch.no_grad():
            self.top = nn.Linear(self.describe(torch.zeros(1, side, side, 3)).shape[1], classes)
        nn.init.normal_(self.top.weight, std=0.003)  # so that the first steps do not undo the backbone


class InceptionV3(FineTuned):
    """The same one layer; its recipe leaves the backbone frozen."""


class Vgg16(ClassNetwork):
    """Two classes share one sigmoid, and more have one each."""

    def __init__(self, backbone: str, side: int, classes: int) -> None:
        super().__init__()
        whole = pretrained(backbone, (side, side), num_classes=0)
        self.backbone, self.scaling = whole.features, Scaling(whole)
        hidden = nn.Linear(512 * (side // 32) ** 2, VGG_WIDTH)
        self.top = nn.Sequential(nn.Flatten(), hidden, nn.ReLU(), nn.Linear(VGG_WIDTH, 1 if classes == 2 else classes))

    def surprises(self, logits: Tensor) -> Tensor:
        absent = functional.softplus(logits).sum(-1, keepdim=True)  # the loss if every output should be 0
        return torch.cat([absent, absent - logits], -1) if self.top[-1].out_features == 1 else absent - logits


class SmallCnn(ClassNetwork):
    def __init__(self, backbone: str, side: int, classes: int) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[Any]:
            return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.BatchNorm2d(outputs), nn.ReLU()]

        self.scaling = Scaling()
        self.backbone = nn.Sequential(
            nn.BatchNorm2d(3),
            *layer(3, 16, 5, 2),
            nn.MaxPool2d(2),
            *layer(16, 32, 3),
            nn.MaxPool2d(2),
            *layer(32, 64, 3),
        )
        self.top = nn.Sequential(nn.Flatten(), nn.Dropout(0.5), nn.Linear(64 * (side // 8) ** 2, classes))
        nn.init.normal_(self.top[-1].weight, std=0.003)


@dataclass(frozen=True, eq=False)
class ClassLesson:
    pictures: Sequence[Pixels]  # each one's views, Z x side x side x 3
    labels: Indices
    passing: NDArray[np.bool_]
    taught: Indices
    left_out: Indices
    vary: Callable[[np.random.Generator, Pixels], Pixels]  # one view


class _Course:
    """A frozen backbone describes a few variants of each picture once, and then only the top is in the loop."""

    def __init__(self, whole: Any, recipe: Recipe, lesson: ClassLesson, run: Run) -> None:
        self.whole, self.recipe, self.lesson, self.run = whole, recipe, lesson, run
        self.count, self.network = len(lesson.taught), whole.top if recipe.variants else whole
        counts = np.bincount(lesson.labels[lesson.taught], minlength=len(lesson.passing))
        self.weights = tensor((counts.mean() / counts).astype(np.float32))  # a rare class counts as much as any
        self.passing = tensor(lesson.passing)
        self.described: dict[tuple[int, int], NDArray[Any]] = self._describe(recipe.variants) if recipe.variants else {}

    def _varied(self, rng: np.random.Generator, number: int) -> Pixels:
        views = self.lesson.pictures[number]
        return np.stack([self.lesson.vary(rng, view) for view in views]) if self.recipe.augmented else views

    def _describe(self, variants: int) -> dict[tuple[int, int], NDArray[Any]]:
        """By variant and picture. Variant 0 is the picture as it is."""
        lesson, rng = self.lesson, np.random.default_rng(self.run.seed)
        self.whole.to(device(), memory_format=torch.channels_last).eval()

        def features(keys: list[tuple[int, int]]) -> NDArray[Any]:
            pixels = np.stack([self._varied(rng, n) if variant else lesson.pictures[n] for variant, n in keys])
            with torch.no_grad(), mixed_precision():
                flat = self.whole.describe(tensor(pixels).flatten(0, 1))
            return np.asarray(flat.unflatten(0, pixels.shape[:2]).half().cpu().numpy())

        variants = min(variants, CACHE_BYTES // (self.count * features([(0, 0)]).nbytes))
        keys = [*product([0], [*lesson.taught, *lesson.left_out]), *product(range(1, variants), lesson.taught)]
        batches = [keys[start : start + FROZEN_BATCH] for start in range(0, len(keys), FROZEN_BATCH)]
        arrays = shelve(each for batch in track(batches, "Learning the pictures") for each in features(batch))
        return dict(zip(keys, arrays, strict=True))

    def batch(self, picks: Indices, rng: np.random.Generator, step: int) -> tuple[NDArray[Any], Indices]:
        numbers = self.lesson.taught[picks]
        if not self.described:
            return np.stack([self._varied(rng, number) for number in numbers]), self.lesson.labels[numbers]
        variants = rng.integers((len(self.described) - len(self.lesson.left_out)) // self.count, size=len(numbers))
        return np.stack([self.described[key] for key in zip(variants, numbers, strict=True)]), self.lesson.labels[
            numbers
        ]

    def plain(self, numbers: Indices) -> list[tuple[NDArray[Any], Indices]]:
        """Batches of the pictures as they are."""
        inputs = [self.described[0, n] if self.described else self.lesson.pictures[n] for n in numbers]
        parts = [slice(at, at + self.run.schedule.batch) for at in range(0, len(numbers), self.run.schedule.batch)]
        return [(np.stack(inputs[part]), self.lesson.labels[numbers[part]]) for part in parts]

    def features(self, inputs: NDArray[Any], network: Any) -> Tensor:
        flat = tensor(inputs).flatten(0, 1)
        with mixed_precision():
            return flat.float() if self.described else network.describe(flat).float()

    def _measure(self, network: Any, batch: tuple[NDArray[Any], Indices]) -> tuple[Tensor, Tensor]:
        """Each picture's loss, and whether it came out right.

        A label is for the whole picture. A good one is good in every zone; a bad one is bad in one zone at least, and
        the zone that already looks most so learns it.
        """
        labels, top = tensor(batch[1]), network if self.described else network.top
        surprises = self.whole.surprises(top(self.features(batch[0], network))).unflatten(0, batch[0].shape[:2])
        own = surprises[torch.arange(len(labels)), :, labels]
        everywhere = self.passing[labels] | ~self.passing.any()
        least, answers = surprises.min(-1)
        deciding = torch.where(self.passing[answers], -1, 1) * (-least).exp()  # as the model ranks its zones
        answer = answers.gather(1, deciding.argmax(1, keepdim=True))[:, 0]
        return self.weights[labels] * torch.where(everywhere, own.mean(1), own.amin(1)), (answer == labels).float()

    def loss(self, batch: tuple[NDArray[Any], Indices]) -> tuple[Tensor, Tensor]:
        losses, right = self._measure(self.network, batch)
        return losses.mean(), right.mean()

    def check(self, network: Any) -> tuple[float, float]:
        losses, right = zip(*(self._measure(network, each) for each in self.plain(self.lesson.left_out)), strict=True)
        return torch.cat(losses).mean().item(), torch.cat(right).mean().item()


def train_classifier(
    recipe: Recipe, lesson: ClassLesson, run: Run, familiar: Indices
) -> tuple[Trained, NDArray[np.float32]]:
    """The network, and the features of the `familiar` pictures, each Z x D."""
    begin(run.seed)
    side, name = lesson.pictures[0].shape[1], str(recipe.backbone)
    try:
        whole = resolve_name(recipe.network)(name, side, len(lesson.passing))
    except (RuntimeError, AssertionError) as error:
        raise RoundsmanError(f"{name} cannot take pictures of {side} x {side}") from error
    check_size(whole, name)
    pixels = {"pixels": np.stack([lesson.pictures[number][0] for number in (0, -1)])}
    if "backbone" in recipe.settable:
        export(whole, pixels)  # a backbone that ONNX cannot hold is refused now, not after the training
    course = _Course(whole, recipe, lesson, run)
    kept, history = train(course, run)
    course.network.load_state_dict(kept.state_dict())
    with torch.no_grad():
        features = torch.cat([_pooled(course.features(each, whole.eval())) for each, _ in course.plain(familiar)])
    exported, gap = export(whole, pixels)
    return Trained(exported, history, gap), features.unflatten(0, (len(familiar), -1)).cpu().numpy()
