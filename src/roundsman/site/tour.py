"""Whether a pan-tilt-zoom camera has arrived at a point's preset, and not at the look-alike beside it."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Frame, Pixels
from roundsman.frames.frame import fit
from roundsman.geometry import Box, Layout, Zone
from roundsman.inspections.gauge.fixed import window_matrix
from roundsman.inspections.gauge.labels import find_labels, mislabelled
from roundsman.inspections.gauge.model import GaugeModel
from roundsman.inspections.gauge.polar import square
from roundsman.inspections.gauge.words import Word
from roundsman.inspections.model import Model
from roundsman.vision.surroundings import SIDE, Contrast, Scene, look_of

STATE_VERSION = 1
AGREEING_VISITS = 3  # before a view that no model was taught from is trusted
MOST_IN_ZONES = 0.6  # of the picture
MIDDLE = Zone.from_numbers("middle", (0.2, 0.2, 0.8, 0.8))  # taken for the zone where there is none that leaves room
NEEDLE_RADIUS, CASE_RADIUS = 1.05, 1.45  # of a dial's scale


@dataclass(frozen=True)
class Tour:
    """One camera's presets. A look that is taken only once cannot learn, so it checks only the taught views."""

    learns: bool = True
    sights: list[Sight] = field(default_factory=list)


@dataclass(frozen=True)
class Doubt:
    """Why a frame is not to be judged."""

    reason: str
    missed: bool = False  # moving again may help
    learning: bool = False  # and nothing is wrong


class Sight:
    """What one point should see at its preset: the taught scene, or else what visits have agreed on."""

    def __init__(self, preset: str, models: Iterable[Model], layout: Layout, tour: Tour, state: Any = None) -> None:
        self.preset, self._layout, self._tour = preset, layout, tour
        gauges = [model for model in models if isinstance(model, GaugeModel)]
        self._gauge, self._is_taught = next(iter(gauges), None), bool(gauges)
        self.state = state if state and state["version"] == STATE_VERSION and not gauges else None
        self.scene = _taught(gauges[0]) if gauges else _from_json(self.state, layout) if self.state else None
        self.candidate: Scene | None = None
        self._visits = 0  # that agree on the candidate
        self._contrasts: dict[Sight, Contrast] = {}
        tour.sights.append(self)

    def doubt(self, frame: Frame) -> Doubt | None:
        """Learns nothing."""
        if self.scene is None:
            return None
        look = look_of(frame.pixels, self.scene.size)
        seen = look.moved(aim := self.scene.aim(look))
        if not self.scene.is_shown_by(seen):
            return self._missed("something else")
        if twin := self._twin():
            return twin
        for rival, contrast in self._rivals():
            if rival.scene and not contrast.favours_own(seen):
                for_own, for_rival = contrast.votes(seen)
                return self._missed(f'preset "{rival.preset}"' if for_rival > for_own else "too little of its view")
        if self._gauge and self._labels:
            from_taught, to_frame = (
                window_matrix(Box(0, 0, *s), self.scene.size) for s in (self._gauge.size, frame.size)
            )
            moved = to_frame @ square(aim.matrix) @ np.linalg.inv(from_taught)
            if shown := mislabelled(self._labels, self._gauge.dials, frame.pixels, moved):
                return self._missed(shown)
        return None

    @cached_property
    def _labels(self) -> tuple[Word, ...]:
        """A model from before labels were kept still has the large ones, in its small picture of the view."""
        model = self._gauge
        assert model
        return (
            find_labels([model.scene], model.dials, model.layout, model.size) if model.labels is None else model.labels
        )

    def visit(self, frame: Frame) -> Doubt | None:
        """A learnt view that is also another preset's may have come from a stuck head, so it is learnt again."""
        if self._is_taught or not self._tour.learns or (self.scene and not self._twin()):
            self.candidate = None
            return self.doubt(frame)
        had_candidate = self.candidate is not None
        if self.candidate and self.candidate.agrees_with(seen := self.candidate.laid_on(frame.pixels)):
            self.candidate, self._visits = self.candidate.kept_by(seen), self._visits + 1
        else:
            grey = fit(frame.grey, SIDE).copy()
            self.candidate, self._visits = _seen(grey, ~self._layout.ignored_mask(*grey.shape[::-1]), self._layout), 1
        if self._visits == AGREEING_VISITS:
            self.scene, self.state, self.candidate = self.candidate, _to_json(self.candidate), None
        if self.scene:
            return self.doubt(frame)
        if had_candidate and self._visits == 1:
            return Doubt(f'the view at preset "{self.preset}" differs from visit to visit, so it cannot be learnt')
        words = f'learning the view at preset "{self.preset}": {self._visits} of {AGREEING_VISITS} visits agree'
        return Doubt(words, learning=True)

    def _rivals(self) -> Iterator[tuple[Sight, Contrast]]:
        """A learnt view is also set against those still being learnt, as a stuck head shows them all the same."""
        for rival in self._tour.sights:
            other = rival.scene or (None if self._is_taught else rival.candidate)
            if self.scene and other and rival.preset.casefold() != self.preset.casefold():
                known = self._contrasts.get(rival)
                if known is None or (known.own, known.other) != (self.scene, other):
                    known = self._contrasts[rival] = Contrast.between(self.scene, other)
                yield rival, known

    def _twin(self) -> Doubt | None:
        for rival, contrast in self._rivals():
            if not contrast.is_telling:
                pair = f'the views at presets "{self.preset}" and "{rival.preset}" cannot be told apart'
                return Doubt(f"{pair}; zoom out, or put a different mark beside each, and teach them again")
        return None

    def _missed(self, shown: str) -> Doubt:
        return Doubt(f'the camera was sent to preset "{self.preset}", and shows {shown}', missed=True)


def _to_json(scene: Scene) -> dict[str, Any]:
    packed = base64.b64encode(zlib.compress(scene.grey.tobytes() + scene.steady.tobytes())).decode()
    return {"version": STATE_VERSION, "size": list(scene.size), "scene": packed}


def _from_json(state: Any, layout: Layout) -> Scene:
    width, height = state["size"]
    both = np.frombuffer(zlib.decompress(base64.b64decode(state["scene"])), np.uint8).reshape(2, height, width)
    return _seen(both[0], both[1] > 0, layout)


def _seen(grey: Pixels, steady: NDArray[np.bool_], layout: Layout) -> Scene:
    """What is in the zones may well change, and a look-alike's middle is the same, so a view is known by the rest."""
    zones = layout.mask(*grey.shape[::-1])
    return Scene(grey, steady, zones if zones.mean() <= MOST_IN_ZONES else MIDDLE.mask(*grey.shape[::-1]))


def _taught(model: GaugeModel) -> Scene:
    height, width = model.scene.shape

    def covered(radius: float) -> NDArray[np.bool_]:
        mask = np.zeros((height, width), np.uint8)
        for dial in model.dials:
            outline = dial.outline(radius) * width / model.size[0]
            cv2.fillConvexPoly(mask, cv2.convexHull(np.rint(outline).astype(np.int32)), 1)
        return mask > 0

    return Scene(
        model.scene, ~(covered(NEEDLE_RADIUS) | model.layout.ignored_mask(width, height)), covered(CASE_RADIUS)
    )
