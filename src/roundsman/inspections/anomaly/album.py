"""Small copies of some good pictures, for showing the nearest beside a flaw."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roundsman.frames import Pixels, read_frame, resize
from roundsman.frames.frame import fit, to_rgb
from roundsman.frames.pictures import to_jpeg
from roundsman.metrics.whitening import Floats

SIDE = 512
GLANCE = 24


def album_page(pixels: Pixels) -> bytes:
    return to_jpeg(fit(pixels, SIDE))


@dataclass(frozen=True, eq=False)
class Album:
    names: tuple[str, ...]
    pages: tuple[bytes, ...]  # JPEG

    def nearest(self, pixels: Pixels) -> tuple[str, Pixels]:
        number = int((self._glances @ _glance(pixels)).argmax())
        return self.names[number], read_frame(self.pages[number]).rgb

    @cached_property
    def _glances(self) -> Floats:
        return np.array([_glance(read_frame(page).pixels) for page in self.pages])


def _glance(pixels: Pixels) -> Floats:
    tiny = to_rgb(resize(pixels, GLANCE, GLANCE)).astype(np.float32).ravel()
    return np.asarray((tiny - tiny.mean()) / (tiny.std() + 1e-6))
