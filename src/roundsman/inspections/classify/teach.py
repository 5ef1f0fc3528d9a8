"""Teaching a classifier: the quickest backbone that does well enough."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import FAST, STRONG, Backbone, Network
from roundsman.datasets.examples import Examples
from roundsman.datasets.folders import class_folders, is_good
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels
from roundsman.frames.health import coherence, unusable
from roundsman.geometry import Box, Layout
from roundsman.inspections.classify.head import Fit, Indices
from roundsman.inspections.classify.model import Classifier, choose, far_larger
from roundsman.inspections.classify.review import find_copies, review
from roundsman.inspections.classify.tiles import tile_grid
from roundsman.inspections.classify.views import View
from roundsman.inspections.classify.zones import fit_views
from roundsman.inspections.modelfile import Teaching
from roundsman.metrics.whitening import Floats

MANY_PICTURES = 30  # a class; with fewer, cross-validation cannot vouch for the fast backbone
A_HANDFUL = 9
GOOD_ENOUGH = 0.995
WORTH_MORE_PIXELS = 0.97  # below this, finer detail is tried where the pictures have it
LEAST_PICTURES = 2
CLEAN_TILES = 1200  # cut from large pictures of clean strip, in all


@dataclass(frozen=True)
class Recipe:
    backbone: Backbone
    side: int
    margin: float  # of the usual distance; chosen so that taught textures stay familiar and other subjects do not


QUICK = Recipe(FAST, 128, 1.8)
THOROUGH = Recipe(STRONG, 168, 1.42)
FROM_A_HANDFUL = Recipe(STRONG, 224, 1.42)  # more patches steady the statistics, at twice the time
FINE = Recipe(STRONG, 308, 1.42)


@dataclass(frozen=True, eq=False)
class Lesson:
    """The pictures to learn from. A large picture of a passing class stands for several, one for each of its tiles."""

    examples: Examples
    classes: tuple[str, ...]
    passing: NDArray[np.bool_]
    size: tuple[int, int]
    cuts: dict[tuple[int, int], list[Box]]  # the tiles to take from a large passing picture, by its size

    def pieces(self, frame: Frame) -> list[Pixels]:
        return [frame.pixels[box.slices] for box in self.cuts.get(frame.size, [Box(0, 0, *frame.size)])]


@dataclass(frozen=True, eq=False)
class Trial:
    recipe: Recipe
    network: Network
    views: tuple[View, ...]
    fits: list[Fit]
    thresholds: list[float]
    labels: Indices
    copies: Indices
    answers: Indices
    scores: Floats
    least_coherence: float

    @property
    def accuracy(self) -> float:
        """With every class counting alike."""
        return float(np.mean(np.bincount(self.labels, self.answers == self.labels) / np.bincount(self.labels)))


def teach(data: Path, *, layout: Layout, seed: int, good: Iterable[str] = ()) -> Classifier:
    lesson = _prepare(data, list(good))
    examples, classes = lesson.examples, lesson.classes
    names, labels, digests, sources = [], [], [], []
    for number, item in enumerate(examples.items):
        for box in lesson.cuts.get(item.size, [None]):
            names.append(f"{item.name} at {box.x0},{box.y0}" if box else item.name)
            labels.append(classes.index(item.label or ""))
            digests.append(f"{item.digest}{box}")
            sources.append((number, box))
    # Overlapping tiles share pixels, so a stretch of strip is left out as one.
    reach = 4 * max(lesson.size)
    stretches = np.unique(
        [(n, (box.x0 + box.y0) // reach) if box else (-1, -1) for n, box in sources], axis=0, return_inverse=True
    )[1]
    tile_groups = np.where([box is not None for _, box in sources], len(sources) + stretches, -1)

    def attempt(recipe: Recipe) -> Trial:
        return _attempt(recipe, lesson, layout, np.array(labels), digests, tile_groups, seed)

    fewest = np.bincount(labels).min()
    trials = [attempt(QUICK)] if fewest >= MANY_PICTURES else []
    if not trials or trials[0].accuracy < GOOD_ENOUGH:
        trials.append(attempt(THOROUGH if fewest > A_HANDFUL else FROM_A_HANDFUL))
        if max(trial.accuracy for trial in trials) < WORTH_MORE_PIXELS and np.prod(lesson.size) >= FINE.side**2:
            trials.append(attempt(FINE))
    best = max(trials, key=lambda trial: trial.accuracy)  # a tie goes to the quicker

    counts = ", ".join(f"{name} {count}" for name, count in zip(classes, np.bincount(labels), strict=True))
    summary = [f"Taught {len(classes)} classes from {len(examples)} pictures: {counts}."]
    if lesson.cuts:
        summary.append(f"Large pictures of a passing class were cut into tiles of {lesson.size[0]} x {lesson.size[1]}.")
    summary.append(f"Backbone: {best.recipe.backbone.name} at {best.recipe.side} px.")
    summary += review(names, classes, best.labels, best.answers, best.scores, best.copies)
    summary += _what_passes(lesson, best)
    sizes = sorted((lesson.size if item.size in lesson.cuts else item.size for item in examples.items), key=np.prod)
    return Classifier(
        layout=layout,
        teaching=Teaching.of(examples, summary),
        classes=classes,
        passing=tuple(lesson.passing.tolist()),
        backbone=best.recipe.backbone.name,
        network=best.network,
        views=best.views,
        heads=tuple(fit.head for fit in best.fits),
        thresholds=tuple(best.thresholds),
        usual_size=lesson.size,
        size_range=(sizes[0], sizes[-1]),
        least_coherence=best.least_coherence,
        example=best.views[0].cut(lesson.pieces(next(examples.frames()))[0]),
    )


def _prepare(data: Path, good: Sequence[str]) -> Lesson:
    files = class_folders(data)
    if len(files) < 2:
        found = f"only the class '{next(iter(files))}'" if files else "no class folders"
        raise RoundsmanError(
            f"{data}: has {found}; classify needs a folder of pictures for each of two or more classes"
        )
    for name in good:
        if name.casefold() not in {label.casefold() for label in files}:
            raise RoundsmanError(f"{data}: has no class '{name}' to pass; its classes are {', '.join(files)}")
    examples = Examples.survey(files, reject=lambda frame: unusable(frame.pixels))
    defects = examples.only(lambda item: not is_good(item.label or "", good)) or examples
    largest = max((item.size for item in defects.items), key=np.prod, default=(1, 1))
    large = [
        item.size for item in examples.items if far_larger(item.size, largest) and np.prod(item.size) > np.prod(largest)
    ]
    cuts = {}
    for size in set(large):
        boxes = [box for row in tile_grid(size, defects.usual_size) for box in row]
        wanted = min(len(boxes), max(LEAST_PICTURES, CLEAN_TILES // len(large)))
        cuts[size] = [boxes[round(number)] for number in np.linspace(0, len(boxes) - 1, wanted)]
    for label in files:
        different = {item.digest: len(cuts.get(item.size, [None])) for item in examples.items if item.label == label}
        if sum(different.values()) < LEAST_PICTURES:
            held = "only one picture" if different else "no usable pictures"
            raise RoundsmanError(
                f"{data / label}: the class has {held}; it needs at least {LEAST_PICTURES} that differ"
            )
    return Lesson(examples, tuple(files), np.array([is_good(name, good) for name in files]), defects.usual_size, cuts)


def _attempt(
    recipe: Recipe, lesson: Lesson, layout: Layout, labels: Indices, digests: list[str], tile_groups: Indices, seed: int
) -> Trial:
    network = recipe.backbone.open()
    views = View.all_of(layout, lesson.size, recipe.side, recipe.backbone.stride)

    def describe(frame: Frame) -> list[tuple[list[Floats], float]]:
        return [([network.run(view.cut(p))[0][0] for view in views], coherence(p)) for p in lesson.pieces(frame)]

    described = [piece for each in lesson.examples.map(describe, "Learning the pictures") for piece in each]
    features, least_coherence = np.array([piece[0] for piece in described]), min(piece[1] for piece in described)
    copies = find_copies(features.reshape(len(features), -1), digests)
    groups = np.where(tile_groups >= 0, tile_groups, copies)
    for label in range(len(lesson.classes)):  # a class that is all one group could never be left out in part
        if len(np.unique(groups[labels == label])) < LEAST_PICTURES:
            groups[labels == label] = np.flatnonzero(labels == label)
    fits, thresholds = fit_views(list(features.swapaxes(0, 1)), labels, groups, lesson.passing, recipe.margin, seed)

    answers, scores = np.empty(len(labels), np.intp), np.empty(len(labels), np.float32)
    for number in range(len(labels)):
        ranked = []
        for fit, threshold in zip(fits, thresholds, strict=True):
            passing = lesson.passing[fit.head.classes]
            column, chances = choose(fit.head, fit.held_out[number], passing, threshold)
            # As the model does: the surest failing zone, or else unknown, or else the least sure passing zone.
            if column is None:
                ranked.append((0.0, -1))
            else:
                ranked.append(
                    (float(-chances[column] if passing[column] else chances[column]), fit.head.classes[column])
                )
        rank, answers[number] = max(ranked)
        scores[number] = abs(rank)
    return Trial(recipe, network, views, fits, thresholds, labels, copies, answers, scores, least_coherence)


def _what_passes(lesson: Lesson, trial: Trial) -> list[str]:
    passing = [name for name, passes in zip(lesson.classes, lesson.passing, strict=True) if passes]
    if not passing:
        return ["No class passes, so the model cannot tell a clean surface. For that, add a folder named 'good'."]
    lines = [f"Passes: {', '.join(passing)}."]
    for view, fit in zip(trial.views, trial.fits, strict=True):
        if view.name:
            known = [lesson.classes[number] for number in fit.head.classes if not lesson.passing[number]]
            lines.append(f"Zone {view.name}: {', '.join(known) or 'no defect was seen here, so one will be unknown'}.")
    return lines
