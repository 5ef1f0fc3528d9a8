from contextlib import closing
from dataclasses import replace
from datetime import date, datetime

import pytest

from roundsman.records import Action, Alarm, AlarmEvent, Cause, Record
from roundsman.result import Result, Verdict
from roundsman.site.report import day_span, shift_at, shift_spans
from roundsman.site.settings import General
from roundsman.site.store import Store
from roundsman.site.store.alarms import write_events
from roundsman.site.store.results import write_results
from tests.served import Running, write_site

BERLIN = General(timezone="Europe/Berlin")


def test_shifts_follow_the_site_s_clocks():
    spring = date(2026, 3, 28)  # the clocks go forward in its night shift
    assert [(end - start) / 3600 for start, end in shift_spans(BERLIN, spring)] == [8, 8, 7]
    start, end = day_span(BERLIN, date(2026, 3, 29))
    assert (end - start) / 3600 == 23
    assert shift_at(BERLIN, start + 3600) == (spring, 2)
    assert shift_at(General(timezone="Europe/Berlin", shifts=()), start) == (date(2026, 3, 29), None)


def test_a_report_counts_what_belongs_to_its_period(tmp_path):
    start = (datetime.now().timestamp() // 3600 - 5) * 3600
    end, events = start + 3600, []

    def alarm(point, *steps, **others):
        """Each step is its seconds after the start, its action, and perhaps who took it."""
        raised_at, closed_at = start + steps[0][0], start + steps[-1][0]
        made = Alarm(len(events) + 1, Cause.INSPECTION, (point,), (), point, point, "low", "", (), 0, raised_at)
        made = replace(made, closed_at=closed_at, **others)
        events.extend(AlarmEvent(made, Action(action), start + at, *who) for at, action, *who in steps)

    alarm("a", (-900, "raised"), (-800, "acknowledged", "ana"), (-700, "cleared"))  # over before it
    alarm("a", (-20, "raised"), (10, "acknowledged", "ana"), (50, "cleared"))  # handed over
    alarm(
        "b",
        (100, "raised"),
        (110, "acknowledged", "wei"),
        (200, "worsened"),
        (290, "rejected", "wei"),
        (300, "cleared"),
    )
    alarm("b", (400, "raised"), (410, "cleared"), held="trial")
    alarm("a", (500, "raised"), (700, "raised"), (720, "shelved", "ana"), (800, "cleared"), raised_at=start + 700)
    readings = [(-5, 99.0), (5, 20.0), (65, 30.0), (125, None), (3605, 99.0)]
    results = [Result(Verdict.PASS, value=v, unit="°C") if v else Result.unknown("dark") for _, v in readings]
    points = {name: {"camera": "c", "kind": "thermal", "location": name} for name in "ab"}
    with closing(Store(write_site(tmp_path, cameras={"c": {"url": "posted"}}, points=points))) as store:  # noqa: SIM117
        with store.write() as connection:
            write_events(connection, events, ())
            write_results(connection, [Record(n + 1, "a", start + readings[n][0], r) for n, r in enumerate(results)])

    with Running(tmp_path) as site:
        report = site.get("/report", start=start, end=end)
        assert [each["point"] for each in site.get("/report", start=start, end=end, area="b")["alarms"]] == ["b", "b"]
        assert site.http.get("/report", params={"start": start - 40 * 86400}).status_code == 400
        assert site.get("/report")["readings"][1]["last"] is None
    first = report["readings"][0]
    assert [first[key] for key in ("passed", "unknown", "low", "high", "unit")] == [2, 1, 20, 30, "°C"]
    assert first["last"]["verdict"] == "unknown"
    answers = [(each["answered_by"], each["answer_s"]) for each in report["alarms"]]
    assert answers == [("ana", 30), ("wei", 10), (None, None), ("ana", 20)]
    assert [tuple(each.values()) for each in report["people"]] == [("ana", 2, 25, 30), ("wei", 2, 50, 90)]
    assert report["median_answer_s"] == pytest.approx(25)
    assert [tuple(each.values()) for each in report["noisiest"]] == [("b", 2, 1), ("a", 1, 0)]
