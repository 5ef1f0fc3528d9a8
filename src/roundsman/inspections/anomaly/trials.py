"""What a model catches of flaws painted onto good pictures that its banks have not seen."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roundsman.frames import Pixels
from roundsman.inspections.anomaly.framing import PATCH
from roundsman.inspections.anomaly.model import AnomalyModel
from roundsman.inspections.anomaly.specks import fine_picture
from roundsman.inspections.anomaly.trial_flaws import FLAWS, site_on_part, with_flaw, with_spot
from roundsman.progress import in_parallel, track

PICTURES = 5  # each gets one flaw of every sort
SPOT_PICTURES = 3
SPOTS_PATCHES = (0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0)


@dataclass(frozen=True)
class Trials:
    caught: dict[str, int]  # of each sort of flaw
    each: int  # how many of each were painted
    smallest_spot_px: int | None  # the diameter that failed every time, in the taught pictures' pixels

    @property
    def total(self) -> int:
        return self.each * len(self.caught)

    @classmethod
    def run(cls, good: Sequence[tuple[AnomalyModel, Pixels]], seed: int) -> Trials:
        """Each picture passes, and comes with a model that was taught without it."""
        framing = good[0][0].framing
        framed = [
            framing.frame(fine_picture(pixels, framing.working_size((pixels.shape[1], pixels.shape[0]))))
            for _, pixels in good
        ]

        def catches(trial: tuple[int, int]) -> bool:
            number, sort = trial
            return good[number][0].fails(with_flaw(framed[number], sorts[sort], np.random.default_rng([seed, *trial])))

        sorts, rng = list(FLAWS), np.random.default_rng(seed)
        trials = [(number, sort) for sort in range(len(sorts)) for number in range(len(good))]
        outcomes = list(track(in_parallel(catches, trials), "Trying painted flaws", len(trials)))
        caught = np.reshape(outcomes, (len(sorts), -1)).sum(axis=1).tolist()
        sites = [site_on_part(each, rng) for each in framed[:SPOT_PICTURES]]

        def spot_fails(number: int, patches: float) -> bool:
            source = framed[number].source
            diameter_px = patches * PATCH * source.shape[1] / framed[number].canvas.size[0]
            return good[number][0].fails(with_spot(source, sites[number], diameter_px))

        def smallest(number: int) -> int:
            """Its place in SPOTS_PATCHES, or past the end. A larger spot is taken to fail if a smaller one does."""
            return bisect_left(SPOTS_PATCHES, True, key=lambda patches: spot_fails(number, patches))

        largest = max(in_parallel(smallest, range(len(sites))))
        px_a_patch = PATCH * framing.taught_size[0] / framing.size[0]
        spot_px = int(np.ceil(SPOTS_PATCHES[largest] * px_a_patch)) if largest < len(SPOTS_PATCHES) else None
        return cls(dict(zip(sorts, caught, strict=True)), len(good), spot_px)
