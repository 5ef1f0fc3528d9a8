"""Where a failed zone's flaws are, what to call them, and the heat map."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.frames import resize
from roundsman.geometry import Box
from roundsman.inspections.anomaly.banks import Distances, Source
from roundsman.inspections.anomaly.colour import LEAST_DISTANCE
from roundsman.inspections.anomaly.framing import Framed, Mask
from roundsman.inspections.anomaly.known_flaws import KnownFlaws
from roundsman.inspections.anomaly.scoring import COLOUR, UNNAMED, Fusion, Readings
from roundsman.metrics.thresholds import Calibration
from roundsman.metrics.whitening import Floats
from roundsman.result import Finding

OUTLINE_LEVEL = 0.88  # of the failing level: where a finding's outline runs
MOST_FINDINGS = 10  # in a zone
NAMING_PATCHES = 4  # a flaw's worst, whose residuals say what sort it is
DISCOLOURED_SHARE = 0.3  # of a finding's patches must fail by their colour, for that to be its label
HEAT_FROM, HEAT_FULL = 0.8, 1.15  # of the failing level


@dataclass(frozen=True, eq=False)
class Locator:
    """For one picture."""

    framed: Framed
    distances: Distances
    readings: Readings
    fusion: Fusion
    calibration: Calibration
    known: KnownFlaws
    threshold: float

    def findings(self, zone: int) -> Iterator[Finding]:
        """The separate spots in a failed zone, the worst first."""
        canvas, (height, width) = self.framed.canvas, self.framed.source.shape[:2]
        maps, strengths = self.fusion.flaw_maps(self.readings, zone), self.fusion.strengths(self.readings.strengths)
        flaws, failing = _worst_of(maps), np.exp(self.calibration.strengths_at(self.threshold)[zone])
        smooth = resize(flaws, *canvas.size) * self.framed.zone_pixels[zone]
        peak = smooth.max()
        level = min(failing, peak)
        # A strong flaw glows well past its edge, so its outline runs higher.
        outline = max(OUTLINE_LEVEL * level, (level + peak) / 2 - level / 4)
        if len(self.fusion.sources) > 1:  # their maps are flatter, and a faint flaw must still stand apart
            outline = max(outline, min(level, (peak + np.median(flaws[self.framed.zones[zone]])) / 2))
        count, spots, extents, _ = cv2.connectedComponentsWithStats((smooth >= outline).view(np.uint8))
        peaks = np.zeros(count, np.float32)
        np.maximum.at(peaks, spots[spots > 0], smooth[spots > 0])
        discoloured = self._discoloured(maps, zone, failing)
        to_frame = np.divide((width, height), canvas.size)
        for spot in np.argsort(-peaks)[: min(count - 1, MOST_FINDINGS)].tolist():
            score = float(self.calibration.scores(strengths + np.log(peaks[spot] / peak + 1e-12))[zone])
            if score <= self.threshold:
                break
            x, y, across, down = extents[spot, :4].tolist()
            rim = np.array([(x + dx, y + dy) for dx in (0, across) for dy in (0, down)])
            if self.framed.seen is not None:  # the box of a box that is turned far would be too wide
                rim = np.argwhere(spots == spot)[:, ::-1] + 0.5
            corners = rim @ self.framed.moved.matrix[:, :2].T + self.framed.moved.matrix[:, 2]
            touched = cv2.resize((spots == spot).astype("f4"), canvas.grid, interpolation=cv2.INTER_AREA) > 0
            yield Finding(
                self._known_name(flaws, touched)
                or (COLOUR if discoloured[touched].mean() >= DISCOLOURED_SHARE else UNNAMED),
                score,
                Box.around(np.clip(corners * to_frame, 0, (width, height))),
                canvas.layout.zones[zone].name if canvas.layout.zones else None,
                area_px=round(extents[spot, cv2.CC_STAT_AREA] * to_frame.prod()),
            )

    def heat(self) -> Floats:
        """Over the picture, at the working size."""
        size = self.framed.canvas.size
        shares = np.zeros(size[::-1], np.float32)
        for zone, strength in enumerate(self.calibration.strengths_at(self.threshold)):
            smooth = resize(_worst_of(self.fusion.flaw_maps(self.readings, zone)), *size)
            np.maximum(shares, smooth / np.float32(np.exp(strength)), out=shares, where=self.framed.zone_pixels[zone])
        heat = (cv2.warpAffine(shares, self.framed.moved.matrix, size) - HEAT_FROM) / (HEAT_FULL - HEAT_FROM)
        return heat.astype(np.float32)

    def _discoloured(self, maps: dict[Source | None, Floats], zone: int, failing: float) -> Mask:
        """The patches that are of a wrong colour, if that fails the zone."""
        inside = self.framed.zones[zone]
        peak = max(
            (maps[source][inside].max() for source in (Source.COLOUR, Source.PAINT) if source in maps), default=0
        )
        if peak <= failing:
            return np.zeros_like(inside)
        colour = self.readings.maps[Source.COLOUR]
        return np.asarray(colour > (colour[inside].max() + 2 * LEAST_DISTANCE) / 3)

    def _known_name(self, flaws: Floats, touched: Mask) -> str | None:
        inside = self.distances.window.slices
        worst = np.argsort(flaws[inside][touched[inside]])[-NAMING_PATCHES:]
        return self.known.name(self.distances.residuals[touched[inside]][worst])


def _worst_of(maps: dict[Source | None, Floats]) -> Floats:
    return np.asarray(np.max(list(maps.values()), axis=0))
