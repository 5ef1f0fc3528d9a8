"""The taught anomaly model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import open_network
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels
from roundsman.inspections.anomaly.album import Album
from roundsman.inspections.anomaly.banks import Banks, Source
from roundsman.inspections.anomaly.findings import Locator
from roundsman.inspections.anomaly.framing import MOST_TURN_DEG, Framed, Framing, Placement
from roundsman.inspections.anomaly.known_flaws import NO_FLAWS, KnownFlaws
from roundsman.inspections.anomaly.patches import UNTILED_PATCHES, Describer
from roundsman.inspections.anomaly.scoring import Fusion, Readings
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import SPOT_FORMAT, Contents, Stored, stored_number
from roundsman.metrics.thresholds import Calibration, Numbers
from roundsman.result import Evidence, Result, Verdict, ZoneResult
from roundsman.vision.quality import unusable
from roundsman.vision.visibility import DetailLimit

LEAST_SENSITIVITY, MOST_SENSITIVITY = 0.1, 10.0
EARLIER_METHOD = (
    "This model was taught by an earlier method, which lets more bad parts through and does not see colour. "
    "Teach it again."
)


def checked_sensitivity(sensitivity: float) -> float:
    if not LEAST_SENSITIVITY <= sensitivity <= MOST_SENSITIVITY:
        raise RoundsmanError(f"sensitivity runs from {LEAST_SENSITIVITY} to {MOST_SENSITIVITY:g}; got {sensitivity:g}")
    return float(sensitivity)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AnomalyModel(Model):
    kind = "anomaly"

    framing: Framing
    describer: Describer
    banks: Banks
    fusion: Fusion
    calibration: Calibration
    album: Album
    known: KnownFlaws = NO_FLAWS
    good_names: tuple[str, ...] = ()  # folders that were named as good, beyond the usual names
    sensitivity: float = 1.0
    most_common: float | None = None  # see `Readings.of`
    detail_limit: DetailLimit = field(default_factory=DetailLimit)
    warnings: tuple[str, ...] = ()  # from teaching

    @property
    def threshold(self) -> float:
        """A zone fails when its score is above this."""
        return self.calibration.threshold(self.sensitivity)

    @property
    def expected_false_rejects(self) -> float:
        return self.calibration.false_rejects(self.sensitivity)

    @property
    def taught_size(self) -> tuple[int, int]:
        return self.framing.taught_size

    @property
    def advice(self) -> tuple[str, ...]:
        return self.warnings if self.banks.structure else (EARLIER_METHOD,)

    def with_sensitivity(self, sensitivity: float) -> AnomalyModel:
        return replace(self, sensitivity=checked_sensitivity(sensitivity))

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        if cause := unusable(frame.pixels) or self.framing.objection(frame.size):
            return Result.unknown(cause)
        framed = self.framing.frame(frame.pixels)
        scores, locator = self._score(framed)
        failed = scores > self.threshold
        if not failed.any() and (doubt := self._doubt(framed)):
            return Result.unknown(doubt)

        findings = [finding for zone in np.flatnonzero(failed).tolist() for finding in locator.findings(zone)]
        findings.sort(key=lambda finding: -(finding.score or 0))
        zones = []
        for zone, score in zip(self.layout.zones, scores.tolist(), strict=False):
            label = next((finding.label for finding in findings if finding.zone == zone.name), None)
            verdict = Verdict.FAIL if score > self.threshold else Verdict.PASS
            zones.append(ZoneResult(zone.name, verdict, score, self.threshold, label))
        return Result(
            Verdict.FAIL if failed.any() else Verdict.PASS,
            label=findings[0].label if findings else None,
            score=float(scores.max()),
            findings=tuple(findings),
            zones=tuple(zones),
            evidence=self._evidence(locator, frame) if explain else None,
        )

    def fails(self, pixels: Pixels) -> bool:
        """Whether a usable picture shows a flaw; quicker than `judge`, as it does not say where."""
        return bool(self._score(self.framing.frame(pixels))[0].max() > self.threshold)

    def _score(self, framed: Framed) -> tuple[Numbers, Locator]:
        distances = self.banks.measure(self.describer.describe(framed))
        readings = Readings.of(distances, self.known, self.most_common)
        locator = Locator(framed, distances, readings, self.fusion, self.calibration, self.known, self.threshold)
        return self.calibration.scores(self.fusion.strengths(readings.strengths)), locator

    def _doubt(self, framed: Framed) -> str | None:
        return self.detail_limit.doubt(framed.source if self.detail_limit.reduce_from else framed.pixels)

    def _evidence(self, locator: Locator, frame: Frame) -> Evidence:
        name, nearest = self.album.nearest(frame.pixels)
        return Evidence(heat=locator.heat(), reference=nearest, reference_title=f"nearest good: {name}")

    def self_check(self) -> NDArray[Any]:
        # Turned over, as the reference itself is in the banks and would leave only rounding to compare.
        framed = self.framing.as_it_is(self.framing.reference[::-1, ::-1].copy())
        readings = Readings.of(self.banks.measure(self.describer.describe(framed)), self.known)
        if tuple(readings.maps) != self.fusion.sources:
            raise ValueError("its banks are not those that it was calibrated with")
        return np.exp(readings.strengths)

    def contents(self) -> Contents:
        settings = {
            **self.framing.to_settings(),
            **self.detail_limit.to_settings(),
            "texture_zoom": self.describer.texture_zoom,
            "untiled_patches": self.describer.untiled_patches,
            "scorers": self.fusion.sources,
            "flaw_names": self.known.names,
            "reach": self.calibration.reach,
            "calibration_count": self.calibration.count,
            "album": self.album.names,
            "good_names": self.good_names,
            "sensitivity": self.sensitivity,
            "most_common": self.most_common,
            "warnings": self.warnings,
        }
        arrays: dict[str, NDArray[Any]] = {
            "reference": self.framing.reference,
            **self.banks.to_arrays(),
            **self.fusion.to_arrays("fusion"),
            "flaw_directions": self.known.directions,
            "means": self.calibration.means,
            "deviations": self.calibration.deviations,
        }
        arrays |= {f"album/{number}": np.frombuffer(page, np.uint8) for number, page in enumerate(self.album.pages)}
        networks = {"backbone": self.describer.structure, "texture": self.describer.texture}
        return Contents(settings, arrays, {name: each.graph for name, each in networks.items() if each}, SPOT_FORMAT)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        contents = stored.contents if stored.contents.format >= SPOT_FORMAT else _upgraded(stored.contents)
        settings, arrays, graphs = contents.settings, contents.arrays, contents.graphs
        names, zones = tuple(map(str, settings["album"])), len(stored.layout.zones) or 1
        stored_number(len(names), 1)
        stored_number(np.abs([arrays["means"], arrays["deviations"]]).max(), high=20)  # these are logarithms
        framing, most_common = Framing.restore(settings, stored.layout, arrays["reference"]), settings["most_common"]
        texture = open_network(graphs["texture"]) if "texture" in graphs else None
        return cls(
            layout=stored.layout,
            teaching=stored.teaching,
            framing=framing,
            describer=Describer(
                open_network(graphs["backbone"]),
                texture,
                stored_number(settings["texture_zoom"], 0, 2),
                int(stored_number(settings["untiled_patches"], 0, UNTILED_PATCHES)),
            ),
            banks=Banks.from_arrays(arrays),
            fusion=Fusion.from_arrays(arrays, "fusion", settings["scorers"], zones),
            calibration=Calibration(
                arrays["means"].reshape(zones),
                arrays["deviations"].reshape(zones),
                stored_number(settings["reach"], 1e-6, 1e3),
                int(stored_number(settings["calibration_count"], 1)),
            ),
            album=Album(names, tuple(arrays[f"album/{number}"].tobytes() for number in range(len(names)))),
            known=KnownFlaws(arrays["flaw_directions"], tuple(settings["flaw_names"])),
            good_names=tuple(settings["good_names"]),
            sensitivity=checked_sensitivity(settings["sensitivity"]),
            most_common=None if most_common is None else stored_number(most_common, 0),
            detail_limit=DetailLimit.restore(settings, stored.layout, framing.taught_size),
            warnings=tuple(map(str, settings["warnings"])),
        )


def _upgraded(contents: Contents) -> Contents:
    """A model of format 1 is one with a single scorer, the bank of places, over the whole picture."""
    settings = {
        "placement": Placement.FIXTURE if contents.settings["steadies"] else Placement.VARIED,
        "window": None,
        "part": None,
        "most_turn_deg": MOST_TURN_DEG,
        "mixed_sizes": False,
        "as_format_1": True,
        "texture_zoom": 1,
        "untiled_patches": 400,
        "scorers": [Source.PLACES],
        "most_common": None,
        "warnings": [],
    }
    means, deviations = contents.arrays["means"], contents.arrays["deviations"]
    arrays = {"fusion/centres": np.array([means, means]), "fusion/deviations": np.array([deviations, deviations])}
    return Contents(settings | contents.settings, arrays | contents.arrays, contents.graphs)
