"""Deleting what is old, and making room. An open alarm keeps its latest evidence; only `data/pictures` loses files."""

import logging
import math
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, exists, func, select

from roundsman.files import discard_abandoned
from roundsman.settings import SECONDS
from roundsman.site.settings import Storage
from roundsman.site.store.aging import AgeClock
from roundsman.site.store.alarms import Entry, write_events
from roundsman.site.store.coils import delete_coils
from roundsman.site.store.database import RESERVE, AnyRow, Store
from roundsman.site.store.spill import SpillFile
from roundsman.site.store.tables import alarms, journal, permits, pictures, results, summaries, tokens
from roundsman.site.store.trends import HOUR_S, MINUTE_S, last_summarised

log = logging.getLogger(__name__)

PICTURES_AT_ONCE, ROWS_AT_ONCE = 200, 5000  # so that an alarm never waits long for the database
KEEP_EXPIRED_TOKENS_S = 30 * SECONDS["d"]  # they let nobody in, unless it was the clock that was wrong
RESERVE_BYTES = 2**24
LEAST_FREE_BYTES = 2**26  # below this, only alarms are stored

_IS_ROUTINE = pictures.c.alarm_id.is_(None)
_OPEN = select(alarms.c.id).where(alarms.c.closed_at.is_(None))
_OF_CLOSED_ALARM = pictures.c.alarm_id.is_not(None) & pictures.c.alarm_id.not_in(_OPEN)
_LATER = pictures.alias("later")
# An alarm that nobody closes, and that comes back with each failed part, gets new evidence every time.
_IS_SUPERSEDED = pictures.c.alarm_id.is_not(None) & exists().where(
    _LATER.c.alarm_id == pictures.c.alarm_id, _LATER.c.time > pictures.c.time, _LATER.c.view == pictures.c.view
)


@dataclass
class Deleted:
    """What went before its time, to make room. Evidence is not counted here: it is in the journal at once."""

    pictures_for_quota: int = 0
    pictures_for_min_free: int = 0
    results: int = 0

    def __str__(self) -> str:
        counts = {
            f"{self.pictures_for_quota} routine pictures, for the quota": self.pictures_for_quota,
            f"{self.pictures_for_min_free} routine pictures, for min_free": self.pictures_for_min_free,
            f"{self.results} results, for the quota": self.results,
        }
        return "; ".join(words for words, count in counts.items() if count)


def free_bytes(store: Store) -> int:
    return shutil.disk_usage(store.data).free


def used_bytes(store: Store) -> int:
    with store.read() as connection:
        in_pictures = int(connection.scalar(select(func.sum(pictures.c.bytes))) or 0)
    return in_pictures + store.size_bytes()


def delete_old(store: Store, storage: Storage, ages: AgeClock) -> None:
    while _delete_pictures(store, _IS_ROUTINE & (pictures.c.time < ages.cutoff(storage.keep_pictures))):
        pass
    results_before, before = ages.cutoff(storage.keep_results), ages.cutoff(storage.keep_alarms)
    while _delete_results(store, results_before, ages.seen):
        pass
    delete_coils(store, results_before)
    with store.read() as connection:
        newest = connection.scalar(select(func.max(alarms.c.id))) or 0  # it stays, so that no number is given twice
    ended = select(alarms.c.id).where(alarms.c.closed_at < before, alarms.c.id < newest)
    while _delete_pictures(store, pictures.c.alarm_id.in_(ended)):
        pass
    with store.write() as connection:
        connection.execute(delete(journal).where(journal.c.alarm_id.in_(ended)))
        connection.execute(delete(journal).where(journal.c.time < before, journal.c.alarm_id.is_(None)))
        count = connection.execute(delete(alarms).where(alarms.c.id.in_(ended))).rowcount
        connection.execute(delete(permits).where(permits.c.end < before))
        connection.execute(delete(tokens).where(tokens.c.expires_at < ages.cutoff(KEEP_EXPIRED_TOKENS_S)))
    if count:
        log.info("Deleted %d closed alarms that were older than keep_alarms, with their evidence", count)
    _delete_summaries(store, MINUTE_S, results_before)
    _delete_summaries(store, HOUR_S, min(before, results_before))
    store.give_back_space()


def make_room(store: Store, storage: Storage, deleted: Deleted, now: float) -> str | None:
    """Delete the least valuable first, and add that to `deleted`. Returns what is still wrong, if anything.

    Only routine pictures go for `min_free`: it may be another program that is filling the disk, and only for a moment.
    """
    over = used_bytes(store) - storage.quota
    while over > 0 and (gone := _delete_pictures(store, _IS_ROUTINE, over)):
        over, deleted.pictures_for_quota = over - _bytes(gone), deleted.pictures_for_quota + len(gone)
    while (short := storage.min_free - free_bytes(store)) > 0 and (gone := _delete_pictures(store, _IS_ROUTINE, short)):
        over, deleted.pictures_for_min_free = over - _bytes(gone), deleted.pictures_for_min_free + len(gone)
    over = _delete_evidence(store, _IS_SUPERSEDED, "earlier pictures", over, now)
    # Results are not given up for evidence that takes more room than they do, nor the other way round.
    while over > 0 and store.size_bytes() > storage.quota / 2 and (count := _delete_results(store)):
        deleted.results += count
        with store.read() as connection:
            oldest = connection.scalar(select(results.c.time).order_by(results.c.id).limit(1))
        delete_coils(store, math.inf if oldest is None else min(oldest, now))
        store.give_back_space()
        over = used_bytes(store) - storage.quota
    over = _delete_evidence(store, _OF_CLOSED_ALARM, "the pictures", over, now)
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
            SpillFile(store.data).allocate()
    return True


def _delete_evidence(store: Store, which: Any, called: str, over: int, now: float) -> int:
    """Until the quota is kept, with a line in the journal. Returns by how many bytes the store is still over it."""

    def entry(gone: Sequence[AnyRow]) -> Entry:
        numbers = ", ".join(f"#{number}" for number in sorted({row.alarm_id for row in gone}))
        log.warning("Deleted %s of alarms %s, to keep within the quota", called, numbers)
        return Entry(now, "evidence deleted", note=f"{called} of alarms {numbers}, for the quota")

    while over > 0 and (gone := _delete_pictures(store, which, over, entry)):
        over -= _bytes(gone)
    return over


def _delete_pictures(
    store: Store,
    which: Any,
    enough_bytes: float = math.inf,
    entry: Callable[[Sequence[AnyRow]], Entry] | None = None,
) -> list[AnyRow]:
    """The oldest go first, files before rows: on a full disk the rows cannot go until the files have."""
    query = select(pictures.c.path, pictures.c.bytes, pictures.c.alarm_id).where(which).order_by(pictures.c.time)
    with store.read() as connection:
        rows = connection.execute(query.limit(PICTURES_AT_ONCE)).all()
    gone = []
    for row in rows:
        if enough_bytes <= 0:
            break
        (store.pictures / row.path).unlink(missing_ok=True)
        gone.append(row)
        enough_bytes -= row.bytes
    if gone:
        with store.write() as connection:
            connection.execute(delete(pictures).where(pictures.c.path.in_([row.path for row in gone])))
            write_events(connection, (), [entry(gone)] if entry else [])
    return gone


def _bytes(rows: Sequence[AnyRow]) -> int:
    return sum(row.bytes for row in rows)


def _delete_results(store: Store, before: float = math.inf, now: float = math.inf) -> int:
    """Among the first that were stored, and only those that the summaries hold.

    Results from after `now` were stored while the clock was ahead, and must not hold up those behind them.
    """
    with store.read() as connection:
        first = select(results.c.id).where(results.c.time <= now).order_by(results.c.id).limit(ROWS_AT_ONCE).subquery()
        start, end = connection.execute(select(func.min(first.c.id), func.max(first.c.id))).one()
        ids = results.c.id.between(start or 0, min(end or 0, last_summarised(connection)))
    with store.write() as connection:
        return connection.execute(delete(results).where(ids, results.c.time < before)).rowcount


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
            discard_abandoned(day)
            if now - day.stat().st_mtime > HOUR_S:
                day.rmdir()  # which fails unless it is empty
