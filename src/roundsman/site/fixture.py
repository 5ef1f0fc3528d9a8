"""Telling an empty fixture from a part.

A frame is empty only if it matches a picture of the empty fixture everywhere, and the model sees no part in it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels, read_frame, resize
from roundsman.frames.frame import fit, to_rgb
from roundsman.inspections.anomaly.framing import wrong_shape
from roundsman.inspections.anomaly.model import AnomalyModel
from roundsman.inspections.model import Model
from roundsman.vision.quality import unusable

Light = NDArray[np.float32]

KINDS = ("anomaly", "classify", "detect")
SIDE = 160
PLAY_PX = 2  # at that size: how far an edge of the fixture may lie from where it was
MOST_EXPOSURE = 0.2  # these four are in natural logarithms of brightness, so 0.2 is about 20%
MOST_CHANGE = 0.06  # at any one place, once the exposure is allowed for. Sensor noise leaves a third of this
PART_CHANGE = 0.12
LEAST_SPREAD = 0.005
PART_SHARE = 0.05  # of a good part's picture: an empty fixture differs in more than this, and a flawed part in less
LEAST_CONTRAST = 0.5  # of the empty picture's: a fogged lens has less


@dataclass(frozen=True)
class EmptyPicture:
    """Small, and fit to be sent with a plan."""

    size: tuple[int, int]
    rgb: bytes = field(repr=False)

    @classmethod
    def of(cls, frame: Frame, models: Iterable[Model]) -> EmptyPicture:
        """Refuses a picture that would let parts go uncounted."""
        if cause := unusable(frame.pixels):
            raise RoundsmanError(f"{cause}, so it could not be told from a covered camera")
        for model in models:
            if model.kind not in KINDS:
                raise RoundsmanError(f"an empty fixture belongs to a point that judges parts; this one is {model.kind}")
            if shows_a_part(model, frame):
                raise RoundsmanError("the model sees a part in it, so it is not of the empty fixture")
        small = to_rgb(fit(frame.pixels, SIDE))
        return cls((small.shape[1], small.shape[0]), small.tobytes())

    @classmethod
    def read(cls, path: Path, models: Iterable[Model]) -> EmptyPicture:
        frame = read_frame(path)
        try:
            return cls.of(frame, models)
        except RoundsmanError as error:
            raise RoundsmanError(f"{path}: {error}") from None

    @property
    def pixels(self) -> Pixels:
        return np.frombuffer(self.rgb, np.uint8).reshape(self.size[1], self.size[0], 3)


class Fixture:
    def __init__(self, pictures: Sequence[EmptyPicture]) -> None:
        self._known = [(picture.size, _light(picture.pixels, picture.size)) for picture in pictures]

    def looks_empty(self, frame: Frame) -> bool:
        seen = {size: _light(frame.pixels, size) for size in dict(self._known) if not wrong_shape(frame.size, size)}
        return any(_is_same(seen[size], known) for size, known in self._known if size in seen)


def shows_a_part(model: Model, frame: Frame) -> bool:
    if isinstance(model, AnomalyModel):  # which fails an empty fixture and a flawed part alike
        nearest = fit(model.album.nearest(frame.pixels)[1], SIDE)
        size = nearest.shape[1], nearest.shape[0]
        change = _change(_light(frame.pixels, size), _light(nearest, size))
        return bool((change[model.layout.mask(*size)] > PART_CHANGE).mean() < PART_SHARE)
    result = model.inspect(frame)
    if model.kind == "detect":
        return bool(result.findings)
    labels = [zone.label for zone in result.zones] or [result.label]
    return all(label is not None and label.casefold() != "empty" for label in labels)


def _light(pixels: Pixels, size: tuple[int, int]) -> Light:
    return cast(Light, cv2.GaussianBlur(np.log(to_rgb(resize(pixels, *size)) + np.float32(16)), (0, 0), 1))


def _change(seen: Light, known: Light) -> Light:
    """How far each place of either lies outside what the other has near it, in the worst colour."""
    exposure = float(np.clip(np.median(seen - known), -MOST_EXPOSURE, MOST_EXPOSURE))
    near, pair = np.ones((2 * PLAY_PX + 1,) * 2, np.uint8), (seen - np.float32(exposure), known)
    beyond = [
        np.maximum(this - cv2.dilate(that, near), cv2.erode(that, near) - this) for this, that in (pair, pair[::-1])
    ]
    return np.asarray(np.max(beyond, axis=(0, 3)), np.float32)


def _is_same(seen: Light, known: Light) -> bool:
    spreads = [max(float(each.mean(axis=2).std()), LEAST_SPREAD) for each in (seen, known)]
    return spreads[0] >= LEAST_CONTRAST * spreads[1] and bool(_change(seen, known).max() <= MOST_CHANGE)
