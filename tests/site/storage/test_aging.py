"""What is deleted for its age, when the clock may be wrong."""

import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, func, select

from roundsman.records import Record
from roundsman.result import Result, Verdict
from roundsman.site import housekeeping
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.settings import Storage
from roundsman.site.site import Site
from roundsman.site.store import Store, retention
from roundsman.site.store.aging import COUNTED_SHARE, AgeClock
from roundsman.site.store.alarms import Entry, read_journal
from roundsman.site.store.results import Search, every_result
from roundsman.site.store.tables import alarms, memory, pictures, results, summaries, tokens
from roundsman.site.store.trends import summarise
from roundsman.site.users import Role
from tests.served import eventually, write_site
from tests.simulated import SimulatedClock

DAY = 86400.0
NOW = 20_000 * DAY


def counts(store):
    with store.read() as connection:
        tables = (results, summaries, pictures, alarms, tokens)
        return {table.name: connection.scalar(select(func.count()).select_from(table)) for table in tables}


@pytest.mark.parametrize("from_a_release", [False, True])
def test_a_start_with_the_clock_years_ahead_erases_nothing_and_is_logged(
    tmp_path, posted_site, dial, monkeypatch, caplog, from_a_release
):
    tidied, real = [], time.time
    monkeypatch.setattr(housekeeping, "delete_strays", lambda *_: tidied.append(True))  # the last step of ageing
    with Site(posted_site(tmp_path)) as site:
        token = site.users.create_token("scada", Role.VIEWER, lasts_s=365 * DAY)
        for number in (1, 2):
            for value in (7, 4):
                site.points.post("c", dial.at(value)[0])
            site.alarms.acknowledge(number, "ann", "real", "confirmed")
        eventually(lambda: tidied)
    with closing(Store(tmp_path)) as store:
        summarise(store)
        before = counts(store)
        with store.write() as connection:
            connection.execute(delete(memory).where(memory.c.part == "age_clock", from_a_release))
    assert all(before.values())

    for ahead_days in (1100, 1100, 0):
        tidied.clear()
        monkeypatch.setattr(time, "time", lambda days=ahead_days: real() + days * DAY)
        with Site(tmp_path) as site:
            eventually(lambda: tidied)
            assert counts(site.store) == before
            gaps = [entry for entry in read_journal(site.store).items if entry.action == "gap in time"]
            assert len(gaps) == caplog.text.count("Check the clock") == 1
            assert ahead_days or site.users.identify(token)


def test_a_weekend_counts_towards_age_and_a_long_gap_only_for_what_is_kept_far_longer():
    weekend = AgeClock(NOW).advanced(NOW + 2.5 * DAY, 0)
    assert weekend.cutoff(30 * DAY) == NOW - 27.5 * DAY
    holiday = AgeClock(NOW).advanced(NOW + 20 * DAY, 0)
    assert (holiday.cutoff(30 * DAY), holiday.cutoff(730 * DAY)) == (NOW - 30 * DAY, NOW - 710 * DAY)
    later = holiday.advanced(NOW + 51 * DAY, 31 * DAY)
    assert later.cutoff(30 * DAY) == NOW + 21 * DAY  # once the gap is behind it, nothing is kept longer


def test_ageing_goes_on_after_the_clock_is_put_right():
    ages = AgeClock(NOW).advanced(NOW + 1100 * DAY, 0).advanced(NOW + 60, 60).advanced(NOW + 60 + 40 * DAY, 40 * DAY)
    assert AgeClock.from_state(ages.state).cutoff(30 * DAY) == NOW + 60 + 10 * DAY


@given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from([0, 0, -20_000, -400, 40, 1100, 5000])), max_size=8))
def test_however_wrong_the_clock_is_nothing_goes_long_before_its_time(steps):
    """Each step is some days of running, and then by how many days the clock is wrong."""
    ages, true_time, keep_s = AgeClock(NOW), NOW, 30 * DAY
    for days, wrong_days in steps:
        true_time += days * DAY
        ages = ages.advanced(true_time + wrong_days * DAY, days * DAY)
        # What was stored just before the first step is as old as the time that has truly passed.
        assert ages.cutoff(keep_s) <= NOW or true_time - NOW >= (1 - COUNTED_SHARE) * keep_s


def test_results_from_a_clock_that_was_ahead_hold_up_no_others(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_ONCE", 2)
    times = [NOW + 1100 * DAY] * 3 + [NOW - 100 * DAY] * 3 + [NOW]
    with closing(Store(tmp_path)) as store:
        Ledger(store).commit(Batch([Record(n, "p", at, Result(Verdict.PASS)) for n, at in enumerate(times, 1)]))
        summarise(store)
        retention.delete_old(store, Storage(), AgeClock(NOW))
        assert sorted(each.id for each in every_result(store, Search("p"))) == [1, 2, 3, 7]


def test_a_clock_that_is_set_back_in_the_midst_of_ageing_costs_nothing(tmp_path, monkeypatch):
    clock, tidied, delete_old = SimulatedClock(), [], housekeeping.delete_old

    def set_back_first(store, *given):
        monkeypatch.setattr(housekeeping, "delete_old", delete_old)
        clock.set_by(-1100 * DAY)
        with closing(Store(tmp_path)) as other:
            Ledger(other).commit(Batch(entries=[Entry(clock.now(), "noted")]))
        delete_old(store, *given)

    monkeypatch.setattr(housekeeping, "EVERY_S", 0.02)
    monkeypatch.setattr(housekeeping, "delete_old", set_back_first)
    monkeypatch.setattr(housekeeping, "delete_strays", lambda *_: tidied.append(True))
    with Site(write_site(tmp_path), clock=clock) as site:
        eventually(lambda: tidied)
        assert "noted" in [entry.action for entry in read_journal(site.store).items]
