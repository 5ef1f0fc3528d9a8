"""Teaching by several methods on one split, and setting them side by side."""

from __future__ import annotations

import logging
import os
import re
import statistics
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from roundsman.datasets.boxes import read_box_set
from roundsman.datasets.examples import Examples
from roundsman.datasets.folders import class_folders, good_and_bad
from roundsman.datasets.splits import TEST, assign_parts
from roundsman.errors import RoundsmanError
from roundsman.files import scratch_folder
from roundsman.inspections import load, teach
from roundsman.inspections.methods import check_method, method_names
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import DEFAULT_METHOD
from roundsman.reports.evaluation import Evaluation, Gallery, Table, percent
from roundsman.reports.training import training_galleries
from roundsman.training.recipes import RECIPES, require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

log = logging.getLogger(__name__)

TEST_SHARE = 0.2
MOST_TIMED = 30


@dataclass(frozen=True)
class Trial:
    """One method's figures, or the reason why it has none."""

    method: str
    accuracy: float | None = None  # mAP50 for a detector
    accuracy_interval: Sequence[float] | None = None
    pictures: int | None = None
    unknown: int | None = None
    teach_s: float | None = None
    teach_cpu_s: float | None = None
    inspect_ms: float | None = None
    size_mb: float | None = None
    error: str | None = None


def compare(
    kind: str,
    data: str | os.PathLike[str],
    methods: Sequence[str] | None = None,
    *,
    test: str | os.PathLike[str] | None = None,
    models: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Evaluation:
    """Each method is a name, or NAME:BACKBONE. All are tested on `test`, or else on the same fifth of `data`.

    The models are kept in the folder `models` if one is given. The other options are those of `teach`.
    """
    if kind not in RECIPES:
        raise RoundsmanError(f"only {', '.join(RECIPES)} have methods to compare; got '{kind}'")
    plans = {name: _plan(kind, name, epochs) for name in methods or method_names(kind)}
    data, tested = Path(data), Path(test or data)
    for folder in (data, tested):
        if not folder.is_dir():
            raise RoundsmanError(f"{folder}: no such folder")
    chosen = choose_test_files(kind, tested, seed, whole=test is not None)
    if any(plan["method"] != DEFAULT_METHOD for plan in plans.values()):
        import_module("roundsman.training.pretrained")  # seconds that would count against whichever came first

    trials, warnings = [], []
    galleries: list[Gallery] = []
    with scratch_folder() as scratch:
        for name, plan in plans.items():
            log.info("Teaching by %s", name)
            path = Path(models or scratch) / f"{re.sub(r'[^A-Za-z0-9_.-]', '-', name)}.rmodel"
            if models and plan["method"] != DEFAULT_METHOD:
                plan["checkpoint"] = f"{path}.checkpoint"
            try:
                started = time.perf_counter(), time.process_time()
                model = teach(kind, data, seed=seed, held_out=frozenset(chosen), **options, **plan)
                seconds = time.perf_counter() - started[0], time.process_time() - started[1]
                model.save(path)
                trial, evaluation = measure(name, path, tested, chosen, seconds)
            except RoundsmanError as error:
                trials.append(Trial(name, error=str(error)))
                warnings.append(f"{name} has no figures: {error}")
                continue
            trials.append(trial)
            warnings += [warning for warning in evaluation.warnings if warning not in warnings]
            galleries += training_galleries(model)
    return _evaluation(kind, data, trials, len(chosen), warnings, galleries)


def _plan(kind: str, name: str, epochs: int | None) -> dict[str, Any]:
    """The options for `teach`, checked now so that a slip in the last method does not show after an hour."""
    method, _, backbone = name.partition(":")
    check_method(kind, method)
    plan: dict[str, Any] = {"method": method} | ({"backbone": backbone} if backbone else {})
    if method == DEFAULT_METHOD:
        return plan
    RECIPES[kind][method].adjusted(epochs, backbone or None, None)
    require_extra(f"the method {method}", "torch", "timm")
    return plan | {"epochs": epochs}


def choose_test_files(kind: str, data: Path, seed: int, *, whole: bool = False) -> list[Path]:
    """The `test/` folder of a kind that knows one; otherwise a share of each class, with copies kept together."""
    if kind == "detect":
        pictures = read_box_set(data)
        if given := pictures.split("test").examples.items:
            return [item.path for item in given]
        items, labels = pictures.examples.items, pictures.first_classes
    else:
        whole = whole or (kind == "leak" and (data / "test").is_dir())
        files: Any = (
            class_folders(data) if kind == "classify" else good_and_bad(data, split="test" if whole else "train")
        )
        items = Examples.survey(files).only(lambda item: item.index == 0).items
        labels = np.array([item.label or "" for item in items])
    if items and not whole:
        parts = assign_parts(labels, np.array([item.digest for item in items]), 0, TEST_SHARE, seed)
        items = tuple(item for item, part in zip(items, parts, strict=True) if part == TEST)
    if not items:
        raise RoundsmanError(f"{data}: has too few labelled pictures to test on")
    return [item.path for item in items]


def measure(
    name: str, path: Path, data: Path, files: Collection[Path], seconds: tuple[float, float]
) -> tuple[Trial, Evaluation]:
    """The saved model on some of the files in `data`. `seconds` are those of teaching, by the clock and of CPU."""
    model = load(path)
    evaluation = import_module(f"{__package__}.{model.kind}").evaluate(model, data, only=frozenset(files))
    figures = evaluation.figures
    accuracy = figures["map50" if model.kind == "detect" else "accuracy"]
    counts = {key: figures.get(key) for key in ("accuracy_interval", "pictures", "unknown")}
    costs: dict[str, Any] = {"teach_s": seconds[0], "teach_cpu_s": seconds[1], "inspect_ms": inspect_ms(model, files)}
    return Trial(name, accuracy, **counts, **costs, size_mb=path.stat().st_size / 1e6), evaluation


def inspect_ms(model: Model, files: Collection[Path]) -> float | None:
    """The median from file to result, one picture at a time. Pictures refused before they were scored do not count."""
    results = [model.inspect(path) for path in sorted(files)[:: -(-len(files) // MOST_TIMED)]]
    times = [result.elapsed_ms for result in results if result.reason is None]
    return statistics.median(times) if times else None


def _evaluation(
    kind: str, data: Path, trials: list[Trial], tested: int, warnings: list[str], galleries: list[Gallery]
) -> Evaluation:
    measures = {
        "accuracy": ("mAP50" if kind == "detect" else "Accuracy", "{:.1%}"),
        "teach_s": ("Teaching", "{:,.1f} s"),
        "inspect_ms": ("A picture", "{:,.1f} ms"),
        "size_mb": ("Size", "{:,.1f} MB"),
    }
    header = ["Method", *(title for title, _ in measures.values())]
    rows = [[trial.method, *(_cell(trial, key, form) for key, (_, form) in measures.items())] for trial in trials]
    lines = [f"Every method was tested on the same {tested} files, which none was taught from."]
    if kind != "detect":
        lines.append("An unknown counts as wrong. Methods whose intervals overlap widely may be equally accurate.")
        header[2:2] = ["95% interval", "Unknown"]
        for row, trial in zip(rows, trials, strict=True):
            row[2:2] = [
                "-".join(map(percent, trial.accuracy_interval or ())).replace("%", "", 1) or "-",
                _cell(trial, "unknown", "{}"),
            ]

    def illustrate() -> Iterator[Gallery]:
        from roundsman.reports.plots import plot_url

        size_in = 6.0, 0.8 + 0.45 * len(trials)
        charts = [
            (plot_url(partial(_bars, trials, key, form), size_in), name) for key, (name, form) in measures.items()
        ]
        yield Gallery("Side by side", charts, wide=True)
        yield from galleries

    figures = {"kind": kind, "test_files": tested, "methods": [asdict(trial) for trial in trials]}
    return Evaluation(f"Methods on {data}", figures, lines, [Table("Methods", header, rows)], warnings, illustrate)


def _cell(trial: Trial, key: str, form: str) -> str:
    return "-" if (value := getattr(trial, key)) is None else form.format(value)


def _bars(trials: Sequence[Trial], key: str, form: str, axes: Axes) -> None:
    bars = axes.barh([trial.method for trial in trials], [getattr(trial, key) or 0 for trial in trials], height=0.6)
    axes.bar_label(bars, [_cell(trial, key, form) for trial in trials], padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.spines["bottom"].set_visible(False)
    axes.set(xticks=[])
