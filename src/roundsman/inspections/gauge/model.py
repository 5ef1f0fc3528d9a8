"""A taught gauge model: the dials that one fixed camera sees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Frame
from roundsman.frames.frame import Pixels, resize
from roundsman.geometry import Box
from roundsman.inspections.gauge import findings, words
from roundsman.inspections.gauge.fixed import FixedDial, window_matrix
from roundsman.inspections.gauge.noting import with_words
from roundsman.inspections.gauge.polar import UnclearError
from roundsman.inspections.gauge.reprint import check_print
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import Contents, Stored, stored_number, stored_size
from roundsman.result import Evidence, Finding, Result, Verdict
from roundsman.vision.quality import unusable
from roundsman.vision.registration import MOST_PLAY, Aligner, Alignment

SCENE_SIDE = 192
LEAST_MATCH = 0.6  # correlation with the taught dial; light and noise leave more, a cover or another view less
LEAST_SCENE_MATCH = 0.3
# A dial that fills the picture may stray further than MOST_PLAY. Past these, the view of its needle has changed.
MOST_SHIFT_RADII, MOST_TURN_DEG = 0.35, 8
SHAPE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GaugeModel(Model):
    kind: ClassVar[str] = "gauge"

    size: tuple[int, int]  # of the taught pictures
    scene: Pixels  # the whole view, small and grey
    dials: tuple[FixedDial, ...]  # the largest first
    labels: tuple[words.Word, ...] | None = None  # around them; None in a model file from before they were kept

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        zoom = frame.width / self.size[0]
        if abs(frame.height / self.size[1] / zoom - 1) > SHAPE_TOLERANCE:
            taught = f"{self.size[0]} x {self.size[1]}"
            return Result.unknown(f"the picture is {frame.width} x {frame.height}, but the dial was taught at {taught}")
        found, evidence = zip(*(self._read(dial, frame, zoom, explain) for dial in self.dials), strict=True)
        verdict = Verdict.of_whole(finding.verdict for finding in found)
        return findings.result_of(found, verdict, findings.joined(evidence) if explain else None)

    def _read(self, dial: FixedDial, frame: Frame, zoom: float, explain: bool) -> tuple[Finding, Evidence]:
        box = _scaled(dial.box, zoom, frame)
        try:
            window, cut, alignment = self._locate(dial, frame, zoom)
            angle, doubt, coverage = dial.band.find_needle(dial.sweep.ink(cut, alignment.matrix))
            check_print(dial.clear_of(dial.words, angle), frame.pixels, dial.moved(window, alignment))
            finding = findings.read(box, dial.scale.read(angle, doubt, snap=False), dial.scale, coverage, dial.zone)
        except UnclearError as error:
            return findings.unread(box, unusable(frame.pixels) or str(error), dial.zone), Evidence()
        return finding, _evidence(dial, window, alignment, angle) if explain else Evidence()

    def _locate(self, dial: FixedDial, frame: Frame, zoom: float) -> tuple[Box, Pixels, Alignment]:
        """The dial alone is aligned first. The whole view is consulted only when that fails."""
        window = _scaled(dial.window, zoom, frame)
        if not window.area:
            raise UnclearError("the picture is too small to show the dial")
        home = np.array([window.x0 + window.x1, window.y0 + window.y1]) / 2
        most = zoom * max(MOST_SHIFT_RADII * dial.radius_px, MOST_PLAY * float(np.hypot(*self.size)))
        cut, alignment = dial.look(frame.pixels, window)
        if cause := unusable(cut):
            raise UnclearError(f"the dial is covered or unlit: there, {cause}")
        if alignment.match < LEAST_MATCH:
            whole = self._scene_aligner.align(resize(frame.pixels, *self.scene.shape[::-1]))
            if whole.match < LEAST_SCENE_MATCH:
                raise UnclearError("the view is not the taught one: the camera has moved, or the dial is covered")
            small = self.scene.shape[1] / frame.width
            shift = whole.matrix @ [*(home * small), 1] / small - home
            if np.linalg.norm(shift) > most:
                raise UnclearError(f"the camera has moved by {np.linalg.norm(shift):.0f} pixels; teach it again")
            x, y = np.clip(shift, (-window.x0, -window.y0), (frame.width - window.x1, frame.height - window.y1))
            window = Box(*(np.array(window) + np.round([x, y, x, y]).astype(int)).tolist())
            cut, alignment = dial.look(frame.pixels, window)
            if alignment.match < LEAST_MATCH:
                raise UnclearError("the dial is covered, or lost in glare or darkness")
        middle = window_matrix(window, dial.size)[:2] @ [*(alignment.matrix @ [*(np.array(dial.size) / 2), 1]), 1]
        if (moved := np.linalg.norm(middle - home)) > most:
            raise UnclearError(f"the camera has moved by {moved:.0f} pixels; teach it again")
        if abs(alignment.turn_deg) > MOST_TURN_DEG:
            raise UnclearError(f"the camera has moved: it has turned by {abs(alignment.turn_deg):.0f}°; teach it again")
        return window, cut, alignment

    @cached_property
    def _scene_aligner(self) -> Aligner:
        return Aligner(self.scene, longest=SCENE_SIDE)

    def self_check(self) -> NDArray[Any]:
        return np.concatenate([dial.band.print_ink.std(1) for dial in self.dials])

    def contents(self) -> Contents:
        arrays: dict[str, NDArray[Any]] = {"scene": self.scene}
        settings: dict[str, Any] = {"size": self.size, "dials": [dial.settings() for dial in self.dials]}
        for index, dial in enumerate(self.dials):
            arrays |= {f"bare-{index}": dial.bare, f"watched-{index}": dial.watched}
            settings["dials"][index]["words"], arrays[f"words-{index}"] = words.to_stored(dial.words)
        if self.labels is not None:
            settings["labels"], arrays["labels"] = words.to_stored(self.labels)
        return Contents(settings, arrays)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        settings, arrays = stored.contents.settings, stored.contents.arrays
        dials = tuple(_restored(dial, arrays, index) for index, dial in enumerate(settings["dials"]))
        stored_number(len(dials), 1)
        stored_size(arrays["scene"].shape, SCENE_SIDE**2)
        return cls(
            layout=stored.layout,
            teaching=stored.teaching,
            size=stored_size(settings["size"]),
            scene=arrays["scene"],
            dials=dials,
            labels=words.from_stored(settings["labels"], arrays["labels"]) if "labels" in settings else None,
        )


def _restored(settings: dict[str, Any], arrays: dict[str, NDArray[Any]], index: int) -> FixedDial:
    dial = FixedDial.restore(settings, arrays[f"bare-{index}"], arrays[f"watched-{index}"])
    if "words" in settings:
        return replace(dial, words=words.from_stored(settings["words"], arrays[f"words-{index}"]))
    return with_words(dial)  # the file is from before words were kept


def _scaled(box: Box, zoom: float, frame: Frame) -> Box:
    return Box(*(round(side * zoom) for side in box)).within(Box(0, 0, *frame.size))


def _evidence(dial: FixedDial, window: Box, alignment: Alignment, angle_deg: float) -> Evidence:
    marks = np.array(dial.scale.angles_deg)
    inner, outer, beside = (dial.points(window, alignment, marks, radius) for radius in (0.93, 1.07, 1.2))
    needle = [dial.points(window, alignment, np.array(angle_deg), radius) for radius in (dial.sweep.inner / 2, 1)]
    lines = (
        findings.line(dial.points(window, alignment, np.linspace(marks[0], marks[-1], 90), 1)),
        *(findings.line(np.array(tick)) for tick in zip(inner, outer, strict=True)),
        findings.line(np.array(needle), emphasis=True),
    )
    captions = [(findings.point(place), f"{value:.4g}") for place, value in zip(beside, dial.scale.values, strict=True)]
    captions = [caption for caption in captions if float(f"{float(caption[1]):.3g}") == float(caption[1])]  # round ones
    return Evidence(lines=lines, captions=tuple(captions[:: 1 + len(captions) // 14]))
