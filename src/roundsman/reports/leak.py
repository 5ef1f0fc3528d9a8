"""Evaluating a leak model on `dry/` and `wet/` frames of its camera, or on dry frames alone."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from roundsman.datasets.examples import Example, Examples
from roundsman.datasets.folders import good_and_bad, mask_files, only_files
from roundsman.errors import RoundsmanError
from roundsman.frames import resize
from roundsman.frames.sources import read_frame
from roundsman.inspections.leak.model import LeakModel
from roundsman.inspections.leak.trained import TrainedLeakModel
from roundsman.metrics.rates import auroc, describe_rate, ratio, wilson_interval
from roundsman.progress import track
from roundsman.reports.evaluation import Evaluation, Gallery, Table, drawn_gallery, overlap_warnings, percent
from roundsman.result import Result, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AnyLeakModel = LeakModel | TrainedLeakModel


@dataclass(frozen=True)
class _Outcome:
    item: Example
    alone: Result
    in_sequence: Verdict

    @property
    def wet(self) -> bool:
        return self.item.label is not None


def _inspect(model: AnyLeakModel, examples: Examples) -> list[_Outcome]:
    """Each frame alone, and each folder as a sequence with a second between pictures."""
    outcomes, watchers = [], {label: model.watch() for label in {item.label for item in examples.items}}
    now_s, before_s = 0.0, None
    for item, frame in zip(examples.items, track(examples.frames(), "Inspecting", len(examples)), strict=True):
        in_video = item.index and frame.time_s is not None and before_s is not None
        now_s += (frame.time_s or 0.0) - (before_s or 0.0) if in_video else 1.0
        before_s = frame.time_s
        outcomes.append(_Outcome(item, model.inspect(frame), watchers[item.label].inspect(frame, now_s).verdict))
    return outcomes


def _outline_iou(model: LeakModel, outcome: _Outcome, mask: Path) -> float:
    size = outcome.item.size
    truth = (resize(read_frame(mask).grey, *size) > 0) & model.layout.mask(*size)
    drawn = np.zeros(truth.shape, np.uint8)
    for finding in outcome.alone.findings:
        cv2.fillPoly(drawn, [np.rint(np.array(finding.outline) - 0.5).astype(np.int32)], (1,))
    return ratio(np.sum(truth & (drawn > 0)), np.sum(truth | (drawn > 0))) or 0.0


def _counts(verdicts: Sequence[Verdict]) -> dict[str, int]:
    counted = Counter(verdicts)
    return {"frames": len(verdicts), **{verdict.value: counted[verdict] for verdict in Verdict}}


def _sequence(dry: list[Verdict], wet: list[Verdict]) -> dict[str, Any]:
    decided = [verdict for verdict in dry if verdict is not Verdict.UNKNOWN]
    raised = sum(now is Verdict.FAIL and then is not now for then, now in zip([None, *decided], decided, strict=False))
    first = wet.index(Verdict.FAIL) if Verdict.FAIL in wet else None
    return {
        "dry": _counts(dry),
        "wet": _counts(wet),
        "false_alarms": raised,
        "frames_to_alarm": None if first is None else first + 1,
        "passes_after_alarm": None if first is None else wet[first:].count(Verdict.PASS),
    }


def _lines(figures: dict[str, Any]) -> Iterator[str]:
    dry, wet, sequence = figures["dry"], figures["wet"], figures["sequence"]
    if wet["frames"]:
        yield f"Wet frames found, each taken alone: {describe_rate(wet['fail'], wet['frames'])}."
        if sequence["frames_to_alarm"]:
            yield (
                f"As a sequence, the wet frames failed from frame {sequence['frames_to_alarm']} on, "
                f"and {sequence['passes_after_alarm']} passed after that."
            )
        else:
            yield "As a sequence, the wet frames never failed: no puddle stayed in one place for long enough."
    if dry["frames"]:
        yield f"Dry frames taken for wet, each taken alone: {describe_rate(dry['fail'], dry['frames'])}."
        yield f"False alarms with the dry frames as a sequence: {sequence['false_alarms']}."
    if figures["outline_iou"] is not None:
        yield f"Outlines against the masks: mean intersection over union {percent(figures['outline_iou'])}."


def evaluate(model: AnyLeakModel, data: Path, only: Collection[Path] | None = None) -> Evaluation:
    files: dict[str | None, list[Path]] = {None: [data]}
    masks = {}
    if data.is_dir():
        data = data / "test" if (data / "test").is_dir() else data
        files, masks = good_and_bad(data, split="test"), mask_files(data)
    examples = Examples.survey(only_files(files, only)).at_depth(model.teaching.bits)
    if not examples.items:
        raise RoundsmanError(f"{data}: holds no usable pictures")
    outcomes = _inspect(model, examples)
    dry, wet = ([outcome for outcome in outcomes if outcome.wet == side] for side in (False, True))
    overlaps = [
        _outline_iou(model, outcome, mask)
        for outcome in wet
        if isinstance(model, LeakModel)  # a classifier draws no outline
        if (mask := masks.get((outcome.item.label, outcome.item.path.stem), masks.get((None, outcome.item.path.stem))))
    ]
    dry_counts, wet_counts = (_counts([outcome.alone.verdict for outcome in side]) for side in (dry, wet))
    right = dry_counts["pass"] + wet_counts["fail"]
    figures = {
        "kind": model.kind,
        "pictures": len(outcomes),
        "correct": right,
        "unknown": dry_counts["unknown"] + wet_counts["unknown"],
        "skipped": list(examples.skipped),
        "accuracy": right / len(outcomes),
        "accuracy_interval": wilson_interval(right, len(outcomes)),
        "recall": ratio(wet_counts["fail"], len(wet)),
        "false_alarm_rate": ratio(dry_counts["fail"], len(dry)),
        "auroc": auroc(*([o.alone.score for o in side if o.alone.score is not None] for side in (dry, wet))),
        "outline_iou": float(np.mean(overlaps)) if overlaps else None,
        "dry": dry_counts,
        "wet": wet_counts,
        "sequence": _sequence(*([outcome.in_sequence for outcome in side] for side in (dry, wet))),
    }
    rows = [
        [f"{side}, {how}", *counts[side].values()]
        for side in ("dry", "wet")
        for how, counts in (("each alone", figures), ("as a sequence", figures["sequence"]))
        if isinstance(counts, dict) and counts[side]["frames"]
    ]
    tables = [Table("Verdicts", ["Frames", "Count", "Pass", "Fail", "Unknown"], rows)]
    if reasons := Counter(outcome.alone.reason for outcome in outcomes if outcome.alone.reason):
        tables.append(Table("Why frames were unknown", ["Reason", "Frames"], reasons.most_common(8)))
    warnings = overlap_warnings(model, [item.digest for item in examples.items])
    if not wet:
        warnings.append("There are no wet frames, so this says nothing of how many leaks would be found.")
    title = f"Leak model on {data}"
    return Evaluation(
        title, figures, [*_lines(figures)], tables, warnings, lambda: _pictures(model, examples, outcomes)
    )


def _pictures(model: AnyLeakModel, examples: Examples, outcomes: list[_Outcome]) -> Iterator[Gallery]:
    from roundsman.reports.plots import plot_url

    def draw(axes: "Axes") -> None:
        for wet, name, marker in ((False, "dry", "o"), (True, "wet", "^")):
            scored = [(n, o.alone.score) for n, o in enumerate(outcomes) if o.wet == wet and o.alone.score is not None]
            if scored:
                axes.plot(*np.transpose(scored), marker, markersize=4, label=name)
        axes.axhline(model.threshold, color="grey", linestyle="--", label="threshold")
        axes.set(xlabel="Frame", ylabel="Score", ylim=(-0.03, 1.03))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    yield Gallery("Scores", [(plot_url(draw, (9.0, 3.2)), "Each frame's score, taken alone")], wide=True)
    ranked = sorted(outcomes, key=lambda outcome: outcome.alone.score or 0)
    for title, items in (
        ("Wet frames missed", [o.item for o in ranked if o.wet and o.alone.verdict is not Verdict.FAIL]),
        ("Dry frames taken for wet", [o.item for o in ranked[::-1] if not o.wet and o.alone.verdict is Verdict.FAIL]),
        ("The faintest leaks found", [o.item for o in ranked if o.wet and o.alone.verdict is Verdict.FAIL][:4]),
    ):
        if items:
            yield drawn_gallery(title, model, examples, items, wide=True)
