import cv2
import numpy as np
import pytest

from roundsman.scenes.floor import FloorScene
from roundsman.scenes.floor_liquids import LIQUIDS
from roundsman.scenes.floor_rooms import room
from roundsman.scenes.floor_things import THINGS, put_down
from roundsman.scenes.floor_trials import paint_trial


def test_a_frame_depends_only_on_its_seed_and_number():
    first, again, later = (FloorScene(3).frame(number).pixels for number in (7, 7, 8))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, later)


@pytest.mark.parametrize("liquid", LIQUIDS)
def test_liquid_changes_the_floor_where_the_truth_says_and_nowhere_else(liquid):
    scene = FloorScene(0)
    shot = scene.frame(leak=0.02, liquid=liquid)
    change = cv2.absdiff(shot.pixels, scene.frame().pixels).max(axis=2)
    far = cv2.dilate(shot.wet.view(np.uint8), np.ones((49, 49), np.uint8)) == 0
    assert change[shot.wet].mean() > 3
    assert change[far].max() == 0


@pytest.mark.parametrize("kind", THINGS)
def test_a_thing_hides_the_floor_that_it_covers(kind):
    on_dark, on_light = (
        put_down(np.random.default_rng(1), np.full((96, 96, 3), level, np.float32), kind=kind, size=60)
        for level in (0.6, 0.9)
    )
    solid = on_dark[1] > 0.97
    assert solid.any()
    assert np.allclose(on_dark[0][solid], on_light[0][solid], atol=0.02)


def test_trials_are_of_every_sort_and_no_spot_is_both_wet_and_covered():
    rng = np.random.default_rng(0)
    trials = [paint_trial(rng, *room(rng, (64, 96), clutter=2)) for _ in range(60)]
    assert len({(trial.wet.any(), trial.covered.any()) for trial in trials}) == 4
    assert max((trial.wet + trial.covered).max() for trial in trials) <= 1.001
