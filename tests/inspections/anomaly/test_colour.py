import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.inspections.anomaly.colour import LEAST_DISTANCE, Cells, Palette
from roundsman.scenes.panel import PAINT, render_panel

HALVES = {"left": (0.1, 0.2, 0.45, 0.8), "right": (0.55, 0.2, 0.9, 0.8)}
BLUE = (40, 60, 150)


def two_tone(seed, left=PAINT, right=BLUE):
    halves = (render_panel(np.random.default_rng(seed), paint=paint)[0] for paint in (left, right))
    return np.where(np.arange(640)[:, None] < 320, *halves)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-tone")
    for seed in range(16):
        Image.fromarray(two_tone(seed)).save(folder / f"{seed}.png")
    return folder


@pytest.fixture(scope="module")
def model(good):
    return roundsman.teach("anomaly", good, zones=HALVES)


@pytest.mark.parametrize(
    "paint", [(40, 110, 60), (150, 60, 32), (105, 22, 28), BLUE], ids=["green", "rust", "dark", "blue"]
)
def test_another_paint_fails_its_own_zone_and_is_labelled(model, paint):
    result = model.inspect(two_tone(50, left=paint))
    assert (result.verdict, result.label) == ("fail", "colour")
    assert [zone.name for zone in result.zones if zone.label == "colour"] == ["left"]


def test_a_discoloured_area_is_marked(model):
    picture = two_tone(51)
    picture[120:200, 420:500] = two_tone(51, right=(70, 80, 120))[120:200, 420:500]
    (finding,) = model.inspect(picture).findings
    assert (finding.label, finding.zone) == ("colour", "right")
    assert finding.box == pytest.approx((420, 120, 500, 200), abs=30)


def test_swapped_paints_fail_with_no_zones(good):
    assert roundsman.teach("anomaly", good).inspect(two_tone(52, BLUE, PAINT)).verdict == "fail"


@pytest.mark.parametrize("gain", [(0.88, 0.88, 0.88), (1.12, 1.12, 1.12), (1.05, 1, 0.95), (0.86, 0.9, 0.94)])
def test_a_drift_of_exposure_and_white_balance_passes(model, gain):
    assert model.inspect(np.clip(two_tone(53) * np.array(gain), 0, 255).astype(np.uint8)).verdict == "pass"


def cells(part, backdrop=(200, 200, 200)):
    picture = np.full((60, 60, 3), backdrop, np.uint8)
    picture[15:45, 15:45] = part
    picture[15:45, 45:47] = (20, 30, 70)  # its shadow
    return picture


def strangeness(picture, good):
    zones = [np.ones((20, 20), bool)]
    picture, good = (Cells(each, np.ones((60, 60), bool)) for each in (picture, good))
    return Palette.learn([good], [zones], aligned=False).distances(picture, zones)[0].max()


def test_a_shade_that_good_parts_have_only_in_a_shadow_is_strange_as_a_paint():
    assert strangeness(cells(BLUE), cells(BLUE)) == LEAST_DISTANCE
    assert strangeness(cells((20, 30, 70)), cells(BLUE)) > 4 * LEAST_DISTANCE


def test_a_backdrop_that_a_brighter_exposure_clips_keeps_its_colour():
    good = cells(BLUE, (240, 236, 228))
    assert strangeness(np.clip(good * 1.12, 0, 255).astype(np.uint8), good) == LEAST_DISTANCE
