"""Teaching a classifier: the quickest backbone that does well enough."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roundsman.backbones import FAST, STRONG, Backbone, Network
from roundsman.frames import Frame
from roundsman.geometry import Layout
from roundsman.inspections.classify.good_checks import MOST_GOOD, GoodChecks, second_views_of
from roundsman.inspections.classify.head import Fit, Indices
from roundsman.inspections.classify.lesson import Lesson, read_lesson
from roundsman.inspections.classify.model import Classifier, choose
from roundsman.inspections.classify.review import find_copies, review
from roundsman.inspections.classify.views import View
from roundsman.inspections.classify.zones import fit_views
from roundsman.inspections.modelfile import Teaching
from roundsman.metrics.whitening import Floats
from roundsman.vision.quality import coherence

MANY_PICTURES = 30  # a class; with fewer, cross-validation cannot vouch for the fast backbone
A_HANDFUL = 9
GOOD_ENOUGH = 0.995
WORTH_MORE_PIXELS = 0.97  # below this, finer detail is tried where the pictures have it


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


def teach(
    data: Path, *, layout: Layout, seed: int, good: Iterable[str] = (), held_out: Collection[Path] | None = None
) -> Classifier:
    lesson = read_lesson(data, list(good), held_out)
    examples, classes, labels = lesson.examples, lesson.classes, lesson.labels

    def attempt(recipe: Recipe) -> Trial:
        return _attempt(recipe, lesson, layout, seed)

    fewest = np.bincount(labels).min()
    trials = [attempt(QUICK)] if fewest >= MANY_PICTURES else []
    if not trials or trials[0].accuracy < GOOD_ENOUGH:
        trials.append(attempt(THOROUGH if fewest > A_HANDFUL else FROM_A_HANDFUL))
        if max(trial.accuracy for trial in trials) < WORTH_MORE_PIXELS and np.prod(lesson.size) >= FINE.side**2:
            trials.append(attempt(FINE))
    best = max(trials, key=lambda trial: trial.accuracy)  # a tie goes to the quicker

    numbers, pieces = lesson.good_pieces(MOST_GOOD)
    second_views = second_views_of(layout, lesson.size) if best.recipe is QUICK else ()
    groups = lesson.groups(best.copies)[numbers]
    good_checks, refused = GoodChecks.learn(pieces, groups, best.network, best.views, second_views, seed)
    answers = best.answers.copy()
    answers[numbers[refused & lesson.passing[answers[numbers]]]] = -1

    summary = [*lesson.describe(), f"Backbone: {best.recipe.backbone.name} at {best.recipe.side} px."]
    summary += review(lesson.names, classes, best.labels, answers, best.scores, best.copies)
    summary += [lesson.what_passes(), *_zone_lines(lesson, best)]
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
        size_range=lesson.size_range,
        least_coherence=best.least_coherence,
        detail_limit=lesson.detail_limit(layout),
        good_checks=good_checks,
        example=best.views[0].cut(lesson.pieces(next(examples.frames()))[0]),
    )


def _attempt(recipe: Recipe, lesson: Lesson, layout: Layout, seed: int) -> Trial:
    network, labels = recipe.backbone.open(), lesson.labels
    views = View.all_of(layout, lesson.size, recipe.side, recipe.backbone.stride)

    def describe(frame: Frame) -> list[tuple[list[Floats], float]]:
        return [([network.run(view.cut(p))[0][0] for view in views], coherence(p)) for p in lesson.pieces(frame)]

    described = [piece for each in lesson.examples.map(describe, "Learning the pictures") for piece in each]
    features, least_coherence = np.array([piece[0] for piece in described]), min(piece[1] for piece in described)
    copies = find_copies(features.reshape(len(features), -1), lesson.digests)
    groups = lesson.groups(copies)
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


def _zone_lines(lesson: Lesson, trial: Trial) -> list[str]:
    lines = []
    for view, fit in zip(trial.views, trial.fits, strict=True):
        if view.name and lesson.passing.any():
            known = [lesson.classes[number] for number in fit.head.classes if not lesson.passing[number]]
            lines.append(f"Zone {view.name}: {', '.join(known) or 'no defect was seen here, so one will be unknown'}.")
    return lines
