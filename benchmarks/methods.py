"""The published methods and fine-tuning, beside the default, on the same splits.

Models are kept in ROUNDSMAN_METHODS or ~/.cache/roundsman-methods, and only missing ones are taught. With --timing
nothing is taught: the kept models are timed.
"""

import argparse
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import roundsman
from benchmarks.detect import areas, found_in
from benchmarks.gauges_photos import HALVES, labelled_photos
from benchmarks.harness import heading, median_ms, row
from benchmarks.methods_cases import JOBS, Job, Method, runs
from benchmarks.methods_classical import LEAK_METHODS, fit_leak_rule, fit_otsu, otsu_boxes
from benchmarks.steel import other_subjects
from roundsman.datasets.boxes import read_box_set
from roundsman.datasets.folders import is_good
from roundsman.frames import find_files
from roundsman.geometry import Boxes
from roundsman.metrics.detection import Tally
from roundsman.metrics.rates import describe_rate
from roundsman.progress import in_parallel
from roundsman.result import Result

TIMED_PICTURES = 9


def _is_right(result: Result, kind: str) -> bool:
    label = Path(result.source).parent.name
    return result.verdict == ("pass" if is_good(label) else "fail") if kind == "anomaly" else result.label == label


def _costs(job: Job, method: Method) -> list[str]:
    facts = [job.taught(method, split) for split, _ in runs(job, method)]
    megabytes = job.path(method, 0).stat().st_size / 1e6
    return [f"{np.mean([f['cpu_s'] for f in facts]):.0f} s ({facts[0]['threads']} threads)", f"{megabytes:.1f} MB"]


def classifiers(job: Job, methods: Sequence[Method], baselines: bool) -> None:
    heading(job.title, "Method", "Right", "Each split", "Unknown", "CPU to teach", "Size")
    for method in methods:
        costs, rights, unknown = _costs(job, method), [], 0
        for split, files in runs(job, method):
            model = roundsman.load(job.path(method, split))
            results = list(in_parallel(model.inspect, files))
            rights.append([_is_right(result, model.kind) for result in results])
            unknown += sum(result.verdict == "unknown" for result in results)
        row(method.name, *_rates(rights), unknown, *costs)
    for name, measures in LEAK_METHODS.items() if baselines and job.name == "leaks" else ():
        rights = []
        for files in job.splits:
            is_wet = fit_leak_rule(measures, [path for path in find_files(job.data) if path not in files])
            rights.append([is_wet(path) == (path.parent.name == "wet") for path in files])
        row(name, *_rates(rights), 0, "-", "-")


def _rates(rights: list[list[bool]]) -> list[str]:
    each = ", ".join(f"{sum(split)}/{len(split)}" for split in rights)
    return [describe_rate(sum(map(sum, rights)), sum(map(len, rights))), each]


def detectors(job: Job, methods: Sequence[Method], baselines: bool) -> None:
    everything = read_box_set(job.data)
    tests = [everything.only(lambda item, files=set(files): item.path in files) for files in job.splits]
    heading(job.title, "Method", "mAP50", "mAP50-95", "Each split", "F1", "CPU to teach", "Size")

    def report(name: str, found: list[list[Boxes]], thresholds: Sequence[float], *costs: str) -> None:
        splits = list(zip(found, (test.truth for test in tests), strict=False))
        pooled = areas([each for these, _ in splits for each in these], [each for _, those in splits for each in those])
        counts = [Tally.of(*split).counts(threshold) for split, threshold in zip(splits, thresholds, strict=True)]
        right, false, missed = np.sum(counts, axis=0)
        each = ", ".join(areas(*split)[0] for split in splits)
        row(name, *pooled, each, f"{2 * right / (2 * right + false + missed):.2f}", *costs)

    for method in methods:
        costs = _costs(job, method)
        models = [roundsman.load(job.path(method, split)) for split, _ in runs(job, method)]
        report(method.name, list(map(found_in, models, tests)), [model.threshold for model in models], *costs)
    if baselines and job.name == "connectors":
        found, thresholds = [], []
        for files, test in zip(job.splits, tests, strict=True):
            rest = everything.only(lambda item, files=files: item.path not in files)
            paths = [item.path for item in rest.examples.items]
            find = fit_otsu(paths, rest.truth)
            thresholds.append(Tally.of(list(map(find, paths)), rest.truth).best_threshold())
            found.append([find(item.path) for item in test.examples.items])
        report("Otsu", found, thresholds, "-", "-")
    if baselines and job.name == "gauges":
        results = in_parallel(roundsman.read_gauges, [item.path for item in tests[0].examples.items])
        report("gauge, untaught", [[_as_boxes(result) for result in results]], [0], "-", "-")


def _as_boxes(result: Result) -> Boxes:
    boxes = Boxes.labelled([each.box for each in result.findings], [0] * len(result.findings))
    return Boxes(boxes.xyxy, boxes.classes, np.array([each.score or 0 for each in result.findings], np.float32))


def readings(data: Path, job: Job, methods: Sequence[Method]) -> None:
    photos = [p for p in labelled_photos(data) if p.box and p.half == HALVES[1] and p.value is not None]
    heading("Reading the dials that each finds", "Finder", "Within 2% of span", "No value", "Over 5%")
    for name, model in ({"built in": None} | {m.name: roundsman.load(job.path(m, 0)) for m in methods}).items():
        results = in_parallel(lambda photo, model=model: roundsman.read_gauges(photo.picture, model=model), photos)
        dials = [photo.finding(result) for photo, result in zip(photos, results, strict=True)]
        errors = np.array([p.error(d.value if d.box.iou(p.box) else None) for p, d in zip(photos, dials, strict=True)])
        row(name, f"{(errors <= 2).sum()} of {len(errors)}", np.isnan(errors).sum(), (errors > 5).sum())


def strangers(data: Path, job: Job, methods: Sequence[Method]) -> None:
    others = other_subjects(data)
    heading("Pictures of other subjects", "Method", "Unknown")
    for method in methods:
        results = in_parallel(roundsman.load(job.path(method, 0)).inspect, others)
        row(method.name, f"{sum(result.verdict == 'unknown' for result in results)} of {len(others)}")


def timing(job: Job, methods: Sequence[Method]) -> None:
    files = job.splits[0][:: max(1, len(job.splits[0]) // TIMED_PICTURES)][:TIMED_PICTURES]
    for method in methods:
        if job.path(method, 0).exists():
            model = roundsman.load(job.path(method, 0))
            repeats = 1 if median_ms(model.inspect, files[:2]) > 20 else 10
            row(job.name, method.name, f"{median_ms(model.inspect, files * repeats):.1f} ms")
        else:
            row(job.name, method.name, "not taught yet")
    for name, measures in LEAK_METHODS.items() if job.name == "leaks" else ():
        row(job.name, name, f"{median_ms(measures[1], files * 5):.1f} ms")
    if job.name == "connectors":
        row(job.name, "Otsu", f"{median_ms(partial(otsu_boxes, rounds=3, grown_px=4), files * 5):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=JOBS, action="append")
    parser.add_argument("--method", action="append", help="only these; 'baselines' are those with nothing to train")
    parser.add_argument("--timing", action="store_true", help="only time the kept models")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("roundsman.training").setLevel(logging.INFO)
    if arguments.timing:
        heading("File to result", "Job", "Method", "Median")
    for job in (JOBS[name](arguments.data.resolve()) for name in arguments.only or JOBS):
        chosen = [method for method in job.methods if method.name in (arguments.method or [method.name])]
        baselines = "baselines" in (arguments.method or ["baselines"])
        if arguments.timing:
            timing(job, chosen)
            continue
        (detectors if job.kind == "detect" else classifiers)(job, chosen, baselines)
        if more := {"gauges": readings, "steel": strangers}.get(job.name):
            more(arguments.data.resolve(), job, chosen)
