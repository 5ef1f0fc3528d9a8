"""The states of alarms, after ISA-18.2. Each step is worked out here as an event, and takes effect with `enter`."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from roundsman.cameras.camera import Fault
from roundsman.errors import RoundsmanError
from roundsman.records import Action, Alarm, AlarmEvent, Cause, Held, Judgement
from roundsman.settings import PRIORITIES
from roundsman.site.latch import Condition, Reading, joined

TOGETHER_S = 60.0  # cameras that fall silent within this time of each other have lost a switch or a supply
MOST_NAMED = 8

_UNSEEN: dict[str, Any] = {"acknowledged_at": None, "acknowledged_by": None, "judgement": None, "note": None}


class Place(NamedTuple):
    camera: str | None = None
    location: str = ""
    area: str = ""
    held: Held | None = None


class AlarmBook:
    """The open alarms: at most one for each subject and cause."""

    def __init__(self, alarms: Iterable[Alarm], last_id: int, place_of: Callable[[Cause, str], Place]) -> None:
        self.open: dict[int, Alarm] = {}
        self._ids: dict[tuple[Cause, str], int] = {}
        self._last_id, self._place_of = last_id, place_of
        self.changes = 0  # goes up whenever `open` does
        for alarm in alarms:
            self.enter(alarm)

    def enter(self, alarm: Alarm) -> None:
        self._last_id, self.changes = max(self._last_id, alarm.id), self.changes + 1
        for subject in self.open.pop(alarm.id).subjects if alarm.id in self.open else ():
            del self._ids[alarm.cause, subject]
        if alarm.closed_at is None:
            self.open[alarm.id] = alarm
            self._ids |= {(alarm.cause, subject): alarm.id for subject in alarm.subjects}

    def of(self, cause: Cause, subject: str) -> Alarm | None:
        return self.open.get(self._ids.get((cause, subject), 0))

    def follow(self, cause: Cause, subject: str, condition: Condition) -> None:
        """Show the present reading. That is no step: it calls nobody, and is stored only with the next step."""
        alarm = self.of(cause, subject)
        if cause is Cause.INSPECTION and alarm and alarm.active and _reading(alarm) != condition.reading:
            self.enter(replace(replace(alarm, **_worded(condition)), called_with=_reading(alarm.as_called)))

    def release(self, cause: Cause, subject: str, condition: Condition, now: float) -> AlarmEvent | None:
        """Comes before `stand`. A camera that fails anew is no part of an old loss, which may be shelved."""
        alarm = self.of(cause, subject)
        if alarm is None or not alarm.active or subject in alarm.standing:
            return None
        if self._is_kin(alarm, self._place_of(cause, subject), condition):
            return None
        back = _listed(sorted({*alarm.subjects} - {*alarm.standing}))
        return AlarmEvent(replace(alarm, subjects=alarm.standing), Action.LEFT, now, note=f"{back} had come back")

    def stand(
        self,
        cause: Cause,
        subject: str,
        condition: Condition,
        now: float,
        result_id: int | None = None,
        companions: Callable[[], Iterable[str]] = tuple,
    ) -> AlarmEvent | None:
        """The condition holds. `companions` gives the points that were lost with this one."""
        alarm = self.of(cause, subject)
        if alarm and subject in alarm.standing and (cause is Cause.CAMERA or set(condition.what) <= set(alarm.what)):
            return None
        place = self._place_of(cause, subject)
        told: dict[str, Any] = _worded(condition) | {"priority": condition.priority, "result_id": result_id}
        told["what"] = joined(alarm.what if alarm else (), condition.what)
        if alarm and alarm.shelved_until is not None:  # it was shelved at its priority, and no graver one
            if PRIORITIES.index(condition.priority) > PRIORITIES.index(alarm.priority):
                told["shelved_until"] = None
            else:
                told["priority"] = alarm.priority
        if alarm and subject in alarm.standing:
            if place.held and not alarm.held:
                return None  # it calls again when the suppression ends, if it is still worse
            return AlarmEvent(replace(alarm, **told | _UNSEEN), Action.WORSENED, now)

        if cause is Cause.CAMERA:
            kin = next(
                (a for a in ([alarm] if alarm else self.open.values()) if self._is_kin(a, place, condition)), None
            )
            if kin:
                priority = max(kin.priority, condition.priority, key=PRIORITIES.index)
                joining = [subject, *self._free_for(kin, companions())]
                return AlarmEvent(self._regrouped(replace(kin, priority=priority), joining), Action.JOINED, now)
        if alarm:
            # One that was told before keeps its `cleared_at` while held, so that it still waits to be seen.
            again: dict[str, Any] = {"held": place.held, "since": condition.since, "what": condition.what}
            again["cleared_at"] = alarm.cleared_at if place.held else None
            alarm = replace(alarm, **told | again | _UNSEEN)
        else:
            where: dict[str, Any] = place._asdict() | {"since": condition.since, "raised_at": now}
            alarm = Alarm(self._last_id + 1, cause, (), (), **told | where)
        others = self._free_for(replace(alarm, held=place.held), companions())
        return AlarmEvent(self._regrouped(alarm, [subject, *others]), Action.RAISED, now)

    def _free_for(self, alarm: Alarm, names: Iterable[str]) -> list[str]:
        """Those that are held back as it is, and have no other alarm of its cause."""
        free = (name for name in names if self._ids.get((alarm.cause, name), alarm.id) == alarm.id)
        return [name for name in free if self._place_of(alarm.cause, name).held == alarm.held]

    def fall(self, cause: Cause, subject: str, now: float, note: str | None = None) -> AlarmEvent | None:
        """The condition does not hold."""
        if (alarm := self.of(cause, subject)) is None or subject not in alarm.standing:
            return None
        return self.leave(alarm, {subject}, now, note)

    def leave(self, alarm: Alarm, subjects: Container[str], now: float, note: str | None = None) -> AlarmEvent:
        alarm = replace(alarm, standing=tuple(name for name in alarm.standing if name not in subjects))
        if alarm.active:
            return AlarmEvent(self._regrouped(alarm, ()), Action.LEFT, now, note=note)
        alarm = alarm.as_called
        if alarm.held and alarm.cleared_at is None:  # nobody was told, so nobody need see it
            return AlarmEvent(replace(alarm, cleared_at=now, closed_at=now), Action.CLEARED, now, note=note)
        return AlarmEvent(_settled(replace(alarm, cleared_at=now, held=None), now), Action.CLEARED, now, note=note)

    def expire(self, now: float) -> Iterator[AlarmEvent]:
        """End the shelvings, suppressions and trials that are over."""
        for alarm in list(self.open.values()):
            if alarm.shelved_until is not None and alarm.shelved_until <= now:
                yield unshelve(alarm, now, None)
            elif alarm.held and not all(self._place_of(alarm.cause, name).held for name in alarm.standing):
                called = replace(alarm, held=None, raised_at=now, cleared_at=None, **_UNSEEN)
                yield AlarmEvent(
                    called, Action.RAISED, now, note=f"it still stands, and is no longer {_HELD[alarm.held]}"
                )

    def follow_clock(self, step_s: float, now: float) -> Iterator[AlarmEvent]:
        """The wall clock has been set. A shelving lasts as long as was asked, so its end moves with the clock."""
        for alarm in list(self.open.values()):
            self.enter(alarm := replace(alarm, since=alarm.since + step_s))
            if alarm.shelved_until is not None:
                moved = replace(alarm, shelved_until=alarm.shelved_until + step_s)
                yield AlarmEvent(moved, Action.SHELVED, now, note="its end has moved with the clock")

    def _is_kin(self, alarm: Alarm, place: Place, condition: Condition) -> bool:
        if alarm.cause is not Cause.CAMERA or not alarm.active or alarm.held != place.held:
            return False
        shared, together = {*alarm.what} & {*condition.what}, abs(alarm.since - condition.since) <= TOGETHER_S
        if together and Fault.UNREACHABLE in shared:
            return True
        # A bad picture may be one point's alone, such as a covered dial. An answer to that covers nothing that follows.
        is_unanswered = alarm.acknowledged_at is None and alarm.shelved_until is None
        is_same_fault = bool(shared - {Fault.UNUSABLE}) or (together and (is_unanswered or bool(shared)))
        return is_same_fault and any(self._place_of(Cause.CAMERA, n).camera == place.camera for n in alarm.standing)

    def _regrouped(self, alarm: Alarm, more: Sequence[str]) -> Alarm:
        subjects, standing = (tuple(dict.fromkeys((*names, *more))) for names in (alarm.subjects, alarm.standing))
        alarm = replace(alarm, subjects=subjects, standing=standing)
        if len(cameras := {self._place_of(alarm.cause, name).camera for name in subjects}) < 2:
            return alarm
        places = [self._place_of(alarm.cause, name) for name in standing]
        away = sorted({str(place.camera) for place in places})
        count = f"{len(cameras)}" if len(away) == len(cameras) else f"{len(away)} of {len(cameras)}"
        areas = sorted({place.area for place in places} - {""})
        return replace(
            alarm,
            message=f"{count} cameras are lost together: {_listed(away)}",
            location=places[0].location if len(away) == 1 else _listed(areas),
            area=areas[0] if len(areas) == 1 else "",
        )


def acknowledge(
    alarm: Alarm, now: float, who: str, note: str | None, judgement: Judgement | None = None
) -> AlarmEvent | None:
    """To confirm or reject an alarm is also to have seen it. Saying the same again changes nothing."""
    if alarm.acknowledged_at is not None and judgement in (None, alarm.judgement) and note in (None, alarm.note):
        return None
    if alarm.acknowledged_at is None:
        alarm = replace(alarm, acknowledged_at=now, acknowledged_by=who)
    alarm = replace(alarm, judgement=judgement or alarm.judgement, note=note or alarm.note)
    return AlarmEvent(_settled(alarm, now), Action(judgement or Action.ACKNOWLEDGED), now, who, note)


def shelve(alarm: Alarm, now: float, who: str, note: str, until: float) -> AlarmEvent:
    if alarm.closed_at is not None:
        raise RoundsmanError(f"alarm {alarm.id} is closed, so there is nothing to shelve")
    return AlarmEvent(replace(alarm, shelved_until=until, note=note), Action.SHELVED, now, who, note)


def unshelve(alarm: Alarm, now: float, who: str | None) -> AlarmEvent:
    """One that still stands calls again; one that has gone meanwhile is closed."""
    if alarm.shelved_until is None:
        raise RoundsmanError(f"alarm {alarm.id} is not shelved")
    changes: dict[str, Any] = {"acknowledged_at": None, "acknowledged_by": None} if alarm.active else {"closed_at": now}
    return AlarmEvent(replace(alarm, shelved_until=None, **changes), Action.UNSHELVED, now, who)


_HELD = {"suppressed": "suppressed", "trial": "on trial"}


def _reading(alarm: Alarm) -> Reading:
    return alarm.message, alarm.value, alarm.unit


def _worded(condition: Condition) -> dict[str, Any]:
    message, value, unit = condition.reading
    return {"message": message, "value": value, "unit": unit, "called_with": None}


def _settled(alarm: Alarm, now: float) -> Alarm:
    """Closed, if it has cleared and been seen. A shelved one stays open, so that it stays quiet if it comes back."""
    done = not alarm.active and alarm.acknowledged_at is not None and alarm.shelved_until is None
    return replace(alarm, closed_at=now) if done and alarm.closed_at is None else alarm


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")
