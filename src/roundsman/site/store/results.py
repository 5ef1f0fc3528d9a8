"""Stored results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select, tuple_

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.limits import MAX_PAGE_ITEMS
from roundsman.records import Record, iso
from roundsman.result import Result, Verdict
from roundsman.site.store.database import AnyRow, Store, insert_into
from roundsman.site.store.paging import Page
from roundsman.site.store.tables import results

_OWN = ("id", "point", "time", "model", "part_type", "serial", "counted")
_OF_RESULT = ("verdict", "reason", "label", "score", "value", "unit", "ambient_c", "source", "frame", "elapsed_ms")


@dataclass(frozen=True)
class Search:
    """Needs a point or a serial. `start` is included and `end` is not."""

    point: str | None = None
    start: float | None = None
    end: float | None = None
    verdict: Verdict | None = None
    serial: str | None = None
    part_type: str | None = None


def write_results(connection: Connection, records: Sequence[Record]) -> None:
    if records:  # a commit whose answer was lost is tried again
        connection.execute(insert_into(connection, results).on_conflict_do_nothing(), [_row(r) for r in records])


def read_results(store: Store, search: Search, limit: int = 100, cursor: str | None = None) -> Page[Record]:
    """The newest first."""
    query = select(results).order_by(results.c.time.desc(), results.c.id.desc()).limit(limit + 1)
    for name in ("point", "verdict", "serial", "part_type"):
        if (wanted := getattr(search, name)) is not None:
            # A serial picks far fewer rows than the rest, so their indexes are kept out of the choice.
            column = results.c[name].concat("") if search.serial and name != "serial" else results.c[name]
            query = query.where(column == wanted)
    if search.start is not None:
        query = query.where(results.c.time >= search.start)
    if cursor is not None:
        query = query.where(tuple_(results.c.time, results.c.id) < _after(cursor))
    elif search.end is not None:
        query = query.where(results.c.time < search.end)
    with store.read() as connection:
        records = [to_record(row) for row in connection.execute(query)]
    last = records[limit - 1] if len(records) > limit else None
    return Page(records[:limit], f"{last.time!r}_{last.id}" if last else None)


def latest_unit(store: Store, point: str, end: float | None = None) -> str | None:
    """Of the latest result that has a verdict: an unknown one has no unit."""
    searches = (Search(point, None, end, verdict) for verdict in (Verdict.PASS, Verdict.FAIL))
    judged = [record for search in searches for record in read_results(store, search, 1).items if record.result.unit]
    return max(judged, key=lambda record: record.time).result.unit if judged else None


def latest_outcomes(store: Store, point: str, limit: int) -> list[tuple[str, float | None]]:
    """The verdicts and values of the latest counted results, the oldest first."""
    query = select(results.c.verdict, results.c.value, results.c.counted).where(results.c.point == point)
    with store.read() as connection:
        rows = connection.execute(query.order_by(results.c.time.desc(), results.c.id.desc()).limit(limit)).all()
    return [(row.verdict, row.value) for row in reversed(rows) if row.counted]


def every_result(store: Store, search: Search) -> Iterator[Record]:
    """The newest first, without holding the database."""
    page = read_results(store, search, MAX_PAGE_ITEMS)
    yield from page.items
    while page.next:
        page = read_results(store, search, MAX_PAGE_ITEMS, page.next)
        yield from page.items


def read_result(store: Store, result_id: int) -> Record:
    with store.read() as connection:
        row = connection.execute(select(results).where(results.c.id == result_id)).first()
    if row is None:
        raise NotFoundError(f"there is no result {result_id}")
    return to_record(row)


def to_record(row: AnyRow) -> Record:
    cells = row._asdict()
    cells["taken_at"] = iso(row.taken_at)
    size = (row.width, row.height) if row.width else None
    return Record(result=Result.from_dict(cells), size=size, **{name: cells[name] for name in _OWN})


def _row(record: Record) -> dict[str, Any]:
    plain, (width, height) = record.result.to_dict(), record.size or (None, None)
    row = {name: getattr(record, name) for name in _OWN} | {name: plain.get(name) for name in _OF_RESULT}
    row["source"] = record.result.source.encode("utf-8", "backslashreplace").decode()  # a file's name may be any bytes
    row["taken_at"] = record.result.taken_at and record.result.taken_at.timestamp()
    return row | {"findings": plain["findings"] or None, "zones": plain.get("zones"), "width": width, "height": height}


def _after(cursor: str) -> Any:
    time, _, last_id = cursor.partition("_")
    try:
        return tuple_(float(time), int(last_id[:18]))
    except ValueError:
        raise RoundsmanError("the cursor is not one that was given out") from None
