"""Telling a blurred picture of a good part. Blur takes away a fine flaw and adds nothing strange, so it would pass."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from roundsman.frames import Pixels
from roundsman.inspections.modelfile import stored_number
from roundsman.vision.signature import grain_at

USUAL_GRAIN, LEAST_GRAIN = 0.5, 0.9  # a blurred picture has less than these shares of the usual and of the least
NOISE_GRAIN = 8.0  # grey levels: a limit under this would judge the camera's noise and compression, and not its focus


class BlurLimit(NamedTuple):
    grain: float = 0.0  # the least that may pass
    level: float = 0.0  # the brightness that it is for

    @classmethod
    def learn(cls, good: Iterable[Pixels], size: tuple[int, int]) -> BlurLimit:
        grains, levels = np.transpose([grain_at(pixels, size) for pixels in good])
        shares, level = grains / np.maximum(levels, 1), float(np.median(levels))
        return cls(level * float(min(USUAL_GRAIN * np.median(shares), LEAST_GRAIN * shares.min())), level)

    @classmethod
    def restore(cls, settings: Mapping[str, Any]) -> BlurLimit:
        return cls(*(stored_number(each, 0, 255) for each in settings.get("blur_limit", ())))

    def blurs(self, pixels: Pixels, size: tuple[int, int]) -> bool:
        if self.grain < NOISE_GRAIN:
            return False
        grain, level = grain_at(pixels, size)
        return grain < self.grain * min(1, level / max(self.level, 1))
