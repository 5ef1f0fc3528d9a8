from dataclasses import replace

import cv2
import numpy as np
import pytest

from roundsman import RoundsmanError, Verdict, read_gauges
from roundsman.geometry import Box
from roundsman.scenes.dial import RED, Dial, Needle, Scale, even_scale
from roundsman.scenes.dial_backdrop import photograph, random_backdrop
from roundsman.scenes.dial_face import bundled_fonts, lettering, stamp
from roundsman.scenes.dial_scene import View, render_dial, render_scene

FRONT = View((240, 240), 180)
WHITE = (240, 240, 240)
PSI = replace(even_scale(0, 300, 6), unit="psi", radius=0.64, tick_length=0.06, numerals_outside=True, tangential=True)
BAR = replace(even_scale(0, 20, 4, -135, -135 + 270 * 290.08 / 300), radius=0.62, numeral_height=0.09, colour=RED)
DUAL = Dial((PSI, BAR), Needle(length=0.7, tail_length=0.22))
PANEL = Dial(
    (replace(even_scale(0, 500, 5, -90, 0), radius=1.25, unit="V"),),
    Needle(length=1.2, width=0.025, tail="none"),
    pivot=(0.55, 0.55),
    face_size=(0.85, 0.85),
)


def with_scale(scale, **changes):
    return Dial((replace(scale, **changes),))


def without_numerals(dial=Dial()):  # noqa: B008
    return with_scale(dial.scales[0], numeral_height=0.001)


@pytest.mark.parametrize(
    ("dial", "value", "view"),
    [
        pytest.param(Dial(), 6.3, FRONT, id="plain"),
        pytest.param(Dial(), 2.7, replace(FRONT, tilt_deg=40, tilt_axis_deg=60, distance=6), id="tilted"),
        pytest.param(Dial(), 8.5, replace(FRONT, roll_deg=140), id="rotated"),
        pytest.param(Dial(), 4.6, replace(FRONT, shadow=(1.5, 0), shadow_depth=0.45), id="shadow"),
        pytest.param(Dial(clutter=4, seed=3), 7.2, replace(FRONT, wear=0.9), id="dirt and glare"),
        pytest.param(Dial(needle=Needle(tail="bar", tail_length=0.5)), 1.2, FRONT, id="long tail"),
        pytest.param(Dial(drag_pointers_deg=(70,)), 3.4, FRONT, id="drag pointer"),
        pytest.param(Dial(square_case=True), 5.5, replace(FRONT, radius=150), id="square"),
        pytest.param(
            Dial((Scale(colour=WHITE),), Needle(colour=WHITE), face_colour=(25, 25, 25)), 9.1, FRONT, id="dark face"
        ),
        pytest.param(with_scale(even_scale(0, 0.6, 6)), 0.37, FRONT, id="decimals"),
        pytest.param(with_scale(even_scale(-1, 0, 5)), -0.65, FRONT, id="vacuum"),
        pytest.param(with_scale(even_scale(-1, 0, 5), signed=False), -0.3, FRONT, id="vacuum with no minus"),
        pytest.param(with_scale(even_scale(-1, 5, 6)), -0.5, FRONT, id="compound"),
        pytest.param(with_scale(Scale(), angles_deg=(-135, -105, -62, -8, 58, 135)), 3, FRONT, id="non-linear"),
        pytest.param(with_scale(Scale(), angles_deg=(-123, -81, -27, 27, 81, 135)), 2.5, FRONT, id="short first"),
        pytest.param(PANEL, 380, FRONT, id="panel meter"),
        pytest.param(DUAL, 130, FRONT, id="dual, the outer"),
    ],
)
def test_reads_within_a_percent_of_span(dial, value, view):
    result = read_gauges(render_dial(dial, value, view))
    span = dial.scales[0].span
    assert result.verdict is Verdict.PASS, result.reason
    assert result.value == pytest.approx(value, abs=0.01 * span)
    assert 0 < result.findings[0].uncertainty < 0.03 * span


def test_reads_the_unit_and_dusk():
    dusk = photograph(np.random.default_rng(0), render_dial(value=3.3) // 5, 0.2)
    result = read_gauges(dusk)
    assert (result.value, result.unit) == (pytest.approx(3.3, abs=0.1), "bar")


def test_the_unit_picks_the_inner_scale():
    picture = render_dial(DUAL, 130, FRONT)
    assert read_gauges(picture).unit == "psi"
    assert read_gauges(picture, unit="BAR").value == pytest.approx(130 / 14.504, abs=0.2)


def test_a_compound_gauge_in_two_units_is_given_in_its_pressure_unit():
    values = (-30, -20, -10, 0, 5, 10, 15)
    angles = tuple(9 * (value / 2.036 if value < 0 else value) for value in values)
    result = read_gauges(render_dial(with_scale(Scale(values, angles, "psi"), signed=False), -15))
    assert (result.value, result.unit) == (pytest.approx(-15 / 2.036, abs=0.3), "psi")


@pytest.mark.parametrize(("value", "label"), [(10.6, "over-range"), (-0.6, "under-range")])
def test_off_the_scale_fails(value, label):
    result = read_gauges(render_dial(value=value))
    assert (result.verdict, result.label, result.value) == (Verdict.FAIL, label, pytest.approx(value, abs=0.15))


def test_the_range_stands_in_for_numerals():
    picture = render_dial(without_numerals(), 7)
    assert "give the range" in read_gauges(picture).reason
    result = read_gauges(picture, scale_range=(0, 250), unit="kPa")
    assert (result.value, result.unit) == (pytest.approx(175, abs=2.5), "kPa")


def test_the_range_is_not_laid_evenly_on_an_uneven_scale():
    dial = without_numerals(with_scale(Scale(), angles_deg=(-135, -105, -62, -8, 58, 135)))
    assert read_gauges(render_dial(dial, 5), scale_range=(0, 10)).verdict is Verdict.UNKNOWN


@pytest.mark.parametrize(
    ("hints", "words"), [({"scale_range": (0, 16)}, "0 to 10 bar, not"), ({"unit": "psi"}, "marked in bar")]
)
def test_a_hint_that_the_dial_contradicts_gives_no_value(hints, words):
    result = read_gauges(render_dial(value=4.4), **hints)
    assert result.value is None
    assert words in result.reason


def test_an_empty_range_is_refused():
    with pytest.raises(RoundsmanError, match="two different numbers"):
        read_gauges(render_dial(), scale_range=(5, 5))


def test_finds_every_dial_in_a_scene_the_largest_first():
    mounts = [(Dial(), 2.0, View((250, 300), 120)), (with_scale(even_scale(0, 160, 4)), 100, View((700, 380), 170))]
    picture, truths = render_scene(cv2.resize(random_backdrop(np.random.default_rng(1), 256), (1000, 700)), mounts)
    result = read_gauges(picture)
    assert [each.value for each in result.findings] == [pytest.approx(100, abs=1.6), pytest.approx(2, abs=0.1)]
    for finding, truth in zip(result.findings, truths[::-1], strict=True):
        assert finding.box.iou(Box(*truth.box.astype(int))) > 0.7


@pytest.mark.parametrize(
    "picture",
    [
        pytest.param(lambda: random_backdrop(np.random.default_rng(2), 400), id="clutter"),
        pytest.param(lambda: render_dial(Dial(digital=True, clutter=3)), id="digital"),
        pytest.param(lambda: render_dial(Dial(needle=Needle(length=0.01, tail="none"))), id="no needle"),
        pytest.param(lambda: cv2.GaussianBlur(render_dial(value=5), (0, 0), 9), id="out of focus"),
        pytest.param(lambda: np.zeros((300, 300), np.uint8), id="black"),
        pytest.param(lambda: np.random.default_rng(0).integers(0, 255, (2, 900, 3), np.uint8), id="a sliver"),
        pytest.param(lambda: b"not a picture", id="bytes"),
    ],
)
def test_nothing_to_read_is_unknown_with_a_cause(picture):
    result = read_gauges(picture())
    assert (result.verdict, result.value) == (Verdict.UNKNOWN, None)
    assert result.reason


def test_the_evidence_shows_the_numerals_and_the_needle():
    evidence = read_gauges(render_dial(value=7.5, view=FRONT), explain=True).evidence
    assert [text for _, text in evidence.captions] == ["0", "2", "4", "6", "8", "10"]
    (needle,) = (line for line in evidence.lines if line.emphasis)
    assert needle.points[-1] == pytest.approx(FRONT.project(Dial().point(67.5, 0.865)), abs=5)


def test_a_real_photo(shared_data):
    result = read_gauges(shared_data / "gauges" / "ptz_outdoor" / "72.jpg")
    assert (result.value, result.unit) == (pytest.approx(0.204, abs=0.005), "MPa")


@pytest.mark.parametrize(("roll_deg", "value"), [(0, 9.3), (100, 0.7)])
def test_small_print_along_the_rim_does_not_hide_the_ends_of_the_scale(roll_deg, value):
    dial, view = Dial(), replace(FRONT, roll_deg=roll_deg)
    picture = render_dial(dial, value, view)
    for letter, angle in zip("MADEINNORDWERKTOEN837AND", np.linspace(218, 142, 24), strict=True):
        ink, place = lettering(letter, bundled_fonts()[0]), view.project(dial.point(angle, 0.865))
        stamp(picture, ink, place, (6, 8), angle + 180 + roll_deg, (20, 20, 20))
    assert read_gauges(picture).value == pytest.approx(value, abs=0.1)
