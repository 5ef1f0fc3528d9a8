"""A paint line: part types, the empty fixture and control charts."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.frames import Frame
from roundsman.frames.pictures import to_jpeg
from roundsman.records import Record
from roundsman.result import Result, Verdict, ZoneResult
from roundsman.scenes.panel import FLAWS, ZONES, render_panel, write_panels
from roundsman.site.drift import BASELINE_PARTS, Drift
from roundsman.site.fixture import EmptyPicture, Fixture
from roundsman.site.plans import plan_site
from tests.served import Running, login, write_site


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paint")
    pictures = write_panels(folder / "teach", {"good": 16}, seed=4)
    roundsman.teach("anomaly", pictures, zones=ZONES, resolution=224).save(folder / "door.rmodel")
    return folder / "door.rmodel"


class Booth:
    def __init__(self, folder, cameras, model):
        self.camera, self._rng = cameras.add("booth", []), np.random.default_rng(0)
        self.camera.pictures = [to_jpeg(render_panel(self._rng)[0])]
        point = {"camera": "booth", "models": {"door": str(model), "hood": str(model)}}
        cameras = {"booth": login(self.camera, alarm_after="0s")}
        self.site = Running(write_site(folder, cameras=cameras, points={"paint": point}))

    def part(self, *flaw, part_type="door", **look):
        self.camera.pictures = [to_jpeg(render_panel(self._rng, *flaw, **look)[0], 92)]
        return self.site.post("/points/paint/trigger", part_type=part_type)


@pytest.fixture
def booth(tmp_path, cameras, model):
    booth = Booth(tmp_path, cameras, model)
    with booth.site:
        yield booth


def test_an_empty_fixture_is_no_part_and_no_part_is_an_empty_fixture(booth):
    site = booth.site
    for flaw in (None, "pooling"):
        booth.part(flaw)
        assert "sees a part" in site.http.post("/points/paint/empty").json()["detail"]
    assert booth.part(paint=None)["verdict"] == "fail"
    [path] = site.post("/points/paint/empty")["items"]
    assert (site.folder / path).read_bytes() == booth.camera.pictures[0]

    for _ in range(6):  # from which the camera's usual view is learnt
        booth.part()
    booth.part("pooling")
    before = site.get("/points/paint/totals")
    for part_type in ("door", None):
        empty = booth.part(paint=None, part_type=part_type)
        assert (empty["verdict"], empty["reason"], empty["counted"]) == ("unknown", "the fixture is empty", False)
    assert site.get("/points/paint/totals") == before
    assert [(alarm["cause"], alarm["active"]) for alarm in site.alarms()] == [("inspection", True)]

    grey = booth.part(paint=(160, 160, 160))
    assert (grey["counted"], grey["verdict"] != "pass") == (True, True)
    assert 'the part type "boot" is not taught' in booth.part(part_type="boot")["reason"]
    assert site.http.delete("/points/paint/empty").json()["items"] == []
    assert booth.part(paint=None)["counted"]


def test_nothing_but_the_empty_fixture_looks_like_it():
    rng = np.random.default_rng(1)
    fixture = Fixture([EmptyPicture.of(Frame(render_panel(rng, paint=None)[0]), [])])
    empty = render_panel(rng, paint=None)[0]
    washer = empty.copy()
    washer[100:112, 300:312] -= 40
    fog = np.clip(rng.normal(empty.mean(), 2, empty.shape), 0, 255).astype(np.uint8)
    parts = [
        render_panel(rng, flaw, paint=(level,) * 3)[0] for flaw, level in zip(FLAWS, range(150, 175, 5), strict=True)
    ]
    assert fixture.looks_empty(Frame(empty))
    assert not any(fixture.looks_empty(Frame(each)) for each in (washer, fog, empty // 2, empty[:, :320], *parts))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("part.jpg", "sees a part"), ("dark.png", "too dark"), ("gone.jpg", "No such file|no such file")],
)
def test_a_picture_that_is_not_of_the_empty_fixture_is_refused(tmp_path, model, name, cause):
    shutil.copy(model.parent / "teach/good/good_000.jpg", tmp_path / "part.jpg")
    Image.new("RGB", (640, 320)).save(tmp_path / "dark.png")
    point = {"camera": "booth", "model": str(model), "empty": name}
    write_site(tmp_path, cameras={"booth": {"url": "posted"}}, points={"paint": point})
    with pytest.raises(roundsman.RoundsmanError, match=rf"points\.paint\.empty: .*{name}: .*({cause})"):
        plan_site(tmp_path, (tmp_path / "site.toml").read_text())


def test_drift_warns_while_parts_still_pass_and_survives_a_restart(booth):
    site = booth.site
    passed = 0
    while passed < BASELINE_PARTS:
        passed += booth.part()["verdict"] == "pass"
    booth.part(part_type="hood")
    assert not site.alarms(cause="drift")
    verdicts = []
    for strength in np.linspace(0.02, 0.4, 80):
        verdicts.append(booth.part("orange_peel", strength=strength)["verdict"])
        if site.alarms(cause="drift"):
            break
    [alarm] = site.alarms(cause="drift")
    assert (alarm["priority"], alarm["message"].startswith("door, surface: scores are drifting up")) == ("low", True)
    assert verdicts.count("fail") < len(verdicts) / 4

    site.restart()
    assert booth.part(part_type="hood")
    assert [(each["id"], each["active"]) for each in site.alarms(cause="drift")] == [(alarm["id"], True)]
    charts = {(each["part_type"], each["zone"]): each for each in site.items("/points/paint/charts")}
    drifting = charts["door", "surface"]
    assert drifting["baseline"] < drifting["limit"] < drifting["average"] < drifting["threshold"]
    assert drifting["parts"][-1]["average"] == pytest.approx(drifting["average"], abs=1e-4)
    assert [key for key, chart in charts.items() if chart["warned_at"]] == [("door", "surface")]
    assert charts["hood", "surface"]["limit"] is None

    assert site.http.delete("/points/paint/charts").json()["items"] == []
    booth.part()
    assert not site.alarms(cause="drift")[0]["active"]


def charted(drift, scores, part_type=None, model="v1"):
    """Whether a warning stood after each part."""
    standing = []
    for score in scores:
        verdict = Verdict.FAIL if score > 1 else Verdict.PASS
        result = Result(verdict, zones=(ZoneResult("edge", verdict, float(score), 1.0),))
        drift.step(Record(0, "paint", 0.0, result, model, part_type), None)
        standing.append(drift.standing is not None)
    return standing


def test_a_chart_is_quiet_for_noise_and_for_flawed_parts_and_clears_when_the_process_is_back():
    rng, drift = np.random.default_rng(0), Drift({None: "v1"})
    assert not any(charted(drift, [*rng.normal(0.5, 0.12, 2000), *[9.0] * 20]))
    assert charted(drift, rng.normal(0.75, 0.12, 30))[-1]
    assert not charted(drift, rng.normal(0.5, 0.12, 30))[-1]


def test_a_new_model_starts_a_new_chart_and_leaves_other_part_types_theirs():
    drift = Drift({"door": "v1", "hood": "v2"})
    charted(drift, [0.5] * BASELINE_PARTS + [0.9] * 20, "Door")
    charted(drift, [0.9] * 20, "hood", "v2")
    state = json.loads(json.dumps(drift.state))
    assert Drift({"door": "v1", "hood": "v3"}, state).standing == drift.standing
    renewed = Drift({"door": "v3", "hood": "v2"}, state)
    assert (renewed.standing, [each.part_type for each in renewed.charts]) == (None, ["hood"])
