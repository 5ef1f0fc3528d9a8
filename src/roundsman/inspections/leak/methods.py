"""Teaching a leak model as a classifier of wet against dry pictures."""

import os
from collections.abc import Collection
from pathlib import Path

from roundsman.datasets.folders import good_and_bad
from roundsman.errors import RoundsmanError
from roundsman.geometry import Layout
from roundsman.inspections.classify.lesson import lesson_of
from roundsman.inspections.classify.methods import train
from roundsman.inspections.leak.trained import TrainedLeakModel
from roundsman.training.recipes import Recipe


def teach(
    data: Path,
    *,
    layout: Layout,
    seed: int,
    recipe: Recipe,
    held_out: Collection[Path] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> TrainedLeakModel:
    files = good_and_bad(data) if data.is_dir() else {None: [data]}
    dry, wet = files.pop(None), [path for paths in files.values() for path in paths]
    if not wet:
        raise RoundsmanError(f"{data}: {recipe.name} needs dry/ and wet/; the default method needs dry frames alone")
    lesson = lesson_of(data, {"dry": dry, "wet": wet}, (), held_out)
    return TrainedLeakModel.of(train(lesson, layout, seed, recipe, checkpoint, tested_elsewhere=held_out is not None))
