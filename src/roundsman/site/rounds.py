"""What passes between a site and its cameras' watchers, which may be on other machines."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from roundsman.cameras.camera import Fault
from roundsman.clock import Clock
from roundsman.inspections.model import Model
from roundsman.records import Cause, Record
from roundsman.site.judges.judge import Signal
from roundsman.site.latch import Condition
from roundsman.site.machines import Fleet
from roundsman.site.plans import CameraPlan
from roundsman.site.strip.coil import CoilChange

if TYPE_CHECKING:
    from roundsman.site.watcher import CameraWatcher

Answer = TypeVar("Answer")
View = Literal["raw", "drawn", "marked", "good"]
MemoryKey = tuple[str, str]  # its owner, and which part of the owner's memory it is

SET_UP_ANEW = "the camera is being set up anew"
CHECK_EVERY_S = 10.0  # a point that waits for triggers or files has its camera checked, and reports, this often


def shifted(signal: Signal, by_s: float) -> Signal:
    """Machines share no clock, so a signal travels with its time counted from the moment of sending."""
    return signal._replace(time=signal.time + by_s)


def of_point(name: str) -> str:
    return f"point/{name}"


def of_camera(name: str) -> str:
    return f"camera/{name}"


class Workpiece(NamedTuple):
    """What is passing the camera."""

    part_type: str | None = None
    serial: str | None = None


@dataclass(frozen=True)
class Trigger:
    ticket: int
    points: tuple[str, ...]
    workpiece: Workpiece
    data: bytes | None = None  # a posted picture
    name: str = ""
    taken_at: datetime | None = None  # as whoever posted it says


@dataclass(frozen=True)
class Report:
    """One point's word. With no record, it says only that the watcher is alive and its camera sound."""

    point: str
    record: Record | None  # its id is given by the site
    conditions: Mapping[Cause, Condition]  # all that stand now, so that a lost report loses no alarm
    fault: Fault | None = None
    late: bool = False
    picture: bytes | None = None  # the frame, to keep with the result
    evidence: Mapping[View, bytes] = field(default_factory=dict)  # when a condition has just risen
    coils: tuple[CoilChange, ...] = ()


@dataclass(frozen=True)
class Round:
    """All that came of one frame. It is stored whole or not at all."""

    camera: str
    epoch: int
    reports: tuple[Report, ...]
    memory: Mapping[MemoryKey, Any] = field(default_factory=dict)  # what changed; None forgets
    ticket: int | None = None
    urgent: bool = False
    missed: int = 0  # rounds passed over since the last, for lack of time
    lag_s: float = 0.0  # from when it was due
    age_s: float = 0.0  # of its frame, from when that came


@dataclass(frozen=True)
class Orders:
    """What a watcher starts from. Rounds that carry an earlier `epoch` are dropped."""

    plan: CameraPlan
    epoch: int
    memory: Mapping[str, Mapping[str, Any]]  # by owner
    signals: Mapping[str, Signal]  # each with its time counted from now


class Link(Protocol):
    """The site, as a watcher sees it."""

    @property
    def clock(self) -> Clock:
        """Of the watcher's machine."""

    def check_in(self, camera: str) -> Orders: ...

    def model(self, version: str) -> Model: ...

    def send(self, round_: Round) -> None:
        """Waits while the site is too far behind."""


class Crew(Protocol):
    """The watchers, as a site sees them."""

    def start(self, plan: CameraPlan) -> None:
        """Start a camera's watcher, in place of any that it has."""

    def stop(self, camera: str) -> None: ...

    def ask(self, camera: str, call: Callable[[CameraWatcher], Answer], *, slow: bool = False) -> Future[Answer]:
        """Run a call, which can be pickled, where the camera's watcher is. All but `slow` ones run in order."""

    def fleet(self) -> Fleet: ...

    def close(self) -> None: ...
