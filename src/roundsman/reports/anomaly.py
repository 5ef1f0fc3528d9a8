"""Evaluating a pass/fail model on good and bad pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.examples import Example, Examples
from roundsman.datasets.folders import good_and_bad, mask_files
from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import read_frame, resize
from roundsman.inspections.anomaly.model import LEAST_SENSITIVITY, MOST_SENSITIVITY, AnomalyModel
from roundsman.inspections.summary import counted
from roundsman.metrics.rates import auroc, describe_rate, ratio, wilson_interval
from roundsman.metrics.thresholds import Calibration
from roundsman.reports.evaluation import Evaluation, Gallery, Table, drawn_gallery, overlap_warnings, percent
from roundsman.result import Result, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SENSITIVITIES = [float(f"{each:.2g}") for each in np.geomspace(LEAST_SENSITIVITY, MOST_SENSITIVITY, 200)]
HEAT_BINS = np.linspace(-3, 12, 3001)  # pixels are counted, not kept, so memory stays flat


def evaluate(model: AnomalyModel, data: Path) -> Evaluation:
    examples = Examples.survey(good_and_bad(data, split="test", good=model.good_names)).at_depth(model.teaching.bits)
    if not examples:
        raise RoundsmanError(f"{data}: holds no usable pictures")
    masks = mask_files(data)
    pixels = np.zeros((2, len(HEAT_BINS) - 1), np.int64)
    results, warnings = [], overlap_warnings(model, [item.digest for item in examples.items])
    for item, result in zip(
        examples.items, examples.map(partial(model.inspect, explain=bool(masks)), "Inspecting"), strict=True
    ):
        results.append(replace(result, evidence=None))
        try:
            pixels += _count_pixels(model, item, result, masks)
        except UnreadableError as error:
            warnings.append(f"Left out of the pixel AUROC: {error}")

    bad = np.array([item.label is not None for item in examples.items])
    verdicts = np.array([result.verdict for result in results])
    scores = np.array([np.nan if result.score is None else result.score for result in results])
    part = _figures(scores, bad, model.threshold)
    zones = {
        zone.name: _figures(
            np.array([r.zones[number].score if r.zones else np.nan for r in results]), bad, model.threshold
        )
        for number, zone in enumerate(model.layout.zones)
    }
    labels = np.array([item.label or "" for item in examples.items])
    flaws = {
        str(name): {
            "pictures": int((labels == name).sum()),
            "caught": int((verdicts[labels == name] == Verdict.FAIL).sum()),
        }
        for name in dict.fromkeys(labels[bad])
    }
    goods, bads, unknown = int((~bad).sum()), int(bad.sum()), int((verdicts == Verdict.UNKNOWN).sum())
    escapes = int((verdicts[bad] == Verdict.PASS).sum())
    clean, flawed = pixels
    pixel_auroc = ratio(flawed @ (clean.cumsum() - clean / 2), float(flawed.sum()) * float(clean.sum()))
    rejects, best = part["false_rejects"], _best_sensitivity(scores, bad, model.sensitivity)
    figures: dict[str, Any] = {"kind": model.kind, "pictures": len(results), "good": goods, "bad": bads}
    figures |= {"escapes": escapes, "escapes_interval": wilson_interval(escapes, bads)}
    figures |= {"false_rejects": rejects, "false_rejects_interval": wilson_interval(rejects, goods)}
    figures |= {"unknown": unknown, "threshold": model.threshold, **part, "pixel_auroc": pixel_auroc}
    figures |= {"best_sensitivity": best, "flaws": flaws, "zones": zones, "skipped": list(examples.skipped)}

    lines = [f"Escapes (bad parts passed): {describe_rate(escapes, bads)}."] if bads else []
    lines += [f"False rejects (good parts failed): {describe_rate(rejects, goods)}."] if goods else []
    lines += [f"Unknown: {unknown}."] if unknown else []
    lines += [_sensitivity_line(best, model.sensitivity)] if best else []
    lines += [f"AUROC: {percent(part['auroc'])}."] if part["auroc"] is not None else []
    lines += [f"Pixel AUROC: {percent(pixel_auroc)}."] if pixel_auroc is not None else []
    warnings += model.advice
    tables = [Table("Flaws", ["Flaw", "Pictures", "Caught"], [[name, *each.values()] for name, each in flaws.items()])]
    rows = [[name, percent(each["auroc"]), each["caught"], each["false_rejects"]] for name, each in zones.items()]
    note = "Labels are for the whole part, so a zone is not expected to catch a flaw that lies in another."
    tables.append(Table("Zones", ["Zone", "AUROC", "Bad parts failed", "False rejects"], rows, note))
    shown = [table for table in tables if table.rows]
    illustrate = partial(_illustrate, model, examples, results, bad)
    return Evaluation(f"Pass or fail on {data}", figures, lines, shown, warnings, illustrate)


def _best_sensitivity(scores: NDArray[Any], bad: NDArray[np.bool_], present: float) -> dict[str, Any] | None:
    """The one with the least sum of the two rates of error; of equals, the nearest to `present`. None without both."""
    scored = ~np.isnan(scores)
    good_scores, bad_scores = np.sort(scores[scored & ~bad]), np.sort(scores[scored & bad])
    if not (len(good_scores) and len(bad_scores)):
        return None
    choices = np.array(sorted([present, *SENSITIVITIES], key=lambda each: abs(np.log(each / present))))
    thresholds = [Calibration.threshold(each) for each in choices]
    escapes = np.searchsorted(bad_scores, thresholds, "right")
    rejects = len(good_scores) - np.searchsorted(good_scores, thresholds, "right")
    best = int(np.argmin(escapes * len(good_scores) + rejects * len(bad_scores)))
    return {"sensitivity": float(choices[best]), "escapes": int(escapes[best]), "false_rejects": int(rejects[best])}


def _sensitivity_line(best: dict[str, Any], present: float) -> str:
    if best["sensitivity"] == present:
        return f"No sensitivity would have served better than the present {present:g}."
    return (
        f"--sensitivity {best['sensitivity']:g} would have served best here: {counted(best['escapes'], 'escape')} and "
        f"{counted(best['false_rejects'], 'false reject')}. Check that on other pictures."
    )


def _figures(scores: NDArray[Any], bad: NDArray[np.bool_], threshold: float) -> dict[str, Any]:
    scored = ~np.isnan(scores)
    return {
        "auroc": auroc(scores[scored & ~bad], scores[scored & bad]),
        "caught": int((scores[bad] > threshold).sum()),
        "false_rejects": int((scores[~bad] > threshold).sum()),
    }


def _count_pixels(model: AnomalyModel, item: Example, result: Result, masks: dict[tuple[str | None, str], Path]) -> Any:
    """Histograms of the heat on clean and on flawed pixels; 0 for a bad picture with no mask."""
    path = masks.get((item.label, item.path.stem)) or masks.get((None, item.path.stem))
    if result.evidence is None or result.evidence.heat is None or (item.label is not None and path is None):
        return 0
    heat = np.clip(result.evidence.heat, HEAT_BINS[0], HEAT_BINS[-1])
    flawed = np.zeros(heat.shape, np.bool_)
    if item.label is not None and path:
        mask = read_frame(path).grey  # 0 and 255, or 0 and 1
        flawed = resize((mask > mask.max() / 2).astype(np.float32), *heat.shape[::-1]) > 0.5
    watched = model.layout.mask(*heat.shape[::-1])
    return np.array([np.histogram(heat[watched & which], HEAT_BINS)[0] for which in (~flawed, flawed)])


def _illustrate(
    model: AnomalyModel, examples: Examples, results: Sequence[Result], bad: NDArray[np.bool_]
) -> Iterator[Gallery]:
    from roundsman.reports.plots import plot_url

    scored = [number for number, result in enumerate(results) if result.score is not None]
    series = {"The whole part": [results[n].score for n in scored]}
    for number, zone in enumerate(model.layout.zones):
        series[f"Zone {zone.name}"] = [results[n].zones[number].score for n in scored]
    plots = [
        (plot_url(partial(_histogram, np.array(scores), bad[scored], model.threshold), (6, 3)), title)
        for title, scores in series.items()
        if scored
    ]
    yield Gallery("Scores", plots, wide=True)
    ranked = sorted(zip(examples.items, results, strict=True), key=lambda pair: pair[1].score or 0)
    escapes = [item for item, result in ranked if item.label is not None and result.verdict is Verdict.PASS]
    rejects = [item for item, result in reversed(ranked) if item.label is None and result.verdict is Verdict.FAIL]
    yield drawn_gallery("Escapes", model, examples, escapes, wide=True)
    yield drawn_gallery("False rejects", model, examples, rejects, wide=True)
    if unknown := [item for item, result in ranked if result.verdict is Verdict.UNKNOWN]:
        yield drawn_gallery("Unknown", model, examples, unknown)


def _histogram(scores: NDArray[Any], bad: NDArray[np.bool_], threshold: float, axes: "Axes") -> None:
    step = max(scores.max(), 2 * threshold) / 48
    edges = (threshold + step * np.arange(-np.ceil(threshold / step), 49)).tolist()  # no bar straddles the threshold
    axes.hist(scores[~bad], edges, color="#6b7785", label="good")
    axes.hist(scores[bad], edges, color="#d02828", alpha=0.6, hatch="//", label="bad")
    axes.axvline(threshold, color="black", linestyle="--", label="threshold")
    axes.set(xlabel="score", ylabel="pictures", xlim=(0, 49 * step))
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.legend(frameon=False)
