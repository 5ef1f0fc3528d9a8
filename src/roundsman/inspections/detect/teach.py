"""Teaching a detector. The backbones are frozen, so each varied window goes through them only once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from roundsman.backbones import FAST, STRONG, Network, open_network
from roundsman.datasets.boxes import BoxSet, read_box_set
from roundsman.datasets.folders import is_good
from roundsman.datasets.splits import assign_folds
from roundsman.errors import RoundsmanError
from roundsman.frames import Pixels, resize
from roundsman.geometry import Boxes, Layout
from roundsman.inspections.detect.augmenting import varied_window, zoom_range
from roundsman.inspections.detect.decoding import FAINTEST, candidates, merge
from roundsman.inspections.detect.framing import Framing, feature_maps
from roundsman.inspections.detect.model import Detector
from roundsman.inspections.modelfile import Teaching
from roundsman.metrics.detection import Tally
from roundsman.progress import in_parallel, track

if TYPE_CHECKING:
    from roundsman.training.detector_fit import Outputs, Windows

WIDTHS = {"fast": 64, "strong": 128}  # of the head
LEAST_PICTURES = 6  # with boxes
LEFT_OUT_FOLDS, MOST_LEFT_OUT = 7, 150  # a seventh of the pictures choose the threshold and when to stop
GOOD_ENOUGH = 0.95  # mAP50, at which the strong backbone is not tried
LUCKY_BOXES = 2.5  # the strong backbone must win by more than this many of the boxes left out
WINDOWS_A_PICTURE, MOST_WINDOWS = 16, 6000
CACHE_BYTES = 2_500_000_000
PASSES, LEAST_STEPS, MOST_STEPS = 8, 240, 3000
LEAST_THRESHOLD, MOST_THRESHOLD = 0.1, 0.5


def teach(data: Path, *, layout: Layout, seed: int, good: Iterable[str] = (), backbone: str | None = None) -> Detector:
    if backbone not in (None, *WIDTHS):
        raise RoundsmanError(f"there is no backbone '{backbone}'; choose {' or '.join(WIDTHS)}")
    if find_spec("torch") is None:
        raise RoundsmanError('teaching a detector needs PyTorch: install the train extra, as in pip install ".[train]"')
    everything, good = read_box_set(data).split(None, "val"), list(good)
    for name in good:
        if name.casefold() not in map(str.casefold, everything.classes):
            raise RoundsmanError(
                f"{data}: has no class '{name}' to pass; its classes are {', '.join(everything.classes)}"
            )
    if (count := sum(map(bool, everything.truth))) < LEAST_PICTURES:
        raise RoundsmanError(
            f"{data}: has {count} pictures with boxes; a detector needs {LEAST_PICTURES}, and 50 are better"
        )
    taught, left_out = _leave_out(everything, seed)
    framing = Framing.choose([item.size for item in everything.examples.items], everything.truth)

    trials = []
    for name in [backbone] if backbone else WIDTHS:
        model = _fit(name, taught, left_out, framing, seed)
        found = left_out.examples.map(lambda frame, m=model: m.locate(frame.pixels, FAINTEST), "Checking")  # type: ignore[misc]
        tally = Tally.of(list(found), left_out.truth)
        trials.append((tally.mean_average_precision()[0], name, model, tally))
        if trials[-1][0] >= GOOD_ENOUGH:
            break
    luck = LUCKY_BOXES / sum(map(len, left_out.truth))
    score, name, model, tally = trials[-1] if trials[-1][0] > trials[0][0] + luck else trials[0]
    if not tally.hits.any():
        raise RoundsmanError(
            f"{data}: the detector found none of the boxes left out; check the labels, or add pictures"
        )
    threshold = float(np.clip(tally.best_threshold(), LEAST_THRESHOLD, MOST_THRESHOLD))

    counts = np.bincount(Boxes.joined(everything.truth).classes, minlength=len(everything.classes))
    right, false, missed = tally.counts(threshold)
    width, height = framing.working_size(everything.examples.usual_size)
    passing = tuple(is_good(label, good) for label in everything.classes)
    summary = [
        f"Taught from {len(everything.examples)} pictures. Boxes: "
        + ", ".join(f"{label} {count}" for label, count in zip(everything.classes, counts, strict=True))
        + ".",
        f"Backbone: {name}, at {width} x {height} and stride {framing.stride}"
        + (f", in windows of {framing.window} px." if framing.window else "."),
        f"On the {len(left_out.examples)} pictures left out, at the threshold {threshold:.2f} chosen on them: "
        f"{right} of {right + missed} boxes found, {false} false; mAP50 {score:.2f}.",
    ]
    return replace(
        model, layout=layout, teaching=Teaching.of(everything.examples, summary), passing=passing, threshold=threshold
    )


def _leave_out(everything: BoxSet, seed: int) -> tuple[BoxSet, BoxSet]:
    """The user's own validation pictures if they have boxes, or else a share of each class."""
    taught, left_out = everything.split(None), everything.split("val")
    if any(taught.truth) and any(left_out.truth):
        return taught, left_out
    items = everything.examples.items
    labels = np.array([each.classes[0] if each else len(everything.classes) for each in everything.truth])
    folds = assign_folds(
        labels, np.array([item.digest for item in items]), max(LEFT_OUT_FOLDS, len(items) // MOST_LEFT_OUT), seed
    )
    # The second of each class's deal, so that a class in only one picture is taught.
    out = {
        item
        for item, fold, label in zip(items, folds, labels, strict=True)
        if fold == 1 and (labels == label).sum() > 1
    }
    if not any(everything.boxes[item] for item in out):
        out.add(next(item for item in items if everything.boxes[item]))
    return (
        replace(everything, examples=everything.examples.only(lambda item: item not in out)),
        replace(everything, examples=everything.examples.only(out.__contains__)),
    )


def _fit(name: str, taught: BoxSet, left_out: BoxSet, framing: Framing, seed: int) -> Detector:
    from roundsman.training.detector_fit import BATCH, fit_head

    fast, strong = FAST.open(), STRONG.open() if name == "strong" else None
    size = framing.window_size(framing.working_size(taught.examples.usual_size))
    rng = np.random.default_rng(seed)
    example, _ = next(_varied(taught, framing, size, len(taught.examples), rng))
    most = CACHE_BYTES // sum(2 * each.size for each in feature_maps(example, fast, strong, framing.stride))
    count = min(MOST_WINDOWS, most, WINDOWS_A_PICTURE * len(taught.examples))
    cache = partial(_cached, fast=fast, strong=strong, stride=framing.stride)
    windows = cache(_varied(taught, framing, size, count, rng), count)
    count = min(most // 10, max(MOST_LEFT_OUT, len(left_out.examples)), 4 * len(left_out.examples))
    checks = cache(_varied(left_out, framing, size, count, rng), count)

    def merit(outputs: list[Outputs]) -> float:
        found = [merge(candidates(*each, framing.stride, 0.05), 0.05) for each in outputs]
        return float(np.mean(Tally.of(found, checks.boxes).mean_average_precision()))

    steps = int(np.clip(PASSES * len(windows.boxes) // BATCH, LEAST_STEPS, MOST_STEPS))
    description = f"Teaching the {name} detector"
    graph = fit_head(
        windows,
        checks,
        merit,
        classes=len(taught.classes),
        width=WIDTHS[name],
        steps=steps,
        seed=seed,
        description=description,
    )
    return Detector(
        layout=Layout(),
        teaching=Teaching(),
        classes=taught.classes,
        passing=(),
        framing=framing,
        fast=fast,
        strong=strong,
        head=open_network(graph),
        threshold=FAINTEST,
        least_side=min(framing.side, *(float(np.sqrt(np.prod(item.size))) for item in taught.examples.items)),
        example=example,
    )


def _varied(
    pictures: BoxSet, framing: Framing, size: tuple[int, int], count: int, rng: np.random.Generator
) -> Iterator[tuple[Pixels, Boxes]]:
    """`count` windows, shared evenly among the pictures."""
    most_zoom = zoom_range(Boxes.joined(pictures.truth))
    shares = np.diff(np.linspace(0, count, len(pictures.examples) + 1).round().astype(int))
    for frame, boxes, share in zip(pictures.examples.frames(), pictures.truth, shares, strict=True):
        working = framing.working_size(frame.size)
        picture, boxes = resize(frame.pixels, *working), boxes.moved(np.divide(working, frame.size))
        for _ in range(share):
            yield varied_window(rng, picture, boxes, size, most_zoom)


def _cached(
    windows: Iterable[tuple[Pixels, Boxes]], count: int, *, fast: Network, strong: Network | None, stride: int
) -> Windows:
    from roundsman.training.detector_fit import Windows

    described = in_parallel(lambda each: (feature_maps(each[0], fast, strong, stride), each[1]), windows)
    stores, labels = [], []  # type: ignore[var-annotated]
    for number, (maps, boxes) in enumerate(track(described, "Learning the pictures", count)):
        stores = stores or [np.empty((count, *each.shape[1:]), np.float16) for each in maps]
        for store, each in zip(stores, maps, strict=True):
            store[number] = each[0]
        labels.append(boxes)
    return Windows(stores, labels)
