"""The crew, keepers and stations in one process. Only Ray is stood in for, so that each fault comes when wanted."""

import pickle
import shutil
import ssl
import subprocess
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count

import pytest

import roundsman
from roundsman.cluster import crew, keeper
from roundsman.cluster.crew import RayCrew
from roundsman.cluster.driver import Needs, Node, StationGoneError, settle
from roundsman.cluster.orders import needs_of
from roundsman.cluster.station import Station
from roundsman.demo.cameras import CameraServer
from roundsman.errors import BusyError
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes.floor import FLOOR_ZONE, FloorScene, write_floor
from roundsman.site.settings import Camera
from tests.served import Running, eventually, login, write_site


class StandIn:
    """A `Driver`. Stations go to the machines in turn."""

    def __init__(self):
        self.machines = [Node("a", "a", "10.0.0.1", True, 2, {}, True)]
        self.stations, self._needs, self._numbers = {}, {}, count(1)
        self._lanes = defaultdict(partial(ThreadPoolExecutor, 1))
        self.uncollected_s, self.clock_error_s = 60, 0
        self.drops_calls = self.drops_answers = self.refusal = None
        self.ready = Future()
        self.ready.set_result(None)

    def hire(self, needs):
        self._needs[number := next(self._numbers)] = needs
        self.restart(number)
        return number

    def restart(self, number):
        if suiting := [node for node in self.machines if self._needs[number].suits(node)]:
            self.stations[number] = Station(suiting[number % len(suiting)].id, self.uncollected_s)

    def dismiss(self, number):
        if station := self.stations.pop(number, None):
            station.stop(*station._watchers)

    def call(self, number, lane, call):
        answer, station, call = Future(), self.stations.get(number), pickle.dumps(call)

        def work():
            outcome = pickle.loads(station.answer(call))
            if lane == "rounds":
                outcome = replace(outcome, time=outcome.time + self.clock_error_s)
            settle(answer, self.drops_answers or outcome)

        if self.refusal:
            settle(answer, self.refusal)
        elif station and not self.drops_calls:
            self._lanes[number, lane].submit(work)
        return answer

    def nodes(self):
        settle(answer := Future(), self.refusal if type(self.refusal) is BusyError else list(self.machines))
        return answer

    def close(self, patience_s=0):
        for number in list(self.stations):
            self.dismiss(number)


@pytest.fixture
def ray(monkeypatch):
    for name, seconds in {"STARTING_S": 3, "AGAIN_S": 0.05, "REHIRE_S": 0.2, "RESTART_S": 0.3}.items():
        monkeypatch.setattr(keeper, name, seconds)
    for name in ("LOOK_EVERY_S", "RECONNECT_S", "LATE_FOR_S"):
        monkeypatch.setattr(crew, name, 0.1)
    monkeypatch.setattr("roundsman.cluster.station.GATHER_S", 0.05)
    return StandIn()


@pytest.fixture
def on_ray(tmp_path, ray):
    def on_ray(cameras, points):
        site = Running(write_site(tmp_path, cameras=cameras, points=points))
        site.crew = partial(RayCrew, "somewhere", tmp_path, connect=lambda _: ray)
        return site

    return on_ray


@pytest.fixture
def pump(cameras, dial):
    return cameras.add("pump", dial.at(4))


def gauge(dial, camera="pump", **others):
    return {"camera": camera, "model": dial.model, "every": "100ms", "alarm": {"above": 6}} | others


@pytest.mark.parametrize(
    ("keys", "needs"),
    [
        ({"url": "rtsp://10.1.2.3/a"}, Needs()),
        ({"url": "http://camera.invalid"}, Needs()),
        ({"url": "posted"}, Needs()),
        ({"url": "http://localhost:81"}, Needs(at_site=True)),
        ({"url": "onvif://[::1]"}, Needs(at_site=True)),
        ({"url": "incoming"}, Needs(at_site=True)),
        ({"url": "usb://0"}, Needs(at_site=True)),
        ({"url": "usb://0", "runs_on": {"line": "2", "hall": "a"}}, Needs((("hall", "a"), ("line", "2")))),
    ],
)
def test_where_a_camera_may_be_watched(keys, needs):
    assert needs_of(Camera(**keys)) == needs


def test_a_leak_stays_one_on_a_new_station_whose_model_file_is_gone(tmp_path, cameras, ray, on_ray):
    frames = write_floor(tmp_path / "floor") / "teach"
    roundsman.teach("leak", frames, zones={"floor": FLOOR_ZONE}).save(tmp_path / "floor.rmodel")
    floor = cameras.add("floor", [to_jpeg(FloorScene().frame(n, leak=0.03).pixels) for n in range(3)])
    with on_ray({"floor": login(floor)}, {"leak": {"camera": "floor", "model": "floor.rmodel", "every": 0.1}}) as site:
        [alarm] = eventually(site.alarms)
        (tmp_path / "floor.rmodel").unlink()
        [number] = ray.stations
        ray.dismiss(number)
        start = time.time()
        ray.restart(number)
        site.results_later("leak")
        assert {each["verdict"] for each in site.items("/points/leak/results", start=start)} == {"fail"}
        assert [(each["id"], each["active"]) for each in site.alarms()] == [(alarm["id"], True)]


def test_a_station_that_is_cut_off_stops_itself_and_its_points_are_unknown(ray, on_ray, pump, dial):
    ray.uncollected_s = 2
    points = {"often": gauge(dial), "seldom": gauge(dial, every="1h")}
    with on_ray({"pump": login(pump, alarm_after="1s")}, points) as site:
        site.point_once("seldom", quality="good")
        [station], ray.drops_calls = ray.stations.values(), True
        assert site.http.post("/points/often/trigger").status_code == 503
        site.point_once("seldom", verdict="unknown", value=None, reason="its machine does not answer")
        assert site.get("/machines")["unwatched"] == {"pump": "its machine does not answer"}
        assert site.http.get(f"{site.url}/healthz").status_code == 503
        [alarm] = eventually(site.alarms)
        assert (alarm["cause"], sorted(alarm["points"])) == ("camera", ["often", "seldom"])
        eventually(lambda: not station._watchers)
        ray.drops_calls = False
        site.point_once("seldom", quality="good")
        eventually(lambda: [each["active"] for each in site.alarms()] == [False])


def test_rounds_whose_delivery_was_lost_come_again_once_and_in_order(ray, on_ray, pump, dial):
    with on_ray({"pump": login(pump)}, {"p": gauge(dial), "seldom": gauge(dial, every="1h", alarm={})}) as site:
        first = site.point_once("seldom", quality="good")
        ray.drops_answers = BusyError("its machine is lost")
        site.point_once("seldom", quality="stale")
        for value in (8, 4):  # an alarm that comes and goes unheard
            pump.pictures, sent = dial.at(value), pump.frames_sent
            eventually(lambda sent=sent: pump.frames_sent > sent + 2)
        ray.drops_answers = None
        eventually(lambda: [each["state"] for each in site.alarms()] == ["returned"])
        assert site.point_once("seldom", quality="good")["value"] == first["value"]
        assert len(site.items("/points/seldom/results")) == 1
        results = site.items("/points/p/results", limit=1000)
        assert len({each["time"] for each in results}) == len(results)
        assert [each["id"] for each in results] == sorted((each["id"] for each in results), reverse=True)


def test_a_late_round_from_a_watcher_s_old_self_is_dropped(ray, on_ray, pump, dial):
    with on_ray({"pump": login(pump)}, {"p": gauge(dial)}) as site:
        site.point_once("p", quality="good")
        [(number, old)] = ray.stations.items()
        ray.restart(number)
        eventually(lambda: ray.stations[number]._watchers)
        eventually(lambda: len(old._rounds) > 2)
        old.stop("pump")
        late = list(old._rounds)[-2:]
        for each in late:
            [report] = each.reports
            site.site.recorder.send(
                replace(each, reports=(replace(report, record=replace(report.record, serial="X")),))
            )
        site.results_later("p")
        assert site.items("/points/p/results", serial="X") == []


def test_triggers_keep_their_order_also_while_the_camera_is_set_up_anew(on_ray, pump, dial):
    with on_ray({"pump": login(pump)}, {"p": {"camera": "pump", "model": dial.model}}) as site:
        assert site.post("/points/p/trigger")["value"] == pytest.approx(4, abs=0.1)
        site.site.accept_view("p", "someone")
        answers = [site.site.points.start_trigger("p", serial=f"S{n}") for n in range(6)]
        records = [answer.result(60)[0] for answer in answers]
        assert [each.serial for each in sorted(records, key=lambda each: each.id)] == [f"S{n}" for n in range(6)]
        assert site.http.get("/points/p/picture").content.startswith(b"\xff\xd8")


def test_a_trigger_whose_station_is_lost_is_refused(ray, on_ray, pump, dial):
    with on_ray({"pump": login(pump, timeout="10m")}, {"p": {"camera": "pump", "model": dial.model}}) as site:
        site.post("/points/p/trigger")
        pump.fault, before = "hang", pump.requests
        answer = site.site.points.start_trigger("p")
        eventually(lambda: pump.requests > before)
        ray.drops_answers = BusyError("its machine is lost")
        assert "its machine is lost" in str(answer.exception(60))


def test_a_call_that_was_held_up_is_not_carried_out():
    with pytest.raises(BusyError, match="too late"):
        Station("a").ask("pump", print, time.monotonic() - 1)


def test_a_password_and_a_certificate_travel_with_the_orders(tmp_path, monkeypatch, ray, on_ray, dial):
    files = ["-keyout", tmp_path / "key", "-out", tmp_path / "camera.pem"]
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-subj", "/CN=a", *files], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "camera.pem", tmp_path / "key")
    (tmp_path / "camera.pem").rename(tmp_path / "away.pem")
    with CameraServer(tls=context) as server:
        pump = server.add("pump", dial.at(4))
        monkeypatch.setenv("SECRET", pump.password)
        keys = {"url": pump.url, "username": pump.username, "password_env": "SECRET", "certificate_file": "camera.pem"}
        with on_ray({"pump": keys}, {"p": gauge(dial)}) as site:
            site.point_once("p", reason="camera.pem: cannot be read: No such file or directory")
            shutil.copy(tmp_path / "away.pem", tmp_path / "camera.pem")
            site.point_once("p", quality="good")
            [station] = ray.stations.values()
            settings = station._watchers["pump"]._settings
            assert settings.secret({}) == pump.password
            assert str(tmp_path) not in str(tmp_path / settings.certificate_file)


def test_a_camera_waits_for_a_machine_with_its_labels(ray, on_ray, pump, dial):
    cameras = {"pump": login(pump), "far": login(pump, runs_on={"network": "yard"})}
    with on_ray(cameras, {"p": gauge(dial), "q": gauge(dial, "far")}) as site:
        site.point_once("q", verdict="unknown", reason="it waits for a machine with network=yard")
        assert site.http.post("/points/q/trigger").json()["detail"] == "far: it waits for a machine with network=yard"
        site.site.edit(lambda document: document["cameras"]["far"].pop("runs_on"), "someone", "untied")
        site.point_once("q", quality="good")
        assert [each["cameras"] for each in site.items("/machines")] == [["far", "pump"]]


@pytest.mark.parametrize("refusal", [StationGoneError("its watcher cannot start: no"), BusyError("Ray is gone")])
def test_it_recovers_from_a_station_or_a_head_that_is_gone(ray, on_ray, pump, dial, refusal):
    pump.pictures = dial.at(8)
    with on_ray({"pump": login(pump)}, {"p": gauge(dial)}) as site:
        [alarm], [first] = eventually(site.alarms), ray.stations
        ray.refusal = refusal
        site.point_once("p", verdict="unknown", reason=str(refusal))
        eventually(lambda: first not in ray.stations)
        site.post(f"/alarms/{alarm['id']}/acknowledge")
        ray.refusal = None
        site.point_once("p", verdict="fail")
        assert [(each["id"], each["state"]) for each in site.alarms()] == [(alarm["id"], "acknowledged")]


def test_late_cameras_are_dealt_again_when_a_machine_joins(ray, on_ray, pump, dial):
    def slowly():
        time.sleep(0.15)
        return dial.at(4)[pump.frames_sent % 2]

    pump.pictures = slowly
    with on_ray(dict.fromkeys("xy", login(pump)), {name: gauge(dial, name) for name in "xy"}) as site:
        eventually(lambda: site.items("/machines")[0]["late_points"] == ["x", "y"])
        ray.machines.append(replace(ray.machines[0], id="b", name="b"))
        eventually(lambda: [len(each["cameras"]) for each in site.items("/machines")] == [1, 1])
        site.results_later("x")
        ray.machines[1:] = [replace(ray.machines[1], alive=False)]
        eventually(lambda: [each["lost"] for each in site.items("/machines")] == [False, True])


def test_many_points_that_return_together_take_few_steps(ray, on_ray, pump, dial):
    with on_ray({"pump": login(pump, alarm_after=0)}, {f"p{n}": gauge(dial, every="1h") for n in range(20)}) as site:
        site.point_once("p0", quality="good")
        ray.drops_answers = BusyError("its machine is lost")
        [alarm] = eventually(site.alarms)
        assert len(alarm["points"]) == 20
        ray.drops_answers = None
        eventually(lambda: not site.alarms()[0]["active"])
        assert [step["action"] for step in site.get(f"/alarms/{alarm['id']}")["history"]] == ["raised", "cleared"]


def test_a_wrong_clock_is_an_alarm(ray, on_ray, pump, dial):
    ray.clock_error_s = -600
    with on_ray({"pump": login(pump)}, {"p": gauge(dial)}) as site:
        [alarm] = eventually(lambda: [each for each in site.items("/alarms") if "clock of a " in each["message"]])
        ray.clock_error_s = 0
        eventually(lambda: not site.get(f"/alarms/{alarm['id']}")["active"])
