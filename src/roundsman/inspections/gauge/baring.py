"""Learning from a camera's pictures what its dial looks like without the needle, and what the needle adds."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, to_grey, to_rgb
from roundsman.geometry import Box
from roundsman.inspections.gauge.calibration import Calibration
from roundsman.inspections.gauge.fixed import FixedDial, cut_window, window_matrix
from roundsman.inspections.gauge.noting import with_words
from roundsman.inspections.gauge.polar import UnclearError, apply, heading, near, sample, square
from roundsman.inspections.gauge.ring import WIDE_SWEEP_DEG
from roundsman.inspections.gauge.sweep import NOISE_FLOOR, ROWS, WIDEST_NEEDLE_DEG, Sweep
from roundsman.vision.registration import Aligner

WORKING_RADIUS = 120  # pixels; a larger dial is shrunk to this
MARGIN = 0.3  # of the scale's radius, around the gauge, for the camera to shift in
INNER, OUTER = 0.3, 0.92  # of that radius: clear of the hub and of the ticks
# A panel meter's hub is often hidden, and its short arc says little of where it is.
SHORT_INNER, HUB_DOUBT, SHORT_HUB_DOUBT = 0.5, 0.008, 0.05
OVERRUN_DEG = 15  # searched past each end of a short scale
COLOURED = 45  # levels between a needle's brightest and darkest channel


def fix_dial(
    pictures: Sequence[Pixels], calibration: Calibration, zone: str | None, ignored: NDArray[np.bool_]
) -> FixedDial:
    """The first picture is the one that the calibration holds for."""
    radius = float(np.sqrt(abs(np.linalg.det(calibration.plane[:, :2]))))
    marks = np.array(calibration.scale.angles_deg)
    arc = apply(calibration.plane, np.vstack([heading(np.linspace(marks[0], marks[-1], 60)) * 1.1, (0, 0)]))
    whole = Box(0, 0, ignored.shape[1], ignored.shape[0])
    window = Box.around(np.vstack([arc - MARGIN * radius, arc + MARGIN * radius])).within(whole)
    zoom = min(WORKING_RADIUS / radius, 1)
    size = (round(window.width * zoom), round(window.height * zoom))
    plane = (np.linalg.inv(window_matrix(window, size)) @ square(calibration.plane))[:2]
    middle, half = float(marks[0] + marks[-1]) / 2, float(np.ptp(marks)) / 2
    if 2 * half > WIDE_SWEEP_DEG:
        sweep = Sweep(plane, INNER, OUTER, middle - 180, middle + 180, HUB_DOUBT)
    else:
        sweep = Sweep(
            plane, SHORT_INNER, OUTER, middle - half - OVERRUN_DEG, middle + half + OVERRUN_DEG, SHORT_HUB_DOUBT
        )

    cuts = [cut_window(to_rgb(picture), window, size) for picture in pictures]
    watched = cut_window(ignored.astype(np.uint8), window, size) == 0
    # Where the needle moves between pictures their median has none; where it stays, it is painted out.
    aligner = Aligner(cuts[0], mask=watched)
    aligned = [cuts[0], *(fit.undo(cut) for cut in cuts[1:] if (fit := aligner.align(cut)).match > 0.5)]
    sweep, needle_ink, angle = _needle_look(aligned, sweep, calibration.needle_deg)
    bare = np.median(aligned, 0).astype(np.uint8) if len(aligned) > 2 else aligned[0]
    still, ink = sweep.plainest(sweep.ink(bare))
    if len(aligned) <= 2 or ink > 0.3 * needle_ink:
        hidden = angle if len(aligned) <= 2 else still
        bare, sweep = _painted_out(bare, sweep, hidden), replace(sweep, hidden_deg=hidden)
    dial = FixedDial(zone, calibration.box, window, bare, watched, sweep, needle_ink, calibration.scale)
    return with_words(dial, (pictures[0], angle))


def _needle_look(cuts: Sequence[Pixels], sweep: Sweep, known_deg: float | None) -> tuple[Sweep, float, float]:
    """The sweep fitted to the needle's shade and visible length, its ink, and its angle in the first picture."""
    band = sample(to_grey(cuts[0]), sweep.grid)
    low, usual, high = np.percentile(band, (0.3, 50, 99.7))
    shades = [replace(sweep, light_needle=light) for light in (False, True)]
    if known_deg is None:
        sweep = shades[int(high - usual > usual - low)]
        first = sweep.plainest(sweep.ink(to_grey(cuts[0])))[0]
    else:
        first = float(near(known_deg, (sweep.first_deg + sweep.last_deg) / 2))
        sweep = max(shades, key=lambda shade: _along(shade, to_grey(cuts[0]), first).mean())
    colour = np.median(sample(cuts[0], sweep.grid[:, [_column(sweep, first)]]), (0, 1))
    sweep = replace(sweep, coloured_needle=bool(np.ptp(colour) > COLOURED))
    angles = [first, *(sweep.plainest(sweep.ink(cut))[0] for cut in cuts[1:])]
    along = np.median([_along(sweep, cut, angle) for cut, angle in zip(cuts, angles, strict=True)], 0)
    shown = np.flatnonzero(along > max(0.25 * np.percentile(along, 75), NOISE_FLOOR))
    if len(shown) < ROWS // 4:
        raise UnclearError("no needle can be made out")
    fitted = replace(sweep, inner=float(sweep.radii[shown[0]]), outer=float(sweep.radii[shown[-1]]))
    return fitted, float(np.median(along[shown])), first


def _column(sweep: Sweep, angle_deg: float) -> int:
    return int(np.abs(sweep.angles - angle_deg).argmin())


def _along(sweep: Sweep, pixels: Pixels, angle_deg: float) -> NDArray[np.float32]:
    column = _column(sweep, angle_deg)
    return np.asarray(sweep.ink(pixels)[:, max(column - 2, 0) : column + 3].max(1))


def _painted_out(pixels: Pixels, sweep: Sweep, angle_deg: float) -> Pixels:
    """Covers the needle and its tail with the colour of the face, and as little else as may be.

    Print that is painted out would pass for a needle in later frames.
    """
    ink, column = sweep.ink(pixels), _column(sweep, angle_deg)
    reach = min(sweep.columns(WIDEST_NEEDLE_DEG / 2), column)
    inked = ink[:, column - reach : column + reach + 1] > 0.3 * np.median(_along(sweep, pixels, angle_deg))
    runs = sum(np.logical_and.accumulate(side, 1).sum(1) for side in (inked[:, reach:], inked[:, reach::-1]))
    widths = np.radians(runs * (sweep.angles[1] - sweep.angles[0])) * sweep.radii
    root, tip = (float(np.median(part)) / 2 + 0.02 for part in np.split(widths, 2))
    half = [(0, root + 0.01), (0.5, root), (1, tip)]
    if sweep.last_deg - sweep.first_deg > 300:
        half = [(-0.7, 0.2), (-0.1, 0.08), *half]
    outline = np.array([*half, *((x, -y) for x, y in half[::-1])])
    corners = apply(sweep.plane, outline @ heading([angle_deg, angle_deg + 90]))
    mask = np.zeros(pixels.shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.round(corners).astype(np.int32)], 1)
    cv2.circle(
        mask, np.round(sweep.plane[:, 2]).astype(int).tolist(), round(0.12 * np.linalg.norm(sweep.plane[:, 0])), 0, -1
    )
    side = round(0.35 * np.linalg.norm(sweep.plane[:, 0])) | 1
    kind = cv2.MORPH_OPEN if sweep.light_needle else cv2.MORPH_CLOSE
    face = cv2.morphologyEx(cv2.medianBlur(pixels, 5), kind, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    return np.asarray(np.where(mask[..., None], face, pixels), np.uint8)
