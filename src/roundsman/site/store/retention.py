"""Deleting what is old, and making room. An open alarm keeps its latest evidence; only `data/pictures` loses files."""

import math
import shutil
from contextlib import suppress
from typing import Any

from sqlalchemy import delete, exists, func, select

from roundsman.site.settings import Storage
from roundsman.site.store.coils import delete_coils
from roundsman.site.store.database import Store
from roundsman.site.store.tables import alarms, journal, permits, pictures, results, summaries, tokens
from roundsman.site.store.trends import HOUR_S, MINUTE_S, last_summarised

PICTURES_AT_ONCE, ROWS_AT_ONCE = 200, 5000  # so that an alarm never waits long for the database
RESERVE, RESERVE_BYTES = "reserve", 2**24
LEAST_FREE_BYTES = 2**26  # below this, only alarms are stored

_IS_ROUTINE = pictures.c.alarm_id.is_(None)
_OPEN = select(alarms.c.id).where(alarms.c.closed_at.is_(None))
_OF_CLOSED_ALARM = pictures.c.alarm_id.is_not(None) & pictures.c.alarm_id.not_in(_OPEN)
_LATER = pictures.alias("later")
# An alarm that nobody closes, and that comes back with each failed part, gets new evidence every time.
_IS_SUPERSEDED = pictures.c.alarm_id.is_not(None) & exists().where(
    _LATER.c.alarm_id == pictures.c.alarm_id, _LATER.c.time > pictures.c.time, _LATER.c.view == pictures.c.view
)


def free_bytes(store: Store) -> int:
    return shutil.disk_usage(store.data).free


def used_bytes(store: Store) -> int:
    with store.read() as connection:
        in_pictures = int(connection.scalar(select(func.sum(pictures.c.bytes))) or 0)
    return in_pictures + store.size_bytes()


def delete_old(store: Store, storage: Storage, now: float) -> None:
    while _delete_pictures(store, _IS_ROUTINE & (pictures.c.time < now - storage.keep_pictures)):
        pass
    while _delete_results(store, results.c.time < now - storage.keep_results):
        pass
    delete_coils(store, now - storage.keep_results)
    before = now - storage.keep_alarms
    with store.read() as connection:
        newest = connection.scalar(select(func.max(alarms.c.id))) or 0  # it stays, so that no number is given twice
    ended = select(alarms.c.id).where(alarms.c.closed_at < before, alarms.c.id < newest)
    while _delete_pictures(store, pictures.c.alarm_id.in_(ended)):
        pass
    with store.write() as connection:
        connection.execute(delete(journal).where(journal.c.alarm_id.in_(ended)))
        connection.execute(delete(journal).where(journal.c.time < before, journal.c.alarm_id.is_(None)))
        connection.execute(delete(alarms).where(alarms.c.id.in_(ended)))
        connection.execute(delete(permits).where(permits.c.end < before))
        connection.execute(delete(tokens).where(tokens.c.expires_at < now))
    _delete_summaries(store, MINUTE_S, now - storage.keep_results)
    _delete_summaries(store, HOUR_S, now - max(storage.keep_alarms, storage.keep_results))
    store.give_back_space()


def make_room(store: Store, storage: Storage) -> str | None:
    """Delete the least valuable first. Returns what is still wrong, if anything.

    Results go only for the quota: they are small, and it may be another program that is filling the disk.
    """
    over = used_bytes(store) - storage.quota

    def short() -> int:
        return max(over, storage.min_free - free_bytes(store))

    for which in (_IS_ROUTINE, _IS_SUPERSEDED):
        while short() > 0 and (freed := _delete_pictures(store, which, short())):
            over -= freed
    # Results are not given up for evidence that takes more room than they do, nor the other way round.
    while over > 0 and store.size_bytes() > storage.quota / 2 and _delete_results(store):
        with store.read() as connection:
            oldest = connection.scalar(select(results.c.time).order_by(results.c.id).limit(1))
        delete_coils(store, math.inf if oldest is None else oldest)
        store.give_back_space()
        over = used_bytes(store) - storage.quota
    while short() > 0 and (freed := _delete_pictures(store, _OF_CLOSED_ALARM, short())):
        over -= freed
    if (free := free_bytes(store)) < storage.min_free:
        return f"the disk has {free / 1e6:,.0f} MB free, and nothing more can be deleted; routine pictures are not kept"
    return "the store is over its quota, and nothing more can be deleted" if over > 0 else None


def keep_reserve(store: Store) -> bool:
    """Hold some of the disk back while there is room, and give it up when there is none. Returns whether there is."""
    path = store.data / RESERVE
    with suppress(OSError):
        if free_bytes(store) < LEAST_FREE_BYTES:
            path.unlink(missing_ok=True)
            return False
        if not path.exists() and free_bytes(store) > LEAST_FREE_BYTES + 2 * RESERVE_BYTES:
            path.write_bytes(bytes(RESERVE_BYTES))
    return True


def _delete_pictures(store: Store, which: Any, enough_bytes: int | None = None) -> int:
    """The oldest go first, files before rows: on a full disk the rows cannot go until the files have."""
    query = select(pictures.c.path, pictures.c.bytes).where(which).order_by(pictures.c.time).limit(PICTURES_AT_ONCE)
    with store.read() as connection:
        rows = connection.execute(query).all()
    gone, freed = [], 0
    for row in rows:
        if enough_bytes is not None and freed >= enough_bytes:
            break
        (store.pictures / row.path).unlink(missing_ok=True)
        gone.append(row.path)
        freed += row.bytes
    if gone:
        with store.write() as connection:
            connection.execute(delete(pictures).where(pictures.c.path.in_(gone)))
    return freed


def _delete_results(store: Store, *which: Any) -> int:
    """Among the oldest, and only those that the summaries hold."""
    with store.write() as connection:
        oldest = select(results.c.id).order_by(results.c.id).limit(ROWS_AT_ONCE).subquery()
        last = min(connection.scalar(select(func.max(oldest.c.id))) or 0, last_summarised(connection))
        return connection.execute(delete(results).where(results.c.id <= last, *which)).rowcount


def _delete_summaries(store: Store, span_s: int, before: float) -> None:
    while True:
        with store.write() as connection:
            old = (summaries.c.span_s == span_s, summaries.c.start < int(before) - span_s)
            if (first := connection.scalar(select(func.min(summaries.c.start)).where(*old))) is None:
                return
            connection.execute(delete(summaries).where(*old, summaries.c.start < first + 60 * span_s))


def delete_strays(store: Store, now: float) -> None:
    """Half-written files, as a kill leaves them, and empty days."""
    for day in store.pictures.glob("????-??-??"):
        with suppress(OSError):
            for file in day.glob(".*.part"):
                if now - file.stat().st_mtime > HOUR_S:
                    file.unlink()
            if now - day.stat().st_mtime > HOUR_S:
                day.rmdir()  # which fails unless it is empty
