"""The taught leak model."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones.runtime import open_network
from roundsman.frames import Frame
from roundsman.geometry import Box
from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.findings import Spot, conclude
from roundsman.inspections.leak.floor import Floor, Look
from roundsman.inspections.leak.puddles import THRESHOLD
from roundsman.inspections.leak.reader import Reader
from roundsman.inspections.leak.view import View
from roundsman.inspections.leak.watcher import LeakWatcher
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import Contents, Stored, stored_box, stored_number, stored_size
from roundsman.limits import MAX_WORKING_SIDE
from roundsman.result import Result
from roundsman.vision.landmarks import Landmarks


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeakModel(Model):
    """`inspect` fails a frame with a puddle in it at once; `watch` waits to see the puddle stay."""

    kind: ClassVar[str] = "leak"
    threshold: ClassVar[float] = THRESHOLD

    floor: Floor
    tolerance: Floats  # how much each block of the floor may change and still count as still

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        sighting = self.floor.sight(frame)
        if isinstance(sighting, str):
            return Result.unknown(sighting)
        spots = [Spot(puddle.mask, puddle.score) for puddle in sighting.puddles]
        return conclude(self.floor, sighting, spots, frame.size, explain=explain)

    def watch(self, state: Mapping[str, Any] | None = None) -> LeakWatcher:
        return LeakWatcher(self, state)

    @cached_property
    def fingerprint(self) -> str:
        """Tells a watcher whether a stored state is about this floor."""
        return hashlib.sha256(self.floor.looks[0].cut.tobytes() + self.floor.view.watched.tobytes()).hexdigest()[:16]

    def self_check(self) -> NDArray[Any]:
        dry = np.ascontiguousarray(self.floor.looks[0].cut[:32, :32])
        stained = dry.copy()
        stained[10:22, 6:26] //= 2
        reader = self.floor.reader
        return np.asarray(reader.head.T @ reader.inputs(reader.read(stained, dry))[:, ::17])

    def contents(self) -> Contents:
        view, looks, reader = self.floor.view, self.floor.looks, self.floor.reader
        arrays: dict[str, NDArray[Any]] = {
            "cuts": np.stack([look.cut for look in looks]),
            "overviews": np.stack([look.landmarks.taught for look in looks]),
            "head": reader.head,
            "liquids": reader.liquids,
            "tolerance": self.tolerance,
        }
        if self.floor.stains is not None:
            arrays["stains"] = self.floor.stains
        settings = {"size": view.size, "box": view.box, "dimmest": self.floor.dimmest}
        return Contents(settings, arrays, {"floor": reader.network.graph})

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        settings, arrays = stored.contents.settings, stored.contents.arrays
        size, box, cuts = stored_size(settings["size"]), stored_box(settings["box"]), arrays["cuts"]
        view = View(stored.layout, size, box, stored_size(cuts.shape[2:0:-1], MAX_WORKING_SIDE**2))
        if box.within(Box(0, 0, *size)) != box or not view.watched.any():
            raise ValueError("its floor lies outside its picture")
        looks = tuple(Look(cut, Landmarks(seen)) for cut, seen in zip(cuts, arrays["overviews"], strict=True))
        reader = Reader(open_network(stored.contents.graphs["floor"]), arrays["head"], arrays["liquids"])
        stains = arrays["stains"].reshape(view.watched.shape) if "stains" in arrays else None
        floor = Floor(view, looks, reader, stains, stored_number(settings.get("dimmest", 0), 0))
        return cls(layout=stored.layout, teaching=stored.teaching, floor=floor, tolerance=arrays["tolerance"])
