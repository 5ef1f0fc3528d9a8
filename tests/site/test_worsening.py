"""An alarm that stands shows the present value, and calls again when that is much worse."""

import numpy as np
import pytest
from pydantic import ValidationError

from roundsman.geometry import Box
from roundsman.result import Finding, Result, Verdict
from roundsman.site.rules import Rule
from roundsman.site.settings import AlarmRule
from roundsman.site.store.alarms import read_journal
from tests.simulated import SimulatedSite
from tests.site.test_rules import GAUGE, THERMAL, result


def site(folder, point=None, **alarm):
    return SimulatedSite(folder, {"p": {"every": "1s", "area": "yard", "alarm": alarm} | (point or {})})


def heat(works, spot_c):
    works.cameras["p"].spot_c = spot_c
    works.run(2)
    return next(iter(works.alarms()), None)


def calls(values, judge=THERMAL, making=result, **settings):
    """The values at which something new is wrong."""
    rule, called, stood = Rule(AlarmRule(**settings), judge), [], None
    for second, value in enumerate(values):
        rule.step(making(value), second)
        called += [value] if rule.standing and rule.standing != stood else []
        stood = rule.standing
    return called


@pytest.mark.parametrize("alarm", [{"rate": 20}, {"below": -10}, {"urgent_above": 200}])
def test_only_an_upper_limit_takes_the_place_of_grading(tmp_path, alarm):
    with site(tmp_path, **alarm) as works:
        assert heat(works, 150).active
        assert {each.verdict for each in works.results("p")} == {"fail"}


@pytest.mark.parametrize(("point", "alarm"), [({}, {"above": 70}), ({"limit_c": 70}, {}), ({}, {})])
def test_an_acknowledged_alarm_shows_the_present_and_calls_when_much_worse(tmp_path, point, alarm):
    with site(tmp_path, point, **alarm) as works:
        works.site.alarms.acknowledge(heat(works, 75).id, "operator")
        now = heat(works, 79)
        assert (now.state, round(now.value), now.message.startswith("joint: ")) == ("acknowledged", 79, True)
        assert "79" in now.message
        works.cameras["p"].fault = "away"
        works.restart()
        assert round(heat(works, 300).value) == 79
        works.cameras["p"].fault = None
        now = heat(works, 300)
        assert (now.state, round(now.value)) == ("unacknowledged", 300)
        assert [round(each.value) for each in works.calls()] == [75, 300]
        heat(works, 280)
        assert round(heat(works, 23).value) == 300  # what is kept is what it last called with
        steps = [each.action for each in read_journal(works.site.store, alarm_id=now.id).items]
        assert steps == ["cleared", "worsened", "acknowledged", "raised"]


def test_a_value_that_is_back_is_not_said_to_be_past_its_limit(tmp_path):
    with site(tmp_path, above=70, deadband=5, clear_after="1m") as works:
        said = [heat(works, spot_c).message for spot_c in (90, 68, 30)]
        assert said == ["joint: 90 °C is above 70 °C", "joint: back at 68 °C", "joint: back at 30 °C"]


@pytest.mark.parametrize(
    ("settings", "values", "called"),
    [
        ({"above": 70}, range(71, 301), [71, 81, 91, 102, 118, 142, 178, 232]),
        ({"above": 70, "worse_by": 100}, range(71, 301), [71, 171, 271]),
        ({"above": 70}, [75, 300, 75, 90, 100], [75, 300, 100]),
        ({"above": 70}, [75, 90, 75, 90, 75, 90], [75, 90]),
        ({"below": 0}, [-1, -5, -40], [-1, -40]),
        ({"above": 70, "fails": 2}, [75, 75, 80, 300], [75, 300]),
        ({"above": 70, "urgent_above": 78, "fails": 2}, [75, 75, 80, 76, 80], [75, 80]),
    ],
)
def test_what_is_much_worse(settings, values, called):
    assert calls(values, **settings) == called


def test_noise_calls_nobody_again():
    assert len(calls(80 + np.random.default_rng(0).normal(0, 1.5, 2000), above=70)) == 1


def test_a_puddle_that_spreads_calls_again():
    def wet(share):
        puddle = Finding("wet", 0.9, Box(0, 0, 9, 9), None, share * 1e5, "px", area_share=share)
        return Result(Verdict.FAIL, label="wet", value=puddle.value, unit="px", findings=(puddle,))

    assert calls([0.01, 0.03, 0.3, 0.35], GAUGE, wet) == [0.01, 0.3]


def test_a_dial_must_worsen_by_a_tenth_of_its_scale(tmp_path, dial):
    with SimulatedSite(
        tmp_path, {"p": {"model": dial.model, "alarm": {"above": 6}}}, {"p": {"url": "posted"}}
    ) as works:
        for value in (6.2, 7, 7.4):
            works.post("p", dial.at(value)[0])
        assert [each.value for each in works.calls()] == pytest.approx([6.2, 7.4], abs=0.1)


@pytest.mark.parametrize("answer", ["acknowledged", "shelved"])
def test_the_urgent_limit_calls_at_its_own_priority(tmp_path, answer):
    with site(tmp_path, above=70, urgent_above=80) as works:
        desk, first = works.site.alarms, heat(works, 75)
        desk.shelve(first.id, "operator", "known", 600) if answer == "shelved" else desk.acknowledge(
            first.id, "operator"
        )
        assert heat(works, 81).state == "unacknowledged"
        desk.shelve(first.id, "operator", "known", 600)
        assert [heat(works, spot_c).state for spot_c in (75, 23, 75, 81)] == ["shelved"] * 4
        assert [(each.id, each.priority, each.message) for each in works.calls()] == [
            (first.id, "medium", "joint: 75 °C is above 70 °C"),
            (first.id, "critical", "joint: 81 °C is above 80 °C"),
        ]


@pytest.mark.parametrize(
    "settings",
    [
        {"above": 70, "urgent_above": 70},
        {"below": 2, "urgent_below": 3},
        {"urgent_above": 1, "below": 2},
        {"urgent_above": 9, "priority": "high", "urgent_priority": "low"},
    ],
)
def test_urgent_limits_lie_beyond_the_ordinary(settings):
    with pytest.raises(ValidationError):
        AlarmRule(**settings)


def test_a_rise_across_a_restart_is_seen(tmp_path):
    with site(tmp_path, above=200, rate=20) as works:
        heat(works, 30)
        works.restart(10)
        assert "rose by 30" in heat(works, 60).message
