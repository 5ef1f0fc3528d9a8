"""A classifier that is one trained network, as `teach --method` makes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.frames import Pixels
from roundsman.inspections.classify.model import Classifier
from roundsman.metrics.whitening import Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainedClassifier(Classifier):
    """The network names the class. The heads only say whether the picture is like any that was taught.

    To pass, it must be like a passing class.
    """

    def _decide(
        self, pixels: Pixels, number: int, explain: bool, of_a_tile: bool
    ) -> tuple[int | None, Floats, Floats | None]:
        features, (chances,) = self.network.run(self.views[number].cut(pixels))
        head, passing, column = self.heads[number], self._passing[number], int(chances.argmax())
        like = head.distances(features)[0] <= head.limits
        return column if like[passing | ~passing[column]].any() else None, chances, None

    def self_check(self) -> NDArray[Any]:
        features, (chances,) = self.network.run(self.example)
        distances = [np.sqrt(head.distances(features)[0] / head.limits) for head in self.heads]
        return np.concatenate([*distances, np.log(chances + 1e-4)])
