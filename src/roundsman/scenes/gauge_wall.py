"""Identical gauges side by side, as a pan-tilt-zoom camera sees each from its preset."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image

from roundsman.scenes.dial import Dial
from roundsman.scenes.dial_backdrop import blotches, photograph, random_backdrop
from roundsman.scenes.dial_face import Pixels
from roundsman.scenes.dial_scene import View, render_scene

WIDTH, HEIGHT = 640, 480
MARGIN = 24  # is drawn around the view, for the aim to be out in
PIPE_X = 250 + MARGIN
DIAL, VIEW = Dial(), View((PIPE_X, 235 + MARGIN), 130, tilt_deg=8)


@dataclass(frozen=True)
class GaugeWall:
    differs: Literal["surroundings", "tag", "nothing"] = "surroundings"
    """What sets one gauge's view apart: all that is around it, only the number on its tag, or nothing."""
    seed: int = 0

    def frame(self, place: int, value: float, rng: np.random.Generator) -> Pixels:
        """The head's aim and zoom are a little out, and the light is never the same."""
        turn_deg, zoom = rng.uniform(-0.5, 0.5), rng.uniform(0.99, 1.01)
        aim = np.asarray(cv2.getRotationMatrix2D(VIEW.centre, turn_deg, zoom), float)
        aim[:, 2] += rng.uniform(-8, 8, 2) - MARGIN
        picture = cv2.warpAffine(_painted(self, place, value), aim, (WIDTH, HEIGHT))
        shading = 1 - 0.4 * blotches(rng, WIDTH, 3)[:HEIGHT, :, None]
        return photograph(rng, (picture * shading).astype(np.uint8), 0.8)

    def write(self, folder: Path, place: int, value: float) -> dict[str, Any]:
        """A picture to teach from. Returns the pivot and marks with which it can be taught without being read."""
        folder.mkdir(parents=True, exist_ok=True)
        rng, scale = np.random.default_rng([self.seed, place]), DIAL.scales[0]
        picture = photograph(rng, _painted(self, place, value)[MARGIN:-MARGIN, MARGIN:-MARGIN], 0.4)
        Image.fromarray(picture).save(folder / "view.jpg", quality=92)
        on_face = np.vstack([DIAL.point(scale.angles_deg, scale.radius), DIAL.pivot])
        *marks, pivot = ((VIEW.project(on_face) - MARGIN) / (WIDTH, HEIGHT)).tolist()
        return {"pivot": pivot, "marks": dict(zip(scale.values, marks, strict=True)), "unit": scale.unit}


@lru_cache(64)
def _painted(wall: GaugeWall, place: int, value: float) -> Pixels:
    size = WIDTH + 2 * MARGIN, HEIGHT + 2 * MARGIN
    clutter = random_backdrop(np.random.default_rng([wall.seed, place * (wall.differs == "surroundings")]), 256)
    backdrop = np.ascontiguousarray(cv2.resize(clutter, (size[0], size[0]))[: size[1]], np.uint8)
    cv2.rectangle(backdrop, (PIPE_X - 14, 300), (PIPE_X + 14, size[1]), (90, 95, 100), -1)
    if wall.differs == "tag":
        cv2.rectangle(backdrop, (470, 220), (630, 310), (235, 225, 120), -1)
        cv2.putText(
            backdrop, f"{place + 1:02}", (492, 292), cv2.FONT_HERSHEY_SIMPLEX, 2.6, (20, 20, 20), 8, cv2.LINE_AA
        )
    return render_scene(backdrop, [(DIAL, value, VIEW)])[0]
