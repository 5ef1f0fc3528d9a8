"""Stored alarms, and the journal of who did what."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from sqlalchemy import Connection, Select, Text, cast, func, insert, select

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.records import Action, Alarm, AlarmEvent, Cause, iso
from roundsman.site.store.database import AnyRow, Store, put
from roundsman.site.store.paging import Page
from roundsman.site.store.tables import alarms, journal


@dataclass(frozen=True)
class Entry:
    """One line of the journal."""

    time: float
    action: str
    who: str | None = None
    note: str | None = None
    alarm_id: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"time": iso(self.time)}


def write_events(connection: Connection, events: Sequence[AlarmEvent], entries: Sequence[Entry]) -> None:
    put(connection, alarms, list({event.alarm.id: vars(event.alarm) for event in events}.values()))
    lines = [Entry(each.time, each.action, each.who, each.note or _told(each), each.alarm.id) for each in events]
    if lines or entries:
        connection.execute(insert(journal), [vars(line) for line in (*lines, *entries)])


def _told(event: AlarmEvent) -> str | None:
    """An alarm that comes back or worsens has a new message, and the journal keeps the earlier ones."""
    return event.alarm.message if event.action in (Action.RAISED, Action.WORSENED) else None


def open_alarms(connection: Connection) -> list[Alarm]:
    return [_alarm(row) for row in connection.execute(select(alarms).where(alarms.c.closed_at.is_(None)))]


def last_alarm_id(connection: Connection) -> int:
    return int(connection.scalar(select(func.max(alarms.c.id))) or 0)


def read_alarm(store: Store, alarm_id: int) -> Alarm:
    with store.read() as connection:
        row = connection.execute(select(alarms).where(alarms.c.id == alarm_id)).first()
    if row is None:
        raise NotFoundError(f"there is no alarm {alarm_id}")
    return _alarm(row)


def read_closed_alarms(
    store: Store,
    point: str | None,
    cause: Cause | None,
    start: float | None,
    end: float | None,
    limit: int,
    cursor: str | None,
) -> Page[Alarm]:
    """Closed ones, the newest first. The times are those of raising."""
    query = select(alarms).where(alarms.c.closed_at.is_not(None))
    if point is not None:
        query = query.where(cast(alarms.c.subjects, Text).contains(json.dumps(point), autoescape=True))
    if cause is not None:
        query = query.where(alarms.c.cause == cause)
    rows, after = _page(store, query, alarms.c.id, alarms.c.raised_at, start, end, limit, cursor)
    found = map(_alarm, rows)
    return Page([alarm for alarm in found if point is None or point in alarm.subjects], after)  # LIKE ignores case


def alarms_during(store: Store, start: float, end: float) -> list[tuple[Alarm, list[Entry]]]:
    """Those that were open at any time in the span, each with all its steps. The first come first."""
    was_open = (alarms.c.raised_at < end) & (alarms.c.closed_at.is_(None) | (alarms.c.closed_at >= start))
    query = select(journal).where(journal.c.alarm_id.in_(select(alarms.c.id).where(was_open))).order_by(journal.c.id)
    steps: dict[int, list[Entry]] = {}
    with store.read() as connection:
        found = [_alarm(row) for row in connection.execute(select(alarms).where(was_open).order_by(alarms.c.id))]
        for row in connection.execute(query):
            steps.setdefault(row.alarm_id, []).append(_entry(row))
    return [(alarm, steps.get(alarm.id, [])) for alarm in found]


def read_journal(
    store: Store,
    *,
    alarm_id: int | None = None,
    start: float | None = None,
    end: float | None = None,
    limit: int = 100,
    cursor: str | None = None,
) -> Page[Entry]:
    """The newest first."""
    query = select(journal) if alarm_id is None else select(journal).where(journal.c.alarm_id == alarm_id)
    rows, after = _page(store, query, journal.c.id, journal.c.time, start, end, limit, cursor)
    return Page([_entry(row) for row in rows], after)


def id_before(cursor: str | None) -> int:
    if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise RoundsmanError("the cursor is not one that was given out")
    return 2**62 if cursor is None else int(cursor)


def _page(
    store: Store,
    query: Select[*tuple[Any, ...]],
    key: Any,
    time: Any,
    start: float | None,
    end: float | None,
    limit: int,
    cursor: str | None,
) -> tuple[Sequence[AnyRow], str | None]:
    query = query.where(key < id_before(cursor)).order_by(key.desc()).limit(limit + 1)
    query = query if start is None else query.where(time >= start)
    with store.read() as connection:
        rows = connection.execute(query if end is None else query.where(time < end)).all()
    return rows[:limit], str(rows[limit - 1].id) if len(rows) > limit else None


def _entry(row: AnyRow) -> Entry:
    return Entry(**{each.name: getattr(row, each.name) for each in fields(Entry)})


def _alarm(row: AnyRow) -> Alarm:
    lists: dict[str, Any] = {name: tuple(getattr(row, name)) for name in ("subjects", "standing", "what")}
    lists["called_with"] = row.called_with and tuple(row.called_with)
    return replace(Alarm(**row._asdict() | lists), cause=Cause(row.cause))
