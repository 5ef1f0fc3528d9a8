"""One dial in front of a fixed camera: each frame is aligned, and only its needle is looked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, fit, resize, to_grey
from roundsman.geometry import Box
from roundsman.inspections.gauge.polar import Floats, Map, apply, heading, sample, square
from roundsman.inspections.gauge.scale import Scale
from roundsman.inspections.gauge.sweep import BareDial, Sweep
from roundsman.inspections.gauge.words import Word
from roundsman.inspections.modelfile import stored_box, stored_number
from roundsman.limits import MAX_WORKING_SIDE
from roundsman.vision.registration import Aligner, Alignment

SETTLED_TURN_DEG = 1.0
RESTLESS_RADIUS = 0.55  # of the scale
NEEDLE_HALF_WIDTHS = (0.15, 0.01)  # of the scale's radius, with its shadow: at the hub, and at the scale
ALIGN_SIDE = 96  # enough for the numerals to fix the turn; the cost grows with its square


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
    words: tuple[Word, ...] = ()  # its numerals and units

    @property
    def size(self) -> tuple[int, int]:
        return self.bare.shape[1], self.bare.shape[0]

    @property
    def radius_px(self) -> float:
        """Of the scale, in the taught picture."""
        return float(np.sqrt(abs(np.linalg.det(self.sweep.plane[:, :2]))) * self.window.width / self.size[0])

    @cached_property
    def to_picture(self) -> Floats:
        """From the pixels of `bare` to those of the taught picture."""
        return window_matrix(self.window, self.size)

    @cached_property
    def to_dial(self) -> Floats:
        """From the taught picture to the dial's own plane."""
        return np.asarray(np.linalg.inv(self.to_picture @ square(self.sweep.plane)))

    def outline(self, radius: float) -> Floats:
        """Of what the needle would sweep if it were this long, in the taught picture."""
        swept = heading(np.linspace(self.sweep.first_deg, self.sweep.last_deg, 40)) * radius
        return apply(self.to_picture, apply(self.sweep.plane, np.vstack([swept, (0, 0)])))

    def clear_of(
        self, words: Sequence[Word], needle_deg: float, half_widths: Sequence[float] = NEEDLE_HALF_WIDTHS
    ) -> list[Word]:
        """Those that a needle at this angle does not cross."""
        corners = apply(self.to_dial, np.reshape([word.corners for word in words], (-1, 4, 2)))
        along, across = (corners @ way for way in heading([needle_deg, needle_deg + 90]))
        half = np.interp(along, (0, 1), half_widths)
        clear = (along < 0).all(1) | (across > half).all(1) | (across < -half).all(1)
        return [word for word, is_clear in zip(words, clear, strict=True) if is_clear]

    def watches(self, word: Word) -> bool:
        """Whether it is clear of the ignored areas."""
        box = Box.around(apply(np.linalg.inv(self.to_picture), word.corners)).within(Box(0, 0, *self.size))
        return not box.area or bool(self.watched[box.slices].all())

    @cached_property
    def band(self) -> BareDial:
        watched = sample(np.pad(self.watched, 1).astype(np.float32), self.sweep.grid + 1) > 0.99
        return BareDial(self.sweep, self.sweep.ink(self.bare), watched.astype(np.float32), self.needle_ink)

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self._still_parts(self.bare), longest=ALIGN_SIDE)

    @cached_property
    def _restless(self) -> Map:
        """At the size of alignment: 1 where the broad part of the needle moves, and in ignored areas."""
        mask = (~self.watched).astype(np.float32)
        swept = heading(np.linspace(self.sweep.first_deg, self.sweep.last_deg, 40)) * RESTLESS_RADIUS
        hull = cv2.convexHull(np.round(apply(self.sweep.plane, np.vstack([swept, (0, 0)]))).astype(np.int32))
        cv2.fillConvexPoly(mask, hull, 1)
        return np.asarray(cv2.blur(fit(mask, ALIGN_SIDE), (5, 5)), np.float32)

    def _still_parts(self, cut: Pixels) -> Pixels:
        """Small and grey, with the needle smoothed away, as it would outweigh the print."""
        small = resize(to_grey(cut), *self._restless.shape[::-1])
        return np.asarray(
            cv2.blendLinear(cv2.blur(small, (25, 25)), small, self._restless, 1 - self._restless), np.uint8
        )

    def look(self, pixels: Pixels, window: Box) -> tuple[Pixels, Alignment]:
        """The window's pixels, and how they lie against the taught ones."""
        cut = cut_window(pixels, window, self.size)
        enlarge = window_matrix(Box(0, 0, *self.size), (self._restless.shape[1], self._restless.shape[0]))
        whole, left = Alignment(np.eye(2, 3), 0.0), cut
        # A round dial barely changes as it turns, so one fit stops short of the whole turn.
        for _ in range(3):
            step = self._aligner.align(self._still_parts(left))
            matrix = whole.matrix @ enlarge @ square(step.matrix) @ np.linalg.inv(enlarge)
            whole = Alignment(matrix, step.match)
            if abs(step.turn_deg) < SETTLED_TURN_DEG:
                break
            left = whole.undo(to_grey(cut))
        return cut, whole

    def moved(self, window: Box, alignment: Alignment) -> Floats:
        """From the taught picture to a frame."""
        return np.asarray(window_matrix(window, self.size) @ square(alignment.matrix) @ np.linalg.inv(self.to_picture))

    def points(self, window: Box, alignment: Alignment, angles_deg: Floats, radius: float) -> Floats:
        """Places on the dial, in the pixels of a frame."""
        cut = apply(alignment.matrix, apply(self.sweep.plane, heading(angles_deg) * radius))
        return apply(window_matrix(window, self.size), cut)

    def settings(self) -> dict[str, Any]:
        sweep = asdict(self.sweep) | {"plane": self.sweep.plane.tolist()}
        places = {"zone": self.zone, "box": self.box, "window": self.window}
        return places | {"sweep": sweep, "needle_ink": self.needle_ink, "scale": asdict(self.scale)}

    @classmethod
    def restore(cls, settings: dict[str, Any], bare: Pixels, watched: NDArray[np.bool_]) -> FixedDial:
        sweep = Sweep(**settings["sweep"] | {"plane": np.array(settings["sweep"]["plane"])})
        # These set the size of the unrolled band.
        stored_number(np.abs(sweep.plane[:, :2]).max(), 1, MAX_WORKING_SIDE)
        stored_number(sweep.last_deg - sweep.first_deg, 1, 720)
        stored_number(sweep.hub_doubt, 1e-3, 0.1)
        stored_number(sweep.inner, 0.01, stored_number(sweep.outer, high=2))
        stored_number(0 if sweep.hidden_deg is None else sweep.hidden_deg)
        if watched.shape != bare.shape[:2] or watched.dtype != np.bool_:
            raise ValueError("what is watched is no mask of the dial")
        names = ("angles_deg", "values", "doubts_deg")
        rows = np.array([settings["scale"][name] for name in names], np.float64)
        stored_number(np.diff(rows[0]).min(), 0)
        stored_number(np.abs(rows).max(), 0, 1e30)
        if settings["scale"]["logarithmic"]:
            stored_number(rows[1].min(), 1e-30)
        marks = {name: tuple(row) for name, row in zip(names, rows.tolist(), strict=True)}
        box, window = stored_box(settings["box"]), stored_box(settings["window"])
        return cls(
            settings["zone"],
            box,
            window,
            bare,
            watched,
            sweep,
            stored_number(settings["needle_ink"], 1e-3, 1e3),
            Scale(**settings["scale"] | marks),
        )
