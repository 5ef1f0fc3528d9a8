"""When a frame was taken, when it came, and how long has passed are three things."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from roundsman.cameras.camera import Shot
from roundsman.frames import Frame, read_frame
from roundsman.frames.pictures import to_jpeg
from roundsman.site.store.aging import AGE_CLOCK
from roundsman.site.store.alarms import read_journal
from roundsman.site.store.results import Search, read_results
from roundsman.site.timeline import Timeline
from tests.frames.test_capture_time import photo
from tests.served import Running, eventually, write_site
from tests.simulated import SimulatedClock, SimulatedSite, thermal_file

HOUR, DAY = 3600, 86400
HOT = {"alarm": {"above": 70, "after": "10s"}}
POLLED = {"p": HOT | {"every": "1s", "area": "yard"}}
STEPS = pytest.mark.parametrize("step_s", [-HOUR, HOUR, -1100 * DAY, 1100 * DAY])


def timeline_of(*frames, step_after_first_s=0):
    """Each is its arrival, its file's time and its capture time, in seconds. Gives their times from the first."""
    clock, times = SimulatedClock(), []
    timeline = Timeline(clock)
    for came, written, taken in frames:
        taken_at = None if taken is None else datetime(2020, 1, 1) + timedelta(seconds=taken)
        frame = Frame(np.zeros((1, 1), np.uint8), taken_at=taken_at)
        times.append(timeline.place(Shot(2000 + came, None, may_have_waited=True, written_at=written), frame).time)
        clock.set_by(step_after_first_s if len(times) == 1 else 0)
    return [round(time - times[0], 3) for time in times]


@pytest.mark.parametrize(
    ("frames", "times"),
    [
        pytest.param([(0, 0, None), (0, 60, None), (0, 120, None)], [0, 60, 120], id="a backlog"),
        pytest.param([(0, 0, 0), (0, 0.01, 60), (0, 0.02, 120)], [0, 60, 120], id="copied, with EXIF"),
        pytest.param([(0, 0, 5), (0, 60, 5), (0, 120, 5)], [0, 60, 120], id="the camera's clock stands still"),
        pytest.param([(0, 0, 9000), (2, 2, 0), (4, 4, 2)], [0, 2, 4], id="the camera's clock is set back"),
        pytest.param([(0, 0, 0), (0.5, 0.5, 0), (1, 1, 1), (1.5, 1.5, 1)], [0, 0.5, 1, 1.5], id="whole seconds"),
        pytest.param([(0, 0, None), (0, 5, None), (10, 10, None), (10, 15, None)], [0, 5, 10, 15], id="in batches"),
        pytest.param([(0, 0, None), (5, 0.01, None), (10, 0.02, None)], [0, 5, 10], id="handed over one by one"),
        pytest.param([(0, None, 0), (30, None, 1), (60, None, 2)], [0, 1, 2], id="posted slowly"),
        pytest.param([(0, None, None), (3, None, None)], [0, 3], id="posted with no time"),
    ],
)
def test_how_long_passed_between_files(frames, times):
    assert timeline_of(*frames) == times


@STEPS
def test_files_times_that_step_with_the_site_s_clock_are_no_lapse(step_s):
    frames = [(0, 0, None), (1, 1, None), (2, 2 + step_s, None), (3, 3 + step_s, None)]
    assert timeline_of(*frames, step_after_first_s=step_s) == [0, 1, 2, 3]


@pytest.mark.parametrize(("apart_s", "calls"), [(60, 1), (0.1, 0)])
def test_a_backlog_alarms_by_its_files_own_times(tmp_path, apart_s, calls):
    works = SimulatedSite(tmp_path, {"p": HOT}, {"p": {"url": "p"}})
    for number in range(60):
        works.put("p", f"{number}.tif", thermal_file(120), age_s=HOUR - number * apart_s)
    with works:
        works.run(3)
        works.run(0.6, 0.01)
        taken = [each.taken_at.timestamp() for each in works.results("p")]
        assert np.diff(taken) == pytest.approx([apart_s] * 59, abs=0.002)
        assert len(works.calls()) == calls


def test_a_backlog_is_no_sudden_change(tmp_path):
    works = SimulatedSite(tmp_path, {"p": {"alarm": {"above": 70, "rate": 5}}}, {"p": {"url": "p"}})
    for number in range(20):
        works.put("p", f"{number}.tif", thermal_file(30 + number), age_s=HOUR - number * 60)
    with works:
        works.run(25)
        assert (len(works.results("p")), works.calls()) == (20, [])


def test_a_backlog_of_wet_frames_is_a_leak(tmp_path):
    released = Path(__file__).parents[1] / "released/format-1"
    works = SimulatedSite(tmp_path, {"p": {"model": str(released / "leak.rmodel")}}, {"p": {"url": "p"}})
    for number in range(6):
        works.put("p", f"{number}.jpg", noisy(released / "leak.jpg", number), age_s=HOUR - number * 60)
    with works:
        works.run(10)
        assert [each.verdict for each in works.results("p")] == ["unknown"] * 3 + ["fail"] * 3
        assert len(works.calls()) == 1


def noisy(path, seed):
    pixels = read_frame(path).pixels
    return to_jpeg(
        np.clip(pixels + np.random.default_rng(seed).normal(0, 1, pixels.shape), 0, 255).astype(np.uint8), 95
    )


def test_a_posted_time_is_kept_and_runs_the_delay(tmp_path):
    point = HOT | {"camera": "c", "kind": "thermal"}
    tables = {"site": {"timezone": "Asia/Shanghai"}, "cameras": {"c": {"url": "posted"}}, "points": {"p": point}}
    with Running(write_site(tmp_path, **tables)) as site:

        def post(data, **query):
            return site.http.post("/cameras/c/pictures", content=data, params=query)

        [first] = post(thermal_file(120), taken_at="2026-03-01T08:00:00").json()["items"]
        assert (first["taken_at"], site.alarms()) == ("2026-03-01T00:00:00.000Z", [])
        post(thermal_file(120), taken_at="2026-03-01T00:01:00Z")
        assert [alarm["active"] for alarm in site.alarms()] == [True]
        assert site.get(f"/results/{first['id']}")["taken_at"] == first["taken_at"]
        assert first["taken_at"] in site.http.get("/points/p/results.csv").text

        post(thermal_file(23), taken_at="2026-03-01T00:00:30Z")  # it came late, and was taken before the fault's last
        assert [alarm["active"] for alarm in site.alarms()] == [True]
        post(thermal_file(23), taken_at="2026-03-01T00:02:00Z")
        assert [alarm["active"] for alarm in site.alarms()] == [False]

        [own] = post(photo(DateTimeOriginal="2026:03:01 09:00:00")).json()["items"]
        assert own["taken_at"] == "2026-03-01T01:00:00.000Z"
        assert "taken_at" not in post(thermal_file(23)).json()["items"][0]
        assert [post(b"", taken_at=when).status_code for when in ("noon", "0001-01-01T00:00:00")] == [422, 400]


@STEPS
def test_a_delay_takes_as_long_whatever_the_clock_does(tmp_path, step_s):
    with SimulatedSite(tmp_path, POLLED) as works:
        works.cameras["p"].spot_c = 120
        works.run(5)
        works.clock.set_by(step_s)
        works.run(4)
        assert (works.calls(), works.calls("camera"), works.site.points.status("p").quality) == ([], [], "good")
        works.run(3)
        [alarm] = works.calls()
        assert works.clock.now() - 3 <= alarm.raised_at <= works.clock.now()
        assert [each.action for each in read_journal(works.site.store).items].count("clock set") == 1


@pytest.mark.parametrize(("fault", "quality"), [("frozen", "unknown"), ("hung", "stale"), ("away", "offline")])
def test_a_dead_camera_is_noticed_after_the_clock_is_set_back(tmp_path, fault, quality):
    with SimulatedSite(tmp_path, POLLED) as works:
        works.run(3)
        works.cameras["p"].fault, works.hung = fault, {"p"} if fault == "hung" else set()
        works.run(3)
        works.clock.set_by(-HOUR)
        works.run(100, 2)
        assert (works.site.points.status("p").quality, len(works.calls("camera"))) == (quality, 1)


def test_a_signal_grows_stale_after_the_clock_is_set_back(tmp_path):
    point = {"every": "1s", "load": {"signal": "amps", "least": 10}}
    with SimulatedSite(tmp_path, {"p": point}, signals={"amps": {"max_age": "10s"}}) as works:
        works.site.points.set_signal("amps", 100)
        works.clock.set_by(-HOUR)
        works.run(8)
        assert works.results("p")[-1].verdict == "pass"
        works.run(4)
        assert "stale" in works.results("p")[-1].reason


def test_the_present_load_passes_no_picture_of_an_hour_ago(tmp_path):
    point = {"load": {"signal": "amps", "least": 10}}
    with SimulatedSite(tmp_path, {"p": point}, {"p": {"url": "p"}}, signals={"amps": {}}) as works:
        works.site.points.set_signal("amps", 100)
        works.put("p", "old.tif", thermal_file(23), age_s=HOUR)
        works.put("p", "new.tif", thermal_file(23))
        works.run(5)
        assert [each.verdict for each in works.results("p")] == ["unknown", "pass"]


@pytest.mark.parametrize("quieting", ["shelved", "permit"])
@pytest.mark.parametrize(("step_s", "stopped"), [(-HOUR, False), (HOUR, False), (-1100 * DAY, True)])
def test_an_alarm_is_kept_quiet_for_as_long_as_was_asked(tmp_path, quieting, step_s, stopped):
    with SimulatedSite(tmp_path, {"p": POLLED["p"] | {"alarm": {"above": 70}}}) as works:
        works.cameras["p"].spot_c = 120
        if quieting == "permit":
            works.site.alarms.permit("yard", "operator", "washing", 60)
        else:
            works.run(2)
            works.site.alarms.shelve(works.alarms()[0].id, "operator", "known", 60)
        before = len(works.calls())
        works.restart(clock_set_by_s=step_s) if stopped else works.clock.set_by(step_s)
        works.run(20, 2)
        works.restart()
        works.run(36, 2)
        assert len(works.calls()) == before
        works.run(8, 2)
        assert len(works.calls()) == before + 1


def test_what_was_stored_while_the_clock_was_years_behind_is_not_old(tmp_path):
    with SimulatedSite(tmp_path, POLLED) as works:
        eventually(lambda: works.site.recorder.ledger.recall(AGE_CLOCK))
        for step_s in (-1100 * DAY, 1100 * DAY):
            works.clock.set_by(step_s)
            works.run(3)
        works.restart()
        eventually(lambda: works.site.recorder.ledger.recall(AGE_CLOCK)["seen"] == works.clock.now())
        works.restart()  # which waits for the housekeeper
        assert len(read_results(works.site.store, Search("p")).items) == len(works.results("p")) > 4


def test_a_restart_on_an_earlier_clock_revives_no_permit_and_no_old_pass(tmp_path):
    with SimulatedSite(tmp_path, {"p": {"area": "yard"}}, {"p": {"url": "p"}}) as works:
        works.site.alarms.permit("yard", "operator", "washing", 5)
        works.put("p", "cool.tif", thermal_file(23))
        works.run(10)
        works.clock.set_by(-HOUR)
        works.put("p", "hot.tif", thermal_file(120))
        works.run(5)
        for stopped_s in (0, 2 * HOUR):
            works.restart(stopped_s)
            works.run(3)
            assert (works.site.alarms.suppressed(), works.site.points.status("p").verdict) == ((), "fail")
