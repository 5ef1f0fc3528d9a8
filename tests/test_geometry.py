import pytest

from roundsman.errors import RoundsmanError
from roundsman.geometry import Box, Layout, Zone


def test_a_rectangle_covers_its_pixels_exactly_from_either_corner():
    for numbers in ((0.1, 0.2, 0.5, 0.6), (0.5, 0.6, 0.1, 0.2)):
        zone = Zone.from_numbers("a", numbers)
        assert zone.box(200, 100) == Box(20, 20, 100, 60)
        assert zone.mask(200, 100).sum() == zone.mask(200, 100)[20:60, 20:100].sum() == 80 * 40


def test_ignored_areas_are_cut_from_polygons():
    layout = Layout.from_numbers({"corner": (0, 0, 1, 0, 0, 1)}, [(0, 0, 0.5, 0.5)])
    assert layout.mask(400, 400).mean() == pytest.approx(0.25, abs=0.01)
    assert Layout.from_numbers(**layout.to_numbers()) == layout


@pytest.mark.parametrize(
    ("zones", "ignore", "cause"),
    [
        ({"a": (0, 0, 640, 480)}, [], "outside the picture"),
        ({"a": (0, 0, float("nan"), 1)}, [], "outside the picture"),
        ({"a": (0, 0, 1)}, [], "got 3 numbers"),
        ({"a": (0.5, 0, 0.5, 1)}, [], "no area"),
        ({"a": (0, 0, 0.2, 0.2)}, [(0, 0, 0.5, 0.5)], "cover all of zone 'a'"),
        ({str(n): (0, 0, 1, 1) for n in range(65)}, [], "at most 64"),
    ],
)
def test_bad_zones(zones, ignore, cause):
    with pytest.raises(RoundsmanError, match=cause):
        Layout.from_numbers(zones, ignore)


def test_overlap():
    assert Box(0, 0, 2, 2).iou(Box(1, 0, 3, 2)) == pytest.approx(1 / 3)
    assert Box(0, 0, 2, 2).iou(Box(5, 5, 6, 6)) == 0
