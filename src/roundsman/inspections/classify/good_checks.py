"""The checks that each view must pass before a classifier passes it, and how they are taught."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import STRONG, Network, open_network
from roundsman.datasets.splits import assign_folds
from roundsman.frames import Pixels
from roundsman.geometry import Layout
from roundsman.inspections.classify.good_check import FOLDS, GoodCheck, Seen
from roundsman.inspections.classify.head import Indices
from roundsman.inspections.classify.views import View
from roundsman.metrics.whitening import Floats
from roundsman.progress import in_parallel, track

LEAST_GOOD, MOST_GOOD = 4, 200
SECOND_SIDE = 168


@dataclass(frozen=True, eq=False)
class GoodChecks:
    """MobileNetV3 takes some untaught textures for good ones, so DINOv2 gives a second opinion on its passes.

    A strip's tiles go without that, as it would make them eight times as slow.
    """

    first: tuple[GoodCheck, ...] = ()  # for each view, on the classifier's own backbone
    second: tuple[GoodCheck, ...] = ()
    second_views: tuple[View, ...] = ()
    second_network: Network | None = None

    @classmethod
    def learn(
        cls,
        good: Iterable[Pixels],
        groups: Indices,
        network: Network,
        views: Sequence[View],
        second_views: Sequence[View],
        seed: int,
    ) -> tuple[GoodChecks, NDArray[np.bool_]]:
        """Also gives the good pictures that are refused when left out. `groups` are left out as one."""
        folds = assign_folds(np.zeros(len(groups), np.intp), groups, FOLDS, seed)
        if len(groups) - np.bincount(folds, minlength=1).max() < LEAST_GOOD - 1:
            return cls(), np.zeros(len(groups), np.bool_)
        strong = STRONG.open() if second_views else None
        looks = [(network, view) for view in views] + [(strong, view) for view in second_views if strong]
        seen = in_parallel(lambda pixels: [_seen(*look, pixels) for look in looks], good)
        by_look = zip(*track(seen, "Learning good parts", len(groups)), strict=True)
        checks, refused = zip(*(GoodCheck.learn(each, folds, len(views), seed) for each in by_look), strict=True)
        return cls(checks[: len(views)], checks[len(views) :], tuple(second_views), strong), np.any(refused, axis=0)

    def objection(
        self, pixels: Pixels, number: int, shown: Pixels, outputs: Sequence[Floats], *, of_a_tile: bool
    ) -> Floats | None:
        """As `GoodCheck.objection`, for the view of that number, which gave `shown` and the backbone's `outputs`."""
        if not self.first:
            return None
        heat = self.first[number].objection(Seen.of(shown, outputs), of_a_tile=of_a_tile)
        if heat is not None or of_a_tile or not self.second_network:
            return heat
        return self.second[number].objection(_seen(self.second_network, self.second_views[number], pixels))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        named = (("check", self.first), ("second_check", self.second))
        each = (check.to_arrays(f"{name}{number}") for name, checks in named for number, check in enumerate(checks))
        return {key: array for arrays in each for key, array in arrays.items()}

    @property
    def graphs(self) -> dict[str, bytes]:
        return {"second": self.second_network.graph} if self.second_network else {}

    @classmethod
    def restore(
        cls, arrays: Mapping[str, NDArray[Any]], graphs: Mapping[str, bytes], layout: Layout, size: tuple[int, int]
    ) -> GoodChecks:
        views = second_views_of(layout, size)
        first, second = (
            tuple(check for n in range(len(views)) if (check := GoodCheck.from_arrays(arrays, f"{name}{n}")))
            for name in ("check", "second_check")
        )
        if {len(first), len(second)} - {0, len(views)}:
            raise ValueError("some zones have no check")
        return cls(first, second, views, open_network(graphs["second"])) if second else cls(first)


def second_views_of(layout: Layout, size: tuple[int, int]) -> tuple[View, ...]:
    return View.all_of(layout, size, SECOND_SIDE, STRONG.stride)


def _seen(network: Network, view: View, pixels: Pixels) -> Seen:
    shown = view.cut(pixels)
    return Seen.of(shown, network.run(shown))
