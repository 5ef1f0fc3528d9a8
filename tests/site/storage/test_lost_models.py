"""A site that starts with a model missing or damaged."""

import json
import os
import shutil
from pathlib import Path

import pytest

from roundsman.errors import RoundsmanError
from roundsman.records import Cause, Quality
from roundsman.site.doctor import check_site
from roundsman.site.site import Site
from tests.served import eventually, login, write_site


@pytest.fixture
def folder(tmp_path, dial):
    shutil.copy(dial.model, tmp_path / "own.rmodel")
    points = {"own": {"model": "own.rmodel", "alarm": {"above": 6}}, "other": {"model": dial.model}}
    points = {name: point | {"camera": "c"} for name, point in points.items()}
    return write_site(tmp_path, cameras={"c": {"url": "posted"}}, points=points)


def standing(site, name):
    return {alarm.cause: alarm.message for alarm in site.points.status(name).alarms if alarm.active}


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: os.truncate(path, 999)], ids=["missing", "cut"])
def test_that_point_alone_is_unknown_with_an_alarm_until_the_file_is_back(folder, dial, harm):
    with Site(folder) as site:
        site.points.post("c", dial.at(7)[0])
        shape = site.points.status("own").kind, site.points.status("own").zones
        learnt = json.loads(json.dumps(site.recorder.ledger.memory["point/own"]))
    harm(folder / "own.rmodel")
    assert [check.subject for check in check_site(folder) if check.state == "broken"] == ["Model of own"]
    with Site(folder) as site:
        assert eventually(lambda: standing(site, "own").get(Cause.CAMERA)).startswith("own.rmodel: ")
        status = site.points.status("own")
        assert (status.quality, status.kind, status.zones) == (Quality.UNKNOWN, *shape)
        assert [each.result.verdict for each in site.points.post("c", dial.at(4)[0])] == ["unknown", "pass"]
        assert (standing(site, "own").keys(), standing(site, "other")) == ({Cause.CAMERA, Cause.INSPECTION}, {})
        assert site.recorder.ledger.memory["point/own"].items() >= learnt.items()
        assert not site.stalls()

        site.edit(lambda document: document["points"]["other"].update(location="Hall"), "ann", "moved")
        with pytest.raises(RoundsmanError, match=r"typo\.rmodel"):
            site.edit(lambda document: document["points"]["other"].update(model="typo.rmodel"), "ann", "slipped")

        shutil.copy(dial.model, folder / "own.rmodel")
        eventually(lambda: standing(site, "own").keys() == {Cause.INSPECTION})
        assert [each.result.verdict for each in site.points.post("c", dial.at(4)[0])] == ["pass", "pass"]
        assert not standing(site, "own")


def test_every_sort_of_point_starts_without_its_files(tmp_path, cameras, dial):
    points = {
        "never-loaded": {"model": "gone.rmodel", "alarm": {"above": 6}},
        "typed": {"models": {"door": dial.model, "lid": "gone.rmodel"}},
        "thermal": {"kind": "thermal", "model": "gone.rmodel", "alarm": {"grade": "monitor"}},
        "fixture": {"model": dial.model, "empty": "gone.jpg"},
    }
    points = {name: point | {"camera": "c", "every": "50ms"} for name, point in points.items()}
    with Site(write_site(tmp_path, cameras={"c": login(cameras.add("c", dial.at(4)))}, points=points)) as site:
        for name in points:
            result = site.points.trigger(name, "door").result
            assert (result.verdict, result.reason[:5]) == ("unknown", "gone.")
            assert Cause.CAMERA in standing(site, name)
        with pytest.raises(RoundsmanError, match="needs its model, or a `kind`"):
            site.teaching.subject("never-loaded")
