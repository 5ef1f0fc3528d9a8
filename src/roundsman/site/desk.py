"""What people do with alarms. `who` is their name, for the journal; the caller has checked their role."""

from collections.abc import Collection
from contextlib import nullcontext, suppress
from math import inf

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.limits import MAX_NOTE_LENGTH
from roundsman.records import Alarm, Cause, Judgement, State
from roundsman.settings import SECONDS, format_duration
from roundsman.site import alarms
from roundsman.site.recorder import Recorder
from roundsman.site.settings import suggestion
from roundsman.site.store import Store, StoreError
from roundsman.site.store.alarms import Entry, id_before, read_alarm, read_closed_alarms
from roundsman.site.store.paging import Page
from roundsman.site.store.permits import add_permit, end_permit
from roundsman.site.suppression import Suppressed, Suppressions

LONGEST_QUIET_S = 7 * SECONDS["d"]  # for longer, a point is switched off or put on trial, which shows in its file


class AlarmDesk:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store, self._recorder = store, recorder

    def open(self) -> list[Alarm]:
        """The most urgent first."""
        return sorted(self._recorder.alarms.values(), key=lambda alarm: alarm.urgency)

    def get(self, alarm_id: int) -> Alarm:
        return self._recorder.alarms.get(alarm_id) or read_alarm(self._store, alarm_id)

    def search(
        self,
        states: Collection[State] = tuple(State),
        point: str | None = None,
        cause: Cause | None = None,
        start: float | None = None,
        end: float | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page[Alarm]:
        """The newest first. Open alarms come from memory, so they are listed whatever the state of the database."""
        found = {
            alarm.id: alarm
            for alarm in self._recorder.alarms.values()
            if alarm.state in states and cause in (None, alarm.cause) and point in (None, *alarm.subjects)
            if (start or -inf) <= alarm.raised_at < (inf if end is None else end) and alarm.id < id_before(cursor)
        }
        closed: Page[Alarm] = Page([])
        if State.NORMAL in states:
            with suppress(StoreError) if len(states) > 1 and self._recorder.ledger.problem else nullcontext():
                closed = read_closed_alarms(self._store, point, cause, start, end, limit, cursor)
        found |= {alarm.id: alarm for alarm in closed.items}
        ids = sorted((key for key in found if key >= int(closed.next or 0)), reverse=True)
        return Page([found[key] for key in ids[:limit]], str(ids[limit - 1]) if len(ids) > limit else closed.next)

    def acknowledge(
        self, alarm_id: int, who: str, note: str | None = None, judgement: Judgement | None = None
    ) -> Alarm:
        """With a judgement, this confirms the alarm as real or rejects it as false."""
        note = _checked(note)
        return self._recorder.act(alarm_id, lambda alarm, now: alarms.acknowledge(alarm, now, who, note, judgement))

    def shelve(self, alarm_id: int, who: str, note: str | None, duration_s: float) -> Alarm:
        reason = _reason(note, duration_s)
        return self._recorder.act(alarm_id, lambda alarm, now: alarms.shelve(alarm, now, who, reason, now + duration_s))

    def unshelve(self, alarm_id: int, who: str) -> Alarm:
        return self._recorder.act(alarm_id, lambda alarm, now: alarms.unshelve(alarm, now, who))

    def suppressed(self) -> tuple[Suppressed, ...]:
        return self._recorder.suppressions.current

    def areas(self) -> list[str]:
        return sorted({point.in_area for point in self._recorder.board.plan.settings.points.values()} - {""})

    def permit(self, area: str, who: str, note: str | None, duration_s: float) -> Suppressed:
        """Hold back an area's new alarms for a time."""
        reason = _reason(note, duration_s)
        if (known := next((name for name in self.areas() if name.casefold() == area.strip().casefold()), None)) is None:
            raise NotFoundError(f'no point is in the area "{area}"{suggestion(area, self.areas())}')

        def add(suppressions: Suppressions, now: float) -> Suppressed:
            permit = add_permit(self._store, known, reason, who, now, now + duration_s)
            suppressions.permits[permit.permit_id] = permit
            return permit

        return self._recorder.change_suppressions(add)

    def end_permit(self, permit_id: int, who: str) -> None:
        if (permit := self._recorder.suppressions.permits.get(permit_id)) is None:
            raise NotFoundError(f"no permit {permit_id} is in force")
        end_permit(self._store, permit_id, now := self._recorder.clock.now())
        self._recorder.change_suppressions(lambda each, _: each.permits.pop(permit_id, None))
        self._recorder.note(Entry(now, "permit ended early", who, f"{permit.area}: {permit.reason}"))


def _checked(note: str | None) -> str | None:
    if len(note or "") > MAX_NOTE_LENGTH:
        raise RoundsmanError(f"a note has at most {MAX_NOTE_LENGTH} characters")
    return (note or "").replace("\0", "").encode(errors="replace").decode().strip() or None


def _reason(note: str | None, duration_s: float) -> str:
    if not 0 < duration_s <= LONGEST_QUIET_S:
        raise RoundsmanError(f"alarms can be kept quiet for up to {format_duration(LONGEST_QUIET_S)}")
    if (reason := _checked(note)) is None:
        raise RoundsmanError("give a note that says why")
    return reason
