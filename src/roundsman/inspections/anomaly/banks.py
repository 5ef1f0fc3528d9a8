"""All that a model remembers of good parts, and how far a picture lies from each memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.geometry import Box
from roundsman.inspections.anomaly.colour import Palette
from roundsman.inspections.anomaly.framing import Framing, Mask, Placement
from roundsman.inspections.anomaly.patches import Patches
from roundsman.inspections.anomaly.place_bank import PlaceBank
from roundsman.inspections.anomaly.specks import SpeckLevels
from roundsman.inspections.memory_bank import MemoryBank, lengths
from roundsman.metrics.whitening import Floats
from roundsman.progress import side_by_side

STORED_AS = ("bank", "structure", "texture", "palette", "specks")  # each of the banks, in a model file


class Source(StrEnum):
    """What a map of distances comes from."""

    STRUCTURE = "structure"  # DINOv2's patches, against good ones anywhere
    PLACES = "places"  # the same, against good ones at that place
    TEXTURE = "texture"  # MobileNetV3's patches, in the window
    BACKDROP = "backdrop"  # the same, outside it
    WHOLE = "whole"  # the mean of those of DINOv2, which an absent or halved part changes though no patch is strange
    SPECKS = "specks"
    COLOUR = "colour"  # a shade that good parts lack
    PAINT = "paint"  # the same map, over a wide area, where a lesser difference stands out
    MISPLACED_COLOUR = "misplaced colour"  # one that they lack at that place


Maps = dict[Source, Floats]


@dataclass(frozen=True, eq=False)
class Distances:
    maps: Maps  # rows x columns of the whole picture; 0 where a bank does not look
    residuals: Floats  # of the window: rows x columns x channels. Their directions tell one flaw from another
    window: Box
    zones: list[Mask]

    @cached_property
    def watched(self) -> Mask:
        """The patches that lie in both a zone and the window."""
        watched = np.zeros_like(self.zones[0])
        watched[self.window.slices] = np.any(self.zones, axis=0)[self.window.slices]
        return watched


@dataclass(frozen=True, eq=False)
class Banks:
    """Parts that cannot be aligned have no `places`. A model of format 1 has nothing else."""

    places: PlaceBank | None
    structure: MemoryBank | None
    texture: MemoryBank | None
    palette: Palette | None
    specks: SpeckLevels | None
    whole: Floats | None  # the mean features of varied parts

    @classmethod
    def learn(cls, good: Sequence[Patches], framing: Framing, seed: int) -> Banks:
        aligned = framing.aligns

        def places() -> PlaceBank | None:
            return PlaceBank.learn(np.array([each.structure for each in good])) if aligned else None

        def structure() -> MemoryBank:
            return MemoryBank.learn(np.concatenate([_watched(e.structure[-1], e.zones, e.window) for e in good]), seed)

        def texture() -> MemoryBank:
            return MemoryBank.learn(np.concatenate([_watched(each.texture, each.zones) for each in good]), seed)

        palette = partial(Palette.learn, [e.colours for e in good], [e.zones for e in good], aligned=aligned)
        specks = partial(SpeckLevels.learn, [each.detail for each in good])
        jobs: list[Callable[[], Any]] = [places, structure, texture, palette, specks]
        whole = np.mean([_mean(each) for each in good], axis=0) if framing.placement is Placement.VARIED else None
        return cls(*side_by_side([*jobs, lambda: whole]))

    def measure(self, patches: Patches) -> Distances:
        (rows, columns), inside = patches.zones[0].shape, patches.window.slices
        residuals: dict[Source, Floats] = {}

        def in_window(distances: NDArray[Any]) -> Floats:
            whole = np.zeros((rows, columns), np.float32)
            whole[inside] = distances
            return whole

        def structure(bank: MemoryBank) -> Maps:
            residuals[Source.STRUCTURE] = bank.residuals(patches.structure[-1])
            maps = {Source.STRUCTURE: in_window(lengths(residuals[Source.STRUCTURE]))}
            if self.whole is not None:
                maps[Source.WHOLE] = in_window(lengths((_mean(patches) - self.whole) @ bank.whitening))
            return maps

        def places(bank: PlaceBank) -> Maps:
            layers = bank.residuals(patches.structure)
            residuals[Source.PLACES] = np.concatenate(list(layers), axis=-1)
            return {Source.PLACES: in_window(lengths(layers).mean(axis=0))}

        def texture(bank: MemoryBank) -> Maps:
            whole = cv2.resize(lengths(bank.residuals(patches.texture)), (columns, rows))
            on_part = in_window(whole[inside])
            backdrop = {Source.BACKDROP: whole - on_part} if patches.window.area < rows * columns else {}
            return {Source.TEXTURE: on_part, **backdrop}

        def specks(levels: SpeckLevels) -> Maps:
            return {Source.SPECKS: in_window(levels.excess(patches.detail)[inside])}

        def colours(palette: Palette) -> Maps:
            strange, misplaced = palette.distances(patches.colours, patches.zones)
            maps = {Source.COLOUR: strange, Source.PAINT: strange}
            return maps if misplaced is None else maps | {Source.MISPLACED_COLOUR: misplaced}

        jobs: list[tuple[Callable[[Any], Maps], Any]] = [
            (structure, self.structure),
            (places, self.places),
            (texture, self.texture),
            (colours, self.palette),
            (specks, self.specks),
        ]
        found = side_by_side([partial(job, bank) for job, bank in jobs if bank])
        maps = {source: distances for each in found for source, distances in each.items()}
        naming = residuals[Source.PLACES if self.places else Source.STRUCTURE]
        return Distances(maps, naming, patches.window, patches.zones)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {} if self.whole is None else {"whole": self.whole}
        for name, bank in zip(
            STORED_AS, (self.places, self.structure, self.texture, self.palette, self.specks), strict=True
        ):
            arrays |= bank.to_arrays(name) if bank else {}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Banks:
        places, structure, texture, palette, specks = STORED_AS
        return cls(
            PlaceBank.from_arrays(arrays, places),
            MemoryBank.from_arrays(arrays, structure),
            MemoryBank.from_arrays(arrays, texture),
            Palette.from_arrays(arrays, palette),
            SpeckLevels.from_arrays(arrays, specks),
            arrays.get("whole"),
        )


def _mean(patches: Patches) -> Floats:
    return np.asarray(_watched(patches.structure[-1], patches.zones, patches.window).mean(axis=0, dtype=np.float32))


def _watched(features: Any, zones: Sequence[Mask], window: Box | None = None) -> NDArray[Any]:
    """The features of the patches that lie in a zone, as patches x channels; never none."""
    watched = np.any(zones, axis=0)[window.slices if window else ...].astype(np.float32)
    cover = cv2.resize(watched, features.shape[1::-1], interpolation=cv2.INTER_AREA)
    return np.asarray(features[(cover > 0) | (cover.max() == 0)])
