from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundsman.records import Cause
from roundsman.site.alarms import AlarmBook, Place, acknowledge, shelve
from roundsman.site.judges.judge import Signal
from roundsman.site.latch import Condition
from roundsman.site.settings import Settings
from roundsman.site.suppression import Suppressions


class Play:
    """Steps an alarm book through words, a second apart."""

    def __init__(self, cause=Cause.INSPECTION):
        self.cause, self.held, self.now, self.calls = cause, None, 0, 0
        self.book = AlarmBook([], 0, lambda _, name: Place(name[0], held=self.held))

    def __call__(self, word, point="p"):
        self.now += 1
        book, alarm, events = self.book, self.book.of(self.cause, point), []
        if word in ("bad", "worse", "unreachable", "unusable"):
            condition = Condition(word, (word,), since=self.now)
            if released := book.release(self.cause, point, condition, self.now):
                self._enter(released)
            events = [book.stand(self.cause, point, condition, self.now)]
        elif word == "good":
            events = [book.fall(self.cause, point, self.now)]
        elif word == "ack" and alarm:
            events = [acknowledge(alarm, self.now, "operator", None)]
        elif word == "shelve" and alarm:
            events = [shelve(alarm, self.now, "operator", "why", self.now + 50)]
        elif word in ("hose", "dry"):
            self.held = "suppressed" if word == "hose" else None
        self.now += 100 * (word == "wait")
        for event in filter(None, events):
            self._enter(event)
        for event in book.expire(self.now):
            self._enter(event)

    def _enter(self, event):
        self.book.enter(event.alarm)
        self.calls += event.calls


@pytest.mark.parametrize(
    ("words", "states", "calls"),
    [
        ("bad bad", ["unacknowledged"], 1),
        ("bad ack", ["acknowledged"], 1),
        ("bad good", ["returned"], 1),
        ("bad good ack", [], 1),
        ("bad ack good", [], 1),
        ("bad good bad", ["unacknowledged"], 2),
        ("bad ack worse", ["unacknowledged"], 2),
        ("bad shelve good bad good bad", ["shelved"], 1),
        ("bad ack shelve wait", ["unacknowledged"], 2),
        ("bad shelve good wait", [], 1),
        ("hose bad", ["suppressed"], 0),
        ("hose bad good dry", [], 0),
        ("hose bad dry", ["unacknowledged"], 1),
        ("bad hose", ["unacknowledged"], 1),
        ("bad good hose bad good dry", ["returned"], 1),
        ("bad ack hose worse", ["acknowledged"], 1),
        ("bad ack hose worse dry worse", ["unacknowledged"], 2),
    ],
)
def test_states(words, states, calls):
    play = Play()
    for word in words.split():
        play(word)
    assert ([alarm.state for alarm in play.book.open.values()], play.calls) == (states, calls)


def test_a_camera_s_points_share_an_alarm_and_a_later_loss_has_its_own():
    play = Play(Cause.CAMERA)
    for word, point in [("bad", "a1"), ("bad", "a2"), ("unreachable", "b"), ("unreachable", "c"), ("wait", "")]:
        play(word, point or "a")
    play("unreachable", "d")
    assert [alarm.subjects for alarm in play.book.open.values()] == [("a1", "a2"), ("b", "c"), ("d",)]
    assert play.calls == 3


@pytest.mark.parametrize(
    ("first", "between", "then", "calls"),
    [
        ("unusable", "ack", "unreachable", 2),
        ("unusable", "shelve", "unreachable", 2),
        ("unusable", "ack wait", "unusable", 2),
        ("unusable", "ack", "unusable", 1),
        ("unreachable", "ack wait", "unreachable", 1),
    ],
)
def test_an_answer_for_one_blind_point_does_not_cover_its_camera_s_later_fault(first, between, then, calls):
    play = Play(Cause.CAMERA)
    for word in (first, *between.split()):
        play(word, "a1")
    play(then, "a2")
    assert play.calls == calls


def test_a_camera_that_came_back_is_not_silenced_by_the_shelved_loss_of_another():
    play = Play(Cause.CAMERA)
    for word, point in [("unreachable", "a"), ("unreachable", "b"), ("good", "a"), ("shelve", "b"), ("bad", "a")]:
        play(word, point)
    assert {each.subjects: each.state for each in play.book.open.values()} == {
        ("b",): "shelved",
        ("a",): "unacknowledged",
    }


WORDS = st.sampled_from(["bad", "worse", "unreachable", "good", "ack", "shelve", "wait", "hose", "dry"])


@given(st.lists(st.tuples(WORDS, st.sampled_from(["a1", "a2", "b"])), max_size=40), st.sampled_from(Cause))
def test_what_stands_has_exactly_one_open_alarm(steps, cause):
    play, wrong = Play(cause), set()
    for word, point in [*steps, ("dry", "b"), ("wait", "b"), ("wait", "b")]:
        play(word, point)
        wrong = (
            wrong | {point} if word in ("bad", "worse", "unreachable") else wrong - {point} if word == "good" else wrong
        )
        subjects = [name for alarm in play.book.open.values() for name in alarm.subjects]
        assert len(subjects) == len(set(subjects))
        assert {name for alarm in play.book.open.values() for name in alarm.standing} == wrong
    assert not any(alarm.quiet for alarm in play.book.open.values())


@pytest.mark.parametrize(
    ("moment", "covered"),
    [("01 21:59", False), ("01 22:00", True), ("02 05:59", True), ("02 06:00", False), ("02 23:00", False)],
)
def test_a_schedule_runs_past_midnight_in_the_site_s_zone(moment, covered):
    rule = {"area": "Inlet", "days": ["Fri"], "from": "22:00", "to": "6:00"}
    settings = Settings(site={"timezone": "asia/shanghai"}, suppress={"night": rule})
    now = datetime.fromisoformat(f"2027-01-{moment}").replace(tzinfo=ZoneInfo("Asia/Shanghai")).timestamp()
    (suppressions := Suppressions([], now)).refresh(settings, {}, now)
    assert suppressions.covers("inlet") is covered


def test_a_stale_or_stuck_signal_suppresses_nothing():
    settings = Settings(suppress={"hose": {"area": "Inlet", "signal": "wash", "longest": "1h"}})
    suppressions, seen = Suppressions([], 0), []
    for now, heard in [(0, 0), (61, 0), (100, 100), (3699, 3699), (3700, 3700), (3800, 3800)]:
        suppressions.refresh(settings, {"wash": Signal(1, heard, 60)}, now)
        seen.append(suppressions.covers("Inlet"))
    assert seen == [True, False, True, True, False, False]
