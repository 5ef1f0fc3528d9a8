"""Evaluating a classifier on one folder per class."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.examples import Examples
from roundsman.datasets.folders import class_folders, only_files
from roundsman.errors import RoundsmanError
from roundsman.inspections.classify.model import Classifier
from roundsman.metrics.rates import describe_rate, ratio, wilson_interval
from roundsman.reports.evaluation import Evaluation, Gallery, Table, drawn_gallery, overlap_warnings, percent
from roundsman.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MAPPED = 1500  # t-SNE slows past this, and the map gets no clearer
MARKERS = "o^sDv"


def evaluate(model: Classifier, data: Path, only: Collection[Path] | None = None) -> Evaluation:
    taught = {name.casefold(): name for name in model.classes}
    files: dict[str, list[Path]] = {}
    for name, paths in class_folders(data).items():
        files.setdefault(name if name in model.classes else taught.get(name.casefold(), name), []).extend(paths)
    examples = Examples.survey(only_files(files, only)).at_depth(model.teaching.bits)
    truth = [item.label or "" for item in examples.items]
    if not set(truth) & set(model.classes):
        raise RoundsmanError(f"{data}: has no folder of pictures named for one of {', '.join(model.classes)}")
    results = list(examples.map(model.inspect, "Inspecting"))

    names = [*model.classes, *sorted(set(truth) - set(model.classes))]
    pairs = Counter(zip(truth, (result.label for result in results), strict=True))
    confusion = np.array([[pairs[name, answer] for answer in (*model.classes, None)] for name in names])
    classes = {
        name: {
            "pictures": int(confusion[row].sum()),
            "precision": ratio(confusion[row, row], confusion[:, row].sum()),
            "recall": ratio(confusion[row, row], confusion[row].sum()),
        }
        for row, name in enumerate(model.classes)
    }
    right, total, unknown = sum(pairs[name, name] for name in model.classes), len(truth), int(confusion[:, -1].sum())
    warnings = overlap_warnings(model, [item.digest for item in examples.items])
    warnings += [f"The model has no class '{name}'; its pictures count as wrong." for name in names[len(classes) :]]
    figures = {
        "kind": model.kind,
        "pictures": total,
        "correct": right,
        "unknown": unknown,
        "skipped": list(examples.skipped),
        "accuracy": right / total,
        "accuracy_interval": wilson_interval(right, total),
        "classes": classes,
        "confusion": {"rows": names, "columns": [*model.classes, None], "counts": confusion.tolist()},
    }
    rows = [
        [name, each["pictures"], percent(each["precision"]), percent(each["recall"])] for name, each in classes.items()
    ]
    return Evaluation(
        f"Classifier on {data}",
        figures,
        [f"Accuracy: {describe_rate(right, total)}.", f"Unknown, and counted as wrong: {unknown}."],
        [Table("Classes", ["Class", "Pictures", "Precision", "Recall"], rows)],
        warnings,
        lambda: _illustrate(model, examples, results, names, confusion),
    )


def _illustrate(
    model: Classifier, examples: Examples, results: Sequence[Result], names: Sequence[str], confusion: NDArray[Any]
) -> Iterator[Table | Gallery]:
    rows = [[name, *(count or "·" for count in counts)] for name, counts in zip(names, confusion.tolist(), strict=True)]
    yield Table("Confusion matrix", ["", *model.classes, "unknown"], rows, "Rows are the truth, columns the answer.")
    wrong = [
        (result.score or 0, item)
        for item, result in zip(examples.items, results, strict=True)
        if result.label != item.label
    ]
    yield drawn_gallery(
        "Worst mistakes", model, examples, [item for _, item in sorted(wrong, key=lambda each: -each[0])]
    )

    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    from roundsman.reports.plots import plot_url

    chosen = set(examples.items[:: -(-len(examples) // MOST_MAPPED)])
    mapped = examples.only(chosen.__contains__)
    if len({item.digest for item in chosen}) < 4:
        return
    features = np.array(list(mapped.map(lambda frame: model.features(frame.pixels), "Mapping features")))
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    components = PCA(min(30, len(features)), random_state=0).fit_transform(features)
    neighbours = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=500, random_state=0).fit_transform(
        components
    )
    labels = np.array([item.label for item in mapped.items])

    def scatter(points: NDArray[Any]) -> str:
        def draw(axes: "Axes") -> None:
            dots = [
                axes.plot(*points[labels == name, :2].T, MARKERS[number % len(MARKERS)], markersize=4, alpha=0.75)[0]
                for number, name in enumerate(names)
            ]
            axes.legend(dots, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
            axes.set(xticks=[], yticks=[])

        return plot_url(draw)

    maps = [
        (scatter(components), "PCA: the two directions of most variation"),
        (scatter(neighbours), "t-SNE: neighbours"),
    ]
    yield Gallery(
        "Feature maps", maps, "Each dot is a picture. Classes that mix here are hard to tell apart.", wide=True
    )
