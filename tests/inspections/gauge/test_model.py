from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman import RoundsmanError, Verdict
from roundsman.scenes.dial import Dial, Needle, Scale, even_scale
from roundsman.scenes.dial_camera import DialCamera
from roundsman.scenes.dial_scene import View

CAMERA = DialCamera()
PAIR = DialCamera(((Dial(), View((170, 200), 115)), (Dial((even_scale(0, 160, 4),)), View((470, 260), 130))))


def teach(folder, *pictures, **options):
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{index}.png")
    return roundsman.teach("gauge", folder, **options)


def places(camera, values):
    ((dial, view),) = camera.mounts
    marks = {value: tuple(view.project(dial.point(dial.scales[0].angle_of(value), 0.87))) for value in values}
    return tuple(view.project(dial.pivot)), marks


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gauge")
    teach(folder, CAMERA.frame([3.3])).save(folder / "gauge.rmodel")
    return roundsman.load(folder / "gauge.rmodel")


def test_follows_a_sweep_through_shifts_and_changing_light(model):
    rng, values = np.random.default_rng(0), np.linspace(0.1, 9.9, 15)
    results = [model.inspect(CAMERA.unsteady_frame([value], rng, 15)) for value in values]
    errors = np.abs([result.value for result in results] - values)
    assert errors.mean() < 0.05
    assert errors.max() < 0.12
    assert {(result.verdict, result.unit) for result in results} == {(Verdict.PASS, "bar")}
    assert "0 to 10 bar" in model.summary


def test_reads_the_same_view_at_another_size_or_in_grey(model):
    picture = CAMERA.frame([7.7])
    for other in (cv2.resize(picture, (1280, 960)), cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)):
        assert model.inspect(other).value == pytest.approx(7.7, abs=0.06)


def test_over_range_fails(model):
    result = model.inspect(CAMERA.frame([10.5]))
    assert (result.verdict, result.label) == (Verdict.FAIL, "over-range")


def covered(box):
    picture = CAMERA.frame([8])
    picture[box] = 90
    return picture


@pytest.mark.parametrize(
    ("picture", "words"),
    [
        (lambda: CAMERA.frame([5], shift_px=(90, 40)), "camera has moved"),
        (lambda: CAMERA.frame([5], turn_deg=15), "camera has moved"),
        (lambda: covered(np.s_[50:410, 150:510]), "covered"),
        (lambda: covered(np.s_[170:290, 350:490]), "covered|no needle"),
        (lambda: CAMERA.frame([5]) // 40, "too dark"),
        (lambda: CAMERA.frame([5])[:, :400], "taught at 640 x 480"),
        (
            lambda: replace(CAMERA, mounts=((Dial((even_scale(0, 160, 4),)), CAMERA.mounts[0][1]),)).frame([50]),
            "covered",
        ),
    ],
    ids=["shifted", "turned", "covered", "needle hidden", "dark", "another shape", "another dial"],
)
def test_trouble_is_unknown_with_its_cause(model, picture, words):
    result = model.inspect(picture())
    assert (result.verdict, result.value) == (Verdict.UNKNOWN, None)
    assert any(word in result.reason for word in words.split("|")), result.reason


def refitted(**changes):
    ((dial, view),) = CAMERA.mounts
    return replace(CAMERA, mounts=((replace(dial, scales=(replace(dial.scales[0], **changes),)), view),))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"values": (0, 3, 6, 9, 12, 15)}, "numerals are not the taught ones"),
        ({"values": (0, 20, 40, 60, 80, 100)}, "numerals are not the taught ones"),
        ({"unit": "MPa"}, "marked in MPa, not bar"),
    ],
    ids=["other digits", "ten times", "another unit"],
)
def test_a_look_alike_is_not_read_on_the_old_scale(model, changes, words):
    camera, rng = refitted(**changes), np.random.default_rng(0)
    span = camera.mounts[0][0].scales[0].span
    results = [model.inspect(camera.unsteady_frame([share * span], rng, 3)) for share in (0.2, 0.5, 0.7)]
    assert [result.value for result in results] == [None] * 3
    assert any(words in result.reason for result in results)


def test_a_model_file_that_keeps_no_numerals_finds_them_on_its_bare_dial():
    released = Path(__file__).parents[2] / "released" / "format-1" / "gauge.rmodel"
    model = roundsman.load(released)
    assert model.inspect(CAMERA.frame([7])).value == pytest.approx(7, abs=0.08)
    assert "numerals" in model.inspect(refitted(values=(0, 3, 6, 9, 12, 15)).frame([7])).reason


def test_glare_or_dirt_on_a_numeral_is_no_other_gauge(model):
    ((dial, view),) = CAMERA.mounts
    picture = CAMERA.frame([5])
    for angle, shade in ((-81, 255), (81, 60)):
        x, y = view.project(dial.point(angle, 0.68)).astype(int).tolist()
        cv2.circle(picture, (x, y + 5), 6, (shade,) * 3, -1)
    assert model.inspect(picture).value == pytest.approx(5, abs=0.08)


def test_a_drag_pointer_that_moves_is_not_the_needle(tmp_path):
    def frame(value, drag_deg):
        return replace(CAMERA, mounts=((Dial(drag_pointers_deg=(drag_deg,)), CAMERA.mounts[0][1]),)).frame([value])

    model = teach(tmp_path, frame(3, 20))
    assert model.inspect(frame(5, 100)).value == pytest.approx(5, abs=0.08)


def test_several_dials_are_zones_of_their_own(tmp_path):
    model = teach(tmp_path, PAIR.frame([3, 50]))
    picture = PAIR.frame([8.2, 130])
    values = {each.zone: each.value for each in model.inspect(picture).findings}
    assert values == {"dial-1": pytest.approx(8.2, abs=0.08), "dial-2": pytest.approx(130, abs=1.3)}

    picture[70:330, 40:300] = 90
    result = model.inspect(picture)
    assert result.verdict is Verdict.UNKNOWN
    assert {zone.name: zone.verdict for zone in result.zones} == {"dial-1": Verdict.UNKNOWN, "dial-2": Verdict.PASS}


def test_a_zone_picks_and_names_its_dial(tmp_path):
    model = teach(tmp_path, PAIR.frame([3, 50]), zones={"inlet": (0, 0, 0.5, 1)})
    (finding,) = model.inspect(PAIR.frame([6, 20])).findings
    assert (finding.zone, finding.value) == ("inlet", pytest.approx(6, abs=0.08))
    with pytest.raises(RoundsmanError, match="zone 'roof': no dial"):
        teach(tmp_path, zones={"roof": (0, 0, 1, 0.1)})


@pytest.mark.parametrize("form", ["pixels", "fractions", "no pivot"])
def test_marks_teach_a_dial_with_no_numerals(tmp_path, form):
    camera = DialCamera(((Dial((Scale(numeral_height=0.001),)), View((320, 240), 160)),))
    pivot, marks = places(camera, (0, 4, 10))
    if form == "fractions":
        pivot, marks = np.divide(pivot, camera.size), {key: np.divide(at, camera.size) for key, at in marks.items()}
    model = teach(tmp_path, camera.frame([2]), pivot=None if form == "no pivot" else pivot, marks=marks, unit="m")
    result = model.inspect(camera.frame([7.3]))
    assert (result.value, result.unit) == (pytest.approx(7.3, abs=0.08), "m")


def test_marks_teach_a_panel_meter_from_a_moving_needle(tmp_path):
    scale = replace(even_scale(0, 3, 3, -45, 45), radius=0.95)
    dial = Dial((scale,), Needle(0.93, 0.012, tail="none"), pivot=(0, 0.5), face_size=(0.95, 0.7), cover=0.3)
    camera = DialCamera(((dial, View((320, 240), 200)),))
    pivot, marks = places(camera, (0, 1, 2, 3))
    model = teach(tmp_path, *(camera.frame([value]) for value in (0.2, 1.4, 2.6)), pivot=pivot, marks=marks)
    assert model.inspect(camera.frame([1.9])).value == pytest.approx(1.9, abs=0.03)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pivot": (0.5, 0.5)}, "two marks or more"),
        ({"marks": {0: (200, 300), 10: (900, 300)}, "pivot": (330, 230)}, "mark for 10 lies outside"),
        ({"marks": {0: (230, 330), 10: (335, 235)}, "pivot": (330, 230)}, "about as far"),
        ({"marks": {0: (230, 230), 1: (430, 230), 2: (330, 130), 3: (330, 330)}, "pivot": (330, 230)}, "in the order"),
        ({"marks": {0: (230, 330), 10: (430, 330)}, "pivot": (330, 230), "scale_range": (0, 1)}, "neither a range"),
    ],
)
def test_wrong_marks_are_refused(tmp_path, options, words):
    with pytest.raises(RoundsmanError, match=words):
        teach(tmp_path, CAMERA.frame([2]), **options)


def test_wrong_pictures_are_refused(tmp_path):
    with pytest.raises(RoundsmanError, match="no usable picture"):
        teach(tmp_path)
    with pytest.raises(RoundsmanError, match="no dial was found"):
        teach(tmp_path, DialCamera(()).frame([]))
    with pytest.raises(RoundsmanError, match="differs in size"):
        teach(tmp_path, CAMERA.frame([2]), CAMERA.frame([2])[:400])


def test_the_boiler(shared_data):
    folder = shared_data / "gauges" / "fixedcam_boiler"
    model = roundsman.teach("gauge", folder / "gauge-1.26.jpg")
    assert model.inspect(folder / "gauge-1.65.jpg").value == pytest.approx(1.65, abs=0.02)
