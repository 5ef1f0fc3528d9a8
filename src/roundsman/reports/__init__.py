"""Evaluations, drawings and plots."""

import os
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from roundsman.errors import RoundsmanError
from roundsman.inspections.model import Model
from roundsman.reports.evaluation import Evaluation
from roundsman.reports.training import training_galleries


def evaluate(model: Model, data: str | os.PathLike[str]) -> Evaluation:
    """Measure a model on labelled pictures. Each kind has a module here, of its own name, with an `evaluate`."""
    if not Path(data).exists():
        raise RoundsmanError(f"{data}: no such file or folder")
    evaluation: Evaluation = resolve_name(f"{__name__}.{model.kind}:evaluate")(model, Path(data))
    return replace(evaluation, illustrate=lambda: [*evaluation.illustrate(), *training_galleries(model)])
