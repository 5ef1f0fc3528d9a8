"""What the sections of outputs share: whom each is to tell of what, and how hard it tries."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from roundsman.limits import MAX_WAITING_RESULTS
from roundsman.outputs.connections import (
    Connection,
    Wait,
    check_one_way,
    revealed,
)
from roundsman.records import Alarm, AlarmEvent, Cause, Record
from roundsman.settings import PRIORITIES, AnyCase, Duration, Priority, Section


def _one_or_many(typed: Any) -> Any:
    return [typed] if isinstance(typed, str) else typed


def _checked_topic(topic: str) -> str:
    if not re.fullmatch(r"[^+#$][^+#]{0,200}", topic := topic.strip()) or not topic.isprintable():
        raise ValueError("a topic is up to 200 printable characters, without + or #, and does not begin with $")
    return topic


Many = BeforeValidator(_one_or_many)
Names = Annotated[tuple[str, ...], Many, Field(min_length=1)]
Topic = Annotated[str, AfterValidator(_checked_topic)]  # to a broker, "/a", "a/" and "a" are three topics
TopicRoot = Annotated[str, AfterValidator(lambda root: _checked_topic(root.strip().rstrip("/")))]
Port = Annotated[int, Field(ge=1, le=65535)]
WordOrder = Annotated[Literal["high-first", "low-first"], AnyCase]


class Outlet(Section):
    """What every output has. With both `points` and `areas`, it covers the points that either names."""

    kind: str
    enabled: bool = True
    points: Names | None = None
    """Only these points."""
    areas: Names | None = None
    """Only the points in these areas."""
    min_priority: Priority = "low"
    """Only alarms of this priority or above."""
    causes: Annotated[tuple[Annotated[Cause, AnyCase], ...], Many] = tuple(Cause)
    """Only alarms with these causes."""
    alarm_after: Duration = 60.0
    """How long it may fail before that is an alarm."""
    alarm_priority: Priority = "medium"
    """Of that alarm."""
    retry_every: Wait = 30.0
    """The longest wait between tries."""

    @property
    def target(self) -> str:
        """Where it sends or listens, with no secret in it."""
        raise NotImplementedError

    def at_site(self, site_name: str) -> Self:
        """With the defaults that depend on the site filled in."""
        return self

    def check(self, folder: Path) -> None:
        """Refuse what is wrong with the files and environment variables that it names."""

    def covers(self, point: str, area: str) -> bool:
        if self.points is None and self.areas is None:
            return True
        return point in (self.points or ()) or any(
            area.casefold() == each.strip().casefold() for each in self.areas or ()
        )

    def hears(self, alarm: Alarm, area_of: Callable[[str], str | None]) -> bool:
        """The site's own alarms belong to no area, and go to all. Those on trial or suppressed go to none."""
        if alarm.held or alarm.cause not in self.causes:
            return False
        places: Iterable[tuple[str, str]] = ((name, area_of(name) or alarm.area) for name in alarm.subjects)
        covered = not alarm.cause.is_of_points or any(self.covers(*place) for place in places)
        return covered and PRIORITIES.index(alarm.priority) >= PRIORITIES.index(self.min_priority)

    def follows(self, event: Record | AlarmEvent, area_of: Callable[[str], str | None]) -> bool:
        """Whether the running output must be woken for it."""
        if isinstance(event, AlarmEvent):
            return self.hears(event.alarm, area_of)
        return self.shows_results and self.covers(event.point, area_of(event.point) or "")

    @property
    def shows_results(self) -> bool:
        return self.kind in ("mqtt", "opcua") or (isinstance(self, Reporting) and self.results)


class Sending(Outlet):
    """An output that works through the outbox."""

    def queues(self, event: AlarmEvent, name: str) -> bool:
        """Whether this step of an alarm that it hears goes into the outbox of the output with that name."""
        return True


class Reporting(Sending, Connection):
    results: bool = False
    """Send every result too."""
    backlog: int = Field(100_000, ge=1, le=MAX_WAITING_RESULTS)
    """The most results that may wait; older ones are dropped. Alarms never are."""


class SecretlyAddressed(Section):
    url: SecretStr | None = None
    url_env: str | None = None
    """The environment variable that holds the address, as it often holds a token."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        check_one_way(self, "url")
        if not (self.url or self.url_env):
            raise ValueError("it needs `url` or `url_env`")
        return self

    def address(self) -> str:
        return revealed(self.url, self.url_env) or ""


class Serving(Outlet):
    host: str = Field("127.0.0.1", pattern=r"^[\w.:-]+$")
    """The address to listen on; 0.0.0.0 for every one."""
    port: Port

    @property
    def own_host(self) -> str:
        """Where this machine itself reaches it."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
