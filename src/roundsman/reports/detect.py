"""Evaluating a detector on labelled boxes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from roundsman.datasets.boxes import BoxSet, read_box_set
from roundsman.errors import RoundsmanError
from roundsman.geometry import Boxes
from roundsman.inspections.detect.decoding import FAINTEST
from roundsman.inspections.detect.model import Detector
from roundsman.metrics.detection import Tally
from roundsman.metrics.rates import ratio
from roundsman.reports.evaluation import MOST_SHOWN, Evaluation, Gallery, Table, overlap_warnings, percent, picture_url
from roundsman.result import Evidence, Line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHARES = ("precision", "recall", "f1", "map50", "map50_95")


def evaluate(model: Detector, data: Path, only: Collection[Path] | None = None) -> Evaluation:
    everything = read_box_set(data, model.classes)
    pictures = next((part for name in ("test", "val") if (part := everything.split(name)).examples), everything)
    if only is not None:
        pictures = everything.only(lambda item: item.path in only)
    pictures = replace(pictures, examples=pictures.examples.at_depth(model.teaching.bits))
    truth = [
        model.watched(boxes, item.size) for item, boxes in zip(pictures.examples.items, pictures.truth, strict=True)
    ]
    if not any(truth):
        raise RoundsmanError(f"{data}: has no labelled boxes to measure against")
    found = list(pictures.examples.map(lambda frame: model.locate(frame.pixels, FAINTEST), "Inspecting"))
    tally = Tally.of(found, truth)
    whole = _figures(tally, model.threshold)
    classes = {name: _figures(tally.only(n), model.threshold) for n, name in enumerate(pictures.classes)}
    warnings = overlap_warnings(model, [item.digest for item in pictures.examples.items])
    warnings += [
        f"The model has no class '{name}'; its boxes count as missed."
        for name in pictures.classes[len(model.classes) :]
    ]
    figures = {"kind": model.kind, "pictures": len(truth), "threshold": model.threshold, **whole, "classes": classes}
    lines = [
        f"mAP50 {percent(whole['map50'])}, mAP50-95 {percent(whole['map50_95'])}, on {len(truth)} pictures.",
        f"At the threshold {model.threshold:.2f}: {whole['found']} of {whole['boxes']} boxes found, {whole['false']} "
        f"false; precision {percent(whole['precision'])}, recall {percent(whole['recall'])}, "
        f"F1 {percent(whole['f1'])}.",
    ]
    rows = [[name, each["boxes"], *(percent(each[key]) for key in SHARES)] for name, each in classes.items()]
    table = Table("Classes", ["Class", "Boxes", "Precision", "Recall", "F1", "mAP50", "mAP50-95"], rows)
    illustrate = partial(_illustrate, model, pictures, found, truth, tally)
    return Evaluation(
        f"Detector on {data}",
        figures | {"skipped": list(pictures.examples.skipped)},
        lines,
        [table],
        warnings,
        illustrate,
    )


def _figures(tally: Tally, threshold: float) -> dict[str, Any]:
    right, false, missed = tally.counts(threshold)
    areas = tally.mean_average_precision() if right + missed else (None, None)
    shares = (
        ratio(right, right + false),
        ratio(right, right + missed),
        ratio(2 * right, 2 * right + false + missed),
        *areas,
    )
    return {"boxes": right + missed, "found": right, "false": false} | dict(zip(SHARES, shares, strict=True))


def _illustrate(
    model: Detector, pictures: BoxSet, found: Sequence[Boxes], truth: Sequence[Boxes], tally: Tally
) -> Iterator[Gallery]:
    from roundsman.reports.drawing import draw_result
    from roundsman.reports.plots import plot_url

    def precision_by_recall(axes: "Axes") -> None:
        labels = np.unique(tally.labelled).tolist()
        curves = [axes.plot(*tally.only(label).curve()[1::-1])[0] for label in labels]
        axes.legend(curves, [pictures.classes[label] for label in labels], frameon=False)
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))

    def by_threshold(axes: "Axes") -> None:
        for name, values, style in zip(("precision", "recall", "F1"), tally.curve(), (":", "-.", "-"), strict=True):
            axes.plot(tally.scores, values, style, label=name)
        axes.axvline(model.threshold, color="black", linestyle="--", label="threshold")
        axes.legend(frameon=False)
        axes.set(xlabel="score", xlim=(0, 1), ylim=(0, 1.02))

    yield Gallery(
        "Curves, at IoU 0.5",
        [(plot_url(precision_by_recall), "Each class"), (plot_url(by_threshold), "All classes")],
        wide=True,
    )
    errors = [Tally.of([these], [those]).counts(model.threshold)[1:] for these, those in zip(found, truth, strict=True)]
    shown = []
    for number in sorted((n for n, each in enumerate(errors) if any(each)), key=lambda n: -sum(errors[n]))[:MOST_SHOWN]:
        item, boxes = pictures.examples.items[number], truth[number].xyxy.tolist()
        frame = pictures.examples.frame_of(item)
        labelled = Evidence(
            lines=tuple(Line(((x0, y0), (x1, y0), (x1, y1), (x0, y1)), closed=True) for x0, y0, x1, y1 in boxes),
            captions=tuple(
                ((box[0], box[3]), pictures.classes[n]) for box, n in zip(boxes, truth[number].classes, strict=True)
            ),
        )
        drawing = draw_result(frame, replace(model.inspect(frame), evidence=labelled), model.layout)
        shown.append((picture_url(drawing), "{}: {} false, {} missed".format(item.name, *errors[number])))
    yield Gallery("Worst pictures", shown, "The labelled boxes are blue.")
