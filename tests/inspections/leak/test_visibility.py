"""A floor passes only if a puddle on it could have been seen."""

import cv2
import numpy as np
import pytest

import roundsman
from roundsman.frames import find_files, read_frame, resize
from roundsman.inspections.leak.doubts import TINTED
from roundsman.scenes.noise import mottle, photograph
from roundsman.vision.landmarks import Landmarks
from roundsman.vision.visibility import FOGGED
from tests.hostile.test_frames import released


def fogged(pixels, left=0.3, where=1.0):
    veil = (1 - left) * where
    return photograph(np.random.default_rng(0), pixels * (1 - veil) + 190 * veil, 1.5)


def browned(pixels, strength=0.12):
    """At the same brightness, as a camera's exposure keeps it."""
    brown = pixels * np.array([1 + strength, 1, 1 - 1.4 * strength])
    return np.clip(brown * pixels.mean() / brown.mean(), 0, 255).astype(np.uint8)


def verdicts(model, frames):
    watcher = model.watch()
    return [watcher.inspect(frame, float(second)).verdict for second, frame in enumerate(frames)]


@pytest.fixture(scope="module")
def all_floor(write_frames, dry_frames):
    return roundsman.teach("leak", write_frames([dry_frames[n][120:] for n in (0, 1, 4)]))


@pytest.mark.parametrize("left", [0.5, 0.3, 0.15])
def test_a_fogged_floor_is_unknown(model, scene, left):
    result = model.inspect(fogged(scene.frame(20).pixels, left))
    assert result.verdict == "unknown"
    assert left < 0.5 or result.reason == FOGGED


def test_a_released_model_sees_fog_too():
    model, wet = released("leak")
    assert "pass" not in verdicts(model, [wet] * 4 + [fogged(wet, 0.15)] * 8)


@pytest.mark.parametrize("left", [0.4, 0.2, 0])
def test_neither_fog_nor_a_wisp_over_the_leak_clears_it_and_a_dry_floor_does(model, scene, left):
    wet = scene.frame(20, leak=0.02)
    wisp = cv2.GaussianBlur(cv2.dilate(wet.wet.astype(np.float32), np.ones((41, 41))), (0, 0), 8)[..., None]
    for where in 1.0, wisp:
        seen = verdicts(model, [wet.pixels] * 4 + [fogged(wet.pixels, left, where)] * 6 + [scene.frame(21).pixels] * 4)
        assert (seen[3], seen[-1]) == ("fail", "pass")
        assert "pass" not in seen[:-1]


def test_the_smallest_stream_that_is_taken_is_not_called_blurred(model, scene):
    width = model.floor.view.cut_size[0] // 2 + 4
    assert model.inspect(resize(scene.frame(20).pixels, width, round(width * 272 / 480))).verdict == "pass"


def test_a_view_of_floor_alone_that_turns_brown_does_not_pass_but_night_mode_does(all_floor, scene):
    pixels = scene.frame(20).pixels[120:]
    assert all_floor.inspect(browned(pixels)).reason == TINTED
    assert all_floor.inspect(browned(pixels, 0.02)).verdict == "pass"
    assert all_floor.inspect(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)).verdict == "pass"


def test_light_that_changes_its_colour_slowly_is_followed(all_floor, scene):
    pixels = scene.frame(20).pixels[120:]
    assert set(verdicts(all_floor, [browned(pixels, strength) for strength in np.arange(0, 0.12, 0.002)])) == {"pass"}
    assert verdicts(all_floor, [pixels] + [browned(pixels)] * 5)[1:] == ["unknown"] * 5


def test_walls_tell_a_brown_floor_from_a_change_of_white_balance(model, scene):
    pixels = scene.frame(20).pixels
    floor = model.layout.mask(*scene.size)[..., None]
    assert model.inspect(np.where(floor, browned(pixels), pixels)).verdict != "pass"
    assert model.inspect(browned(pixels)).verdict == "pass"


def test_a_white_car_on_plain_asphalt_does_not_lose_a_swaying_view():
    rng = np.random.default_rng(0)
    asphalt = photograph(rng, 100 + 3 * mottle(rng, 192, 108, 3), 0.5)
    landmarks = Landmarks(asphalt)
    for x in range(10, 150, 20):
        swayed = cv2.warpAffine(
            asphalt, np.array([[1, 0, 2.0], [0, 1, 1.5]]), (192, 108), borderMode=cv2.BORDER_REFLECT
        )
        pose = landmarks.locate(cv2.rectangle(swayed, (x, 20), (x + 35, 85), 255, -1))
        assert (pose.lost, pose.moved) == (False, False)


def test_fog_does_not_clear_a_real_spill(shared_data, write_frames):
    frames = [read_frame(path).rgb for path in find_files(shared_data / "leaks/pour")[:81]]
    model, fog = roundsman.teach("leak", write_frames(frames[:10])), (0.3 * frames[80] + 133).astype(np.uint8)
    assert model.inspect(fog).verdict == "unknown"
    seen = verdicts(model, frames[76:80] + [fog] * 8 + frames[5:14])
    assert seen[3:12] == ["fail"] + ["unknown"] * 8
    assert seen[-1] == "pass"
