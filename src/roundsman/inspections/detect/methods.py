"""Teaching a detector by training a whole network."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from roundsman.datasets.boxes import BoxSet
from roundsman.datasets.shelf import shelve
from roundsman.frames import Pixels, resize
from roundsman.frames.frame import to_rgb
from roundsman.geometry import Boxes, Layout
from roundsman.inspections.detect.augmenting import Zoom, spliced, varied_window
from roundsman.inspections.detect.decoding import FAINTEST, candidates, merge
from roundsman.inspections.detect.framing import CELLS_A_BOX, FINEST_STRIDE, FixedFraming
from roundsman.inspections.detect.heat import HEAT_ZOOM, pasted, respanned, turned
from roundsman.inspections.detect.lesson import MOST_LEFT_OUT, Lesson
from roundsman.inspections.detect.trained import TrainedDetector
from roundsman.inspections.methods import describe_training, plan_run, with_record
from roundsman.inspections.modelfile import Teaching
from roundsman.metrics.detection import Tally
from roundsman.training.anchors import choose_anchors
from roundsman.training.recipes import HEAT, Recipe

SPLICE_CHANCE, SPLICED_SHARE = 0.5, 0.8  # the run ends on whole windows, as the camera gives them
MOST_DRAWN_SIZES = 500


def teach(
    data: Path,
    *,
    layout: Layout,
    seed: int,
    recipe: Recipe,
    good: Iterable[str] = (),
    held_out: Collection[Path] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> TrainedDetector:
    lesson = Lesson.read(data, good, held_out, seed, layout)
    model = fit_whole(lesson, recipe, seed, checkpoint)
    return lesson.conclude(model, lesson.tally(model), layout)


def fit_whole(
    lesson: Lesson, recipe: Recipe, seed: int, checkpoint: str | os.PathLike[str] | None = None
) -> TrainedDetector:
    from roundsman.training.detectors import BoxLesson, train_detector

    anchored, of_heat = recipe.name == "yolov2", recipe.name == HEAT.name
    framing = _framing(lesson, recipe.side, square=anchored, of_heat=of_heat)
    pictures, truth = _at_working_size(lesson.taught, framing, grey=of_heat)
    zooming = (HEAT_ZOOM if of_heat else Zoom()).suited_to(Boxes.joined(truth))

    def window(rng: np.random.Generator, number: int, progress: float) -> tuple[Pixels, Boxes]:
        def one(number: int) -> tuple[Pixels, Boxes]:
            whole = pictures[number], truth[number]
            return varied_window(
                rng, *(turned(*whole) if of_heat and rng.random() < 0.5 else whole), framing.size, zooming
            )

        pixels, boxes = first = one(number)
        if not anchored and progress < SPLICED_SHARE and rng.random() < SPLICE_CHANCE:
            pixels, boxes = (pasted if of_heat else spliced)(rng, first, one(int(rng.integers(len(pictures)))))
        return respanned(rng, pixels) if of_heat else pixels, boxes

    left_out = replace(lesson.left_out, examples=lesson.left_out.examples.evenly(2 * MOST_LEFT_OUT))
    rng = np.random.default_rng(seed)
    checks = [
        varied_window(rng, picture, boxes, framing.size, Zoom(1.0)) if framing.window else (to_rgb(picture), boxes)
        for picture, boxes in zip(*_at_working_size(left_out, framing), strict=True)
    ]

    def merit(outputs: list[Any]) -> float:
        found = [merge(candidates(scores, boxes, FAINTEST), FAINTEST) for scores, boxes in outputs]
        return Tally.of(found, [boxes for _, boxes in checks]).mean_average_precision()[0]

    anchors, more = None, {}
    if anchored:
        clustering = choose_anchors((Boxes.joined(truth).sizes / framing.size).astype(np.float32), seed)
        anchors, sizes = clustering.anchors, clustering.sizes[:MOST_DRAWN_SIZES].tolist()
        more = {"clustering": {"sizes": sizes, "anchors": anchors.tolist(), "mean_ious": clustering.mean_ious}}
    classes, everything = lesson.everything.classes, lesson.everything
    labels = [(i.digest, i.label, b.xyxy.tobytes(), b.classes.tobytes()) for i, b in everything.labelled]
    trained = train_detector(
        recipe,
        BoxLesson(len(classes), framing.size, framing.stride, len(pictures), window, checks, merit, anchors),
        plan_run(recipe, seed, checkpoint, [classes, *labels]),
    )
    how = describe_training(recipe, trained, framing.size)
    if anchors is not None:
        how.append(f"Anchors: {len(anchors)}, with a mean IoU of {clustering.mean_ious[len(anchors) - 1]:.2f}.")
    return TrainedDetector(
        layout=Layout(),
        teaching=with_record(Teaching(summary=tuple(how)), recipe, trained, **more),
        classes=classes,
        passing=(),
        framing=framing,
        head=trained.network,
        threshold=FAINTEST,
        least_side=lesson.least_side(framing),
        views=recipe.views,
        example=np.array(checks[0][0]),
    )


def _framing(lesson: Lesson, long_side: int | None, *, square: bool, of_heat: bool) -> FixedFraming:
    usual, chosen = lesson.everything.examples.usual_size, lesson.framing()
    if of_heat:
        chosen = replace(lesson.framing(CELLS_A_BOX * FINEST_STRIDE), stride=FINEST_STRIDE)
    if long_side is None:
        return FixedFraming.near(chosen, usual)
    size = (long_side, long_side) if square else np.multiply(usual, long_side / max(usual))
    whole = replace(chosen, side=float(np.sqrt(np.prod(size))), window=None)
    return FixedFraming.near(whole, (1, 1) if square else usual)


def _at_working_size(
    pictures: BoxSet, framing: FixedFraming, *, grey: bool = False
) -> tuple[list[Pixels], list[Boxes]]:
    resized = pictures.examples.map(
        lambda f: resize(f.grey if grey else f.pixels, *framing.working_size(f.size)), "Reading the pictures"
    )
    boxes = [each.moved(np.divide(framing.working_size(item.size), item.size)) for item, each in pictures.labelled]
    return shelve(resized), boxes
