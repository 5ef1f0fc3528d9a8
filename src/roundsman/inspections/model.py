"""What every kind of model can do, and one camera's watcher."""

from __future__ import annotations

import os
import time as clock
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones.runtime import blas_on_one_core
from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import Frame, Picture, read_only_frame
from roundsman.geometry import Layout
from roundsman.inspections.modelfile import Contents, Stored, Teaching, write_model_file
from roundsman.result import Result

CHECK_TOLERANCE = 0.1  # 8-bit arithmetic differs a little between processors; a broken graph differs wholly


def unreadable(error: UnreadableError) -> Result:
    return Result.unknown(error.cause, source=error.source, frame=error.frame)


def inspect_picture(picture: Picture, judge: Callable[[Frame], Result], *, bits: int | None = None) -> Result:
    """The one path from bytes to result: decode, judge, and stamp the result with its source and time."""
    try:
        frame = read_only_frame(picture)
    except UnreadableError as error:
        return unreadable(error)
    started = clock.perf_counter()
    with blas_on_one_core:
        result = judge(frame.at_depth(bits))
    elapsed_ms = frame.decode_ms + (clock.perf_counter() - started) * 1000
    return replace(
        result,
        source=frame.source,
        frame=frame.index,
        time_s=frame.time_s,
        taken_at=frame.taken_at,
        elapsed_ms=elapsed_ms,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ABC):
    """A taught model. It never changes and remembers nothing, so threads and cameras may share it."""

    kind: ClassVar[str]
    takes_any_thermal: ClassVar[bool] = False  # whether it can use a thermal frame though taught from none

    layout: Layout
    teaching: Teaching

    def inspect(self, picture: Picture, *, explain: bool = False) -> Result:
        """Inspect a path, bytes, a PIL image or an RGB array. With `explain`, the result carries its evidence."""
        return self.through(lambda frame: self.judge(frame, explain=explain), picture)

    def through(self, judge: Callable[[Frame], Result], picture: Picture) -> Result:
        """Decode a picture as the teaching pictures were, and hand it to `judge` if it is of their sort."""

        def checked(frame: Frame) -> Result:
            if frame.thermal and not (self.teaching.thermal or self.takes_any_thermal):
                return Result.unknown("it holds floating-point temperatures, and the model was taught from pictures")
            return judge(frame)

        return inspect_picture(picture, checked, bits=self.teaching.bits)

    def watch(self, state: Mapping[str, Any] | None = None) -> Watcher:
        """A watcher for one camera, fresh or carrying on from another's `state`."""
        return Watcher(self, state)

    def tiled(self) -> Model:
        """This model, inspecting pictures larger than the taught ones tile by tile."""
        raise RoundsmanError(f"--tile applies to classify models; this one is {self.kind}")

    def with_sensitivity(self, sensitivity: float) -> Model:
        """This model with its thresholds moved: above 1 it fails more, below 1 fewer."""
        raise RoundsmanError(f"--sensitivity applies to anomaly models; this one is {self.kind}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.rmodel` file, whole or not at all."""
        check = np.asarray(self.self_check(), np.float64).ravel()
        write_model_file(Path(path), Stored(self.kind, self.layout, self.teaching, self.contents(), check))

    def agrees_with(self, check: NDArray[np.float64]) -> bool:
        return bool(np.linalg.norm(np.ravel(self.self_check()) - check) <= CHECK_TOLERANCE * np.linalg.norm(check))

    @property
    def summary(self) -> str:
        """What teaching found, and how well it expects the model to do."""
        return "\n".join(self.teaching.summary)

    @property
    def advice(self) -> tuple[str, ...]:
        """What a user should know before relying on this model, in sentences. Mostly there is nothing."""
        return ()

    def __repr__(self) -> str:
        return f"<{self.kind} model taught from {len(self.teaching.digests)} pictures>"

    @abstractmethod
    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        """The verdict on one decoded frame; `inspect` adds the source and the time taken."""

    @abstractmethod
    def self_check(self) -> NDArray[Any]:
        """A few numbers from the scoring path, run on a stored example. Kept on saving and compared on loading."""

    @abstractmethod
    def contents(self) -> Contents:
        """What to store, besides the layout and the teaching record."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: Stored) -> Self:
        """The model that `contents` came from."""


class Watcher:
    """Inspects one camera's frames in order. This one remembers nothing; a kind that needs memory extends it."""

    STATE_VERSION: ClassVar[int] = 1

    def __init__(self, model: Model, state: Mapping[str, Any] | None = None) -> None:
        self.model = model
        if state is not None and state.get("kind") != model.kind:
            raise RoundsmanError(f"the state is of a {state.get('kind')} watcher; this model is {model.kind}")
        if state is not None and state.get("version", 0) > self.STATE_VERSION:
            raise RoundsmanError("the watcher's state was saved by a newer Roundsman")

    def inspect(self, frame: Picture, time: float, *, explain: bool = False) -> Result:
        """Inspect the next frame, taken at `time` seconds on any clock that only goes forward."""
        return self.model.through(lambda decoded: self.judge(decoded, time, explain=explain), frame)

    def judge(self, frame: Frame, time_s: float, *, explain: bool = False) -> Result:
        return self.model.judge(frame, explain=explain)

    @property
    def state(self) -> dict[str, Any]:
        """All that the watcher remembers, fit for JSON."""
        return {"kind": self.model.kind, "version": self.STATE_VERSION}
