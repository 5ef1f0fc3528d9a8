"""One dial in front of a fixed camera: each frame is aligned, and only its needle is looked for."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.frames.alignment import Aligner, Alignment
from roundsman.frames.frame import Pixels, resize
from roundsman.geometry import Box
from roundsman.inspections.gauge.polar import Floats, apply, heading, sample
from roundsman.inspections.gauge.scale import Scale
from roundsman.inspections.gauge.sweep import BareDial, Sweep

ALIGN_SIDE = 80  # enough for the numerals to fix the turn; the cost grows with its square


def cut_window(pixels: Pixels, window: Box, size: tuple[int, int]) -> Pixels:
    return resize(pixels[window.slices], *size)


def window_matrix(window: Box, size: tuple[int, int]) -> Floats:
    """From the pixels of a cut window to those of the picture; 3 x 3."""
    x, y = window.width / size[0], window.height / size[1]
    return np.array([[x, 0, window.x0 + (x - 1) / 2], [0, y, window.y0 + (y - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class FixedDial:
    zone: str | None
    box: Box  # of the gauge, in the taught picture
    window: Box  # the part of the picture that is looked at
    bare: Pixels  # that part, shrunk and without the needle
    watched: NDArray[np.bool_]  # its pixels that are not ignored
    sweep: Sweep  # in those pixels
    needle_ink: float
    scale: Scale  # with angles about the hub

    @property
    def size(self) -> tuple[int, int]:
        return self.bare.shape[1], self.bare.shape[0]

    @property
    def radius_px(self) -> float:
        """Of the scale, in the taught picture."""
        return float(np.sqrt(abs(np.linalg.det(self.sweep.plane[:, :2]))) * self.window.width / self.size[0])

    @cached_property
    def band(self) -> BareDial:
        watched = sample(np.pad(self.watched, 1).astype(np.float32), self.sweep.grid + 1) > 0.99
        return BareDial(self.sweep, self.sweep.ink(self.bare), watched.astype(np.float32), self.needle_ink)

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self.bare, longest=ALIGN_SIDE, mask=None if self.watched.all() else self.watched)

    def look(self, pixels: Pixels, window: Box) -> tuple[Pixels, Alignment]:
        """The window's pixels, and how they lie against the taught ones."""
        cut = cut_window(pixels, window, self.size)
        return cut, self._aligner.align(cut)

    def points(self, window: Box, alignment: Alignment, angles_deg: Floats, radius: float) -> Floats:
        """Places on the dial, in the pixels of a frame."""
        cut = apply(alignment.matrix, apply(self.sweep.plane, heading(angles_deg) * radius))
        return apply(window_matrix(window, self.size)[:2], cut)

    def settings(self) -> dict[str, Any]:
        sweep = asdict(self.sweep) | {"plane": self.sweep.plane.tolist()}
        places = {"zone": self.zone, "box": self.box, "window": self.window}
        return places | {"sweep": sweep, "needle_ink": self.needle_ink, "scale": asdict(self.scale)}

    @classmethod
    def restore(cls, settings: dict[str, Any], bare: Pixels, watched: NDArray[np.bool_]) -> FixedDial:
        sweep = Sweep(**settings["sweep"] | {"plane": np.array(settings["sweep"]["plane"])})
        marks = {name: tuple(settings["scale"][name]) for name in ("angles_deg", "values", "doubts_deg")}
        box, window = Box(*settings["box"]), Box(*settings["window"])
        return cls(
            settings["zone"],
            box,
            window,
            bare,
            watched,
            sweep,
            settings["needle_ink"],
            Scale(**settings["scale"] | marks),
        )
