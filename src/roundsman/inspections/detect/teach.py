"""Teaching a detector by default. The backbones are frozen, so each varied window goes through them only once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from roundsman.backbones import FAST, STRONG, Network
from roundsman.datasets.boxes import BoxSet
from roundsman.errors import RoundsmanError
from roundsman.frames import Pixels, resize
from roundsman.geometry import Boxes, Layout
from roundsman.inspections.detect.augmenting import Zoom, varied_window
from roundsman.inspections.detect.decoding import FAINTEST, candidates, listed, merge
from roundsman.inspections.detect.framing import Framing, feature_maps
from roundsman.inspections.detect.heat import are_thermal
from roundsman.inspections.detect.lesson import MOST_LEFT_OUT, Lesson
from roundsman.inspections.detect.methods import fit_whole
from roundsman.inspections.detect.model import Detector
from roundsman.inspections.modelfile import Teaching
from roundsman.metrics.detection import Tally
from roundsman.progress import in_parallel, track
from roundsman.training.recipes import HEAT, require_extra

if TYPE_CHECKING:
    from roundsman.training.detector_fit import Outputs, Windows

WIDTHS = {"fast": 64, "strong": 128}  # of the head
VIEWS = {"fast": 1, "strong": 2}
GOOD_ENOUGH = 0.95  # mAP50, at which nothing more is tried
LUCKY_BOXES = 2.5  # two detectors that differ by this many of the boxes left out are level
WINDOWS_A_PICTURE, MOST_WINDOWS = 16, 6000
CACHE_BYTES = 2_500_000_000
PASSES, LEAST_STEPS, MOST_STEPS = 8, 240, 3000


def teach(
    data: Path,
    *,
    layout: Layout,
    seed: int,
    good: Iterable[str] = (),
    backbone: str | None = None,
    held_out: Collection[Path] | None = None,
) -> Detector:
    if backbone not in (None, *WIDTHS):
        raise RoundsmanError(
            f"there is no backbone '{backbone}'; choose {' or '.join(WIDTHS)}, or any of timm's with --method finetune"
        )
    require_extra("teaching a detector", "torch")
    lesson = Lesson.read(data, good, held_out, seed, layout)
    model = _fit(backbone or "fast", lesson, seed)
    tally = lesson.tally(model)
    if not backbone and (reached := tally.mean_average_precision()[0]) < GOOD_ENOUGH:
        thermal = are_thermal(lesson.everything.examples)
        other = fit_whole(lesson, HEAT, seed) if thermal else _fit("strong", lesson, seed)
        others, luck = lesson.tally(other), LUCKY_BOXES / sum(map(len, lesson.left_out.truth))
        # Where the pictures left out cannot tell, the strong backbone is not worth its time, and the heat network is.
        if others.mean_average_precision()[0] > reached + (-luck if thermal else luck):
            model, tally = other, others
    return lesson.conclude(model, tally, layout)


def _fit(name: str, lesson: Lesson, seed: int) -> Detector:
    from roundsman.training.detector_fit import BATCH, fit_head

    taught, left_out, framing = lesson.taught, lesson.left_out, lesson.framing()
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
        found = [merge(candidates(*listed(*each, framing.stride), 0.05), 0.05) for each in outputs]
        return float(np.mean(Tally.of(found, checks.boxes).mean_average_precision()))

    steps = int(np.clip(PASSES * len(windows.boxes) // BATCH, LEAST_STEPS, MOST_STEPS))
    description = f"Teaching the {name} detector"
    head = fit_head(
        windows,
        checks,
        merit,
        classes=len(taught.classes),
        width=WIDTHS[name],
        steps=steps,
        seed=seed,
        description=description,
    )
    width, height = framing.working_size(lesson.everything.examples.usual_size)
    cut = f", in windows of {framing.window} px" if framing.window else ""
    return Detector(
        layout=Layout(),
        teaching=Teaching(summary=(f"Backbone: {name}, at {width} x {height} and stride {framing.stride}{cut}.",)),
        classes=taught.classes,
        passing=(),
        framing=framing,
        fast=fast,
        strong=strong,
        head=head,
        threshold=FAINTEST,
        least_side=lesson.least_side(framing),
        example=example,
        views=VIEWS[name],
    )


def _varied(
    pictures: BoxSet, framing: Framing, size: tuple[int, int], count: int, rng: np.random.Generator
) -> Iterator[tuple[Pixels, Boxes]]:
    """`count` windows, shared evenly among the pictures."""
    zooming = Zoom().suited_to(Boxes.joined(pictures.truth))
    shares = np.diff(np.linspace(0, count, len(pictures.examples) + 1).round().astype(int))
    for frame, boxes, share in zip(pictures.examples.frames(), pictures.truth, shares, strict=True):
        working = framing.working_size(frame.size)
        picture, boxes = resize(frame.pixels, *working), boxes.moved(np.divide(working, frame.size))
        for _ in range(share):
            yield varied_window(rng, picture, boxes, size, zooming)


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
