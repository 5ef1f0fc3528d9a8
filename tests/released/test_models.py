"""Model files as earlier versions wrote them still open, and give the answers that they gave then."""

import json
import zipfile
from pathlib import Path

import pytest

import roundsman
from roundsman.inspections import KINDS
from roundsman.inspections.modelfile import FORMAT_VERSION
from tests.served import write_site

MODELS = sorted(Path(__file__).parent.glob("format-*/*.rmodel"))


def manifest(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def test_every_kind_and_every_format_is_kept():
    assert {manifest(path)["kind"] for path in MODELS} == set(KINDS)
    assert {manifest(path)["format"] for path in MODELS} == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_gives_the_result_that_it_gave_when_it_was_made_and_again_once_saved_anew(path, tmp_path):
    then = json.loads(path.with_suffix(".json").read_text())
    assert then["findings"]
    roundsman.load(path).save(tmp_path / "again.rmodel")
    for model in map(roundsman.load, (path, tmp_path / "again.rmodel")):
        now = model.inspect(path.with_suffix(".jpg")).to_dict()
        assert now["verdict"] == then["verdict"]
        for found, expected in zip(now["findings"], then["findings"], strict=True):
            assert [found[key] for key in ("label", "zone", "unit")] == [expected[k] for k in ("label", "zone", "unit")]
            assert found["score"] == pytest.approx(expected["score"], rel=0.02)
            assert (found["value"] or 0) == pytest.approx(expected["value"] or 0, rel=0.02)
            assert found["box"] == pytest.approx(expected["box"], abs=4)


def test_check_advises_teaching_an_anomaly_model_of_format_1_again(run, tmp_path):
    points = {
        name: {"camera": "booth", "model": str(Path(__file__).parent / name / "anomaly.rmodel")}
        for name in ("format-1", "format-3")
    }
    site = write_site(tmp_path / "site", cameras={"booth": {"url": "posted"}}, points=points)
    advised = [line.partition(":")[0] for line in run("check", site).out.splitlines() if "Teach it again" in line]
    assert advised == ["format-1"]
