"""Choosing anomaly's constants with a whole set left out, from strengths that are measured once."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple
from unittest import mock

import numpy as np

from roundsman.inspections.anomaly import calibrating
from roundsman.inspections.anomaly.banks import Source
from roundsman.inspections.anomaly.scoring import SCORERS, Fusion

MOST_FALSE_REJECTS = 0.04


class Constants(NamedTuple):
    places: float  # the weights, beside 1 for structure
    texture: float
    structure_margin: float
    specks_margin: float
    fold_bias: float


CHOICES = [Constants(*each) for each in product((0.5, 1, 2), (0.25, 0.5, 1), (0.5, 1, 2), (2, 2.6, 3.2), (0, 0.2, 0.4))]


class Strengths(NamedTuple):
    """Each is pictures x scorers x zones."""

    sources: Sequence[Source]
    left_out: np.ndarray
    good: np.ndarray
    bad: np.ndarray

    def failing(self) -> tuple[float, float]:
        """The shares of the bad pictures and of the good ones."""
        fusion = Fusion.learn(self.sources, self.left_out)
        taught = fusion.strengths(self.left_out)
        count = int((~calibrating.suspects(fusion, taught)).sum())
        calibration = calibrating.calibrate(fusion, taught, count, taught[:0])
        bad, good = ((calibration.scores(fusion.strengths(each)).max(axis=1) > 1).mean() for each in self[:1:-1])
        return bad, good


def outcome(constants: Constants, runs: Mapping[str, Sequence[Strengths]]) -> np.ndarray:
    """Sets x 2: caught, and false rejects."""
    changed = {
        Source.PLACES: SCORERS[Source.PLACES]._replace(weight=constants.places),
        Source.TEXTURE: SCORERS[Source.TEXTURE]._replace(weight=constants.texture),
        Source.STRUCTURE: SCORERS[Source.STRUCTURE]._replace(margin=constants.structure_margin),
        Source.SPECKS: SCORERS[Source.SPECKS]._replace(margin=constants.specks_margin),
    }
    with mock.patch.dict(SCORERS, changed), mock.patch.object(calibrating, "FOLD_BIAS", constants.fold_bias):
        return np.array([np.mean([run.failing() for run in each], axis=0) for each in runs.values()])


def left_out_rows(runs: Mapping[str, Sequence[Strengths]]) -> Iterator[tuple[str, ...]]:
    """Each set's figures with the constants that catch most on the others, within the false rejects allowed."""
    outcomes, figures = np.array([outcome(constants, runs) for constants in CHOICES]), {}
    for number, name in enumerate(runs):
        caught, rejected = np.delete(outcomes, number, axis=1).mean(axis=1).T
        best = int(np.argmax(caught - 10 * np.maximum(rejected - MOST_FALSE_REJECTS, 0)))
        figures[name] = (*outcomes[best, number], ", ".join(f"{value:g}" for value in CHOICES[best]))
    for name, (caught, rejected, chosen) in sorted(figures.items(), key=lambda item: item[1]):
        yield name, f"{caught:.1%}", f"{rejected:.1%}", chosen
    yield "Mean", *(f"{each:.1%}" for each in np.mean([each[:2] for each in figures.values()], axis=0)), ""
