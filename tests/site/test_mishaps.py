"""A site when its machine lets it down."""

import subprocess
import threading
import time
from contextlib import suppress
from operator import itemgetter

import pytest

from benchmarks.site_kills import kill_repeatedly
from roundsman.site.point import PointWatcher
from roundsman.site.watcher import OLDEST_S
from tests.served import Running, eventually, login, write_site


def test_kills_lose_and_double_nothing(tmp_path, cameras, dial):
    tally = kill_repeatedly(tmp_path / "site", cameras, dial.model, [dial.at(4), dial.at(7)], kills=3)
    assert tally.alarms
    assert tally.acknowledgements
    assert (tally.lost, tally.doubled) == (0, 0)


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while file.write(bytes(2**20)):
            pass


def test_a_full_disk_does_not_stop_alarms(small_disk, cameras, dial):
    pumps = {name: cameras.add(name, dial.at(4)) for name in "ab"}
    points = {name: {"camera": name, "model": dial.model, "every": "50ms", "alarm": {"above": 6}} for name in pumps}
    sections = {name: login(pump) for name, pump in pumps.items()}
    with Running(write_site(small_disk, cameras=sections, points=points, storage={"min_free": 0})) as site:
        eventually((small_disk / "data" / "reserve").exists)
        site.point_once("a", quality="good")
        fill(small_disk / "filler")
        eventually(lambda: "not being stored" in str(site.items("/alarms", cause="system")))
        assert site.http.get(f"{site.url}/healthz").status_code == 503

        pumps["a"].pictures = dial.at(7)  # the reserve takes this one, with its evidence and its answer
        [alarm] = eventually(site.alarms)
        assert site.http.get(f"/alarms/{alarm['id']}/evidence/drawn").status_code == 200
        assert site.post(f"/alarms/{alarm['id']}/acknowledge")["state"] == "acknowledged"

        fill(small_disk / "filler")
        eventually(lambda: site.http.post(f"/alarms/{alarm['id']}/confirm", json={"note": str(time.time())}).is_error)
        pumps["b"].pictures = dial.at(7)  # and this one is shown from memory, and stored once there is room
        eventually(lambda: site.alarms(point="b"))
        (small_disk / "filler").unlink()
        eventually(lambda: site.http.get(f"{site.url}/healthz").status_code == 200)
        lasting = itemgetter("id", "point", "state", "raised_at")  # the value follows the needle
        shown = list(map(lasting, site.alarms()))
        site.restart()
        assert list(map(lasting, site.alarms())) == shown


def test_a_frame_that_has_waited_for_a_core_is_fetched_again_and_its_round_is_late(tmp_path, cameras, dial):
    pump, free = cameras.add("pump", dial.at(4)), threading.Event()
    point = {"camera": "pump", "model": dial.model, "every": "0.5s"}
    with Running(write_site(tmp_path, cameras={"pump": login(pump)}, points={"p": point})) as site:
        site.point_once("p", quality="good")
        pool, taken = site.site.crew._pool, []
        try:
            for _ in pool._threads:
                pool.submit(lambda: (taken.append(1), free.wait()))
            eventually(lambda: len(taken) == len(pool._threads) and pool._queue.qsize())
            sent = pump.frames_sent
            time.sleep(OLDEST_S)  # for the waiting frame to grow old
            freed_at = time.time()
        finally:
            free.set()
        site.results_later("p", 2)
        assert len(site.items("/points/p/results", end=freed_at - 0.01, limit=1000)) < sent
        assert "roundsman_late_rounds_total 0.0" not in site.http.get(f"{site.url}/metrics").text


def test_stalled_inspection_is_unhealthy_unknown_and_an_alarm(tmp_path, cameras, dial, monkeypatch):
    inspect, moving = PointWatcher.inspect, threading.Event()
    monkeypatch.setattr(PointWatcher, "inspect", lambda *given, **named: moving.wait() and inspect(*given, **named))
    monkeypatch.setattr("roundsman.site.board.SLACK_S", 0.5)
    camera = login(cameras.add("pump", dial.at(4)), timeout="1s", alarm_after=0)
    point = {"camera": "pump", "model": dial.model, "every": "50ms"}
    moving.set()
    with Running(write_site(tmp_path, cameras={"pump": camera}, points={"p": point})) as site:
        site.point_once("p", quality="good")
        moving.clear()
        try:
            stale = site.point_once("p", quality="stale")
            assert (stale["verdict"], stale["value"]) == ("unknown", None)
            eventually(lambda: site.http.get(f"{site.url}/healthz").status_code == 503)
            assert "roundsman_point_value{" not in site.http.get(f"{site.url}/metrics").text
            eventually(lambda: site.alarms(cause="camera", state="unacknowledged"))
        finally:
            moving.set()
        eventually(lambda: site.alarms(cause="camera", state="returned"))
        eventually(lambda: site.http.get(f"{site.url}/healthz").status_code == 200)
