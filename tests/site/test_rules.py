import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundsman.geometry import Box
from roundsman.inspections.thermal.grading import GRADES
from roundsman.result import Finding, Result, Verdict, ZoneResult
from roundsman.site.rules import Rule
from roundsman.site.settings import AlarmRule

BOX = Box(0, 0, 9, 9)
GAUGE = SimpleNamespace(kind="gauge", grades=(), fails_by_request=False, model_for=lambda _: None)
THERMAL = SimpleNamespace(kind="thermal", grades=GRADES["neta"], fails_by_request=False, model_for=lambda _: None)
UNKNOWN = Result.unknown("dark")


def result(step):
    """A reading, or 'p'ass, 'f'ail or '?'."""
    if step == "?":
        return UNKNOWN
    if isinstance(step, str):
        return Result(Verdict.PASS if step == "p" else Verdict.FAIL, label="run")
    return Result(Verdict.PASS, value=step, unit="bar", findings=(Finding(None, 1, BOX, None, step, "bar"),))


def zoned(**findings):
    found = tuple(Finding(None, 1, BOX, zone, **fields) for zone, fields in findings.items())
    zones, verdict = tuple(ZoneResult(f.zone, f.verdict) for f in found), Verdict.of_whole(f.verdict for f in found)
    return Result(verdict, "why", findings=found, zones=zones)


def standing(settings, results, judge=GAUGE, restarting=False):
    """After each result, a second apart: X if the condition stands."""
    rule, marks = Rule(AlarmRule(**settings), judge), ""
    for second, each in enumerate(results):
        if restarting:
            rule = Rule(AlarmRule(**settings), judge, json.loads(json.dumps(rule.state)))
        rule.step(each if isinstance(each, Result) else result(each), second)
        marks += "X" if rule.standing else "."
    return marks


@pytest.mark.parametrize("restarting", [False, True])
@pytest.mark.parametrize(
    ("settings", "steps", "marks"),
    [
        ({}, "pfp", ".X."),
        ({}, "?f??p", ".XXX."),
        ({"after": "2s"}, "ffpfffp", ".....X."),
        ({"after": "2s"}, "f???f", "....X"),
        ({"clear_after": "2s"}, "fppfppp", "XXXXXX."),
        ({"clear_after": "2s"}, "fp?ppp", "XXXXX."),
        ({"fails": 2, "of": 3}, "fppf?pfpp", "......X.."),
        ({"fails": 3}, "ffpfffp", ".....X."),
        ({"above": 6, "deadband": 0.5}, [5.8, 6, 6.1, 5.8, "?", 5.5, 5.8], "..XXX.."),
        ({"below": 2, "deadband": 0.5}, [2.2, 1.9, 2.2, 2.5], ".XX."),
        ({"above": 6, "below": 2, "deadband": 0.5}, [7, 2.2], "X."),
        ({"above": 0}, [0, 0.1], ".X"),
        ({"above": 6}, [5, "f", 5], ".X."),  # a needle off its scale has no value
    ],
)
def test_when_a_condition_stands(settings, steps, marks, restarting):
    assert standing(settings, steps, restarting=restarting) == marks


@pytest.mark.parametrize(
    ("per", "values", "marks"),
    [
        ("3s", [1, 1.4, 1.8, 2.2, 2.2, 2.2], "...X.."),
        ("3s", [5, 3, 3, 3, 3], ".XXX."),
        ("60s", [1, 1.3, 1, 1.3, 1], "....."),  # noise that would be 18 a minute from frame to frame
        ("0.5s", [1, 2.5, 5], "..X"),
    ],
)
def test_rate_of_change(per, values, marks):
    assert standing({"rate": 1, "per": per}, values) == marks


def test_one_unread_dial_does_not_hide_or_clear_another():
    high, low = ({"value": value, "verdict": Verdict.PASS} for value in (7, 3))
    unread = {"verdict": Verdict.UNKNOWN}
    steps = [zoned(a=high, b=unread), zoned(a=unread, b=low), zoned(a=low, b=unread), zoned(a=low, b=low)]
    assert standing({"above": 6}, steps) == "XXX."
    assert standing({"above": 6, "zone": "a"}, steps) == "XX.."
    assert standing({"above": 6, "zone": "b"}, steps) == "...."
    limited = Rule(AlarmRule(above=6), GAUGE).limited(steps[0])
    assert (limited.verdict, limited.value, limited.reason) == (Verdict.FAIL, 7, "a: above 6")
    assert [zone.verdict for zone in limited.zones] == [Verdict.FAIL, Verdict.UNKNOWN]


def test_a_component_that_is_not_found_clears_nothing_while_another_fails_mildly():
    mild, hot = ({"value": 50, "grade": grade, "verdict": Verdict.FAIL} for grade in ("investigate", "repair now"))
    missing = replace(zoned(a=mild), zones=(ZoneResult("a", Verdict.FAIL), ZoneResult("b", Verdict.UNKNOWN)))
    assert standing({"grade": "repair now"}, [zoned(a=mild, b=hot), missing, zoned(a=mild, b=mild)], THERMAL) == "XX."


def test_only_a_grade_that_is_bad_enough_alarms_and_only_a_worse_one_is_news():
    rule, seen = Rule(AlarmRule(grade="Monitor"), THERMAL), []
    for grade in ("repair when possible", "repair now", "monitor"):
        rule.step(zoned(a={"value": 50, "grade": grade, "verdict": Verdict.FAIL}), 0)
        seen.append(rule.standing)
    assert seen[0] is None
    assert seen[1] == seen[2] is not None


@given(st.lists(st.sampled_from(["p", "f", "?", 1.0, 7.0]), max_size=20), st.integers(0, 3), st.integers(1, 3))
def test_unknown_never_raises_or_clears(steps, delay_s, fails):
    marks = "." + standing({"above": 6, "after": delay_s, "clear_after": delay_s, "fails": fails}, steps)
    assert all(marks[n] == marks[n + 1] for n, step in enumerate(steps) if step == "?")


@pytest.mark.parametrize("label", ["anomaly", "colour"])
def test_a_flaw_that_has_no_name_is_put_in_plain_words(label):
    rule = Rule(AlarmRule(), GAUGE)
    rule.step(Result(Verdict.FAIL, label=label, score=2.1, findings=(Finding(label, 2.1, BOX),)), 0)
    assert rule.standing.message == f"unlike the good parts ({label} 2.10)"
