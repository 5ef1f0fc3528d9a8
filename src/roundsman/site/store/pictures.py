"""Stored pictures: files in `data/pictures`, each with a row."""

import logging
import time as clock
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.result import Verdict
from roundsman.site.pictures import suffix_of
from roundsman.site.store.database import Store
from roundsman.site.store.results import Search
from roundsman.site.store.tables import alarms, pictures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Kept:
    """A picture that is to be stored: a result's frame, or one view of an alarm's evidence."""

    data: bytes
    point: str
    time: float
    view: str = "raw"
    verdict: str | None = None
    result_id: int | None = None
    alarm_id: int | None = None


def write_files(store: Store, kept: Sequence[Kept], *, logs: bool = True) -> tuple[list[dict[str, Any]], list[Kept]]:
    """Returns the rows of those that were written, and those that were not. Their result or alarm is stored anyway."""
    rows, unwritten = [], []
    for each in kept:
        stem = f"alarm-{each.alarm_id}-{int(each.time * 1000)}-{each.view}" if each.alarm_id else f"{each.result_id}"
        path = f"{clock.strftime('%Y-%m-%d', clock.gmtime(each.time))}/{stem}{suffix_of(each.data)}"
        try:
            with replacing(store.pictures / path) as file:
                file.write(each.data)
        except RoundsmanError as error:
            if logs:
                log.error("%s", error)
            unwritten.append(each)
            continue
        row = vars(each) | {"path": path, "bytes": len(each.data)}
        rows.append({column.name: row[column.name] for column in pictures.c})
    return rows, unwritten


def evidence_of(store: Store, alarm_id: int) -> dict[str, Path]:
    """An alarm's latest pictures, by view."""
    query = select(pictures.c.view, pictures.c.path).where(pictures.c.alarm_id == alarm_id).order_by(pictures.c.time)
    with store.read() as connection:
        return {row.view: store.pictures / row.path for row in connection.execute(query)}


def latest_evidence_times(connection: Connection) -> dict[int, float]:
    """Of the open alarms."""
    is_open = pictures.c.alarm_id.in_(select(alarms.c.id).where(alarms.c.closed_at.is_(None)))
    query = select(pictures.c.alarm_id, func.max(pictures.c.time)).where(is_open).group_by(pictures.c.alarm_id)
    return dict(connection.execute(query).all())


def pictures_of(store: Store, result_ids: Sequence[int]) -> dict[int, Path]:
    """The frames that were kept of these results."""
    query = select(pictures.c.result_id, pictures.c.path).where(pictures.c.result_id.in_(result_ids))
    with store.read() as connection:
        return {row.result_id: store.pictures / row.path for row in connection.execute(query)}


def kept_results(store: Store, point: str, verdict: str, limit: int) -> list[tuple[int, Path]]:
    """The latest results of a verdict whose frames were kept."""
    query = select(pictures.c.result_id, pictures.c.path).where(
        pictures.c.point == point, pictures.c.verdict == verdict
    )
    with store.read() as connection:
        rows = connection.execute(query.order_by(pictures.c.time.desc()).limit(limit))
        return [(row.result_id, store.pictures / row.path) for row in rows]


def kept_between(store: Store, search: Search, limit: int) -> list[int]:
    """The latest results of a search's point, times and verdict whose frames were kept."""
    query = select(pictures.c.time, pictures.c.result_id).where(pictures.c.point == search.point)
    query = query.where(pictures.c.time >= search.start, pictures.c.time < search.end)
    query = query.order_by(pictures.c.time.desc()).limit(limit)
    with store.read() as connection:  # a verdict at a time, as the index has them
        verdicts = [search.verdict] if search.verdict else Verdict
        rows = [tuple(row) for each in verdicts for row in connection.execute(query.where(pictures.c.verdict == each))]
    return list(dict.fromkeys(result_id for _, result_id in sorted(rows, reverse=True)))[:limit]


def missing_evidence(store: Store) -> list[int]:
    """The alarms whose evidence has a row and no file."""
    query = select(pictures.c.alarm_id, pictures.c.path).where(pictures.c.alarm_id.is_not(None))
    with store.read() as connection:
        rows = connection.execute(query).all()
    return sorted({row.alarm_id for row in rows if not (store.pictures / row.path).is_file()})


def last_good(store: Store, point: str) -> bytes | None:
    with suppress(RoundsmanError, OSError, IndexError):
        return kept_results(store, point, "pass", 1)[0][1].read_bytes()
    return None
