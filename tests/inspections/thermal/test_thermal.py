import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.geometry import Box
from roundsman.inspections.thermal.grading import Grading
from roundsman.inspections.thermal.regions import in_box
from roundsman.scenes.catenary import ZONES, render_line
from roundsman.scenes.noise import soften


def line(rises=(4, 4.3, 4.6), ambient_c=10, seed=0):
    return render_line(np.random.default_rng(seed), ambient_c=ambient_c, rises_k=rises, hot_backgrounds=False)


def wall(*patches):
    """20 °C, with square patches given as x, y, side and temperature."""
    scene = np.full((120, 160), 20, np.float32)
    for x, y, side, celsius in patches:
        scene[y : y + side, x : x + side] = celsius
    return soften(scene, 0.7) + np.random.default_rng(0).normal(0, 0.05, scene.shape).astype(np.float32)


@pytest.mark.parametrize("ambient_c", [-12, 10, 33])
def test_a_loose_connector_fails_in_any_season_and_sound_ones_pass(ambient_c):
    assert roundsman.read_thermal(line(ambient_c=ambient_c).celsius, zones=ZONES).verdict == "pass"
    scene = line((4, 30, 5), ambient_c)
    result = roundsman.read_thermal(scene.celsius, zones=ZONES)
    assert [zone.verdict for zone in result.zones] == ["pass", "fail", "pass"]
    assert result.ambient_c == pytest.approx(ambient_c, abs=1.5)
    main, loose = result.findings[0], scene.connectors[1]
    assert (main.zone, main.grade, result.value, result.unit) == ("b", "repair now", main.max_c, "°C")
    assert (main.max_c, main.mean_c) == pytest.approx((loose.max_c, loose.mean_c), abs=0.7)
    assert main.rise_over_like_k == pytest.approx(26, abs=0.7)
    assert loose.mask[main.hottest_px[::-1]]


def test_hot_spots_come_hottest_first():
    result = roundsman.read_thermal(wall((20, 20, 12, 45), (100, 70, 10, 80)))
    assert [(round(f.value), f.box) for f in result.findings] == [(80, (100, 70, 110, 80)), (45, (20, 20, 32, 32))]


def test_a_limit_applies_to_a_scene_that_is_hot_all_over():
    assert [roundsman.read_thermal(wall() + 70, limit_c=limit).verdict for limit in (80, 95)] == ["fail", "pass"]


def test_dead_pixels_are_not_hot_spots():
    scene = wall((100, 70, 14, 28))
    scene[10, 10], scene[50, 50:52], scene[0, 159], scene[76, 106], scene[70, 104] = 300, 90, 200, 120, 100
    scene[78, 108], scene[30, 30] = -40, np.nan
    result = roundsman.read_thermal(scene)
    assert (result.verdict, len(result.findings)) == ("pass", 1)
    assert result.value == pytest.approx(28, abs=0.3)
    assert result.findings[0].min_c > 26


@pytest.mark.parametrize(("patches", "cause"), [([], "nothing stands out"), ([(30, 30, 3, 90)], "under 5 x 5")])
def test_a_missing_or_tiny_component_is_unknown(patches, cause):
    result = roundsman.read_thermal(
        wall(*patches, (110, 70, 10, 25)), zones={"a": (0, 0, 0.5, 0.5), "b": (0.5, 0.5, 1, 1)}
    )
    assert (result.verdict, result.value, result.zones[1].verdict) == ("unknown", None, "pass")
    assert f"zone a: {cause}" in result.reason.replace("it is ", "")


def test_an_export_that_was_clipped_never_passes():
    assert roundsman.read_thermal(wall((50, 50, 14, 140)), limit_c=200).verdict == "pass"
    assert "saturated" in roundsman.read_thermal(np.minimum(wall((50, 50, 14, 300)), 150), limit_c=200).reason


def test_numbers_that_may_not_be_celsius_need_their_scale():
    scene = wall((50, 50, 14, 60))
    counts = np.rint((scene + 273.15) * 100)
    for numbers in (counts.astype(np.uint16), counts, scene + 273.15, scene / 100):
        assert roundsman.read_thermal(numbers).verdict == "unknown"
    assert roundsman.read_thermal(counts.astype(np.uint16), scale=0.01, offset=-273.15).value == pytest.approx(
        60, abs=0.3
    )
    assert roundsman.read_thermal(scene + 273.15, offset=-273.15).value == pytest.approx(60, abs=0.3)
    assert "already worked out" in roundsman.read_thermal(scene, emissivity=0.5).reason


@pytest.mark.parametrize("behind", [np.s_[:, 85:], np.s_[:]], ids=["half", "all"])
def test_a_component_is_split_from_something_hotter_behind_it(behind):
    scene = np.full((120, 160), -10, np.float32)
    scene[behind], scene[50:70, 60:100] = 60, 22
    region = in_box(soften(scene, 0.7), Box(58, 49, 101, 72))
    assert region.box.iou(Box(60, 50, 100, 70)) > 0.85


@pytest.mark.parametrize(
    ("scheme", "hot_c", "like_c", "grade"),
    [
        ("neta", 20.5, None, "normal"),
        ("neta", 27, 25, "investigate"),
        ("neta", 29, 24, "repair when possible"),
        ("neta", 33, None, "repair when possible"),
        ("neta", 45, 44, "monitor"),
        ("neta", 39, 22, "repair now"),
        ("neta", 61, None, "repair now"),
        ("DL/T 664", 22, 20.5, "normal"),
        ("dlt664", 40, 32, "general"),
        ("dlt664", 60, 26, "serious"),
        ("dlt664", 85, None, "serious"),
        ("dlt664", 85, 22, "critical"),
        ("dlt664", 115, 114, "critical"),
    ],
)
def test_grades(scheme, hot_c, like_c, grade):
    assert Grading.chosen(scheme, None, None).grade(hot_c, 20, like_c) == grade


def test_limits_can_be_changed():
    assert Grading.chosen("neta", None, {"ambient_now_k": 12}).grade(33, 20, None) == "repair now"
    with pytest.raises(roundsman.RoundsmanError, match="no limit 'hot'"):
        Grading.chosen("neta", None, {"hot": 1})


def test_the_command_reads_each_form_and_its_own_matrix(run, tmp_path):
    scene = wall((50, 50, 14, 60))
    np.save(tmp_path / "a.npy", scene)
    Image.fromarray(scene).save(tmp_path / "b.tiff")
    np.savetxt(tmp_path / "c.csv", scene, "%.2f", ";")
    Image.fromarray(np.rint(scene * 25 + 1000).astype(np.uint16)).save(tmp_path / "d.png")
    before = (tmp_path / "c.csv").read_bytes()
    ran = run("thermal", tmp_path, "--json", "--ambient", 25, "--matrix", tmp_path, "--draw", tmp_path / "drawn")
    assert (ran.status, [record["verdict"] for record in ran.records]) == (2, ["fail"] * 3 + ["unknown"])
    assert {record["findings"][0]["grade"] for record in ran.records[:3]} == {"monitor"}
    np.testing.assert_allclose(np.loadtxt(tmp_path / "a.csv", delimiter=","), scene, atol=0.001)
    assert (tmp_path / "c.csv").read_bytes() == before
    assert len(list(tmp_path.glob("drawn/*.jpg"))) == 4
    assert run("thermal", tmp_path / "d.png", "--scale", 0.04, "--offset", -40, "--limit", 70).status == 0


def test_a_model_of_ordinary_pictures_does_not_judge_temperatures(steel):
    assert "temperatures" in roundsman.load(steel / "steel.rmodel").inspect(wall()).reason


@pytest.mark.parametrize("room_c", [-15, 2, 9])
@pytest.mark.parametrize("side", [20, 60])
def test_a_cold_room_is_not_taken_for_the_sky(room_c, side):
    result = roundsman.read_thermal(wall((50, 30, side, 45), (55, 35, 10, 50)) + (room_c - 20))
    assert (result.verdict, result.findings[0].grade) == ("fail", "monitor")
    assert result.ambient_c == pytest.approx(room_c, abs=0.2)


def test_a_cold_background_that_may_be_sky_or_wall_needs_the_ambient():
    scene = wall((0, 90, 160, 42), (70, 100, 10, 47)) - 18  # a warm pipe along the bottom, or the ground
    result = roundsman.read_thermal(scene)
    assert (result.verdict, result.reason) == ("unknown", "the air may be at 24 °C or at 2 °C; give the ambient")
    assert [roundsman.read_thermal(scene, ambient_c=air).verdict for air in (2, 24)] == ["fail", "pass"]


def test_on_a_cold_day_neither_the_sky_nor_a_warm_transformer_is_the_air():
    scene = line(ambient_c=-5).celsius
    scene[250:440, 330:] += 30 - scene[250:440, 330:]
    result = roundsman.read_thermal(scene)
    assert (result.verdict, result.ambient_c) == ("fail", pytest.approx(-5, abs=1.5))


def test_wires_against_nothing_but_sky_do_not_fail_for_being_warmer_than_it():
    assert roundsman.read_thermal(line(ambient_c=0).celsius[100:300, 70:]).verdict != "fail"


@pytest.mark.parametrize("shape", [(1, 2), (3, 3), (1, 50), (50, 1), (4, 300)])
def test_the_ambient_of_a_sliver_lies_within_its_temperatures(shape):
    scene = np.random.default_rng(0).uniform(-10, 30, shape).astype(np.float32)
    assert scene.min() <= roundsman.read_thermal(scene).ambient_c <= scene.max()
