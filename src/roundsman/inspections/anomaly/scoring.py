"""From a picture's distances to each zone's strength of flaw.

A scorer's strength is the logarithm of the mean of its worst patches, which for good parts is close to normal. Those
with a weight are averaged, as their errors partly cancel. Any scorer also fails a part by itself, once it is so
far out that chance is no explanation.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roundsman.inspections.anomaly.banks import Distances, Source
from roundsman.inspections.anomaly.framing import Mask
from roundsman.inspections.anomaly.known_flaws import NO_FLAWS, KnownFlaws
from roundsman.inspections.modelfile import stored_number
from roundsman.metrics.thresholds import Numbers, centre_and_deviation
from roundsman.metrics.whitening import Floats

UNNAMED, COLOUR = "anomaly", "colour"  # labels
EXCESS_WEIGHT = 3.0  # a median that is a fifth past the good parts' limit adds about as much as a plain flaw does
AVERAGING_GAIN = 0.85  # the average varies this much less than the scorers do
LEAST_ALIGNED = 0.055  # any deviation, for aligned parts: theirs is mostly tiny, and their tails are then long
LEAST_LEVEL = 1e-3


class Scorer(NamedTuple):
    weight: float  # in the average, before each is divided by its deviation
    margin: float  # in deviations: how much further out than the average it must be to fail a part alone
    worst_patches: int
    least_deviation: float  # of its strength: near-identical teaching pictures must not make sensor noise a flaw
    common_share: float = 0.0  # of the picture's median, taken off: a slightly soft part raises every patch


# Flaws touch several patches, and the single worst is noisy. The wide margins are of scorers with long tails.
SCORERS = {
    Source.PLACES: Scorer(1.0, 2.2, 4, 0.09, common_share=0.4),
    Source.STRUCTURE: Scorer(1.0, 1.0, 6, 0.035),
    Source.TEXTURE: Scorer(0.5, 1.5, 4, 0.06),
    Source.BACKDROP: Scorer(0.0, 3.2, 2, 0.2),
    Source.WHOLE: Scorer(0.0, 2.2, 1, 0.15),
    Source.SPECKS: Scorer(0.15, 2.6, 1, 0.08),
    Source.COLOUR: Scorer(0.0, 1.5, 1, 0.2),
    Source.PAINT: Scorer(0.0, 1.5, 32, 0.15),
    Source.MISPLACED_COLOUR: Scorer(0.0, 2.2, 2, 0.25),
}
BY_DINO = (Source.STRUCTURE, Source.PLACES)


@dataclass(frozen=True, eq=False)
class Readings:
    """Each scorer's map of a picture, rows x columns with higher worse, and its strength in each zone."""

    maps: dict[Source, Floats]
    zones: list[Mask]

    @classmethod
    def of(cls, distances: Distances, known: KnownFlaws = NO_FLAWS, most_common: float | None = None) -> Readings:
        """Known flaws only ever raise a map.

        So does a median past `most_common`, which is how a model of format 1 tells a covered lens or another scene.
        """
        maps, inside, excess = dict(distances.maps), distances.window.slices, 0.0
        if most_common is not None:
            excess = max(0, float(np.median(maps[Source.PLACES][distances.watched])) - most_common)
        emphasis = known.emphasis(distances.residuals) if known.names else 1
        for source in (source for source in BY_DINO if source in maps):
            flaws = maps[source] = maps[source].copy()
            flaws[inside] *= emphasis
            common = SCORERS[source].common_share * np.median(flaws[distances.watched])
            flaws[inside] += EXCESS_WEIGHT * excess - common
        return cls(maps, distances.zones)

    @cached_property
    def strengths(self) -> Numbers:
        """Scorers x zones."""
        return np.array(
            [[_strength(flaws[zone], source) for zone in self.zones] for source, flaws in self.maps.items()]
        )


@dataclass(frozen=True, eq=False)
class Fusion:
    """How each scorer's strengths vary on good parts. Arrays are scorers x zones."""

    sources: tuple[Source, ...]
    centres: Numbers
    deviations: Numbers
    average_centres: Numbers  # for each zone
    average_deviations: Numbers

    @classmethod
    def learn(cls, sources: Sequence[Source], strengths: Numbers) -> Fusion:
        """From good pictures that were left out: pictures x scorers x zones."""
        floors = [max(SCORERS[each].least_deviation, LEAST_ALIGNED * (Source.PLACES in sources)) for each in sources]
        learnt = [centre_and_deviation(strengths[:, number], floor) for number, floor in enumerate(floors)]
        centres, deviations = map(np.array, zip(*learnt, strict=True))
        weights = _weights(sources, deviations)
        least = AVERAGING_GAIN * float(np.mean(floors @ weights))
        average = (strengths * weights).sum(axis=1)
        return cls(tuple(sources), centres, deviations, *centre_and_deviation(average, least))

    def strengths(self, each: Numbers) -> Numbers:
        """From scorers x zones to zones, after any axes before those."""
        return np.asarray(np.maximum((each * self._weights).sum(axis=-2), self._alone(each).max(axis=-2)))

    def flaw_maps(self, readings: Readings, zone: int) -> dict[Source | None, Floats]:
        """A zone's maps, on the scale of its fused strength: the average under None, and each raised scorer's."""
        weights, own = self._weights[:, zone], readings.strengths[:, zone]
        shares = [flaws / np.exp(strength) for flaws, strength in zip(readings.maps.values(), own, strict=True)]
        # A scorer that sees nothing out of the ordinary does not know where the flaw is.
        votes = weights * np.exp(np.minimum((own - self.centres[:, zone]) / self.deviations[:, zone], 20) / 4)
        maps: dict[Source | None, Any] = {None: np.average(shares, axis=0, weights=votes) * np.exp(weights @ own)}
        raised = self.average_centres[zone] + self.average_deviations[zone]
        for source, share, alone in zip(self.sources, shares, self._alone(readings.strengths)[:, zone], strict=True):
            if alone > raised:
                maps[source] = share * np.exp(alone)
        return {source: np.asarray(flaws, np.float32) for source, flaws in maps.items()}

    def _alone(self, each: Numbers) -> Numbers:
        """The fused strength that each scorer's is worth by itself."""
        margins = np.array([SCORERS[source].margin for source in self.sources])[:, None]
        return np.asarray(
            self.average_centres + ((each - self.centres) / self.deviations - margins) * self.average_deviations
        )

    @cached_property
    def _weights(self) -> Numbers:
        return _weights(self.sources, self.deviations)

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {
            f"{prefix}/centres": np.vstack([self.centres, self.average_centres]),
            f"{prefix}/deviations": np.vstack([self.deviations, self.average_deviations]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str, sources: Sequence[str], zones: int) -> Fusion:
        centres, deviations = (
            arrays[f"{prefix}/{n}"].reshape(len(sources) + 1, zones) for n in ("centres", "deviations")
        )
        stored_number(np.abs([centres, deviations]).max(), high=20)  # these are logarithms
        stored_number(deviations.min(), 1e-6)
        return cls(tuple(map(Source, sources)), centres[:-1], deviations[:-1], centres[-1], deviations[-1])


def _weights(sources: Sequence[Source], deviations: Numbers) -> Numbers:
    weights = np.array([SCORERS[source].weight for source in sources])[:, None] / deviations
    return np.asarray(weights / weights.sum(axis=0))


def _strength(flaws: Floats, source: Source) -> float:
    return float(np.log(max(np.sort(flaws)[-SCORERS[source].worst_patches :].mean(dtype=np.float64), LEAST_LEVEL)))
