"""Teaching a running site, through its API."""

import base64
import shutil
from importlib.util import find_spec

import pytest

from roundsman.demo.cameras import Turret
from roundsman.frames import read_frame
from roundsman.site.teaching.examples import PLAIN, Labelled
from roundsman.site.teaching.gathering import TURNS
from roundsman.site.users import Role
from roundsman.training import recipes
from tests.served import Running, eventually, login, write_site
from tests.teaching import finished, floor, marked, plate, taught, upload

POSTED = {"line": {"url": "posted"}}


def examples(site, point="p", **query):
    return [(each["origin"], each["label"]) for each in site.items(f"/points/{point}/examples", **query)]


def post(site, picture, **query):
    return site.http.post("/cameras/line/pictures", content=picture, params=query).json()["items"][0]


def test_a_gauge_from_untaught_to_a_refused_switch_and_back(tmp_path, cameras, dial):
    pump = cameras.add("pump", dial.at(4))
    point = {"camera": "pump", "kind": "gauge", "every": "100ms", "alarm": {"above": 6}}
    folder = write_site(tmp_path / "site", cameras={"pump": login(pump)}, points={"p": point})
    with (folder / "site.toml").open("a") as file:
        file.write("# Ask Maintenance before changing this\n")
    with Running(folder) as site:
        site.point_once("p", reason="not taught yet", verdict="unknown", held="trial")
        assert "needs 1 more picture" in site.http.post("/points/p/teach").text
        site.post("/points/p/examples/capture")
        site.http.put("/points/p/lesson", json=marked()).raise_for_status()
        assert taught(site, "p") == 1
        assert site.point_once("p", quality="good", held="trial")["value"] == pytest.approx(4, abs=0.3)

        pump.pictures = dial.at(7)
        [alarm] = eventually(site.alarms)
        assert site.items("/commissioning")[0]["would_have_alarmed"] == [alarm["id"]]
        site.http.post("/commissioning/switch", json={"points": ["p"], "to": "on"}).raise_for_status()
        eventually(lambda: site.alarms(state="unacknowledged"))

        site.http.put("/points/p/lesson", json=marked(0.5)).raise_for_status()
        assert taught(site, "p") == 2
        first = site.items("/points/p/versions")[1]
        assert (first["in_use"], first["path"]) == (True, "models/p-v1.rmodel")
        site.post(f"/alarms/{alarm['id']}/confirm")  # after the new model's own replay, which it must not rely on
        refused = site.http.post("/points/p/versions/2/use")
        assert (refused.status_code, "would miss 1 of 1 confirmed faults" in refused.text) == (409, True)
        [case] = refused.json()["replay"]["cases"]
        assert (case["old"]["verdict"], case["new"]["verdict"], case["new"]["taught_from"]) == ("fail", "pass", False)
        assert site.get("/points/p")["latest"]["model"] == first["version"]

        site.post("/points/p/versions/2/use", force=True)
        assert "although it would miss" in next(e for e in site.items("/journal") if e["who"])["note"]
        eventually(lambda: (site.get("/points/p")["value"] or 9) < 4)
        assert site.post("/points/p/versions/1/use")["objections"] == []
        eventually(lambda: site.get("/points/p")["latest"]["model"] == first["version"])
    assert "# Ask Maintenance" in (folder / "site.toml").read_text()


def test_judgements_become_examples_of_a_model_from_elsewhere(tmp_path, steel):
    shutil.copy(steel / "steel.rmodel", tmp_path)
    point = {"camera": "line", "model": "steel.rmodel"}
    with Running(write_site(tmp_path, cameras=POSTED, points={"p": point})) as site:
        passed = post(site, plate("good", 100))
        failed = post(site, plate("pits", 101))
        [alarm] = eventually(site.alarms)
        site.site.teaching.learner.stop()  # as if the site went down before it had learnt
        site.post(f"/alarms/{alarm['id']}/reject")
        site.restart()
        eventually(lambda: examples(site) == [("rejected", "good")])
        site.post(f"/alarms/{alarm['id']}/confirm")
        eventually(lambda: examples(site) == [("confirmed", "pits")])
        assert "was confirmed" in site.http.post(f"/results/{failed['id']}/wrong").text

        operator = {"Authorization": f"Bearer {site.new_token(Role.OPERATOR)}"}
        assert site.http.post(f"/results/{passed['id']}/wrong", headers=operator).json()["is_fault"]
        assert examples(site) == [("faulty", None), ("confirmed", "pits")]
        mistaken = site.post(f"/results/{passed['id']}/wrong", faulty=False)
        site.http.delete(f"/points/p/examples/{mistaken['id']}").raise_for_status()
        site.restart()
        assert "240 pictures that taught its model elsewhere" in site.http.post("/points/p/teach").text
        assert examples(site) == [("confirmed", "pits")]

        for seed in range(3):
            for label in ("good", "pits"):
                upload(site, "p", plate(label, seed), label=label)
        assert taught(site, "p") == 2
        new, old = site.items("/points/p/versions")
        assert (old["by"], old["in_use"], "Expected accuracy" in str(new["summary"])) == (None, True, True)
        refused = site.http.post("/points/p/versions/2/use").json()
        assert "does not know crazing, inclusion, patches, scratches" in refused["detail"]
        assert [case["new"]["taught_from"] for case in refused["replay"]["cases"]] == [True]
        assert not list((tmp_path / "data/examples/.work").iterdir())


def test_part_types_cancelling_and_what_teaching_lacks(tmp_path, monkeypatch):
    points = {"p": {"camera": "line", "kind": "classify"}, "d": {"camera": "line", "kind": "detect"}}
    with Running(write_site(tmp_path / "site", cameras=POSTED, points=points)) as site:
        for seed, label in enumerate(["good", "pits"] * 3):
            upload(site, "p", plate(label, seed), label=label, part_type="Door")
        job = site.post("/points/p/teach?part_type=door")
        assert "being taught already" in site.http.post("/points/p/teach?part_type=Door").text
        site.http.delete(f"/teachings/{job['id']}").raise_for_status()
        assert finished(site, job)["state"] == "cancelled"
        assert site.items("/points/p/versions", part_type="Door") == []

        with monkeypatch.context() as offline:
            for name in ("ROUNDSMAN_BACKBONES", "HF_HUB_CACHE"):
                offline.setenv(name, str(tmp_path / "empty"))
            offline.setenv("HF_HUB_OFFLINE", "1")
            assert "With no internet here" in finished(site, site.post("/points/p/teach?part_type=Door"))["problem"]
        taught(site, "p", "?part_type=door")
        assert site.site.settings.points["p"].models == {"Door": "models/p@Door-v1.rmodel"}
        assert post(site, plate("pits", 1), part_type="DOOR")["label"] == "pits"
        assert post(site, plate("pits", 3), part_type="lid")["verdict"] == "unknown"
        assert "name one: Door" in site.http.get("/points/p/examples").text

        subject = site.site.teaching.subject("d")
        site.site.teaching.upload(subject, plate("pits", 0), "", PLAIN, [Labelled("pit", (0, 0, 1, 1))])
        monkeypatch.setattr(recipes, "find_spec", lambda name: None if name == "torch" else find_spec(name))
        assert "install the train extra" in site.http.post("/points/d/teach").text


def test_floors_are_imported_gathered_across_a_restart_and_taught_together(tmp_path, cameras):
    floors = {name: cameras.add(name, floor(count=40)) for name in ("a", "b", "hosed")}
    rows = [f"{n};{c.url};{c.username};{c.password};leak;{n};0,05;0 0,36 1 1;3,6" for n, c in floors.items()]
    table = "\r\n".join(["Camera;Address;User;Password;Kind;Area;Every (s);Zone;Gather", *rows]).encode()
    with Running(write_site(tmp_path / "site")) as site:
        preview = site.http.post("/upload/import", content=table)
        assert (preview.json()["new_points"], site.items("/points")) == (3, [])
        assert floors["a"].password not in preview.text
        site.http.post("/upload/import?apply=true", content=table).raise_for_status()
        site.post("/permits", area="hosed", note="Wash-down", duration="1h")
        shutil.rmtree(tmp_path / "site/data/examples/hosed", ignore_errors=True)

        def gathered():
            return {each["point"]: each["gathered"] for each in site.items("/commissioning")}

        before = eventually(lambda: (now := gathered())["a"] >= 2 and now)
        site.restart()
        after = eventually(lambda: (now := gathered())["a"] > before["a"] and now["b"] >= 3 and now)
        assert after["hosed"] <= 1 < after["a"] <= TURNS
        shutil.rmtree(tmp_path / "site/data/examples/hosed", ignore_errors=True)
        assert site.alarms() == []

        *jobs, lacking = site.post("/commissioning/teach", points=list(floors))["items"]
        assert lacking["problem"] == "hosed needs 1 more dry frame"
        assert [finished(site, each["teaching"])["state"] for each in jobs] == ["done", "done"]
        assert [each["stage"] for each in site.items("/commissioning")] == ["trial", "trial", "gathering"]
        assert site.point_once("a", verdict="pass")["zones"] == ["floor"]
        floors["a"].pictures = floor(leak=0.04)
        [alarm] = eventually(site.alarms)
        assert alarm["state"] == "trial"
        assert "hosed" in site.http.post("/commissioning/switch", json={"points": list(floors), "to": "on"}).text
        assert site.alarms()[0]["state"] == "trial"
        site.http.post("/commissioning/switch", json={"points": ["a", "b"], "to": "on"}).raise_for_status()
        eventually(lambda: site.alarms(state="unacknowledged"))


def test_a_capture_is_of_the_point_s_own_preset(tmp_path, cameras, dial):
    turret = Turret({"floor": floor(), "dial": dial.at(4)}, travel_s=0.05, focus_s=0.05)
    yard = cameras.add("yard", turret.picture, turret=turret)
    points = {name: {"camera": "yard", "kind": "gauge", "preset": name} for name in ("dial", "dail")}
    with Running(write_site(tmp_path, cameras={"yard": login(yard)}, points=points)) as site:
        example = site.post("/points/dial/examples/capture")
        assert read_frame(site.http.get(f"/points/dial/examples/{example['id']}/picture").content).size == (640, 480)
        assert 'no preset "dail"' in site.http.post("/points/dail/examples/capture").json()["detail"]


def test_trying_a_picture_stores_nothing(tmp_path, dial):
    point = {"camera": "line", "model": dial.model, "alarm": {"above": 6, "after": "1m"}}
    with Running(write_site(tmp_path, cameras=POSTED, points={"p": point})) as site:
        files = set(tmp_path.rglob("*.*"))
        tried = site.http.post("/upload/try?point=p", content=dial.at(7)[0]).json()
        assert (tried["result"]["verdict"], round(tried["result"]["value"])) == ("fail", 7)
        assert read_frame(base64.b64decode(tried["drawn"])).width >= 640
        assert site.http.post("/upload/try?job=thermal", content=dial.at(7)[0]).json()["result"]["verdict"] == "unknown"
        assert "x.jpg: not a JPEG" in site.http.post("/upload/try?job=gauge&source=x.jpg", content=b"x").text
        assert (site.items("/points/p/results"), site.alarms()) == ([], [])
        assert {path.name for path in set(tmp_path.rglob("*.*")) - files} <= {"site.db-wal", "site.db-shm"}
