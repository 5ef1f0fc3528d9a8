"""What a running site tells its API, console and outputs. Times are seconds since 1970."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal

from roundsman.result import Result, Verdict
from roundsman.settings import PRIORITIES, Priority

EMPTY = "the fixture is empty"  # the reason of a result with no part in its frame


def iso(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


@dataclass(frozen=True)
class Record:
    """One result of one point."""

    id: int
    point: str
    time: float  # when its frame came. A file may have been taken long before: see the result's `taken_at`
    result: Result
    model: str | None = None  # the version of the model that judged it
    part_type: str | None = None
    serial: str | None = None  # or batch, or coil number
    counted: bool = True  # False for an empty fixture, and for a camera fault found between parts
    size: tuple[int, int] | None = None  # of the frame

    def to_dict(self) -> dict[str, Any]:
        head = {"id": self.id, "point": self.point, "time": iso(self.time)}
        tail = {name: getattr(self, name) for name in ("model", "part_type", "serial", "counted", "size")}
        return head | self.result.to_dict() | tail


class Quality(StrEnum):
    """Whether a point's latest result may be believed now."""

    GOOD = "good"
    UNKNOWN = "unknown"  # the latest frame could not be judged
    OFFLINE = "offline"  # the camera gives no frame
    STALE = "stale"  # the next result is overdue
    WAITING = "waiting"  # for the first result
    OFF = "off"


@dataclass(frozen=True)
class PointStatus:
    """A point at one moment. Its `verdict` and `value` are unknown and None unless its quality is good."""

    name: str
    kind: str
    camera: str
    location: str
    area: str
    every_s: float | None
    zones: tuple[str, ...]
    part_types: tuple[str, ...]
    quality: Quality
    reason: str | None
    latest: Record | None
    late: bool = False
    held: Held | None = None
    alarms: tuple[Alarm, ...] = ()  # the open ones
    part_type: str | None = None  # what a trigger that names none is taken to mean
    serial: str | None = None
    age_s: float | None = field(default=None, compare=False)  # of the latest result, whatever the wall clock has done

    @property
    def current(self) -> Result | None:
        return self.latest.result if self.latest and self.quality is Quality.GOOD else None

    @property
    def verdict(self) -> Verdict:
        return self.current.verdict if self.current else Verdict.UNKNOWN

    @property
    def value(self) -> float | None:
        return self.current.value if self.current else None

    @property
    def unit(self) -> str | None:
        return self.latest.result.unit if self.latest else None

    @property
    def in_alarm(self) -> bool:
        """Whether an alarm that people are told of stands now."""
        return any(self.name in alarm.standing and not alarm.quiet for alarm in self.alarms)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _POINT_KEYS} | {
            "alarms": [alarm.id for alarm in self.alarms],
            "latest": self.latest.to_dict() if self.latest else None,
        }


class Cause(StrEnum):
    INSPECTION = "inspection"
    CAMERA = "camera"  # results have been unknown for a while
    DRIFT = "drift"  # scores are creeping towards failing
    OUTPUT = "output"
    SYSTEM = "system"

    @property
    def is_of_points(self) -> bool:
        return self not in (Cause.OUTPUT, Cause.SYSTEM)


class State(StrEnum):
    UNACKNOWLEDGED = "unacknowledged"
    ACKNOWLEDGED = "acknowledged"
    RETURNED = "returned"  # cleared before anyone saw it
    SHELVED = "shelved"
    SUPPRESSED = "suppressed"
    TRIAL = "trial"
    NORMAL = "normal"  # closed


Held = Literal["suppressed", "trial"]
Judgement = Literal["confirmed", "rejected"]


@dataclass(frozen=True)
class Alarm:
    id: int
    cause: Cause
    subjects: tuple[str, ...]  # the points, output or part of the system; several when cameras are lost together
    standing: tuple[str, ...]  # those of them whose condition still holds
    location: str
    area: str
    priority: Priority
    message: str
    what: tuple[str, ...]  # each thing that has been wrong; a new one calls the operator again
    since: float  # when the condition began
    raised_at: float
    camera: str | None = None
    value: float | None = None
    unit: str | None = None
    result_id: int | None = None
    cleared_at: float | None = None
    acknowledged_at: float | None = None
    acknowledged_by: str | None = None
    judgement: Judgement | None = None
    note: str | None = None
    shelved_until: float | None = None
    held: Held | None = None
    closed_at: float | None = None
    # While it stands, `message`, `value` and `unit` follow the present reading. These are the three of its last call.
    called_with: tuple[str, float | None, str | None] | None = None

    @property
    def point(self) -> str | None:
        return self.subjects[0] if self.cause.is_of_points else None

    @property
    def active(self) -> bool:
        return bool(self.standing)

    @property
    def quiet(self) -> bool:
        """Whether it is kept from sounding."""
        return self.held is not None or self.shelved_until is not None

    @property
    def state(self) -> State:
        if self.closed_at is not None:
            return State.NORMAL
        if self.quiet:
            return State(self.held or State.SHELVED)
        if not self.active:
            return State.RETURNED
        return State.UNACKNOWLEDGED if self.acknowledged_at is None else State.ACKNOWLEDGED

    @property
    def urgency(self) -> tuple[bool, bool, int, float]:
        """A sort key that puts first what an operator should look at first."""
        return self.quiet, self.acknowledged_at is not None, -PRIORITIES.index(self.priority), -self.raised_at

    @property
    def as_called(self) -> Alarm:
        """With the words and value of its last call, which change only when something happens to it."""
        if self.called_with is None:
            return self
        message, value, unit = self.called_with
        return replace(self, message=message, value=value, unit=unit, called_with=None)

    def to_dict(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in _ALARM_KEYS}
        record["points"] = list(self.subjects) if self.cause.is_of_points else []
        return record | {name: iso(getattr(self, name)) for name in _ALARM_TIMES}


class Action(StrEnum):
    RAISED = "raised"  # also when it comes back, or when its suppression or trial ends while it stands
    WORSENED = "worsened"
    JOINED = "joined"  # by another point of a lost camera, or of cameras lost together
    LEFT = "left"
    CLEARED = "cleared"
    ACKNOWLEDGED = "acknowledged"
    CONFIRMED = "confirmed"
    REJECTED = "rejected"
    SHELVED = "shelved"
    UNSHELVED = "unshelved"


@dataclass(frozen=True)
class AlarmEvent:
    """One step in an alarm's life, with the alarm as it was just after."""

    alarm: Alarm
    action: Action
    time: float
    who: str | None = None
    note: str | None = None

    @property
    def calls(self) -> bool:
        """Whether somebody must now be called to it."""
        sounding = self.action in (Action.RAISED, Action.WORSENED, Action.UNSHELVED)
        return sounding and self.alarm.state is State.UNACKNOWLEDGED

    def to_dict(self) -> dict[str, Any]:
        step = {"action": self.action, "time": iso(self.time), "who": self.who, "note": self.note}
        return step | {"alarm": self.alarm.to_dict()}


_POINT_KEYS = (
    *("name", "kind", "camera", "location", "area", "every_s", "zones", "part_types", "part_type", "serial"),
    *("quality", "verdict", "reason", "value", "unit", "late", "held"),
)
_ALARM_KEYS = (
    *("id", "point", "camera", "location", "area", "state", "cause", "priority", "message", "value", "unit"),
    *("active", "result_id", "acknowledged_by", "judgement", "note", "held"),
)
_ALARM_TIMES = ("raised_at", "cleared_at", "acknowledged_at", "shelved_until", "closed_at")
