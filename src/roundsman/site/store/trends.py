"""Results added up over time. A trend reads the summaries, and only the last few seconds of results."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, case, func, select

from roundsman.site.store.database import AnyRow, Store, insert_into, put
from roundsman.site.store.tables import memory, results, summaries

MINUTE_S, HOUR_S = 60, 3600
LONGEST_UNSUMMARISED_S = 1800  # a trend up to this long is made from the results themselves
LONGEST_BY_MINUTES_S = 8 * 86400  # for totals
BATCH = 20_000
WHOLE, ZONE, LABEL = "", "zone/", "label/"

_SUMMARISED = {"owner": "site", "part": "summarised"}  # the id of the last result that the summaries hold
_READ = [results.c[name] for name in ("id", "point", "time", "verdict", "label", "score", "value", "findings", "zones")]


@dataclass
class Tally:
    """The numbers are values, or for a point that has none, scores."""

    passed: int = 0
    failed: int = 0
    unknown: int = 0
    numbers: int = 0
    total: float = 0.0
    low: float | None = None
    high: float | None = None

    @property
    def mean(self) -> float | None:
        return self.total / self.numbers if self.numbers else None

    def count(self, verdict: str, number: float | None) -> None:
        self.passed += verdict == "pass"
        self.failed += verdict == "fail"
        self.unknown += verdict == "unknown"
        if number is not None and verdict != "unknown":
            self.numbers, self.total = self.numbers + 1, self.total + number
            self.low = number if self.low is None else min(self.low, number)
            self.high = number if self.high is None else max(self.high, number)


@dataclass(frozen=True)
class Trend:
    step_s: float
    buckets: dict[float, Tally]  # by their start, in order; a time with no results has none


@dataclass(frozen=True)
class Totals:
    whole: Tally
    zones: dict[str, Tally]
    defects: dict[str, int]  # failed results by label


def summarise(store: Store) -> bool:
    """Add new results to the summaries. Returns whether more are waiting."""
    with store.read() as connection:
        query = select(*_READ, results.c.counted).where(results.c.id > last_summarised(connection))
        rows = connection.execute(query.order_by(results.c.id).limit(BATCH)).all()
    tallies: dict[tuple[str, int, str, int], Tally] = defaultdict(Tally)
    for row in rows:
        for series, verdict, number in _entries(row) if row.counted else ():
            for span_s in (MINUTE_S, HOUR_S):
                tallies[row.point, span_s, series, int(row.time // span_s * span_s)].count(verdict, number)
    if rows:
        with store.write() as connection:
            _add(
                connection,
                [dict(zip(summaries.primary_key.c.keys(), k, strict=True)) | vars(t) for k, t in tallies.items()],
            )
            put(connection, memory, [_SUMMARISED | {"value": rows[-1].id}])
    return len(rows) == BATCH


def last_summarised(connection: Connection) -> int:
    return int(connection.scalar(select(memory.c.value).filter_by(**_SUMMARISED)) or 0)


def read_trend(store: Store, point: str, start: float, end: float, buckets: int, zone: str | None = None) -> Trend:
    """At most about `buckets` steps. Each keeps its lowest and highest number, so that no spike is lost."""
    step_s: float = max(end - start, 0.001) / buckets
    span_s = 0 if end - start <= LONGEST_UNSUMMARISED_S else MINUTE_S if step_s < HOUR_S / 2 else HOUR_S
    if span_s:
        step_s, start = math.ceil(step_s / span_s) * span_s, int(start // span_s * span_s)
    wanted = ZONE + zone if zone else WHOLE
    tallies: dict[int, Tally] = defaultdict(Tally)
    with store.read() as connection:
        if span_s:
            number = ((summaries.c.start - int(start)) // int(step_s)).label("key")
            tallies |= _summed(connection, number, point, span_s, start, end, summaries.c.series == wanted)
        for row in _unsummarised(connection, point, start, end, all_of_them=not span_s):
            for series, verdict, value in _entries(row):
                if series == wanted:
                    tallies[int((row.time - start) // step_s)].count(verdict, value)
    return Trend(step_s, {start + key * step_s: tallies[key] for key in sorted(tallies)})


def read_totals(store: Store, point: str, start: float, end: float) -> Totals:
    """To the minute, or for more than a week to the hour."""
    span_s = MINUTE_S if end - start <= LONGEST_BY_MINUTES_S else HOUR_S
    start = start // span_s * span_s
    with store.read() as connection:
        tallies = defaultdict(Tally, _summed(connection, summaries.c.series.label("key"), point, span_s, start, end))
        for row in _unsummarised(connection, point, start, end):
            for series, verdict, number in _entries(row):
                tallies[series].count(verdict, number)
    zones = {name.removeprefix(ZONE): tally for name, tally in tallies.items() if name.startswith(ZONE)}
    defects = {name.removeprefix(LABEL): tally.failed for name, tally in tallies.items() if name.startswith(LABEL)}
    return Totals(tallies[WHOLE], zones, dict(sorted(defects.items(), key=lambda item: -item[1])))


def _entries(row: AnyRow) -> Iterator[tuple[str, str, float | None]]:
    """The series that a result counts in, each with a verdict and a number."""
    findings = row.findings or ()
    # A reading with no value, such as a needle off its scale, must not put its score among the values.
    measured = row.value is not None or any(each["unit"] or each["value"] is not None for each in findings)
    yield WHOLE, row.verdict, row.value if measured else row.score
    for zone in row.zones or ():
        values = [each["value"] for each in findings if each["zone"] == zone["name"] and each["value"] is not None]
        yield ZONE + zone["name"], zone["verdict"], max(values, default=None) if measured else zone["score"]
    if row.verdict == "fail":
        labels = {each["label"] for each in findings if each.get("verdict", "fail") == "fail"} | {row.label}
        yield from ((LABEL + label, "fail", None) for label in labels if label)


def _unsummarised(
    connection: Connection, point: str, start: float, end: float, *, all_of_them: bool = False
) -> Iterable[AnyRow]:
    query = select(*_READ).where(results.c.point == point, results.c.counted, results.c.time < end)
    if not all_of_them:
        is_new = results.c.id > last_summarised(connection)
        oldest = connection.scalar(select(func.min(results.c.time)).where(is_new))
        if oldest is None:
            return ()
        query, start = query.where(is_new), max(start, oldest)
    return connection.execute(query.where(results.c.time >= start))


def _summed(
    connection: Connection, key: Any, point: str, span_s: int, start: float, end: float, *more: Any
) -> dict[Any, Tally]:
    sums = [func.sum(summaries.c[name]) for name in ("passed", "failed", "unknown", "numbers", "total")]
    query = select(key, *sums, func.min(summaries.c.low), func.max(summaries.c.high)).group_by("key")
    within = (summaries.c.start >= int(start), summaries.c.start < math.ceil(end))
    rows = connection.execute(query.where(summaries.c.point == point, summaries.c.span_s == span_s, *within, *more))
    return {name: Tally(*numbers) for name, *numbers in rows}


def _add(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        insert = insert_into(connection, summaries)
        old, new = summaries.c, insert.excluded
        changes: dict[str, Any] = {name: old[name] + new[name] for name in asdict(Tally()).keys() - {"low", "high"}}
        changes["low"] = case((new.low < old.low, new.low), else_=func.coalesce(old.low, new.low))
        changes["high"] = case((new.high > old.high, new.high), else_=func.coalesce(old.high, new.high))
        connection.execute(insert.on_conflict_do_update(index_elements=list(summaries.primary_key), set_=changes), rows)
