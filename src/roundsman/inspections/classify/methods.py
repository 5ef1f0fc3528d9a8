"""Teaching a classifier by training a network."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.shelf import shelve
from roundsman.datasets.splits import TAUGHT, TEST, VALIDATION, assign_parts
from roundsman.frames import Frame, Pixels
from roundsman.geometry import Layout
from roundsman.inspections.classify.head import Head, Indices, fit_head
from roundsman.inspections.classify.lesson import Lesson, read_lesson
from roundsman.inspections.classify.trained import TrainedClassifier
from roundsman.inspections.classify.views import View
from roundsman.inspections.methods import describe_training, plan_run, with_record
from roundsman.inspections.modelfile import Teaching
from roundsman.metrics.rates import describe_rate
from roundsman.metrics.whitening import Floats
from roundsman.progress import in_parallel, track
from roundsman.training.recipes import Recipe
from roundsman.vision.quality import coherence

MOST_SHIFT, MOST_ZOOM = 0.08, 1.15
MOST_GAIN, MOST_TINT = 1.15, 1.04  # of all channels together, and of each
MOST_FAMILIAR = 2000  # pictures whose features say what is familiar
FAMILIAR_MARGIN = 2.0  # of a class's usual distance
# A network draws the pictures that it learnt from closer than new ones, so those set a floor: the lesser of these
# margins over these quantiles. The first keeps one or two odd pictures from making everything familiar.
VALIDATED_QUANTILES, VALIDATED_MARGINS = (0.95, 0.99), (1.5, 1.25)


def teach(
    data: Path,
    *,
    layout: Layout,
    seed: int,
    recipe: Recipe,
    good: Iterable[str] = (),
    held_out: Collection[Path] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> TrainedClassifier:
    lesson = read_lesson(data, list(good), held_out)
    return train(lesson, layout, seed, recipe, checkpoint, tested_elsewhere=held_out is not None)


def train(
    lesson: Lesson,
    layout: Layout,
    seed: int,
    recipe: Recipe,
    checkpoint: str | os.PathLike[str] | None,
    *,
    tested_elsewhere: bool,
) -> TrainedClassifier:
    """With `tested_elsewhere`, the recipe's own share for testing is taken to be gone from the pictures already."""
    from roundsman.training.classifiers import ClassLesson, train_classifier

    size, labels = (recipe.side or 0,) * 2, lesson.labels
    views = tuple(View(layout, zone, size) for zone in layout.zones or (None,))
    pictures, least_coherence = _cut(lesson, views)
    # A copy in another class is another picture here, so that every class keeps one to teach from.
    _, first, inverse = np.unique(
        np.char.add(lesson.digests, labels.astype(str)), return_index=True, return_inverse=True
    )
    groups, (validation, test) = lesson.groups(first[inverse]), recipe.shares
    if tested_elsewhere:
        validation, test = validation / (1 - test), 0
    parts = assign_parts(labels, groups, validation, test, seed)
    taught, left_out = np.flatnonzero(parts == TAUGHT), np.flatnonzero(parts == VALIDATION)
    familiar = _evenly(np.flatnonzero(parts != TEST), labels)
    facts = (lesson.classes, lesson.passing.tolist(), lesson.digests, labels.tolist(), parts.tolist(), layout)
    trained, features = train_classifier(
        recipe,
        ClassLesson(pictures, labels, lesson.passing, taught, left_out, varied_view),
        plan_run(recipe, seed, checkpoint, facts),
        familiar,
    )
    validated = parts[familiar] == VALIDATION
    model = TrainedClassifier(
        layout=layout,
        teaching=Teaching.of(lesson.examples, []),
        classes=lesson.classes,
        passing=tuple(lesson.passing.tolist()),
        backbone=recipe.backbone or recipe.name,
        network=trained.network,
        views=views,
        heads=tuple(
            _head(each, labels[familiar], groups[familiar], validated, seed) for each in features.swapaxes(0, 1)
        ),
        thresholds=(0.0,) * len(views),
        usual_size=lesson.size,
        size_range=lesson.size_range,
        least_coherence=least_coherence,
        detail_limit=lesson.detail_limit(layout),
        example=np.array(pictures[taught[0]][:1]),
    )
    part, which = (TEST, "kept for testing") if (parts == TEST).any() else (VALIDATION, "that validated it")
    summary = [
        *lesson.describe(),
        *describe_training(recipe, trained, size),
        "Split: {} to train, {} to validate, {} to test.".format(*np.bincount(parts, minlength=3)),
        f"Accuracy on the pictures {which}: {_accuracy(model, lesson, parts == part)}.",
        lesson.what_passes(),
    ]
    return replace(model, teaching=with_record(Teaching.of(lesson.examples, summary), recipe, trained))


def varied_view(rng: np.random.Generator, view: Pixels) -> Pixels:
    """Shifted, zoomed and recoloured. It is never mirrored, as a part that is the wrong way round may be the defect."""
    side, zoom = len(view), MOST_ZOOM ** rng.uniform(-1, 1)
    shift = side * ((1 - zoom) / 2 + rng.uniform(-MOST_SHIFT, MOST_SHIFT, 2))
    moved = cv2.warpAffine(
        view, np.column_stack([zoom * np.eye(2), shift]), (side, side), borderMode=cv2.BORDER_REFLECT
    )
    gains = MOST_GAIN ** rng.uniform(-1, 1) * MOST_TINT ** rng.uniform(-1, 1, 3)
    return np.asarray(cv2.transform(moved, np.diag(gains)), np.uint8)


def _cut(lesson: Lesson, views: tuple[View, ...]) -> tuple[list[Pixels], float]:
    """Each piece's views, and the least coherence among the pieces."""
    coherences: list[float] = []

    def cut(frame: Frame) -> list[Pixels]:
        coherences.extend(map(coherence, lesson.pieces(frame)))
        return [np.concatenate([view.cut(piece) for view in views]) for piece in lesson.pieces(frame)]

    return shelve(each for pieces in lesson.examples.map(cut, "Reading the pictures") for each in pieces), min(
        coherences
    )


def _evenly(numbers: Indices, labels: Indices) -> Indices:
    def thinned() -> Iterator[Indices]:
        for label in range(labels.max() + 1):
            own = numbers[labels[numbers] == label]
            yield own[:: -(-len(own) * (labels.max() + 1) // MOST_FAMILIAR)]

    return np.concatenate(list(thinned()))


def _head(features: Floats, labels: Indices, groups: Indices, validated: NDArray[np.bool_], seed: int) -> Head:
    fit = fit_head(features, labels, groups, use=np.ones(len(labels), np.bool_), margin=FAMILIAR_MARGIN, seed=seed)
    furthest = (fit.held_out / fit.head.limits).min(axis=1)[validated]
    if len(furthest):
        fit.head.limits[:] *= max(1.0, min(np.square(VALIDATED_MARGINS) * np.quantile(furthest, VALIDATED_QUANTILES)))
    return fit.head


def _accuracy(model: TrainedClassifier, lesson: Lesson, chosen: NDArray[np.bool_]) -> str:
    """As `inspect` would answer, with the exported network; an unknown counts as wrong."""
    pieces = (piece for frame in lesson.examples.frames() for piece in lesson.pieces(frame))
    pairs = ((piece, label) for piece, label, wanted in zip(pieces, lesson.labels, chosen, strict=True) if wanted)
    right = in_parallel(lambda pair: model.inspect(pair[0]).label == lesson.classes[pair[1]], pairs)
    return describe_rate(sum(track(right, "Checking", int(chosen.sum()))), int(chosen.sum()))
