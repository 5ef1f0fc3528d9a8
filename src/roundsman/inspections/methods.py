"""What teaching by `--method` has in common, whatever the kind."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roundsman.errors import RoundsmanError
from roundsman.inspections.modelfile import DEFAULT_METHOD, Teaching
from roundsman.training.recipes import RECIPES, Recipe, Run

if TYPE_CHECKING:
    from roundsman.training.export import Trained


def method_names(kind: str) -> list[str]:
    return [DEFAULT_METHOD, *RECIPES.get(kind, ())]


def check_method(kind: str, method: str) -> None:
    if method not in method_names(kind):
        raise RoundsmanError(f"{kind} has no method '{method}'; choose {', '.join(method_names(kind))}")


def plan_run(recipe: Recipe, seed: int, checkpoint: str | os.PathLike[str] | None, taught: Iterable[object]) -> Run:
    """`taught` is all else that the outcome depends on: pictures, labels and zones."""
    fingerprint = hashlib.sha256(repr((recipe, seed, *taught)).encode()).hexdigest()
    return Run(recipe.schedule, seed, f"Training {recipe.name}", Path(checkpoint) if checkpoint else None, fingerprint)


def describe_training(recipe: Recipe, trained: Trained, size: tuple[int, int]) -> list[str]:
    history, start = trained.history, f"from {recipe.backbone}" if recipe.backbone else "from scratch"
    epochs = history.checks[-1]["epoch"]
    kept = f", and epoch {history.kept_epoch:.0f} was kept" if history.kept_epoch != epochs else ""
    return [
        f"Method: {recipe.name}, {start}, at {size[0]} x {size[1]}. "
        f"It ran {epochs:.0f} epochs in {history.step:,} steps{kept}.",
        f"The exported network gives the trained one's outputs to within {max(trained.gap, 1e-7):.0e}.",
    ]


def with_record(teaching: Teaching, recipe: Recipe, trained: Trained, **more: Any) -> Teaching:
    """With what the report needs to draw the curves."""
    record = {"checks": trained.history.checks, "kept_epoch": trained.history.kept_epoch, **more}
    return replace(teaching, method=recipe.name, record=record)
