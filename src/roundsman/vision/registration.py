"""Finding how a picture has shifted and turned against a reference of the same view."""

from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, fit, resize, to_grey

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Alignment:
    """`matrix`, 2 x 3, takes a point of the reference to the same spot in the picture."""

    matrix: Matrix
    match: float  # correlation of the two once aligned; 0 when no fit was found

    @property
    def turn_deg(self) -> float:
        return float(np.degrees(np.arctan2(self.matrix[1, 0], self.matrix[0, 0])))

    def shift_px(self, width: int, height: int) -> float:
        """How far the middle of the view has moved."""
        middle = np.array([width / 2, height / 2])
        return float(np.linalg.norm(self.matrix @ [*middle, 1] - middle))

    def undo(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """The picture, moved onto the reference."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, self.matrix, pixels.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


class Aligner:
    """Aligns pictures of one size to a reference, by their detail, so that lighting has little say."""

    def __init__(self, reference: Pixels, *, longest: int = 128, mask: NDArray[np.bool_] | None = None) -> None:
        """Works at `longest` pixels a side, on the part of the reference that `mask` picks."""
        small = fit(to_grey(reference), longest)
        self._size = (small.shape[1], small.shape[0])
        self._scale = np.array(reference.shape[1::-1]) / self._size
        self._mask = None if mask is None else (resize(mask.astype(np.float32), *self._size) > 0.5).astype(np.uint8)
        self._reference = self._detail(small)
        self._window = cv2.createHanningWindow(self._size, cv2.CV_32F)

    def align(self, pixels: Pixels, *, turn: bool = True) -> Alignment:
        detail = self._detail(to_grey(resize(pixels, *self._size)))
        # Phase correlation finds the shift from afar; ECC refines it, and adds the turn.
        (dx, dy), _ = cv2.phaseCorrelate(self._reference * self._window, detail * self._window)
        start = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
        motion = cv2.MOTION_EUCLIDEAN if turn else cv2.MOTION_TRANSLATION
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
        try:
            match, found = cv2.findTransformECC(self._reference, detail, start, motion, stop, cast(Any, self._mask), 1)
        except cv2.error:
            return Alignment(np.eye(2, 3), 0.0)
        enlarge = np.eye(3)
        enlarge[:2] = np.column_stack([np.diag(self._scale), (self._scale - 1) / 2])
        return Alignment((enlarge @ np.vstack([found, [0, 0, 1]]) @ np.linalg.inv(enlarge))[:2], float(match))

    @staticmethod
    def _detail(grey: Pixels) -> NDArray[np.float32]:
        light = np.log(grey.astype(np.float32) + 16)
        return cast(NDArray[np.float32], cv2.GaussianBlur(light, (0, 0), 1) - cv2.blur(light, (21, 21)))
