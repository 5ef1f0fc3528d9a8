import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from roundsman.errors import RoundsmanError
from roundsman.geometry import Box
from roundsman.records import Action, Alarm, AlarmEvent, Cause, Record
from roundsman.result import Finding, Result, Verdict, ZoneResult
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.settings import Storage
from roundsman.site.store import Store, retention
from roundsman.site.store.aging import AgeClock
from roundsman.site.store.alarms import open_alarms, read_closed_alarms, read_journal
from roundsman.site.store.pictures import Kept, evidence_of, pictures_of
from roundsman.site.store.results import Search, every_result, read_result, read_results
from roundsman.site.store.retention import Deleted
from roundsman.site.store.tables import metadata
from roundsman.site.store.trends import read_totals, read_trend, summarise

DAY = 86400
NOW = 20_000.0 * DAY
ALARM = Alarm(1, Cause.INSPECTION, ("p",), ("p",), "Hall", "Hall", "high", "wet", ("wet",), NOW, NOW)


@pytest.fixture(params=["sqlite", "postgresql"])
def storage(request):
    return Storage(database=None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database())


@pytest.fixture
def store(tmp_path, storage):
    with closing(Store(tmp_path, storage)) as store:
        yield store


def reading(number, time, value=1.0, point="p", **others):
    return Record(number, point, time, Result(Verdict.PASS, value=value, unit="bar"), **others)


def record(store, **batch):
    ledger = Ledger(store)
    ledger.record(Batch(**batch))
    assert ledger.problem is None


def raised(*alarms):
    return [AlarmEvent(alarm, Action.RAISED, alarm.raised_at) for alarm in alarms]


def test_the_migrations_give_the_tables(store):
    with store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused(tmp_path, store, storage):
    with store.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(RoundsmanError, match="newer Roundsman"):
        Store(tmp_path, storage)


def test_results_alarms_and_memory_come_back_whole(store):
    finding = Finding("锈", 0.5, Box(1, 2, 3, 4), "a", 7.5, "°C", hottest_px=(2, 3), outline=((1.5, 2.0),))
    zones = (ZoneResult("a", Verdict.FAIL, 0.5),)
    result = Result(Verdict.FAIL, "hot", "锈", 0.5, 7.5, "°C", (replace(finding, verdict=Verdict.FAIL),), zones, 3.0)
    whole = Record(5, "p", NOW + 0.123456, result, "abc", "door", "S1", False, (640, 480))
    record(store, records=[whole], events=raised(ALARM), memory={("a", "b"): {"c": [1]}, ("a", "gone"): 1})
    record(store, memory={("a", "gone"): None})
    assert read_result(store, 5) == whole
    with store.read() as connection:
        assert open_alarms(connection) == [ALARM]
    assert (Ledger(store).memory["a"], Ledger(store).last_result_id) == ({"b": {"c": [1]}}, 5)


def test_pages_miss_and_repeat_nothing_when_times_are_equal(store):
    records = [reading(n + 1, NOW + n // 4, serial=f"S{n % 2}") for n in range(23)]
    record(store, records=[*records, reading(99, NOW, point="other", serial="S0")])
    seen, cursor = [], None
    for _ in range(5):
        page = read_results(store, Search("p"), 5, cursor)
        seen, cursor = seen + page.items, page.next
    assert (seen, cursor) == (records[::-1], None)
    assert [each.id for each in every_result(store, Search("p", NOW + 1, NOW + 2, serial="S0"))] == [7, 5]
    assert len(list(every_result(store, Search(serial="S0")))) == 13
    with pytest.raises(RoundsmanError, match="cursor"):
        read_results(store, Search("p"), 5, "nonsense")


def test_closed_alarms_are_found_by_any_of_their_points(store):
    names = [("a_b", "泵"), ("a-b",), ("A_B",)]
    closed = [replace(ALARM, id=n + 1, subjects=each, standing=(), closed_at=NOW) for n, each in enumerate(names)]
    record(store, events=raised(*closed))
    for point in ("a_b", "泵"):
        assert read_closed_alarms(store, point, None, None, None, 10, None).items == closed[:1]
    assert [entry.alarm_id for entry in read_journal(store, limit=2).items] == [3, 2]


@pytest.mark.parametrize("span_s", [600, 6 * 3600, 30 * DAY])
def test_a_trend_is_the_same_before_and_after_summarising_and_keeps_a_spike(store, span_s):
    values = np.random.default_rng(0).uniform(1, 2, 400).round(3).tolist()
    values[123] = 9.0
    records = [reading(n + 1, NOW + n * span_s / 400, value) for n, value in enumerate(values)]
    records.append(Record(401, "p", NOW + 1, Result.unknown("dark", score=50.0)))
    records.append(replace(reading(402, NOW + 2, 70.0), counted=False))

    record(store, records=records[:201])
    summarise(store)
    record(store, records=records[201:])
    trends = [read_trend(store, "p", NOW, NOW + span_s, 20)]
    summarise(store)
    trends.append(read_trend(store, "p", NOW, NOW + span_s, 20))
    for trend in trends:
        tallies = trend.buckets.values()
        assert (len(tallies), sum(t.passed for t in tallies), sum(t.unknown for t in tallies)) == (20, 400, 1)
        assert [t.high for t in tallies] == [max(values[n : n + 20]) for n in range(0, 400, 20)]
        assert [t.mean for t in tallies] == pytest.approx(np.reshape(values, (20, 20)).mean(axis=1))
    assert read_totals(store, "p", NOW, NOW + span_s).whole.low == min(values)


@pytest.fixture
def filled(store):
    """A picture each day for 100 days; and two alarms as old, of which the first is closed."""
    days = range(100)
    old = replace(ALARM, raised_at=NOW - 100 * DAY)
    kept = [Kept(bytes(50_000), "p", NOW - day * DAY, result_id=100 - day) for day in days]
    kept += [Kept(bytes(50_000), "p", old.raised_at, alarm_id=number) for number in (1, 2)]
    alarms = raised(replace(old, standing=(), closed_at=old.raised_at), replace(old, id=2))
    record(store, records=[reading(100 - day, NOW - day * DAY) for day in days], events=alarms, kept=kept)
    summarise(store)
    (store.data / "examples").mkdir()
    (store.data / "examples" / "dry.jpg").write_bytes(b"taught")
    yield store
    assert evidence_of(store, 2)["raw"].exists()
    assert (store.data / "examples" / "dry.jpg").exists()
    kept_now = [*pictures_of(store, range(101)).values(), *evidence_of(store, 1).values(), evidence_of(store, 2)["raw"]]
    assert set(store.pictures.glob("*/*")) == set(kept_now)


def test_what_is_old_goes_and_hourly_trends_stay(filled):
    retention.delete_old(filled, Storage(keep_results="9.5d", keep_pictures="2.5d", keep_alarms="200d"), AgeClock(NOW))
    assert (len(list(every_result(filled, Search("p")))), len(pictures_of(filled, range(101)))) == (10, 3)
    assert read_totals(filled, "p", NOW - 200 * DAY, NOW + 1).whole.passed == 100
    assert evidence_of(filled, 1)
    retention.delete_old(filled, Storage(keep_alarms="50d"), AgeClock(NOW))
    assert not evidence_of(filled, 1)
    assert [entry.alarm_id for entry in read_journal(filled).items] == [2]


def test_the_quota_takes_the_oldest_routine_pictures_first(filled):
    assert retention.make_room(filled, Storage(quota="2MB", min_free=0), Deleted(), NOW) is None
    left = sorted(pictures_of(filled, range(101)))
    assert left == list(range(left[0], 101))
    assert 1_900_000 < retention.used_bytes(filled) <= 2_000_000
    assert evidence_of(filled, 1)


def test_an_open_alarm_that_keeps_coming_back_cannot_outgrow_the_quota(store):
    kept = [Kept(bytes(50_000), "p", NOW + n, view, alarm_id=1) for n in range(30) for view in ("raw", "drawn")]
    record(store, events=raised(ALARM), kept=[Kept(b"dry", "p", NOW, "good", alarm_id=1), *kept])
    latest = evidence_of(store, 1)
    assert retention.make_room(store, Storage(quota="1MB", min_free=0), Deleted(), NOW) is None
    assert evidence_of(store, 1) == latest
    assert [path.exists() for path in latest.values()] == [True] * 3


def test_an_alarms_latest_evidence_is_the_last_to_come_when_the_clock_is_set_back(store):
    record(store, events=raised(ALARM), kept=[Kept(b"first", "p", NOW, alarm_id=1)])
    ledger = Ledger(store)
    for data, hours in ((b"second", 1), (b"third", 2)):
        ledger.record(Batch(kept=[Kept(data, "p", NOW - hours * 3600, alarm_id=1)]))
        assert evidence_of(store, 1)["raw"].read_bytes() == data
    assert len(list(store.pictures.glob("*/*"))) == 3


def test_the_id_of_a_result_that_had_no_room_is_not_given_again(store):
    record(store, events=raised(replace(ALARM, result_id=7)))
    assert Ledger(store).last_result_id == 7


def test_a_floor_that_cannot_be_kept_is_reported_and_costs_no_results(filled):
    trouble = retention.make_room(filled, Storage(min_free=shutil.disk_usage(filled.data).total), Deleted(), NOW)
    assert "nothing more can be deleted" in trouble
    assert (pictures_of(filled, range(101)), len(list(every_result(filled, Search("p"))))) == ({}, 100)
    assert evidence_of(filled, 1)


def test_the_journal_names_the_alarms_whose_evidence_went_for_the_quota(store):
    closed = [replace(ALARM, id=number, standing=(), closed_at=NOW) for number in (1, 2, 3)]
    record(store, events=raised(*closed), kept=[Kept(bytes(600_000), "p", NOW + n, alarm_id=n) for n in (1, 2, 3)])
    assert retention.make_room(store, Storage(quota="1MB", min_free=0), Deleted(), NOW) is None
    assert [bool(evidence_of(store, number)) for number in (1, 2, 3)] == [False, False, True]
    assert read_journal(store).items[0].note == "the pictures of alarms #1, #2, for the quota"
