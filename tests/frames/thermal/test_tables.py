import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roundsman.frames.pictures import DecodeError
from roundsman.frames.thermal.tables import decode_table

SCENE = (np.random.default_rng(0).normal(0, 0.4, (9, 12)) + np.linspace(-5, 30, 9)[:, None]).round(2)


def table(scene=SCENE, separator=",", decimal=".", cell="{}", first=None, last=""):
    rows = [separator.join(cell.format(f"{value:.3f}".replace(".", decimal)) for value in row) for row in scene]
    return "".join(f"{'' if first is None else f'{first(n)}{separator}'}{row}{last}\r\n" for n, row in enumerate(rows))


def frame_label(number):
    return "" if number else "Frame 1"


NUMBERED = "," + ",".join(map(str, range(1, 13))) + ",\r\n"
FORMS = {
    "bare": table().encode(),
    "semicolons and decimal commas": table(separator=";", decimal=",", last=";").encode("utf-8-sig"),
    "tabs": table(separator="\t", decimal=",").encode(),
    "spaces": table(separator="  ").encode(),
    "quoted decimal commas": table(decimal=",", cell='"{}"').encode(),
    "units in the cells": table(SCENE * 1.8 + 32, ";", cell="{} °F").encode("cp1252"),
    "FLIR Tools": (
        "File:;F:\\a (K).jpg\r\n\r\nEmissivity:;0,95\r\nRefl. temp.:;20 °C\r\n\r\n"
        + table(separator=";", decimal=",", first=frame_label)
    ).encode("cp1252"),
    "Fluke": (
        "All temperatures in °F.\r\n\r\nC:\\a.IS2\r\n\r\n"
        + NUMBERED
        + table(SCENE * 1.8 + 32, first=lambda n: n + 1, last=",")
        + "\r\n"
        + NUMBERED
    ).encode("utf-16"),
    "kelvin": ("Units = Temperature (K)\n" + table(SCENE + 273.15)).encode(),
    "empty rows and a footer": (table().replace("\r\n", "\n\n") + ",,,\nExported by Ann\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_temperatures(form):
    (thermogram,) = decode_table(FORMS[form])
    np.testing.assert_allclose(thermogram.celsius, SCENE, atol=0.002)


def test_several_frames_and_a_reading_past_the_range():
    text = table(first=frame_label) + table(SCENE + 1, first=frame_label).replace(f"{SCENE[8, 3] + 1:.3f}", ">150.0")
    first, second = decode_table(text.encode())
    np.testing.assert_allclose(first.celsius, SCENE, atol=0.002)
    assert second.saturation_c == second.celsius.max() == 150


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(decimal=","), "semicolons"),
        (table()[:-40], "cut off"),
        (table()[:-75], "cut off"),
        (table().replace(f"{SCENE[4, 4]:.3f}", "oops"), "line 5 has 'oops'"),
        ("Units = Counts\n" + table(), "signal"),
        ("Shown in °C, saved in °F\n" + table(), "both C and F"),
        ("name,value\n" + "a,1\n" * 9, "not a table"),
    ],
    ids=range(7),
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(DecodeError, match=cause):
        list(decode_table(text.encode()))


@settings(max_examples=600)
@given(
    st.sampled_from(list(FORMS.values())),
    st.integers(0, 900),
    st.integers(0, 900),
    st.text('0123,;.\t\n"e-> ', max_size=30),
)
def test_damage_gives_a_table_or_a_clear_error(sample, start, length, junk):
    try:
        outcome = {
            thermogram.celsius.ndim
            for thermogram in decode_table(sample[:start] + junk.encode() + sample[start + length :])
        }
    except DecodeError as error:
        outcome = {2} if str(error) else None
    assert outcome == {2}
