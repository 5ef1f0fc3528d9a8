"""Evaluating a taught gauge on a CSV of files and values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from roundsman.datasets.examples import digest
from roundsman.datasets.readings import KnownReading, load_readings
from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import Frame, read_frames
from roundsman.inspections.gauge.model import GaugeModel
from roundsman.metrics.rates import describe_rate
from roundsman.progress import in_parallel, track
from roundsman.reports.evaluation import MOST_SHOWN, Evaluation, Gallery, Table, overlap_warnings, picture_url

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CLOSE, WRONG = 2.0, 5.0  # percent of span


@dataclass(frozen=True)
class _Case:
    known: KnownReading
    value: float | None = None
    error: float | None = None  # percent of span
    reason: str | None = None
    digest: str | None = None  # None when the file could not be decoded

    @property
    def name(self) -> str:
        frame = "" if self.known.frame is None else f" (frame {self.known.frame})"
        return f"{self.known.path.name}{frame} {self.known.zone or ''}".strip()


def evaluate(model: GaugeModel, data: Path) -> Evaluation:
    zones = [dial.zone for dial in model.dials]
    spelt = {str(zone).casefold(): zone for zone in zones}
    readings = [replace(each, zone=spelt.get(str(each.zone).casefold(), each.zone)) for each in load_readings(data)]
    if len(zones) > 1 and (stray := next((each for each in readings if each.zone not in zones), None)):
        wanted = ", ".join(map(str, zones))
        raise RoundsmanError(f"{data}: the row for {stray.path.name} needs a zone column that says one of {wanted}")
    cases = list(track(in_parallel(lambda known: _measure(model, known), readings), "Reading", len(readings)))
    errors = np.abs([case.error for case in cases if case.error is not None])
    close, wrong, total = int((errors <= CLOSE).sum()), int((errors > WRONG).sum()), len(cases)
    figures: dict[str, Any] = {
        "kind": model.kind,
        "pictures": total,
        "read": len(errors),
        "unknown": total - len(errors),
        "within_2_percent": close,
        "off_by_over_5_percent": wrong,
        "mean_error_percent": float(errors.mean()) if len(errors) else None,
        "worst_error_percent": float(errors.max()) if len(errors) else None,
    }
    lines = [f"Within {CLOSE:g}% of span: {describe_rate(close, total)}.", f"Not read: {total - len(errors)}."]
    if len(errors):
        lines.append(f"Error, of span: mean {errors.mean():.2f}%, worst {errors.max():.2f}%; over {WRONG:g}%: {wrong}.")
    warnings = overlap_warnings(model, [case.digest for case in cases if case.digest])
    warnings += [f"{case.known.path}: {case.reason}" for case in cases if not case.digest]
    return Evaluation(f"Gauge on {data}", figures, lines, (), warnings, lambda: _illustrate(model, cases))


def _frame(known: KnownReading) -> Frame:
    frames = (each for each in read_frames(known.path) if each.index >= (known.frame or 0))
    frame = next(frames, None)
    if frame is None or frame.index != (known.frame or 0):
        raise UnreadableError(str(known.path), f"it has no frame {known.frame}")
    if known.frame is None and next(frames, None):
        raise UnreadableError(str(known.path), "it holds several frames; say which in a frame column")
    return frame


def _measure(model: GaugeModel, known: KnownReading) -> _Case:
    try:
        frame = _frame(known)
    except UnreadableError as error:
        return _Case(known, reason=error.cause)
    result = model.inspect(frame)
    index = next((index for index, dial in enumerate(model.dials) if dial.zone == known.zone), 0)
    finding = result.findings[index] if result.findings else None
    if finding is None or finding.value is None:
        return _Case(known, reason=(finding.reason if finding else None) or result.reason, digest=digest(frame))
    error_share = model.dials[index].scale.share(finding.value, known.value)
    return _Case(known, finding.value, 100 * error_share, digest=digest(frame))


def _illustrate(model: GaugeModel, cases: Sequence[_Case]) -> Iterator[Table | Gallery]:
    from roundsman.reports.drawing import draw_result
    from roundsman.reports.plots import plot_url

    read = [case for case in cases if case.error is not None]

    def scatter(axes: "Axes") -> None:
        axes.axhspan(-CLOSE, CLOSE, color="green", alpha=0.08)
        axes.scatter([case.known.value for case in read], [case.error or 0 for case in read], s=14)
        axes.set(xlabel="Known value", ylabel="Error, % of span")

    if read:
        yield Gallery("Errors", [(plot_url(scatter), f"The green band is {CLOSE:g}% of span.")], wide=True)
    worst = sorted(cases, key=lambda case: -np.inf if case.error is None else -abs(case.error))
    pictures = []
    for case in [case for case in worst if case.digest][:MOST_SHOWN]:
        frame = _frame(case.known).at_depth(model.teaching.bits)
        drawing = draw_result(frame, model.inspect(frame, explain=True), model.layout)
        pictures.append((picture_url(drawing), f"{case.name}, known to show {case.known.value:g}"))
    yield Gallery("Not read, then the largest errors", pictures)
    rows = [
        [
            case.name,
            f"{case.known.value:g}",
            *((case.reason, "-") if case.error is None else (f"{case.value:g}", f"{case.error:+.2f}")),
        ]
        for case in worst
    ]
    yield Table("Every reading", ["Picture", "Known", "Read", "Error, % of span"], rows)
