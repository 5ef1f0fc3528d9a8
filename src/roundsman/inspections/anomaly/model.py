"""The taught anomaly model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import open_network
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, resize
from roundsman.geometry import Box
from roundsman.inspections.anomaly.album import Album
from roundsman.inspections.anomaly.bank import Bank
from roundsman.inspections.anomaly.patches import Patcher
from roundsman.inspections.anomaly.scoring import WORST_PATCHES, KnownFlaws, flaw_map, joined, zone_strengths
from roundsman.inspections.blur import BlurLimit
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import Contents, Stored, stored_number, stored_size
from roundsman.limits import MAX_WORKING_SIDE
from roundsman.metrics.thresholds import Calibration
from roundsman.metrics.whitening import Floats
from roundsman.result import Evidence, Finding, Result, Verdict, ZoneResult
from roundsman.vision.quality import BLURRED, unusable
from roundsman.vision.registration import Alignment

ASPECT_TOLERANCE = 0.1
LEAST_DETAIL = 0.75  # of the working size, or of the taught size if that is smaller
LEAST_SENSITIVITY, MOST_SENSITIVITY = 0.1, 10.0
OUTLINE_LEVEL = 0.88  # of the failing level: where a finding's outline runs
MOST_FINDINGS = 10  # in a zone
HEAT_FROM, HEAT_FULL = 0.8, 1.15  # of the failing level


def wrong_shape(size: tuple[int, int], taught: tuple[int, int]) -> str | None:
    if abs(size[0] * taught[1] / (size[1] * taught[0]) - 1) <= ASPECT_TOLERANCE:
        return None
    return (
        f"at {size[0]} x {size[1]} its aspect ratio is over {ASPECT_TOLERANCE:.0%} from that of the taught pictures "
        f"({taught[0]} x {taught[1]})"
    )


def checked_sensitivity(sensitivity: float) -> float:
    if not LEAST_SENSITIVITY <= sensitivity <= MOST_SENSITIVITY:
        raise RoundsmanError(f"sensitivity runs from {LEAST_SENSITIVITY} to {MOST_SENSITIVITY:g}; got {sensitivity:g}")
    return float(sensitivity)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AnomalyModel(Model):
    kind = "anomaly"

    patcher: Patcher
    bank: Bank
    known: KnownFlaws
    calibration: Calibration
    album: Album
    taught_size: tuple[int, int]
    good_names: tuple[str, ...] = ()  # folders that were named as good, beyond the usual names
    sensitivity: float = 1.0
    most_common: float | None = None  # see `flaw_map`
    blur_limit: BlurLimit = field(default_factory=BlurLimit)

    @property
    def threshold(self) -> float:
        """A zone fails when its score is above this."""
        return self.calibration.threshold(self.sensitivity)

    @property
    def expected_false_rejects(self) -> float:
        return self.calibration.false_rejects(self.sensitivity)

    def with_sensitivity(self, sensitivity: float) -> AnomalyModel:
        return replace(self, sensitivity=checked_sensitivity(sensitivity))

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        if cause := wrong_shape(frame.size, self.taught_size) or unusable(frame.pixels):
            return Result.unknown(cause)
        if frame.width < LEAST_DETAIL * min(self.patcher.size[0], self.taught_size[0]):
            return Result.unknown(f"at {frame.width} x {frame.height} the picture is too small to show a flaw")
        shown, moved = self.patcher.prepare(frame.pixels)
        residuals = self.bank.residuals(self.patcher.describe(shown))
        flaws = flaw_map(residuals, self.known, self.patcher.zone_patches, self.most_common)
        strengths = zone_strengths(flaws, self.patcher.zone_patches)
        scores = self.calibration.scores(strengths)
        if scores.max() <= self.threshold and self.blur_limit.blurs(frame.pixels, self.taught_size):
            return Result.unknown(BLURRED)

        findings = [
            finding
            for zone in np.flatnonzero(scores > self.threshold).tolist()
            for finding in self._findings(zone, flaws, residuals, strengths, moved, frame)
        ]
        findings.sort(key=lambda finding: -(finding.score or 0))
        zones = []
        for zone, score in zip(self.layout.zones, scores.tolist(), strict=False):
            label = next((finding.label for finding in findings if finding.zone == zone.name), None)
            verdict = Verdict.FAIL if score > self.threshold else Verdict.PASS
            zones.append(ZoneResult(zone.name, verdict, score, self.threshold, label))
        return Result(
            Verdict.FAIL if scores.max() > self.threshold else Verdict.PASS,
            label=findings[0].label if findings else None,
            score=float(scores.max()),
            findings=tuple(findings),
            zones=tuple(zones),
            evidence=self._evidence(flaws, moved, frame) if explain else None,
        )

    def _findings(
        self,
        zone: int,
        flaws: Floats,
        residuals: Floats,
        strengths: NDArray[np.float64],
        moved: Alignment,
        frame: Frame,
    ) -> Iterator[Finding]:
        """The separate spots in a failed zone, the worst first."""
        smooth = resize(flaws, *self.patcher.size) * self.patcher.zone_pixels[zone]
        level = min(np.exp(self.calibration.strengths_at(self.threshold)[zone]), smooth.max())
        # A strong flaw glows well past its edge, so its outline runs higher.
        outline = max(OUTLINE_LEVEL * level, (level + smooth.max()) / 2 - level / 4)
        count, spots, extents, _ = cv2.connectedComponentsWithStats((smooth >= outline).view(np.uint8))
        peaks = {spot: float(smooth[spots == spot].max()) for spot in range(1, count)}
        to_frame = np.divide(frame.size, self.patcher.size)
        for spot in sorted(peaks, key=peaks.__getitem__, reverse=True)[:MOST_FINDINGS]:
            score = float(self.calibration.scores(strengths + np.log(peaks[spot] / smooth.max() + 1e-12))[zone])
            if score <= self.threshold:
                break
            x, y, width, height, area = extents[spot].tolist()
            corners = np.array([[x + dx, y + dy, 1] for dx in (0, width) for dy in (0, height)]) @ moved.matrix.T
            touched = cv2.resize((spots == spot).astype("f4"), self.patcher.grid, interpolation=cv2.INTER_AREA) > 0
            worst = np.argsort(flaws[touched])[-WORST_PATCHES:]
            yield Finding(
                self.known.name(joined(residuals[:, touched][:, worst])),
                score,
                Box.around(np.clip(corners * to_frame, 0, frame.size)),
                self.layout.zones[zone].name if self.layout.zones else None,
                area_px=round(area * to_frame.prod()),
            )

    def _evidence(self, flaws: Floats, moved: Alignment, frame: Frame) -> Evidence:
        smooth = resize(flaws, *self.patcher.size)
        shares = np.zeros_like(smooth)
        for inside, strength in zip(
            self.patcher.zone_pixels, self.calibration.strengths_at(self.threshold), strict=True
        ):
            np.maximum(shares, smooth / np.float32(np.exp(strength)), out=shares, where=inside)
        heat = (cv2.warpAffine(shares, moved.matrix, self.patcher.size) - HEAT_FROM) / (HEAT_FULL - HEAT_FROM)
        name, nearest = self.album.nearest(frame.pixels)
        return Evidence(heat=heat.astype(np.float32), reference=nearest, reference_title=f"nearest good: {name}")

    def self_check(self) -> NDArray[Any]:
        # Turned over, as the reference itself is in the bank and would leave only rounding to compare.
        residuals = self.bank.residuals(self.patcher.describe(self.patcher.reference[::-1, ::-1].copy()))
        return np.exp(
            zone_strengths(flaw_map(residuals, self.known, self.patcher.zone_patches), self.patcher.zone_patches)
        )

    def contents(self) -> Contents:
        settings = {
            "steadies": self.patcher.steadies,
            "flaw_names": self.known.names,
            "reach": self.calibration.reach,
            "calibration_count": self.calibration.count,
            "album": self.album.names,
            "taught_size": self.taught_size,
            "good_names": self.good_names,
            "sensitivity": self.sensitivity,
            "most_common": self.most_common,
            "blur_limit": self.blur_limit,
        }
        arrays: dict[str, NDArray[Any]] = {
            "reference": self.patcher.reference,
            "bank/centre": self.bank.centre,
            "bank/whitening": self.bank.whitening,
            "bank/levels": self.bank.levels,
            "bank/step": self.bank.step,
            "flaw_directions": self.known.directions,
            "means": self.calibration.means,
            "deviations": self.calibration.deviations,
        }
        arrays |= {f"album/{number}": np.frombuffer(page, np.uint8) for number, page in enumerate(self.album.pages)}
        return Contents(settings, arrays, {"backbone": self.patcher.network.graph})

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        settings, arrays = stored.contents.settings, stored.contents.arrays
        network = open_network(stored.contents.graphs["backbone"])
        names, zones = tuple(map(str, settings["album"])), len(stored.layout.zones) or 1
        stored_size(arrays["reference"].shape[:2], MAX_WORKING_SIDE**2)
        stored_number(len(names), 1)
        stored_number(np.abs([arrays["means"], arrays["deviations"]]).max(), high=20)  # these are logarithms
        most_common = settings.get("most_common")
        return cls(
            layout=stored.layout,
            teaching=stored.teaching,
            patcher=Patcher(network, stored.layout, arrays["reference"], settings["steadies"]),
            bank=Bank(*(arrays[f"bank/{name}"] for name in ("centre", "whitening", "levels", "step"))),
            known=KnownFlaws(arrays["flaw_directions"], tuple(settings["flaw_names"])),
            calibration=Calibration(
                arrays["means"].reshape(zones),
                arrays["deviations"].reshape(zones),
                stored_number(settings["reach"], 1e-6, 1e3),
                int(stored_number(settings["calibration_count"], 1)),
            ),
            album=Album(names, tuple(arrays[f"album/{number}"].tobytes() for number in range(len(names)))),
            taught_size=stored_size(settings["taught_size"]),
            good_names=tuple(settings["good_names"]),
            sensitivity=checked_sensitivity(settings["sensitivity"]),
            most_common=None if most_common is None else stored_number(most_common, 0),
            blur_limit=BlurLimit.restore(settings),
        )
