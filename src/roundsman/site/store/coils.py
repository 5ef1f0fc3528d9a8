"""Stored coil maps."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

from sqlalchemy import Connection, delete, select, tuple_

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.limits import MAX_PAGE_ITEMS
from roundsman.site.store.database import Store, put
from roundsman.site.store.paging import Page
from roundsman.site.store.tables import coil_marks, coils
from roundsman.site.strip.coil import Coil, CoilChange, Mark, MarkKind

_OF_COIL = [coils.c[each.name] for each in fields(Coil)]
_OF_MARK = [coil_marks.c[each.name] for each in fields(Mark)]


def write_coils(connection: Connection, changes: Sequence[tuple[str, CoilChange]]) -> None:
    """Each change comes with its point's name. Writing the same again does no harm."""
    merged: dict[tuple[str, int], tuple[Coil, int, list[Mark]]] = {}
    for point, change in changes:
        _, first, marks = merged.get((point, change.coil.id), (None, change.first, []))
        marks[change.first - first :] = change.marks
        merged[point, change.coil.id] = change.coil, first, marks
    for (point, number), (coil, first, marks) in merged.items():
        put(connection, coils, [{"point": point, **asdict(coil)}])
        key = {"point": point, "coil": number}
        connection.execute(delete(coil_marks).filter_by(**key).where(coil_marks.c.number >= first))
        put(connection, coil_marks, [key | {"number": at, **asdict(mark)} for at, mark in enumerate(marks, first)])


def read_coils(
    store: Store, point: str, serial: str | None = None, limit: int = 100, cursor: str | None = None
) -> Page[Coil]:
    """The newest first."""
    query = select(*_OF_COIL).filter_by(point=point).order_by(coils.c.id.desc()).limit(limit + 1)
    query = query if serial is None else query.where(coils.c.serial == serial)
    with store.read() as connection:
        rows = connection.execute(query if cursor is None else query.where(coils.c.id < _after(cursor)[1])).all()
    return Page([Coil(*row) for row in rows[:limit]], f"0_{rows[limit - 1].id}" if len(rows) > limit else None)


def read_coil(store: Store, point: str, number: int) -> Coil:
    with store.read() as connection:
        row = connection.execute(select(*_OF_COIL).filter_by(point=point, id=number)).first()
    if row is None:
        raise NotFoundError(f'the point "{point}" has no coil {number}')
    return Coil(*row)


def read_marks(
    store: Store, point: str, coil: int, kind: MarkKind | None = None, limit: int = 100, cursor: str | None = None
) -> Page[Mark]:
    """From the coil's head."""
    order = coil_marks.c.start_m, coil_marks.c.number
    query = select(*_OF_MARK, coil_marks.c.number).filter_by(point=point, coil=coil).order_by(*order).limit(limit + 1)
    query = query if kind is None else query.where(coil_marks.c.kind == kind)
    with store.read() as connection:
        rows = connection.execute(query if cursor is None else query.where(tuple_(*order) > _after(cursor))).all()
    following = f"{rows[limit - 1].start_m!r}_{rows[limit - 1].number}" if len(rows) > limit else None
    return Page([Mark(*row[:-1]) for row in rows[:limit]], following)


def every_mark(store: Store, point: str, coil: int) -> Iterator[Mark]:
    page = read_marks(store, point, coil, limit=MAX_PAGE_ITEMS)
    yield from page.items
    while page.next:
        page = read_marks(store, point, coil, limit=MAX_PAGE_ITEMS, cursor=page.next)
        yield from page.items


def delete_coils(store: Store, before: float) -> None:
    """Whole, and one at a time. A point's latest stays, as more of it may yet come."""
    later = coils.alias()
    followed = select(later.c.id).where(later.c.point == coils.c.point, later.c.id > coils.c.id).exists()
    with store.read() as connection:
        old = connection.execute(select(coils.c.point, coils.c.id).where(coils.c.updated_at < before, followed)).all()
    for point, number in old:
        with store.write() as connection:
            connection.execute(delete(coil_marks).filter_by(point=point, coil=number))
            connection.execute(delete(coils).filter_by(point=point, id=number))


def _after(cursor: str) -> tuple[float, int]:
    place, _, number = cursor.partition("_")
    try:
        return float(place), int(number[:18])
    except ValueError:
        raise RoundsmanError("the cursor is not one that was given out") from None
