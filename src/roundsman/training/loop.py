"""The training loop that every method shares.

All that is random in a step follows from the seed and the step's number, so a run that is interrupted and carried on
ends with the same network as one that was not.
"""

from __future__ import annotations

import copy
import logging
import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from roundsman.errors import RoundsmanError
from roundsman.progress import in_parallel, thread_count, track
from roundsman.training.checkpoints import Checkpoints
from roundsman.training.recipes import Run, Schedule

log = logging.getLogger(__name__)

Module: Any = torch.nn.Module

WARMING_SHARE = 0.08  # of an annealed run
AVERAGED_SHARE = 0.05  # of the run, that the averaged weights span
LONGEST_GRADIENT = 10.0
TELL_EVERY_S = 20.0


class Course(Protocol):
    """What a method gives the loop."""

    @property
    def network(self) -> Any: ...

    @property
    def count(self) -> int:
        """Of the things to learn from."""

    def batch(self, picks: NDArray[np.intp], rng: np.random.Generator, step: int) -> Any:
        """Runs on other threads, ahead of its step."""

    def loss(self, batch: Any) -> tuple[Tensor, Tensor | None]:
        """The loss, and the accuracy if that is cheap to know."""

    def check(self, network: Any) -> tuple[float, float]:
        """Loss and accuracy on the validation pictures."""


@dataclass(frozen=True)
class Check:
    epoch: float
    loss: float
    accuracy: float | None
    validation_loss: float
    validation_accuracy: float


@dataclass
class History:
    step: int = 0
    checks: list[dict[str, Any]] = field(default_factory=list)
    since_check: list[tuple[float, float | None]] = field(default_factory=list)
    best: float = -math.inf
    stale: int = 0
    kept_epoch: float = 0.0


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def half_type() -> Any:
    """The 16-bit type that this machine computes quickly in, if there is one."""
    if device() == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def mixed_precision() -> AbstractContextManager[Any]:
    context: AbstractContextManager[Any] = torch.autocast(device(), half_type(), enabled=half_type() is not None)
    return context


def tensor(array: NDArray[Any]) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(device())


def begin(seed: int) -> None:
    """Call before building a network, so that its first weights follow from the seed."""
    torch.set_num_threads(thread_count())
    torch.backends.cudnn.deterministic = True
    torch.manual_seed(seed)


def train(course: Course, run: Run) -> tuple[Any, History]:
    """The network to keep, ready to evaluate, and how it came about."""
    try:
        return _Trainer(course, run).train()
    except torch.OutOfMemoryError as error:
        raise RoundsmanError("the GPU has too little memory; choose a smaller backbone or resolution") from error


def learning_share(schedule: Schedule, step: int, steps: int) -> float:
    if not schedule.annealed:
        return 1.0
    return min(1.0, (step + 1) / (WARMING_SHARE * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


class _Trainer:
    def __init__(self, course: Course, run: Run) -> None:
        self.course, self.run, self.schedule = course, run, run.schedule
        self.steps, self.steps_an_epoch = run.schedule.steps(course.count), run.schedule.steps_an_epoch(course.count)
        self.network = course.network.to(device(), memory_format=torch.channels_last)
        self.optimiser = torch.optim.AdamW(_groups(self.network, run.schedule), fused=True)
        # Gradients underflow in float16 unless they are scaled up; bfloat16 has the range.
        self.scaler = torch.amp.GradScaler(device(), enabled=half_type() is torch.float16)
        self.parts = {"network": self.network, "optimiser": self.optimiser, "scaler": self.scaler}
        if run.schedule.averaged:
            self.parts["average"] = AveragedModel(self.network, multi_avg_fn=self._blend, use_buffers=True)
        self.shown = self.parts["average"].module if run.schedule.averaged else self.network
        if run.schedule.keep != "last":
            self.parts["kept"] = copy.deepcopy(self.network)
        self.history = History()

    def train(self) -> tuple[Any, History]:
        checkpoints = Checkpoints(self.run)
        if state := checkpoints.load():
            self.history = History(**state["history"])
            for name, part in self.parts.items():
                part.load_state_dict(state[name])
            log.info("Carrying on from step %d of %d, in %s", self.history.step, self.steps, self.run.checkpoint)
        history, first = self.history, self.history.step
        epochs_a_check = math.ceil(self.steps / self.steps_an_epoch / (self.schedule.most_checks or math.inf)) or 1
        started_s = told_s = time.monotonic()
        for batch in track(self._batches(first), self.run.description, self.steps - first):
            self._step(batch)
            due = history.step % (epochs_a_check * self.steps_an_epoch) == 0 or history.step == self.steps
            if due and history.step >= self.schedule.unchecked_share * self.steps and self._check():
                break
            checkpoints.save_if_due(self._state)
            if (now_s := time.monotonic()) - told_s >= TELL_EVERY_S:
                told_s = now_s
                log.info("%s", self._news((now_s - started_s) / (history.step - first) * (self.steps - history.step)))
        return self.parts.get("kept", self.shown).eval(), history

    def _blend(self, averages: Any, latest: Any, count: Tensor) -> None:
        """Early on the average spans fewer steps, so that it soon forgets the first weights."""
        span = max(1.0, min(AVERAGED_SHARE * self.steps, 1 + int(count) / 4))
        get_ema_multi_avg_fn(1 - 1 / span)(averages, latest, count)

    def _state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts.items()} | {"history": asdict(self.history)}

    def _batches(self, first: int) -> Iterator[Any]:
        seed, size, count = self.run.seed, self.schedule.batch, self.course.count

        @lru_cache(2)
        def order(epoch: int) -> NDArray[np.intp]:
            """An epoch's last batch is filled up from its first."""
            return np.resize(np.random.default_rng([seed, 0, epoch]).permutation(count), (self.steps_an_epoch, size))

        def make(step: int) -> Any:
            epoch, place = divmod(step, self.steps_an_epoch)
            return self.course.batch(order(epoch)[place], np.random.default_rng([seed, 1, step]), step)

        return in_parallel(make, range(first, self.steps))

    def _step(self, batch: Any) -> None:
        history = self.history
        torch.manual_seed(int(np.random.default_rng([self.run.seed, 2, history.step]).integers(2**31)))
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * learning_share(self.schedule, history.step, self.steps)
        self.network.train()
        self.optimiser.zero_grad()
        loss, accuracy = self.course.loss(batch)
        if not math.isfinite(value := loss.item()):
            raise RoundsmanError(f"training broke down at step {history.step}; try another seed or backbone")
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), LONGEST_GRADIENT)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        if self.schedule.averaged:
            self.parts["average"].update_parameters(self.network)
        history.step += 1
        history.since_check.append((value, None if accuracy is None else accuracy.item()))

    def _check(self) -> bool:
        """Whether to stop."""
        history, schedule = self.history, self.schedule
        with torch.no_grad():
            loss, accuracy = self.course.check(self.shown.eval())
        losses, accuracies = zip(*history.since_check, strict=True)
        taught_accuracy = None if None in accuracies else float(np.mean(accuracies))
        epoch = history.step / self.steps_an_epoch
        history.checks.append(asdict(Check(epoch, float(np.mean(losses)), taught_accuracy, loss, accuracy)))
        history.since_check = []
        merit = {"last": epoch, "loss": -loss, "accuracy": accuracy}[schedule.keep]
        history.stale += 1
        if merit > history.best - schedule.noise:
            history.stale, history.kept_epoch = 0, epoch
            if "kept" in self.parts:
                self.parts["kept"].load_state_dict(self.shown.state_dict())
        history.best = max(history.best, merit)
        return history.stale >= (schedule.patience or math.inf) or accuracy >= schedule.enough

    def _news(self, left_s: float) -> str:
        history = self.history
        epochs = math.ceil(history.step / self.steps_an_epoch), math.ceil(self.steps / self.steps_an_epoch)
        latest = history.checks[-1] if history.checks else None
        figures = "; validation loss {validation_loss:.3f}, accuracy {validation_accuracy:.1%}"
        left = f"{left_s / 60:.0f} min" if left_s >= 90 else f"{left_s:.0f} s"
        bound = "at most" if self.schedule.patience else "about"
        return f"Epoch {epochs[0]} of {epochs[1]}{figures.format(**latest) if latest else ''}; {bound} {left} left"


def _groups(network: Any, schedule: Schedule) -> list[dict[str, Any]]:
    """Pretrained layers learn more slowly, and gains and biases do not decay."""
    groups: dict[tuple[float, float], list[Any]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = schedule.learning_rate * (schedule.backbone_rate if name.startswith("backbone.") else 1)
            groups.setdefault((rate, schedule.weight_decay * (parameter.ndim > 1)), []).append(parameter)
    return [{"params": each, "peak": rate, "weight_decay": decay} for (rate, decay), each in groups.items()]
