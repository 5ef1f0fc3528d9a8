"""What each method trains, and for how long. This module alone of the package imports no PyTorch."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_EPOCHS, MAX_TRAINED_SIDE

LEAST_SIDE = 32  # five halvings leave one cell


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    learning_rate: float
    least_steps: int = 0  # so that few pictures get more epochs
    backbone_rate: float = 1.0  # of the learning rate, for pretrained layers
    weight_decay: float = 0.0
    annealed: bool = False  # warmed up, then lowered along a cosine
    averaged: bool = False  # the network that is checked and kept is a running average of the one that learns
    keep: Literal["last", "loss", "accuracy"] = "last"  # otherwise the best by that measure on validation pictures
    patience: int | None = None  # checks with no gain, after which training stops
    noise: float = 0.0  # a later check within this of the best counts as no worse
    enough: float = math.inf  # the validation accuracy at which training stops
    most_checks: int | None = None  # None checks after every epoch
    unchecked_share: float = 0.0  # of the steps, at the start

    def steps_an_epoch(self, count: int) -> int:
        return math.ceil(count / self.batch)

    def steps(self, count: int) -> int:
        return max(self.epochs * self.steps_an_epoch(count), self.least_steps)


@dataclass(frozen=True)
class Recipe:
    name: str
    network: str  # the module and class that build it
    schedule: Schedule
    side: int | None  # of its input; None lets the pictures decide
    backbone: str | None = None  # timm's name
    settable: tuple[str, ...] = ("resolution",)  # what the user may change, besides the epochs
    shares: tuple[float, float] = (0.15, 0.0)  # of a classifier's pictures, to validate and to test
    variants: int | None = None  # of each picture, that a frozen backbone describes once; None trains the whole
    augmented: bool = True
    views: int = 1  # the mirror images over which a detector averages; more than one needs one box a cell

    def adjusted(self, epochs: int | None, backbone: str | None, resolution: int | None) -> Recipe:
        for option, value in (("backbone", backbone), ("resolution", resolution)):
            if value is not None and option not in self.settable:
                raise RoundsmanError(f"--{option} does not apply to the method {self.name}")
        if epochs is not None and not 1 <= epochs <= MAX_EPOCHS:
            raise RoundsmanError(f"the epochs must be from 1 to {MAX_EPOCHS:,}; got {epochs}")
        if resolution is not None and not LEAST_SIDE <= resolution <= MAX_TRAINED_SIDE:
            raise RoundsmanError(f"the resolution must be from {LEAST_SIDE} to {MAX_TRAINED_SIDE:,}; got {resolution}")
        schedule = replace(self.schedule, epochs=epochs, least_steps=0) if epochs else self.schedule
        return replace(self, schedule=schedule, backbone=backbone or self.backbone, side=resolution or self.side)


@dataclass(frozen=True)
class Run:
    """One use of the training loop."""

    schedule: Schedule
    seed: int
    description: str
    checkpoint: Path | None = None
    fingerprint: str = ""  # of the pictures and settings: a checkpoint with another is not carried on from


SMALL_BACKBONE = "convnext_atto.d2_in1k"  # quick to train on a CPU, and it does not mind small batches
_WHOLE = Schedule(15, 16, 2e-3, 300, backbone_rate=0.1, weight_decay=0.05, annealed=True, most_checks=30)
_VGG16 = Recipe(
    "vgg16",
    f"{__package__}.classifiers:Vgg16",
    Schedule(100, 40, 1e-4, keep="loss", patience=10),
    224,
    "vgg16.tv_in1k",
    shares=(0.2, 0.1),
    variants=8,
)
HEAT = Recipe(
    "heat",
    f"{__package__}.heat:HeatDetector",
    Schedule(30, 12, 4e-3, 2000, weight_decay=0.3, annealed=True, averaged=True, most_checks=10),
    None,
    views=4,
)
_ANY = ("backbone", "resolution")
_BY_KIND = {
    "classify": (
        Recipe("finetune", f"{__package__}.classifiers:FineTuned", _WHOLE, 224, SMALL_BACKBONE, _ANY),
        _VGG16,
        Recipe(
            "inception-v3",
            f"{__package__}.classifiers:InceptionV3",
            Schedule(0, 50, 2e-3, 2000, annealed=True, most_checks=40),
            299,
            "inception_v3.tv_in1k",
            settable=(),
            shares=(0.2, 0.2),
            variants=1,
            augmented=False,
        ),
        Recipe(
            "small-cnn",
            f"{__package__}.classifiers:SmallCnn",
            Schedule(60, 16, 2e-3, 1500, weight_decay=0.05, annealed=True, most_checks=40),
            64,
            settable=(),
        ),
    ),
    "leak": (_VGG16,),
    "detect": (
        Recipe(
            "finetune",
            f"{__package__}.detectors:FineTuned",
            replace(_WHOLE, epochs=40, batch=8, least_steps=800, backbone_rate=0.15, averaged=True, most_checks=12),
            None,
            SMALL_BACKBONE,
            _ANY,
        ),
        Recipe(
            "yolov2",
            f"{__package__}.yolo:Yolo",
            Schedule(60, 8, 5e-4, 600, backbone_rate=0.5, weight_decay=0.05, annealed=True, most_checks=10),
            416,
            settable=("backbone",),
        ),
        HEAT,
    ),
}
RECIPES = {kind: {recipe.name: recipe for recipe in recipes} for kind, recipes in _BY_KIND.items()}


def require_extra(purpose: str, *modules: str) -> None:
    if any(find_spec(module) is None for module in modules):
        raise RoundsmanError(f'{purpose} needs PyTorch: install the train extra, as in pip install ".[train]"')
