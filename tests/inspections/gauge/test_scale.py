import pytest

from roundsman.inspections.gauge.polar import UnclearError
from roundsman.inspections.gauge.scale import Scale

CROOKED = Scale((-120, -90, 0, 135), (0, 10, 20, 30), (0.3,) * 4)


@pytest.mark.parametrize(("angle", "value"), [(-105, 5), (-45, 15), (90, 26.67), (315, 15), (-120.5, 0), (137, 30)])
def test_interpolates_between_neighbouring_marks(angle, value):
    reading = CROOKED.read(angle, 0.2)
    assert (reading.value, reading.off_scale) == (pytest.approx(value, abs=0.01), None)


def test_uncertainty_follows_the_local_pace():
    assert CROOKED.read(-105, 0.4).uncertainty == pytest.approx(2 * 0.5 / 3, abs=0.01)
    with pytest.raises(UnclearError):
        CROOKED.read(-105, 5)


def test_far_off_the_scale_there_is_no_value():
    assert (CROOKED.read(150, 0.2).off_scale, CROOKED.read(150, 0.2).value) == (
        "over-range",
        pytest.approx(31.1, abs=0.1),
    )
    assert (CROOKED.read(-160, 0.2).off_scale, CROOKED.read(-160, 0.2).value) == ("under-range", None)


def test_a_logarithmic_scale():
    scale = Scale((-40, 0, 40), (1e-6, 1e-4, 1e-2), (0.2,) * 3, logarithmic=True)
    assert scale.read(20, 0.2).value == pytest.approx(1e-3, rel=0.01)
