"""How one point turns its frames into results."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roundsman.cameras.camera import Shot
from roundsman.frames import Frame
from roundsman.geometry import Layout
from roundsman.inspections.model import Model
from roundsman.result import Evidence, Result
from roundsman.site.strip.coil import CoilChange

Models = Mapping[str | None, tuple[str, Model]]  # each with its version, by part type


class Signal(NamedTuple):
    value: float
    time: float
    max_age_s: float

    def is_fresh(self, now: float) -> bool:
        return now - self.time <= self.max_age_s


@dataclass(frozen=True)
class Occasion:
    """What is known of a frame besides its pixels."""

    shot: Shot
    part_type: str | None = None
    serial: str | None = None
    signals: Mapping[str, Signal] = field(default_factory=dict)


@dataclass(frozen=True)
class Judged:
    result: Result
    model: str | None = None  # its version
    counted: bool = True  # as a part, in the yield
    excused: bool = False  # unknown for a reason that needs no repair, such as no load or an empty fixture
    serial: str | None = None  # if the judge knows better than the occasion


class Judge(ABC):
    """Made from a point's settings, its models and an earlier judge's `state`; refuses what does not fit together."""

    kind: str
    zones: tuple[str, ...]
    has_values: bool = False
    grades: tuple[str, ...] = ()  # that its findings may have, the worst last
    fails_by_request: bool = False  # whether a failed verdict comes from limits that the user set
    own_view_check: bool = False  # whether it knows the taught view, and says so itself when the camera moves

    @abstractmethod
    def judge(self, frame: Frame, occasion: Occasion) -> Judged: ...

    @abstractmethod
    def explain(self, frame: Frame, occasion: Occasion) -> Evidence | None:
        """What to draw for a frame that was judged. It changes nothing, and any thread may call it."""

    @abstractmethod
    def layout(self, part_type: str | None) -> Layout: ...

    def pass_over(self, occasion: Occasion, frame: Frame | None, reason: str) -> Judged:
        """A shot came that cannot be judged."""
        return Judged(Result.unknown(reason))

    def interrupt(self) -> None:  # noqa: B027 - only a strip moves on meanwhile
        """The camera is away."""

    def take_coil_changes(self) -> tuple[CoilChange, ...]:
        return ()

    def model_for(self, part_type: str | None) -> Model | None:
        return None

    @property
    def state(self) -> Any:
        """What must survive a restart, fit for JSON. It is stored whenever it differs."""
        return None
