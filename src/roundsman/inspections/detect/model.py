"""The taught detector."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import Network, open_network
from roundsman.frames import Frame, Pixels, resize
from roundsman.geometry import Box, Boxes
from roundsman.inspections.detect.decoding import MIRRORS, Cells, candidates, listed, merge, mirrored_mean
from roundsman.inspections.detect.familiarity import Familiarity, describe
from roundsman.inspections.detect.framing import Framing, feature_maps
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import Contents, Stored, stored_number
from roundsman.result import Finding, Result, Verdict, ZoneResult
from roundsman.vision.quality import unusable

LEAST_DETAIL = 0.4  # of the size that teaching saw: in a smaller picture the objects may be too small to find
SEAM_PX = 3  # a box this close to a window's inner edge is cut by it; the next window holds it whole


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detector(Model):
    kind = "detect"
    takes_any_thermal = True
    framing_class: ClassVar[type[Framing]] = Framing

    classes: tuple[str, ...]
    passing: tuple[bool, ...]
    framing: Framing
    fast: Network | None = None
    strong: Network | None = None
    head: Network
    threshold: float
    least_side: float  # of a square with the area of the smallest teaching picture, or of the working one
    example: Pixels
    views: int = 1  # the mirror images that it looks at
    familiarity: Familiarity | None = None  # of what `fast` sees

    def locate(self, pixels: Pixels, threshold: float | None = None) -> Boxes:
        """Every object that scores above the threshold and lies where the model is to look, the surest first."""
        threshold = self.threshold if threshold is None else threshold
        size = pixels.shape[1], pixels.shape[0]
        width, height = self.framing.working_size(size)
        working, parts = resize(pixels, width, height), []
        for window in self.framing.windows((width, height)):
            cells = mirrored_mean(self._cells, working[window.slices], self.framing.stride, self.views)
            found = candidates(*cells, threshold).moved(shift=window[:2])
            if self.framing.window:
                seams = np.array(window) != (0, 0, width, height)
                cut = (((found.xyxy - window) * (1, 1, -1, -1) < SEAM_PX) & seams).any(axis=1)
                found = found[~cut | (found.sizes.max(axis=1) > self.framing.window / 3)]
            parts.append(found)
        found = merge(Boxes.joined(parts), threshold).moved((size[0] / width, size[1] / height)).clipped(*size)[0]
        return self.watched(found, size)

    def watched(self, boxes: Boxes, size: tuple[int, int]) -> Boxes:
        """Those whose middle lies where the model is to look."""
        if not (self.layout.zones or self.layout.ignored):
            return boxes
        return boxes[np.array([self.layout.zone_at(*centre)[0] for centre in (boxes.centres / size).tolist()], bool)]

    def _cannot_judge(self, frame: Frame) -> str | None:
        if np.sqrt(frame.width * frame.height) < LEAST_DETAIL * self.least_side:
            return f"at {frame.width} x {frame.height} the picture is far smaller than those taught"
        return unusable(frame.pixels)

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        if cause := self._cannot_judge(frame):
            return Result.unknown(cause)
        found = self.locate(frame.pixels)
        faults: list[Finding] = []
        others: list[Finding] = []
        centres = (found.centres / frame.size).tolist()
        for box, label, score, centre in zip(
            found.xyxy.round().tolist(), found.classes, found.scores.tolist(), centres, strict=True
        ):
            verdict = Verdict.PASS if self.passing[label] else None
            finding = Finding(
                self.classes[label], score, Box(*map(int, box)), self.layout.zone_at(*centre)[1], verdict=verdict
            )
            (others if verdict else faults).append(finding)
        zones = []
        failed = {finding.zone for finding in faults}
        doubts = self._doubts(frame.pixels) if len(failed) < max(1, len(self.layout.zones)) else {}
        for zone in self.layout.zones:
            clear = Verdict.UNKNOWN if doubts.keys() & {zone.name, None} else Verdict.PASS
            worst = next((finding for finding in faults if finding.zone == zone.name), None)
            verdict, score, name = (Verdict.FAIL, worst.score, worst.label) if worst else (clear, None, None)
            zones.append(ZoneResult(zone.name, verdict, score, self.threshold, name))
        findings = (*faults, *others)
        if doubts and not faults:
            return Result.unknown(next(iter(doubts.values())), findings=findings, zones=tuple(zones))
        label, score = (findings[0].label, findings[0].score) if findings else (None, None)
        verdict = Verdict.FAIL if faults else Verdict.PASS
        return Result(verdict, label=label, score=score, findings=findings, zones=tuple(zones))

    def _doubts(self, pixels: Pixels) -> dict[str | None, str]:
        return self.familiarity.doubts(self.fast, pixels) if self.familiarity and self.fast else {}

    def _outputs(self, window: Pixels) -> list[NDArray[Any]]:
        assert self.fast
        return self.head.run(*feature_maps(window, self.fast, self.strong, self.framing.stride))

    def _cells(self, window: Pixels) -> Cells:
        scores, distances = self._outputs(window)
        return listed(scores, distances, self.framing.stride)

    def self_check(self) -> NDArray[Any]:
        scores, distances = self._outputs(self.example)
        return np.concatenate([np.log(scores + 1e-3).mean(axis=(0, 1, 2)), np.log(distances).mean(axis=(0, 1, 2))])

    def contents(self) -> Contents:
        settings = {
            "classes": self.classes,
            "passing": self.passing,
            "framing": asdict(self.framing),
            "threshold": self.threshold,
            "least_side": self.least_side,
            "views": self.views,
        }
        networks = {"fast": self.fast, "strong": self.strong, "head": self.head}
        limits, arrays = self.familiarity.to_stored() if self.familiarity else ({}, {})
        graphs = {name: network.graph for name, network in networks.items() if network}
        return Contents(settings | limits, {"example": self.example, **arrays}, graphs)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        settings = stored.contents.settings
        networks = {name: open_network(graph) for name, graph in stored.contents.graphs.items()}
        model = cls(
            layout=stored.layout,
            teaching=stored.teaching,
            classes=tuple(map(str, settings["classes"])),
            passing=tuple(bool(passes) for passes, _ in zip(settings["passing"], settings["classes"], strict=True)),
            framing=cls.framing_class(**settings["framing"]).checked(),
            fast=networks.get("fast"),
            strong=networks.get("strong"),
            head=networks["head"],
            threshold=stored_number(settings["threshold"], 0, 1),
            least_side=stored_number(settings["least_side"]),
            views=int(stored_number(settings.get("views", 1), 1, len(MIRRORS))),
            example=stored.contents.arrays["example"],
            familiarity=Familiarity.restore(settings, stored.contents.arrays, stored.layout),
        )
        mirrored_mean(model._cells, model.example, model.framing.stride, model.views)
        if model.familiarity:
            stored_number(float(model.familiarity.cloud.distance(describe(networks["fast"], model.example))))
        return model
