"""Points that wait for triggers: each trigger gets its own answer, and their cameras are looked after meanwhile."""

import pytest

from roundsman.demo.cameras import Turret
from roundsman.errors import BusyError
from roundsman.site import editing
from tests.served import Running, eventually, login, write_site


@pytest.fixture
def checked_often(monkeypatch):
    monkeypatch.setattr("roundsman.site.watcher.CHECK_EVERY_S", 0.05)


def test_a_trigger_on_a_folder_is_answered_by_its_own_point(tmp_path, dial):
    (inbox := tmp_path / "inbox").mkdir()
    point = {"camera": "inbox", "model": dial.model}
    points = {"lenient": point, "strict": point | {"alarm": {"above": 3}}}
    camera = {"url": "inbox", "written_after": "0.1s", "timeout": "1m"}
    with Running(write_site(tmp_path, cameras={"inbox": camera}, points=points)) as site:
        coming = site.site.points.start_trigger("strict")
        (inbox / "dial.jpg").write_bytes(dial.at(4)[0])
        assert [(each.point, each.result.verdict) for each in coming.result(60)] == [("strict", "fail")]


def test_triggers_that_an_edit_overtakes_are_refused_at_once(tmp_path, cameras, dial):
    pump = cameras.add("pump", dial.at(4), fault="hang")
    tables = {"cameras": {"pump": login(pump, timeout="10m")}, "points": {"p": {"camera": "pump", "model": dial.model}}}
    with Running(write_site(tmp_path, **tables)) as site:
        coming = [site.site.points.start_trigger("p") for _ in range(3)]
        eventually(lambda: pump.requests)
        editing.put(site.site, "points", "p", {"alarm": {"above": 6}}, "admin")
        assert [type(each.exception(60)) for each in coming] == [BusyError] * 3


@pytest.mark.parametrize("mending", ["edit", "restart"])
def test_a_camera_alarm_clears_with_no_trigger_when_a_new_watcher_finds_the_camera(
    tmp_path, cameras, dial, checked_often, mending
):
    pump, point = cameras.add("pump", dial.at(4), fault="drop"), {"camera": "pump", "model": dial.model}
    with Running(write_site(tmp_path, cameras={"pump": login(pump, alarm_after=0)}, points={"p": point})) as site:
        eventually(site.alarms)
        if mending == "edit":
            editing.put(site.site, "cameras", "pump", login(cameras.add("spare", dial.at(4))), "admin")
        else:
            site.__exit__()
            pump.fault = None
            site.__enter__()
        eventually(lambda: [each["state"] for each in site.alarms()] == ["returned"])


def test_a_turning_camera_is_checked_between_triggers_and_stays_where_it_is(tmp_path, cameras, dial, checked_often):
    turret = Turret({"floor": dial.at(4), "dial": dial.at(4)})
    yard = cameras.add("yard", turret.picture, turret=turret, fault="drop")
    point = {"camera": "yard", "model": dial.model, "preset": "dial"}
    with Running(write_site(tmp_path, cameras={"yard": login(yard, alarm_after=0)}, points={"p": point})) as site:
        eventually(lambda: site.alarms(cause="camera", state="unacknowledged"))
        yard.fault = None
        eventually(lambda: site.alarms(cause="camera", state="returned"))
        assert turret.moves == 0
