import numpy as np

from roundsman.demo.cameras import Turret
from roundsman.frames import find_files


def test_inspect_takes_cameras_among_files(run, steel, add, dead_port, tmp_path):
    good, bad = (find_files(steel / "test" / label)[0] for label in ("good", "scratches"))
    simulated = add([good.read_bytes(), bad.read_bytes()], password="s3/c@ret")
    live = simulated.url.replace("//", "//viewer:s3/c@ret@")
    dead = f"rtsp://viewer:s3cret@127.0.0.1:{dead_port}/a?password=s3cret"
    arguments = ["--frames", 2, "--interval", 0.01, "--json", "--draw", tmp_path, "--csv", tmp_path / "a.csv"]
    ran = run("inspect", steel / "steel.rmodel", dead, live, "rtps://a:s3cret@camera.invalid", good, *arguments)
    assert [(each["source"], each["frame"], each["verdict"]) for each in ran.records] == [
        *((f"rtsp://127.0.0.1:{dead_port}/a?password=***", frame, "unknown") for frame in (0, 1)),
        (simulated.url, 0, "pass"),
        (simulated.url, 1, "fail"),
        ("input 3", 0, "unknown"),
        (str(good), 0, "pass"),
    ]
    assert ran.status == 2
    assert len(list(tmp_path.glob("127-0-0-1-*-picture*.drawn.jpg"))) == 2
    swapped = run("inspect", live, steel / "steel.rmodel")
    assert "the model comes first" in swapped.err
    assert "s3" not in ran.out + ran.err + swapped.err + (tmp_path / "a.csv").read_text()


def test_thermal_takes_a_login_from_the_environment_and_a_preset(run, add, tmp_path):
    cool, hot = np.full((2, 60, 80), 20.0)
    hot[20:30, 30:40] = 95
    head = Turret({"cool": [cool], "hot": [hot]}, travel_s=0, focus_s=0)
    simulated = add(head.picture, turret=head)
    login = {"ROUNDSMAN_CAMERA_USERNAME": simulated.username, "ROUNDSMAN_CAMERA_PASSWORD": simulated.password}
    keys = ["--camera", "preset=hot", "--camera", "timeout=30s"]
    ran = run("thermal", simulated.thermal_url, "--limit", 80, *keys, "--json", "--matrix", tmp_path, env=login)
    assert (ran.status, ran.records[0]["value"]) == (1, 95)
    np.testing.assert_array_equal(np.loadtxt(next(tmp_path.glob("*.csv")), delimiter=","), hot)
    wrong = run("gauge", simulated.url, "--camera", "timeout=soon")
    assert (wrong.status, wrong.out) == (2, "")
    assert '--camera timeout: "soon" is not a duration' in wrong.err
