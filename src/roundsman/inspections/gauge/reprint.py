"""Whether a taught dial still bears the same numerals. A look-alike with another range has the same ticks."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, to_grey
from roundsman.geometry import Box
from roundsman.inspections.gauge.fixed import FixedDial
from roundsman.inspections.gauge.polar import Floats, apply, heading, near

REPRINTED = "its numerals are not the taught ones; if the gauge was replaced, teach it again"

LEAST_RADIUS_PX = 60  # on a smaller dial a numeral is a smudge
RING = (0.45, 1.35)  # of the scale's radius: where a numeral's middle may lie
SIZES = (0.07, 0.45)  # and how large it may be
JOIN, SLIP = 0.04, 0.025  # the gap between its digits, and how far it may lie from where it was
INK_SHARE = 0.4  # of the darkest print
CLEAR_DEG = 22  # of the needle, and its shadow
BLURS_PX = (0.8, 1.4, 2.2)
SAME = 0.88  # the correlation above which a numeral is the taught one
LEAST_INK = 0.55  # of what it had: with less it is lost in glare, and not changed
LEAST_CHANGED, CHANGED_SHARE = 3, 0.25  # a needle's tail and a drop of water may spoil two


@dataclass(frozen=True, eq=False)
class Numerals:
    """Where a dial has print of a numeral's size, and how that looks in and out of focus."""

    dial: FixedDial
    boxes: tuple[Box, ...]
    angles_deg: Floats
    inks: tuple[NDArray[np.float32], ...]
    radius_px: float

    @classmethod
    def of(cls, dial: FixedDial) -> Numerals:
        radius = float(np.sqrt(abs(np.linalg.det(dial.sweep.plane[:, :2]))))
        ink, to_dial = _ink(dial, dial.bare, radius), np.asarray(cv2.invertAffineTransform(dial.sweep.plane), float)
        rows, columns = np.indices(ink.shape)
        reach = np.linalg.norm(apply(to_dial, np.dstack([columns, rows]).reshape(-1, 2)), axis=1).reshape(ink.shape)
        printed = (ink > INK_SHARE * np.quantile(ink[reach < 1], 0.995)) & dial.watched
        joined = cv2.morphologyEx(printed.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, round(JOIN * radius) | 1), "u1"))
        boxes, angles, pad = [], [], round(JOIN * radius)
        ring = np.linspace(0, 360, 180, endpoint=False)
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
            middle = apply(to_dial, np.array([[x + width / 2, y + height / 2]]))[0]
            box, away = Box(x - pad, y - pad, x + width + pad, y + height + pad), float(np.hypot(*middle))
            sized = SIZES[0] * radius <= height and max(width, height) <= SIZES[1] * radius
            among_ticks = abs(away - 0.95) < 0.08
            if sized and RING[0] < away < RING[1] and not among_ticks and box.within(Box(0, 0, *dial.size)) == box:
                boxes.append(box)
                angles.append(ring[(heading(ring) @ middle).argmax()])
        inks = tuple(np.asarray(cv2.GaussianBlur(ink, (0, 0), blur), np.float32) for blur in BLURS_PX)
        return cls(dial, tuple(boxes) if radius >= LEAST_RADIUS_PX else (), np.array(angles), inks, radius)

    def are_changed(self, aligned: Pixels, needle_deg: float) -> bool:
        """`aligned` is a frame's cut, laid on the taught one."""
        if not self.boxes:
            return False
        ink = cv2.GaussianBlur(_ink(self.dial, aligned, self.radius_px), (0, 0), BLURS_PX[0])
        slip, clear = max(1, round(SLIP * self.radius_px)), np.ones(len(self.boxes), np.bool_)
        for angle in (needle_deg, self.dial.sweep.hidden_deg):
            clear &= True if angle is None else np.abs(near(self.angles_deg - angle)) > CLEAR_DEG
        padded, likeness, strength = np.pad(ink, slip, "edge"), [], []
        for box in (box for box, is_clear in zip(self.boxes, clear, strict=True) if is_clear):
            around = padded[box.y0 : box.y1 + 2 * slip, box.x0 : box.x1 + 2 * slip]
            likeness.append(
                max(cv2.matchTemplate(around, k[box.slices], cv2.TM_CCOEFF_NORMED).max() for k in self.inks)
            )
            strength.append(ink[box.slices].std() / (self.inks[0][box.slices].std() + 1e-6))
        if not likeness:
            return False
        changed = (np.array(likeness) < SAME) & (np.array(strength) > LEAST_INK * np.median(strength))
        return bool(changed.sum() >= max(min(LEAST_CHANGED, max(2, len(changed) - 1)), CHANGED_SHARE * len(changed)))


def _ink(dial: FixedDial, pixels: Pixels, radius_px: float) -> NDArray[np.float32]:
    """Print on a dark face is light, as its needle is."""
    kind, side = cv2.MORPH_TOPHAT if dial.sweep.light_needle else cv2.MORPH_BLACKHAT, round(0.08 * radius_px) | 1
    light = np.log(to_grey(pixels) + np.float32(16))
    return np.asarray(cv2.morphologyEx(light, kind, np.ones((side, side), np.uint8)), np.float32)
