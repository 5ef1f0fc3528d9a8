import cv2
import numpy as np
import pytest

from roundsman.scenes.noise import mottle, photograph
from roundsman.scenes.panel import render_panel
from roundsman.vision.quality import coherence, unusable
from roundsman.vision.registration import Aligner, Motion, broad_contrast, register

PANEL = render_panel(np.random.default_rng(0))[0]
NOISE = np.random.default_rng(0).integers(0, 255, PANEL.shape, np.uint8)


@pytest.mark.parametrize(("dx", "dy", "turn", "gain"), [(0, 0, 0, 0.6), (14, -9, 0, 1), (-6, 11, 2.5, 1.2)])
def test_a_known_move_is_recovered(dx, dy, turn, gain):
    move = cv2.getRotationMatrix2D((320, 160), turn, 1)
    move[:, 2] += (dx, dy)
    moved = cv2.convertScaleAbs(cv2.warpAffine(PANEL, move, (640, 320), borderMode=cv2.BORDER_REPLICATE), alpha=gain)
    found = Aligner(PANEL).align(moved)
    corners = np.array([[50, 50, 1], [590, 270, 1]])
    np.testing.assert_allclose(
        corners @ found.matrix.T, corners @ move.T, atol=1.5
    )  # under a third of a pixel at the working size
    assert found.match > 0.9


def test_another_view_does_not_match():
    assert Aligner(PANEL).align(NOISE).match < 0.3


def test_pictures_that_show_nothing():
    assert unusable(PANEL) is None
    assert "dark" in unusable(PANEL // 30)
    assert "white" in unusable(PANEL * 0 + 254)
    assert "blank" in unusable(PANEL * 0 + 90)
    assert coherence(NOISE) < 0.1 < 0.9 < coherence(PANEL)


@pytest.mark.parametrize("motion", Motion)
@pytest.mark.parametrize("reach_px", [None, 12])
def test_each_kind_of_fit_recovers_a_known_shift_as_travel(motion, reach_px):
    grey = photograph(np.random.default_rng(0), 120 + 30 * mottle(np.random.default_rng(0), 160, 120, 6))
    moved = cv2.warpAffine(grey, np.array([[1, 0, 6.0], [0, 1, -8.0]]), (160, 120), borderMode=cv2.BORDER_REFLECT)
    found = register(broad_contrast(grey), broad_contrast(moved), motion, reach_px=reach_px)
    assert found.travel(160, 120) == pytest.approx(10 / 200, abs=0.004)
    assert found.scaled(4, 4).shift_px(640, 480) == pytest.approx(40, abs=1)
