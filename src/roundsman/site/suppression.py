"""Areas whose alarms are held back for now: by a schedule, by a plant signal, or by a permit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

from roundsman.records import iso
from roundsman.site.judges.judge import Signal
from roundsman.site.settings import DAYS, Settings, Suppression
from roundsman.site.store.alarms import Entry

SIGNAL_GRACE_S = 10.0  # after a start, a signal has this long to arrive before the alarms that it held are let go


@dataclass(frozen=True)
class Suppressed:
    area: str
    by: Literal["schedule", "signal", "permit"]
    reason: str  # a permit's reason, or the name of the section
    until: float  # at the latest
    who: str | None = None
    permit_id: int | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """Its end is no part of this, as that moves when the clock is set."""
        return self.area, self.by, self.reason, self.permit_id

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"until": iso(self.until)}


class Suppressions:
    """`started` and the signals' times are on the monotonic clock, which is `offset_s` behind the wall clock."""

    def __init__(self, permits: Iterable[Suppressed], started: float) -> None:
        self.permits = {permit.permit_id: permit for permit in permits}
        self.current: tuple[Suppressed, ...] = tuple(self.permits.values())
        self._areas = {each.area.casefold() for each in self.current}
        self._started = started
        self._on_since: dict[str, float] = {}

    def covers(self, area: str) -> bool:
        return area.casefold() in self._areas

    def is_settled(self, settings: Settings, monotonic_s: float) -> bool:
        return monotonic_s - self._started > SIGNAL_GRACE_S or not any(
            rule.signal for rule in settings.suppress.values()
        )

    def follow_clock(self, step_s: float) -> None:
        """The wall clock has been set. A permit lasts as long as was asked, so its end moves with the clock."""
        self.permits = {key: replace(permit, until=permit.until + step_s) for key, permit in self.permits.items()}

    def refresh(
        self, settings: Settings, signals: Mapping[str, Signal], now: float, offset_s: float = 0.0
    ) -> list[Entry]:
        """Returns what the journal should say of those that have begun or ended."""
        self.permits = {key: permit for key, permit in self.permits.items() if permit.until > now}
        before, self.current = self.current, (*self.permits.values(), *self._ruled(settings, signals, now, offset_s))
        self._areas = {each.area.casefold() for each in self.current}
        was, is_now = ({each.identity for each in some} for some in (before, self.current))
        begun = [(each, "suppression began") for each in self.current if each.identity not in was]
        ended = [(each, "suppression ended") for each in before if each.identity not in is_now]
        return [
            Entry(now, action, each.who if each in self.current else None, f"{each.area}: {each.by}: {each.reason}")
            for each, action in ended + begun
        ]

    def _ruled(
        self, settings: Settings, signals: Mapping[str, Signal], now: float, offset_s: float
    ) -> Iterator[Suppressed]:
        for name, rule in settings.suppress.items():
            if rule.signal is None:
                if until := _scheduled_end(rule, settings.site.zone, now):
                    yield Suppressed(rule.area.strip(), "schedule", name, until)
            elif (signal := signals.get(rule.signal)) and signal.is_fresh(now - offset_s):
                if not signal.value:
                    self._on_since.pop(name, None)
                elif now < (until := self._on_since.setdefault(name, now - offset_s) + offset_s + rule.longest):
                    yield Suppressed(rule.area.strip(), "signal", name, until)
            else:
                self._on_since.pop(name, None)


def _scheduled_end(rule: Suppression, zone: ZoneInfo, now: float) -> float | None:
    """When the period that holds `now` ends. One may run past midnight."""
    assert rule.start is not None
    assert rule.end is not None
    today = datetime.fromtimestamp(now, zone).date()
    for day in (today, today - timedelta(1)):
        start = datetime.combine(day, rule.start, zone).timestamp()
        end = datetime.combine(day + timedelta(rule.end < rule.start), rule.end, zone).timestamp()
        if DAYS[day.weekday()] in rule.days and start <= now < end:
            return end
    return None
