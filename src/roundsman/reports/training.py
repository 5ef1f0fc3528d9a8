"""How a method's training went: its curves, and the clustering of its anchors."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roundsman.inspections.model import Model
from roundsman.reports.evaluation import Gallery
from roundsman.training.anchors import LEAST_MEAN_IOU, size_overlaps

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def training_galleries(model: Model) -> Iterator[Gallery]:
    """None for a default model."""
    record = model.teaching.record
    if "checks" in record:
        accuracy = "mAP50" if model.kind == "detect" else "Accuracy"
        curves = [(_curve(record, "loss", "Loss"), "Loss"), (_curve(record, "accuracy", accuracy), accuracy)]
        note = "The training figures are on varied copies of the pictures, where the method varies them."
        yield Gallery(f"Training by {model.teaching.method}", curves, note, wide=True)
    if "clustering" in record:
        yield _anchors(**{name: np.array(values) for name, values in record["clustering"].items()})


def _curve(record: dict[str, Any], key: str, title: str) -> str:
    from roundsman.reports.plots import plot_url

    def draw(axes: "Axes") -> None:
        checks = record["checks"]
        for name, column, style in (("training", key, ".--"), ("validation", f"validation_{key}", ".-")):
            if checks[0][column] is not None:
                axes.plot([each["epoch"] for each in checks], [each[column] for each in checks], style, label=name)
        axes.axvline(record["kept_epoch"], color="black", linestyle=":", label="kept")
        axes.set(xlabel="Epoch", ylabel=title, xlim=(0, None), ylim=(0, None if key == "loss" else 1.02))
        axes.locator_params("x", integer=True)
        axes.legend(frameon=False)

    return plot_url(draw)


def _anchors(sizes: Any, anchors: Any, mean_ious: Any) -> Gallery:
    from roundsman.reports.plots import plot_url

    def clusters(axes: "Axes") -> None:
        owners = size_overlaps(sizes, anchors).argmax(axis=1)
        for number in range(len(anchors)):
            axes.plot(*sizes[owners == number].T, "o^s"[number % 3], markersize=4, alpha=0.7)
        axes.plot(*anchors.T, "kx", markersize=9, label="anchors")
        axes.set(xlabel="Width, as a share of the picture", ylabel="Height", xlim=(0, None), ylim=(0, None))
        axes.legend(frameon=False)

    def elbow(axes: "Axes") -> None:
        counts = np.arange(1, len(mean_ious) + 1)
        axes.plot(counts, mean_ious, ".-")
        axes.axhline(LEAST_MEAN_IOU, color="grey", linestyle="--")
        axes.axvline(len(anchors), color="black", linestyle=":", label="chosen")
        axes.set(xlabel="Anchors", ylabel="Mean IoU", xticks=counts)
        axes.legend(frameon=False)

    pictures = [(plot_url(clusters), "The labelled boxes, by anchor"), (plot_url(elbow), "How many anchors")]
    return Gallery("Anchors", pictures, wide=True)
