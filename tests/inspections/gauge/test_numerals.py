import numpy as np
import pytest

from roundsman.inspections.gauge import units
from roundsman.inspections.gauge.lettering import Patch
from roundsman.inspections.gauge.numerals import Numeral, best_row


def numerals(texts, radius=0.75):
    texts = texts.split()
    angles = np.linspace(-135, 135, len(texts))
    patch = Patch(np.zeros(2), 30, 20)
    return [
        Numeral(patch, angle, radius, 0.05, True, ((text, 1.0),)) for text, angle in zip(texts, angles, strict=True)
    ]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ("0 20 40 60 80 100", (0, 20, 40, 60, 80, 100)),
        ("0 20 40 68 80 100", (0, 20, 40, 80, 100)),
        ("0 20 40 60 80 90", (0, 20, 40, 60, 80)),
        ("0 0.2 0.04 0.6 0.8 1", (0, 0.2, 0.6, 0.8, 1)),
        ("0 04 0.8 12 1.6", (0, 0.4, 0.8, 1.2, 1.6)),
        ("0 02 04 06 08", (0, 0.2, 0.4, 0.6, 0.8)),
        ("0 .2 .4 .6", (0, 0.2, 0.4, 0.6)),
        ("0 1.0 20 30 40", (0, 10, 20, 30, 40)),
        ("1 0 1 2 3", (-1, 0, 1, 2, 3)),
        ("0 -2 4 6 8", (0, 2, 4, 6, 8)),
        ("0 x 4 x 8 10", (0, 4, 8, 10)),
    ],
)
def test_one_bad_numeral_does_not_change_the_row(texts, values):
    row = best_row(numerals(texts))
    assert row.values == values
    assert row.point_is_clear


@pytest.mark.parametrize("texts", ["0 x x 60", "7 310 12 9", "x x x"])
def test_numerals_that_do_not_agree_make_no_row(texts):
    assert best_row(numerals(texts)) is None


def test_an_even_split_on_the_decimal_point_is_not_clear():
    assert not best_row(numerals("0 1.0 20")).point_is_clear


def test_two_rows_are_not_mixed():
    assert best_row(numerals("0 2 4 6 8 10", 1.2) + numerals("0 x 4 6 x", 0.7)).radius == pytest.approx(1.2)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("MPa", ["MPa"]),
        ("℃", ["°C"]),
        ("kgf/cm²", ["kg/cm²"]),
        ("bar / PSI", ["bar", "psi"]),
        ("vac in Hg", ["inHg"]),
        ("100 x kPa", ["x100 kPa"]),
        ("35-220 kV", []),
        ("Class A gauge", []),
    ],
)
def test_units_in_print(text, found):
    assert units.units_in(text) == found


def test_two_units_go_to_their_scales_by_pace():
    assert units.of_two_scales(["psi", "bar"], 14.3) == ("bar", "psi")
    assert units.of_two_scales(["psi", "bar"], 1 / 14.3) == ("psi", "bar")
    assert units.of_two_scales(["°C"], 1.8) == ("°C", "°F")
    assert units.of_two_scales(["psi", "bar"], 3) == (None, None)
