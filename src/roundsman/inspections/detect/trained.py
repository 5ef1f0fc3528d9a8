"""A detector that is one trained network, as `teach --method` makes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Pixels
from roundsman.frames.frame import to_rgb
from roundsman.inspections.detect.decoding import Cells
from roundsman.inspections.detect.framing import FixedFraming, Framing
from roundsman.inspections.detect.model import Detector


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainedDetector(Detector):
    """Its `head` is the whole network, from pixels to each candidate's scores and box."""

    framing_class: ClassVar[type[Framing]] = FixedFraming

    def _outputs(self, window: Pixels) -> list[NDArray[Any]]:
        return self.head.run(np.ascontiguousarray(to_rgb(window))[None])

    def _cells(self, window: Pixels) -> Cells:
        (scores,), (boxes,) = self._outputs(window)
        return scores, boxes

    def self_check(self) -> NDArray[Any]:
        (scores,), (boxes,) = self._outputs(self.example)
        logs = np.log(scores + 1e-6)
        return np.concatenate([logs.mean(axis=0), logs.max(axis=0), np.log(boxes[:, 2:] - boxes[:, :2]).mean(axis=0)])
