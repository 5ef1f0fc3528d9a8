"""A whole site, from simulated cameras to the API."""

import io
import json
import os
import re
import shutil
import time

import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.frames import read_frame
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes import catenary
from roundsman.scenes.floor import FLOOR_ZONE, FloorScene, write_floor
from tests.served import Running, eventually, login, write_site


def gauge(dial, camera="pump", **others):
    point = {"camera": camera, "model": dial.model, "location": "Hall A, pump 3", "every": "50ms"}
    return point | {"alarm": {"above": 6.0, "deadband": 0.5, "priority": "high"}} | others


@pytest.fixture
def pump(cameras, dial):
    return cameras.add("pump", dial.at(4))


@pytest.fixture
def site(tmp_path, pump, dial):
    section = login(pump, alarm_after="0.3s", timeout="30s", retry_refused_after="0.05s")
    with Running(write_site(tmp_path / "site", cameras={"pump": section}, points={"pressure": gauge(dial)})) as site:
        site.point_once("pressure", quality="good")
        yield site


def test_an_alarm_from_raising_to_closing(site, pump, dial):
    assert site.get("/points/pressure")["value"] == pytest.approx(4, abs=0.1)
    pump.pictures = dial.at(7)
    [alarm] = eventually(site.alarms)
    assert (alarm["point"], alarm["location"], alarm["cause"]) == ("pressure", "Hall A, pump 3", "inspection")
    assert (alarm["state"], alarm["priority"]) == ("unacknowledged", "high")
    assert "above 6 bar" in alarm["message"]
    assert site.get("/points/pressure")["verdict"] == "fail"

    path, model = f"/alarms/{alarm['id']}", roundsman.load(dial.model)
    seen = {view: site.http.get(f"{path}/evidence/{view}").content for view in site.get(path)["evidence"]}
    assert [round(model.inspect(seen[view]).value) for view in ("raw", "good")] == [7, 4]
    assert Image.open(io.BytesIO(seen["drawn"])).height > 480
    assert site.http.get(f"{path}/original").content in dial.at(7)

    assert site.post(f"{path}/confirm", note="Valve shut")["state"] == "acknowledged"
    pump.pictures = dial.at(5.8)  # within the deadband
    site.results_later("pressure")
    assert [each["state"] for each in site.alarms()] == ["acknowledged"]
    pump.pictures = dial.at(4)
    eventually(lambda: site.get(path)["state"] == "normal")
    steps = [(step["action"], step["who"], step["note"]) for step in site.get(path)["history"]]
    assert steps == [("raised", None, alarm["message"]), ("confirmed", "admin", "Valve shut"), ("cleared", None, None)]


@pytest.mark.parametrize("fault", ["drop", "rubbish", "password"])
def test_a_faulty_camera_raises_one_alarm_clears_no_other_and_recovers(site, pump, dial, fault):
    pump.pictures = dial.at(7)
    eventually(site.alarms)
    pump.fault = fault
    [blind] = eventually(lambda: site.alarms(cause="camera"))
    point = site.get("/points/pressure")
    assert (blind["point"], blind["camera"]) == ("pressure", "pump")
    assert (point["verdict"], point["value"], point["quality"]) == ("unknown", None, "offline")
    assert site.alarms(cause="inspection")[0]["active"]
    assert pump.password not in json.dumps([blind, point])
    assert site.http.get(f"{site.url}/healthz").status_code == 200
    pump.fault = None
    site.point_once("pressure", quality="good")
    assert [each["state"] for each in site.alarms()] == ["returned", "unacknowledged"]


def test_an_alarm_and_its_acknowledgement_survive_a_restart_while_the_camera_is_away(site, pump, dial):
    pump.pictures = dial.at(7)
    [alarm] = eventually(site.alarms)
    site.post(f"/alarms/{alarm['id']}/acknowledge")
    pump.fault = "drop"
    site.restart()
    site.results_later("pressure")
    pump.fault = None
    site.point_once("pressure", quality="good")
    assert [(each["id"], each["state"]) for each in site.alarms(cause="inspection")] == [(alarm["id"], "acknowledged")]


def test_a_shelved_alarm_is_quiet_and_calls_again_when_its_time_is_up(site, pump, dial):
    pump.pictures = dial.at(7)
    [alarm] = eventually(site.alarms)
    path = f"/alarms/{alarm['id']}"
    assert site.http.post(f"{path}/shelve", json={"note": " ", "duration": "1h"}).status_code == 400
    assert site.post(f"{path}/shelve", note="Known", duration="0.5s")["state"] == "shelved"
    eventually(lambda: site.get(path)["state"] == "unacknowledged")
    assert [step["action"] for step in site.get(path)["history"]] == ["raised", "shelved", "unshelved"]


def test_a_trigger_gets_a_fresh_frame_and_carries_its_serial(tmp_path, pump, dial):
    point = {"camera": "pump", "model": dial.model}
    with Running(write_site(tmp_path, cameras={"pump": login(pump)}, points={"part": point})) as site:
        for number, value in enumerate([4, 7, 4, 7]):
            pump.pictures = dial.at(value)
            result = site.post("/points/part/trigger", serial=f"=S{number}")
            assert (round(result["value"]), result["serial"]) == (value, f"=S{number}")
        assert len(site.items("/points/part/results")) == 4
        assert [round(each["value"]) for each in site.items("/results", serial="=S1")] == [7]
        assert ",'=S3," in site.http.get("/points/part/results.csv").text.splitlines()[1]
        pump.fault = "drop"
        assert site.post("/points/part/trigger")["verdict"] == "unknown"


def test_points_share_a_frame_and_a_hung_camera_delays_no_other(tmp_path, cameras, pump, dial):
    hung = cameras.add("hung", dial.at(4), fault="hang")
    points = {"one": gauge(dial), "two": gauge(dial), "blind": gauge(dial, "hung")}
    sections = {"pump": login(pump), "hung": login(hung, timeout="10m")}
    with Running(write_site(tmp_path, cameras=sections, points=points)) as site:
        site.results_later("two", 10)
        assert site.get("/points/blind")["verdict"] == "unknown"
        end, names = site.get("/points/two")["latest"]["time"], ("one", "two")
        one, two = ({each["time"] for each in site.items(f"/points/{name}/results", end=end)} for name in names)
        assert one == two != set()


def test_an_edit_applies_and_a_broken_one_leaves_the_site_as_it_was(site, pump, dial):
    path = site.folder / "site.toml"
    sound = path.read_text()
    path.write_text(sound.replace("above", "abvoe"))
    problem = eventually(lambda: site.get("/site")["problem"])
    assert 'did you mean "above"' in problem
    assert any(problem in alarm["message"] for alarm in site.items("/alarms", cause="system"))
    site.results_later("pressure")
    assert not site.alarms()
    path.write_text(sound.replace("6.0", "3.0"))
    [alarm] = eventually(site.alarms)
    eventually(lambda: site.get("/site")["problem"] is None)

    site.site.edit(lambda document: document["points"].pop("pressure"), "admin", "removed")
    assert site.items("/points") == []
    assert site.get(f"/alarms/{alarm['id']}")["state"] == "returned"


def test_a_new_model_file_applies_and_a_half_copied_one_does_not(tmp_path, pump, dial, steel):
    shutil.copy(dial.model, model := tmp_path / "model.rmodel")
    point = {"camera": "pump", "model": "model.rmodel", "every": "50ms"}
    with Running(write_site(tmp_path, cameras={"pump": login(pump)}, points={"p": point})) as site:
        first = site.point_once("p", quality="good")["latest"]["model"]
        model.write_bytes((steel / "steel.rmodel").read_bytes()[:1000])
        assert "model.rmodel" in eventually(lambda: site.get("/site")["problem"])
        assert site.get("/points/p")["kind"] == "gauge"
        shutil.copy(steel / "steel.rmodel", model)
        site.point_once("p", kind="classify")
        eventually(lambda: site.get("/points/p")["latest"]["model"] not in (None, first))


def test_a_standing_leak_survives_a_restart(tmp_path, cameras):
    frames = write_floor(tmp_path / "floor") / "teach"
    roundsman.teach("leak", frames, zones={"floor": FLOOR_ZONE}).save(tmp_path / "floor.rmodel")
    floor = cameras.add("floor", [to_jpeg(FloorScene().frame(n, leak=0.03).pixels) for n in range(3)])
    point = {"camera": "floor", "model": "floor.rmodel", "every": "50ms"}
    with Running(write_site(tmp_path, cameras={"floor": login(floor)}, points={"leak": point})) as site:
        [alarm] = eventually(site.alarms)
        share = re.fullmatch(r"floor: wet over (.*)% of the zone", alarm["message"])[1]
        true_share = FloorScene().frame(0, leak=0.03).wet.mean() / np.prod(np.diff(np.reshape(FLOOR_ZONE, (2, 2)).T))
        assert (float(share) / 100, alarm["value"]) == (pytest.approx(true_share, rel=0.3), None)
        site.__exit__()
        start = time.time()
        site.__enter__()
        site.results_later("leak")
        assert {each["verdict"] for each in site.items("/points/leak/results", start=start)} == {"fail"}
        assert [(each["id"], each["active"]) for each in site.alarms()] == [(alarm["id"], True)]


def test_thermal_zones_alone_alarm_by_grade_and_keep_the_temperatures(tmp_path, cameras):
    def line(rise_k):
        rng = np.random.default_rng(0)
        return [catenary.render_line(rng, ambient_c=10, rises_k=(4, rise_k, 4), hot_backgrounds=False).celsius] * 2

    mast = cameras.add("mast", line(4))
    point = {"camera": "mast", "kind": "thermal", "zones": catenary.ZONES, "grade": "neta", "every": "50ms"}
    with Running(write_site(tmp_path, cameras={"mast": login(mast)}, points={"clamps": point})) as site:
        site.point_once("clamps", verdict="pass")
        mast.pictures = line(12)
        [alarm] = eventually(site.alarms)
        assert alarm["message"].startswith("b: ")
        site.post(f"/alarms/{alarm['id']}/acknowledge")
        mast.pictures = line(50)
        [worse] = eventually(lambda: site.alarms(state="unacknowledged"))
        assert (worse["id"], "repair now" in worse["message"]) == (alarm["id"], True)
        kept = read_frame(site.http.get(f"/alarms/{alarm['id']}/original").content)
        assert np.nanmax(kept.thermal.celsius) == pytest.approx(60, abs=1)
        means = [site.get("/points/clamps/totals")["zones"][zone]["high"] for zone in "ab"]
        assert means == pytest.approx([14, 60], abs=1)


def test_a_folder_s_files_are_inspected_once_across_a_restart(tmp_path, steel):
    (inbox := tmp_path / "inbox").mkdir()
    good, bad = (sorted((steel / "test" / name).iterdir()) for name in ("good", "scratches"))
    point = {"camera": "inbox", "model": str(steel / "steel.rmodel"), "alarm": {"fails": 2, "of": 3}}
    camera = {"url": "inbox", "written_after": "0.1s"}
    with Running(write_site(tmp_path, cameras={"inbox": camera}, points={"strip": point})) as site:
        for number, path in enumerate([good[0], bad[0]]):
            shutil.copy(path, inbox / f"{number}.jpg")
        eventually(lambda: len(site.items("/points/strip/results")) == 2)
        assert not site.alarms()
        site.restart()
        shutil.copy(bad[1], inbox / "2.jpg")
        [alarm] = eventually(site.alarms)
        assert alarm["message"].startswith("2 of the last 3 failed")
        results = site.items("/points/strip/results")
        assert [each["source"] for each in results] == ["2.jpg", "1.jpg", "0.jpg"]
        assert site.http.get(f"/results/{results[1]['id']}/picture").headers["content-type"] == "image/jpeg"
        assert site.get("/points/strip/totals")["defects"] == {"scratches": 2}


def test_posted_pictures(tmp_path, dial, pump):
    sections = {"phone": {"url": "posted"}, "pump": login(pump)}
    with Running(write_site(tmp_path, cameras=sections, points={"p": gauge(dial, "phone")})) as site:
        [raw] = site.http.post("/cameras/phone/pictures", content=dial.at(4)[0], params={"serial": "7"}).json()["items"]
        [form] = site.http.post("/cameras/phone/pictures", files={"file": dial.at(7)[0]}).json()["items"]
        [rubbish] = site.http.post("/cameras/phone/pictures", content=b"rubbish").json()["items"]
        assert (round(raw["value"]), raw["serial"], form["verdict"], rubbish["verdict"]) == (4, "7", "fail", "unknown")
        assert site.http.post("/cameras/pump/pictures", content=dial.at(4)[0]).status_code == 400


def test_cameras_lost_together_make_one_alarm(tmp_path, cameras, dial):
    simulated = {name: cameras.add(name, dial.at(4)) for name in "abc"}
    sections = {name: login(camera, alarm_after="1s") for name, camera in simulated.items()}
    with Running(write_site(tmp_path, cameras=sections, points={n: gauge(dial, n) for n in "abc"})) as site:
        for camera in simulated.values():
            camera.fault = "drop"
        eventually(lambda: [each["message"] for each in site.alarms()] == ["3 cameras are lost together: a, b, c"])
        assert sorted(site.alarms()[0]["points"]) == ["a", "b", "c"]
        simulated["a"].fault = simulated["b"].fault = None
        eventually(lambda: site.alarms()[0]["message"] == "1 of 3 cameras are lost together: c")
        simulated["c"].fault = None
        eventually(lambda: [each["state"] for each in site.alarms()] == ["returned"])


@pytest.mark.parametrize("way", ["permit", "signal", "trial"])
def test_a_held_alarm_is_on_record_tells_nobody_and_calls_when_let_go(tmp_path, pump, dial, way, monkeypatch):
    monkeypatch.setattr("roundsman.site.suppression.SIGNAL_GRACE_S", 0)
    tables = {"signals": {"wash": {"max_age": "1h"}}, "suppress": {"hose": {"area": "hall a", "signal": "wash"}}}
    points = {"p": gauge(dial, trial=way == "trial")}
    with Running(write_site(tmp_path, cameras={"pump": login(pump)}, points=points, **tables)) as site:
        calls = []
        site.site.events.subscribe(lambda event: getattr(event, "calls", False) and calls.append(event))
        if way == "permit":
            permit = site.post("/permits", area="Hall A", note="Hosing down", duration="1h")
        elif way == "signal":
            site.http.put("/signals/wash", json={"value": 1})
        site.point_once("p", held="trial" if way == "trial" else "suppressed")
        for value, states in ((7, ["held"]), (4, ["normal"]), (7, ["held", "normal"])):
            pump.pictures = dial.at(value)
            wanted = [state.replace("held", "trial" if way == "trial" else "suppressed") for state in states]
            eventually(lambda wanted=wanted: [each["state"] for each in site.alarms()] == wanted)
        assert not calls

        if way == "permit":
            site.http.delete(f"/permits/{permit['permit_id']}")
        elif way == "signal":
            site.http.put("/signals/wash", json={"value": 0})
        else:
            site.site.edit(lambda document: document["points"]["p"].pop("trial"), "admin", "switched on")
        [call] = eventually(lambda: calls)
        assert (call.alarm.id, call.alarm.state) == (site.alarms()[0]["id"], "unacknowledged")
        actions = {entry["action"] for entry in site.items("/journal")}
        assert actions >= ({"settings changed"} if way == "trial" else {"suppression began", "suppression ended"})


def test_a_triggered_camera_that_answers_with_rubbish_is_not_taken_for_mended(tmp_path, pump, dial, monkeypatch):
    monkeypatch.setattr("roundsman.site.watcher.CHECK_EVERY_S", 0.05)
    sections, point = {"pump": login(pump, alarm_after="0.5s")}, {"camera": "pump", "model": dial.model}
    with Running(write_site(tmp_path, cameras=sections, points={"part": point})) as site:
        pump.fault = "drop"  # found between parts, and so is its end
        site.point_once("part", quality="offline")
        pump.fault = "rubbish"
        site.point_once("part", quality="waiting")
        eventually(lambda: site.post("/points/part/trigger") and any(each["active"] for each in site.alarms()))
        assert site.get("/points/part/totals")["passed"] == 0


def test_a_class_whose_folder_is_in_another_encoding_is_stored_and_shown(tmp_path, steel):
    shutil.copytree(steel / "test" / "good", tmp_path / "teach" / "good")
    shutil.copytree(steel / "test" / "scratches", tmp_path / "teach" / os.fsdecode("划痕".encode("gbk")))
    roundsman.teach("classify", tmp_path / "teach").save(tmp_path / "steel.rmodel")
    point = {"camera": "c", "model": "steel.rmodel"}
    with Running(write_site(tmp_path, cameras={"c": {"url": "posted"}}, points={"p": point})) as site:
        site.http.post("/cameras/c/pictures", content=min((steel / "test" / "scratches").iterdir()).read_bytes())
        assert site.items("/points/p/results")[0]["label"] in site.alarms()[0]["message"]
