"""Connectors on an overhead line: ambient, load, sway and emissivity."""

from functools import cache

import numpy as np
import pytest

import roundsman
from roundsman.cameras.camera import Shot
from roundsman.frames import read_frame
from roundsman.frames.thermal.radiometry import Conditions, Sensor, Thermogram
from roundsman.geometry import Box
from roundsman.inspections.thermal.line import Line
from roundsman.inspections.thermal.temperatures import with_emissivity
from roundsman.scenes.catenary import ZONES, render_line
from roundsman.site.judges import open_judge
from roundsman.site.judges.judge import Occasion, Signal
from roundsman.site.plans import plan_site
from roundsman.site.settings import Point
from tests.served import Running, eventually, login, write_site

COOL, LOOSE = (4, 5, 6), (4, 40, 6)
SWAYS = ((0, 0), (70, 60), (-60, 50), (65, -70))


@cache
def line(rises=COOL, sway=(0, 0), hidden=()):
    rng = np.random.default_rng([abs(each) for each in sway])
    return render_line(rng, ambient_c=10, rises_k=rises, hot_backgrounds=False, sway_px=sway, hidden=hidden).celsius


def judged(judge, celsius, **signals):
    signals = {name: Signal(value, 0.0, 60.0) for name, value in signals.items()}
    return judge.judge(read_frame(celsius), Occasion(Shot(1.0, lambda: None), signals=signals))


def thermal(**keys):
    return open_judge(Point(camera="mast", kind="thermal", **{"zones": ZONES} | keys), {})


def values(result):
    return {finding.zone: finding.value for finding in result.findings}


def test_without_load_a_cool_connector_is_unknown_and_clears_nothing_while_a_hot_one_fails(tmp_path, cameras):
    mast = cameras.add("mast", [line()])
    point = {"camera": "mast", "kind": "thermal", "zones": ZONES, "load": {"signal": "amps", "least": 200}}
    tables = {"cameras": {"mast": login(mast, alarm_after="0s")}, "points": {"clamps": point}, "signals": {"amps": {}}}

    def look(rises, amps):
        mast.pictures = [line(rises)]
        site.http.put("/signals/amps", json={"value": amps}).raise_for_status()
        return site.post("/points/clamps/trigger")

    def standing(cause):
        return [alarm["message"] for alarm in site.alarms(cause=cause) if alarm["active"]]

    with Running(write_site(tmp_path, **tables)) as site:
        assert site.post("/points/clamps/trigger")["reason"] == 'the load signal "amps" has given no value'
        assert standing("camera") == ['the load signal "amps" has given no value']
        assert look(COOL, -300)["verdict"] == "pass"
        hot = look(LOOSE, 20)
        assert (hot["verdict"], [zone["verdict"] for zone in hot["zones"]]) == ("fail", ["unknown", "fail", "unknown"])
        cool = look(COOL, 20)
        assert (cool["verdict"], cool["value"]) == ("unknown", None)
        assert 'the load signal "amps" is 20, below 200' in cool["reason"]
        assert (len(standing("inspection")), standing("camera")) == (1, [])
        look(COOL, 300)
        assert not standing("inspection")

        site.site.edit(lambda document: document["signals"]["amps"].update(max_age="1ms"), "admin", "quicker")
        assert 'the load signal "amps" is stale' in look(COOL, 300)["reason"]


def test_ambient_from_another_point_and_each_connector_s_own_trend_as_the_line_sways(tmp_path, cameras):
    mast = cameras.add("mast", [line()])
    air = {"camera": "mast", "kind": "thermal", "zones": {"a": ZONES["a"]}, "grade": "none"}
    point = {"camera": "mast", "kind": "thermal", "zones": ZONES, "sway": 0.25, "ambient": {"point": "air"}}
    point["alarm"] = {"zone": "c", "above": 45}
    with Running(write_site(tmp_path, cameras={"mast": login(mast)}, points={"air": air, "clamps": point})) as site:
        assert 'the ambient point "air" has given no value' in site.post("/points/clamps/trigger")["reason"]
        for number, sway in enumerate(SWAYS):
            mast.pictures = [line()]
            ambient_c = site.post("/points/air/trigger")["value"]
            mast.pictures = [line((10, 20, 30), sway, (1,) * (number == 2))]
            result = site.post("/points/clamps/trigger")
            assert result["ambient_c"] == ambient_c
            assert result["reason"] == ("zone b: no component was found" if number == 2 else None)
        totals = site.get("/points/clamps/totals")["zones"]
        extremes = [totals[zone][end] for zone in "abc" for end in ("low", "high")]
        assert extremes == pytest.approx([20, 20, 30, 30, 40, 40], abs=1)
        assert not site.alarms()
        mast.pictures = [line((10, 20, 50), SWAYS[1])]
        site.post("/points/clamps/trigger")
        assert eventually(site.alarms)[0]["message"].startswith("c: ")


def test_connectors_in_an_even_row_get_no_name_when_either_end_may_be_the_missing_one():
    row = Line(("a", "b", "c"), ((0.3, 0.5), (0.5, 0.5), (0.7, 0.5)), sway=0.15)

    def names(*xs):
        return row.name([Box(x - 5, 45, x + 5, 55) for x in xs], (100, 100)).names

    assert (names(40, 60, 80), names(31, 52), names(40, 80)) == (("a", "b", "c"), ("a", "b"), ("a", "c"))
    assert names(40, 60) == (None, None)


def test_ambient_and_load_from_zones():
    scene = line().copy()
    scene[440:, :] += 3
    zones = ZONES | {"air": (0.3, 0.93, 0.7, 1.0), "feeder": (0.8, 0.0, 0.9, 0.1)}
    judge = thermal(zones=zones, ambient={"zone": "air"}, load={"zone": "feeder", "least": 5})
    idle = judged(judge, scene)
    assert (idle.excused, judge.zones, idle.result.ambient_c) == (True, tuple(ZONES), pytest.approx(13, abs=0.6))
    scene[10:30, 390:420] = 20
    assert judged(judge, scene).result.verdict == "pass"


def test_a_hot_connector_fails_even_without_its_ambient():
    judge = thermal(ambient={"signal": "air"})
    assert judged(judge, line(), air=9.5).result.ambient_c == 9.5
    assert "no air temperature" in judged(judge, line(), air=283).result.reason
    hot = judged(judge, line(LOOSE)).result
    assert (hot.verdict, hot.reason) == ("fail", 'the ambient signal "air" has given no value')


def test_an_emissivity_follows_its_connector():
    plain, own = (thermal(sway=0.25, ambient_c=10, camera_emissivity=0.95, emissivities=e) for e in ({}, {"b": 0.5}))
    for sway in SWAYS[1:3]:
        before, after = (values(judged(judge, line((20, 20, 20), sway)).result) for judge in (plain, own))
        assert after == pytest.approx(before | {"b": 45.5}, abs=1)
    assert "camera_emissivity" in judged(thermal(emissivities={"b": 0.5}), line()).result.reason


def test_a_radiometric_reading_at_another_emissivity_is_what_its_counts_give():
    sensor = Sensor(17096.0, 0.0466, 1428.0, 1.0, -342.0, (0.0066, 0.0126), (-0.0023, -0.0067), 1.9)
    counts = np.array([[3500, 4500, 6000]], np.uint16)
    stated, true = (Thermogram.from_counts(counts, sensor, Conditions(e, 8, 5, 20, 50, 20, 1)) for e in (0.95, 0.4))
    assert with_emissivity(stated.celsius, 0.4, stated, None, 99) == pytest.approx(true.celsius, abs=0.02)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"load": {"signal": "amp", "least": 1}}, 'load.signal: there is no signal "amp"; did you mean "amps"'),
        ({"ambient": {"point": "clamps"}}, 'ambient.point: there is no other point "clamps"'),
        ({"ambient": {"point": "strip"}}, 'the point "strip" is classify, and has no value'),
        ({"ambient": {"zone": "air"}}, 'ambient.zone: there is no zone "air"'),
        ({"ambient": {"zone": "a", "signal": "amps"}}, "give one of"),
        ({"load": {"signal": "amps"}}, "it needs `least`"),
        ({"emissivities": {"d": 0.5}}, 'there is no zone "d"'),
        ({"zones": {}, "sway": 0.1}, "`sway` needs zones"),
    ],
)
def test_what_is_named_must_be_there(tmp_path, steel, keys, cause):
    points = {"clamps": {"camera": "mast", "kind": "thermal", "zones": ZONES} | keys}
    points["strip"] = {"camera": "mast", "model": str(steel / "steel.rmodel")}
    folder = write_site(tmp_path, cameras={"mast": {"url": "posted"}}, points=points, signals={"amps": {}})
    with pytest.raises(roundsman.RoundsmanError, match=cause):
        plan_site(folder, (folder / "site.toml").read_text())
