"""A real Ray head and two workers, each a set of namespaces, with the site on PostgreSQL."""

import shutil
import time

import av
import numpy as np
import pytest

from tests.cluster.network import HEAD, can_isolate, isolated
from tests.cluster.works import PASSWORD, WORKERS, Works
from tests.served import eventually, write_site

pytest.importorskip("psycopg", reason="needs the cluster extra")
pytestmark = pytest.mark.skipif(not can_isolate(), reason="needs root, and iproute2, for network namespaces")


@pytest.fixture(scope="module")
def archive(tmp_path_factory, steel):
    """Pictures, a video, and all that can be wrong with an input. It is given relative to its folder."""
    folder = tmp_path_factory.mktemp("archive")
    shutil.copytree(steel / "test", folder / "年份")
    (folder / "年份" / "cut.jpg").write_bytes(next((steel / "test").glob("*/*")).read_bytes()[:200])
    (folder / "empty").mkdir()
    with av.open(folder / "年份" / "film.avi", "w") as film:
        (stream := film.add_stream("mjpeg", rate=5)).width, stream.height, stream.pix_fmt = 200, 200, "yuvj420p"
        for pixels in np.random.default_rng(0).integers(0, 255, (3, 200, 200, 3), np.uint8):
            film.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
    return folder


def inspected(run, steel, folder, name, *options, env=None):
    command = ["inspect", steel / "steel.rmodel", "年份", "gone.jpg", "empty", "--json", "--draw", name, *options]
    ran = run(*command, cwd=folder, env=env)
    drawings = {path.name: path.read_bytes() for path in (folder / name).glob("*")}
    return ran.status, [record | {"elapsed_ms": 0} for record in ran.records], ran.err, drawings


@pytest.fixture(scope="module")
def alone(run, steel, archive):
    outcome = inspected(run, steel, archive, "alone")
    assert len(outcome[1]) > len(outcome[3]) > 10
    return outcome


def test_an_archive_on_a_local_ray_gives_the_same(run, steel, archive, alone):
    with isolated():
        assert inspected(run, steel, archive, "local", "--ray", "local", env={"ROUNDSMAN_THREADS": "2"}) == alone


@pytest.mark.parametrize(
    ("words", "token", "cause"),
    [
        ("serve site --port 0 --ray 127.0.0.1:1", "", "there is no Ray token"),
        ("serve site --port 0 --ray 127.0.0.1:1", "t", "no Ray head answers at 127.0.0.1:1"),
        ("serve site --port 0 --ray ray://127.0.0.1:1", "t", "HOST or HOST:PORT"),
        ("cluster join 127.0.0.1:1 --label yard", "t", "KEY=VALUE"),
        ("cluster head 0.0.0.0", "t", "the other machines reach"),
    ],
)
def test_a_wrong_call_is_refused(run, tmp_path, words, token, cause):
    write_site(tmp_path / "site")
    with isolated():
        ran = run(*words.split(), cwd=tmp_path, env={"RAY_AUTH_TOKEN": token, "RAY_AUTH_TOKEN_PATH": "none"})
    assert (ran.status, cause in ran.err) == (2, True), ran.err


@pytest.fixture(scope="class")
def works(dial):
    """Each gauge stands in alarm, and the first alarm has been confirmed."""
    # On a loaded machine a sound worker may be slow to answer.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_health_check_timeout_ms", "3000")
        with Works() as works:
            shutil.copy(dial.model, works.folder / "dial.rmodel")
            point = {"model": "dial.rmodel", "every": "1s", "alarm": {"above": 6}}
            for name in ("a", "b"):
                works.add(name, dial.at(8), point, alarm_after="10m")
            works.add("yard", dial.at(8), point, alarm_after="10m", runs_on={"network": "yard"})
            site = works.serve()
            eventually(lambda: len(site.alarms()) == 3)
            site.post(f"/alarms/{site.alarms()[0]['id']}/confirm")
            works.alarms = alarms(works)
            yield works
            print(works.cluster.logs(), site.log.read_text())
            assert PASSWORD not in site.log.read_text()


def alarms(works):
    return sorted((each["id"], each["point"], each["state"], each["raised_at"]) for each in works.site.alarms())


class TestACluster:
    """In this order, as each leaves the cluster to the next."""

    def test_cameras_are_watched_on_the_workers(self, works, dial):
        machines = works.machines()
        assert sorted(name for worker in WORKERS for name in machines[worker]["cameras"]) == ["a", "b", "yard"]
        assert ("yard" in machines["north"]["cameras"], machines["north"]["labels"]) == (True, {"network": "yard"})
        assert 0 < machines["north"]["load"]["memory"] < 1
        assert works.site.post("/points/yard/trigger", serial="S1")["value"] == pytest.approx(8, abs=0.1)
        assert works.site.http.get("/points/a/picture").content.startswith(b"\xff\xd8")
        assert works.site.http.get(f"/alarms/{works.alarms[0][0]}/original").content in dial.at(8)

    def test_another_token_is_refused(self, works, run, steel):
        command = ["inspect", steel / "steel.rmodel", steel / "test", "--json", "--ray", HEAD]
        ran = run(*command, env={"RAY_AUTH_TOKEN": "another"})
        assert (ran.status, ran.out, "refuses the token" in ran.err) == (2, "", True), ran.err

    def test_an_archive_that_the_workers_cannot_see_gives_the_same(self, works, run, steel, archive, alone):
        folder = shutil.copytree(archive, works.cluster.hidden / "archive")
        assert inspected(run, steel, folder, "sent", "--ray", HEAD, env=works.cluster.env) == alone

    def test_a_worker_that_is_cut_off_loses_its_cameras_and_joins_again(self, works):
        north, moving = works.cluster.machines["north"], set(works.cameras_on("north")) - {"yard"}
        north.cut_off()
        assert works.site.http.post("/points/yard/trigger").status_code == 503
        works.await_unknown(["yard"])
        eventually(lambda: time.sleep(0.2) or works.machines()["north"]["lost"], 120)
        works.await_results(moving, time.time())
        assert works.cameras_on("south") == ["a", "b"]
        assert list(works.site.get("/machines")["unwatched"]) == ["yard"]
        north.restore()
        works.await_results(["yard"], time.time())
        assert alarms(works) == works.alarms

    def test_a_worker_that_is_killed_loses_its_cameras(self, works):
        works.cluster.machines["south"].kill()
        works.await_results(["a", "b"], time.time())
        assert works.cameras_on("north") == ["a", "b", "yard"]
        assert alarms(works) == works.alarms

    def test_the_head_restarts(self, works):
        works.cluster.kill_head()
        works.await_unknown(works.points)
        works.cluster.start_head()
        works.await_results(works.points, time.time())
        assert alarms(works) == works.alarms

    def test_no_camera_is_asked_once_the_site_is_killed(self, works):
        def is_quiet():
            before = [camera.requests for camera in works.cameras.cameras.values()]
            time.sleep(3)
            return before == [camera.requests for camera in works.cameras.cameras.values()]

        eventually(lambda: not is_quiet())
        works.site.process.kill()
        eventually(is_quiet)
