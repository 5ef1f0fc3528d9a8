"""Finding a rigid part that lies anywhere in the picture, at any angle."""

from __future__ import annotations

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, fit, resize, to_grey, to_rgb
from roundsman.geometry import Box
from roundsman.vision.registration import Alignment, Matrix, local_contrast

Field = NDArray[np.float32]
Points = NDArray[np.float64]

EDGE_SIDE = 128  # the long side at which a part's outline is sought
LEAST_EDGE, EDGE_OVER_BACKDROP = 0.03, 3.0  # in log brightness a pixel; and as a multiple of the backdrop's own edges
STRAY = 0.1  # of the main thing's edges: lesser things are dirt on the backdrop
UNLIKE_BACKDROP, LEAST_UNLIKE = 0.2, 0.25  # in log brightness, over this share of a part; a coarse surface has less
SEARCH_SIDE, REFINING_SIDE = 40, 96  # the part's long side, in pixels, at each stage
LARGEST_SEARCH = 128  # the picture's long side
STEP_DEG = 10
CANDIDATES, RIVAL_SHARE = 3, 0.8  # a part that is nearly symmetric fits about as well at several angles
STRONG_DETAIL = 0.5  # in log brightness; detail is squashed to this, so that one glint cannot outvote an outline


def part_outline(pixels: Pixels) -> Points | None:
    """The convex outline of what stands out from a calm backdrop, or None if nothing does.

    Whatever runs from one side of the picture to the other, as a belt's edge does, is backdrop.
    """
    light = cv2.GaussianBlur(np.log(to_rgb(fit(pixels, EDGE_SIDE)) + np.float32(16)), (0, 0), 0.8)
    slopes = (cv2.Sobel(light, cv2.CV_32F, *way, scale=1 / 8) for way in ((1, 0), (0, 1)))
    edges = np.hypot(*slopes).max(axis=2)
    rim = np.ones(edges.shape, np.bool_)
    rim[3:-3, 3:-3] = False
    busy = edges > max(LEAST_EDGE, EDGE_OVER_BACKDROP * float(np.quantile(edges[rim], 0.6)))
    count, things, extents, _ = cv2.connectedComponentsWithStats(cv2.dilate(busy.view(np.uint8), np.ones((3, 3))))
    weights = np.bincount(things.ravel(), (edges * busy).ravel(), count)
    inner = (extents[:, 2:4] < edges.shape[::-1]).all(axis=1) & (weights > STRAY * weights.max())
    if not inner.any():
        return None
    hull = cv2.convexHull(cv2.findNonZero((inner[things] & busy).view(np.uint8)))
    inside = cv2.fillConvexPoly(np.zeros(edges.shape, np.uint8), hull, (1,)) > 0
    unlike = np.abs(light[inside] - np.median(light[rim], axis=0)).max(axis=1) > UNLIKE_BACKDROP
    if unlike.mean() < LEAST_UNLIKE:
        return None
    return np.asarray((hull.reshape(-1, 2) + 0.5) * np.divide(pixels.shape[1::-1], edges.shape[::-1]))


def part_box(pixels: Pixels) -> Box | None:
    """The box around `part_outline`."""
    return None if (outline := part_outline(pixels)) is None else Box.around(outline)


def squaring_up(outline: Points, size: tuple[int, int], *, turn: bool) -> Alignment:
    """Undoing this puts a part in the middle of a picture of `size`; with `turn`, lengthwise too, if it then fits."""
    middle, (along, across), turn_deg = cv2.minAreaRect(outline.astype(np.float32))
    if (along >= across) != (size[0] >= size[1]):
        along, across, turn_deg = across, along, turn_deg + 90
    if turn and along <= size[0] and across <= size[1]:
        move = _turn((turn_deg + 90) % 180 - 90, np.divide(size, 2))
        move[:, 2] += middle
    else:
        move = _turn(0, (size - outline.min(axis=0) - outline.max(axis=0)) / 2)
    return Alignment(move, 1.0)


class PoseFinder:
    """Correlates the part, turned in steps, with the whole picture; then refines the best fits by ECC."""

    def __init__(self, reference: Pixels, part: Box, most_turn_deg: float = 180) -> None:
        """`part` is where the part lies in `reference`. Pictures must be of the reference's shape."""
        self._size, self._part = np.array(reference.shape[1::-1]), part
        longest = max(part.width, part.height)
        self._coarse = self._scaled(min(SEARCH_SIDE / longest, LARGEST_SEARCH / self._size.max()))
        self._fine = self._scaled(min(REFINING_SIDE / longest, 1))
        self._padded = tuple(cv2.getOptimalDFTSize(int(side * 1.1)) for side in self._coarse)
        turns = np.arange(-180, 180, STEP_DEG)
        self._turns = turns[np.abs(turns) < most_turn_deg + STEP_DEG]
        self._crop = self._part_at(self._fine)
        self._template = _detail(reference, self._fine, 10)[self._crop.slices].copy()
        self._spectra = self._turned_spectra(reference)

    def align(self, pixels: Pixels) -> Alignment:
        from scipy import fft

        grey = to_grey(resize(pixels, *self._fine))
        seen = fft.rfft2(_detail(grey, self._coarse, 4), self._padded[::-1])
        fits = fft.irfft2(self._spectra * seen, self._padded[::-1]).reshape(len(self._turns), -1)
        best = fits.max(axis=1)
        peaks = np.flatnonzero(
            (best >= np.maximum(np.roll(best, 1), np.roll(best, -1))) & (best >= RIVAL_SHARE * best.max())
        )
        detail = _detail(grey, self._fine, 10)
        found = [
            self._refine(detail, self._turns[peak], np.divmod(fits[peak].argmax(), self._padded[0])[::-1])
            for peak in peaks[np.argsort(-best[peaks])][:CANDIDATES]
        ]
        return max(found, key=lambda each: each.match, default=Alignment(np.eye(2, 3), 0.0))

    def _refine(self, detail: Field, turn_deg: float, middle: Any) -> Alignment:
        """`middle` is where the part's middle lies at the coarse size."""
        start = _turn(turn_deg, (np.array(self._template.shape[::-1]) - 1) / 2)
        start[:, 2] += np.add(middle, 0.5) * self._fine / self._coarse - 0.5
        # OpenCV's ECC cannot start from over a quarter turn, so it is given the part already turned.
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, self._template.shape[::-1]
        turned = cv2.warpAffine(detail, start, size, flags=flags)
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
        try:
            _, rest = cv2.findTransformECC(
                self._template, turned, np.eye(2, 3, dtype="f4"), cv2.MOTION_EUCLIDEAN, stop, cast(Any, None), 1
            )
            found = start @ np.vstack([rest, [0, 0, 1]])
        except cv2.error:  # it did not converge
            found = start
        # ECC's own figure is for the overlap alone, which may be a sliver.
        match = cv2.matchTemplate(
            cv2.warpAffine(detail, found, size, flags=flags), self._template, cv2.TM_CCOEFF_NORMED
        )
        uncrop = np.eye(3)
        uncrop[:2, 2] = -self._crop.x0, -self._crop.y0
        return Alignment(found @ uncrop, match.item()).scaled(*self._size / self._fine)

    def _turned_spectra(self, reference: Pixels) -> NDArray[np.complex64]:
        """The part at each turn, with its middle at the origin, ready to be correlated."""
        from scipy import fft

        template = _detail(reference, self._coarse, 4)[self._part_at(self._coarse).slices]
        half = np.array(self._padded) // 2
        turned = []
        for turn_deg in self._turns:
            move = _turn(turn_deg, (np.array(template.shape[::-1]) - 1) / 2)
            move[:, 2] += half
            turned.append(np.roll(cv2.warpAffine(template, move, self._padded), -half, axis=(1, 0)))
        return np.asarray(np.conj(fft.rfft2(np.array(turned))))

    def _scaled(self, scale: float) -> NDArray[np.intp]:
        return np.asarray(np.maximum(np.rint(self._size * scale), 8).astype(np.intp))

    def _part_at(self, size: NDArray[np.intp]) -> Box:
        """With a rim of backdrop, without which its outline would not show."""
        corners = np.reshape(self._part, (2, 2)) * size / self._size + np.array([[-3], [3]])
        return Box.around(corners).within(Box(0, 0, *size))


def _turn(turn_deg: float, middle: NDArray[np.float64]) -> Matrix:
    """Turns about `middle`, and takes it to the origin."""
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    turn = np.array([[cos, -sin], [sin, cos]])
    return np.column_stack([turn, -turn @ middle])


def _detail(pixels: Pixels, size: NDArray[np.intp], reach_px: int) -> Field:
    detail = local_contrast(to_grey(resize(pixels, *size)), sigma_px=1, background_px=2 * reach_px + 1)
    return cast(Field, np.tanh(detail / np.float32(STRONG_DETAIL)))
