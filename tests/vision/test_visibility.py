import json

import cv2
import numpy as np
import pytest

from roundsman.geometry import Layout
from roundsman.scenes.floor import FloorScene
from roundsman.scenes.noise import mottle
from roundsman.vision.detail import Detail, reduced
from roundsman.vision.visibility import BLURRED, FOGGED, DetailLimit, Texture, Visibility

LEFT, RIGHT = (0, 0, 0.5, 1), (0.5, 0, 1, 1)


def sensed(pixels, seed=0):
    """A sensor adds its noise behind the lens, so neither fog nor blur takes that away."""
    return np.clip(pixels + np.random.default_rng(seed).normal(0, 1.5, pixels.shape), 0, 255).astype(np.uint8)


def fog(pixels, left=0.3):
    return sensed(left * pixels + (1 - left) * 190)


def blur(pixels, sigma=3):
    return sensed(cv2.GaussianBlur(pixels, (0, 0), sigma))


def surface(seed, width=256, height=192):
    return sensed(120 + 25 * mottle(np.random.default_rng(seed), width, height, 2), seed)


def loose_part(seed):
    """A small dark part anywhere on a plain belt, at any angle, in a picture of any shape."""
    rng = np.random.default_rng(seed)
    width, height = rng.integers(200, 400, 2)
    corners = cv2.boxPoints((rng.uniform(50, (width - 50, height - 50)), (70, 30), rng.uniform(0, 360)))
    belt = np.full((height, width), 170, np.uint8)
    return sensed(cv2.fillPoly(belt, [np.int32(corners)], 50, cv2.LINE_AA), seed)


@pytest.mark.parametrize("picture", [surface, loose_part])
@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        (lambda pixels: pixels, None),
        (lambda pixels: pixels // 2, None),
        (lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.3), None),
        (np.rot90, None),
        (fog, FOGGED),
        (lambda pixels: sensed(0.3 * pixels + 0.7 * pixels.mean()), FOGGED),
        (lambda pixels: blur(pixels, 2), BLURRED),
        (lambda pixels: sensed(cv2.blur(pixels, (1, 25))), BLURRED),
    ],
    ids=["clear", "dim", "bright", "turned", "fog", "fog at the same brightness", "blur", "motion"],
)
def test_fog_and_blur_are_told_wherever_the_detail_lies(picture, change, doubt):
    limit = DetailLimit.learn(map(picture, range(16)))
    found = [limit.doubt(np.ascontiguousarray(change(picture(seed)))) for seed in range(100, 110)]
    assert max(found, key=found.count) == doubt
    assert doubt or not any(found)


def test_mist_over_half_of_a_surface_is_told():
    pixels = surface(99)
    pixels[:, 128:] = fog(pixels)[:, 128:]
    assert DetailLimit.learn(map(surface, range(8))).doubt(pixels) == FOGGED


def test_each_zone_answers_for_itself_and_an_ignored_clock_for_none():
    def clocked(pixels):
        pixels[:30, 130:] = 255 * (np.indices((30, 126)).sum(axis=0) // 4 % 2)
        return pixels

    layout = Layout.from_numbers({"left": LEFT, "right": RIGHT}, [(0.5, 0, 1, 0.17)])
    limit = DetailLimit.learn((clocked(surface(seed)) for seed in range(8)), layout)
    pixels = surface(99)
    assert limit.doubts(pixels) == {}
    pixels[:, 128:] = fog(pixels)[:, 128:]
    assert limit.doubts(clocked(pixels)) == {"right": FOGGED}


def test_the_whole_picture_answers_for_a_plain_zone_and_a_tiny_one():
    def half_plain(seed):
        return np.hstack([sensed(np.full((192, 128), 120), seed), surface(seed, 128)])

    layout = Layout.from_numbers({"plain": (0, 0, 0.4, 1), "tiny": (0.7, 0.7, 0.71, 0.71)})
    limit = DetailLimit.learn(map(half_plain, range(8)), layout)
    assert limit.doubts(half_plain(99)) == {}
    assert limit.doubts(fog(half_plain(99))) == {"plain": FOGGED, "tiny": FOGGED}


def test_a_camera_s_noise_is_not_taken_for_detail():
    plain = np.full((192, 256), 120, np.uint8)
    assert DetailLimit.learn(sensed(plain, seed) for seed in range(8)).doubt(plain) is None


@pytest.mark.parametrize("shape", [(1, 900), (900, 1), (3, 3), (16, 16), (17, 5000), (40, 40, 3)])
def test_any_size_is_taken(shape):
    pixels = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    assert DetailLimit.learn([pixels], Layout.from_numbers({"left": LEFT})).doubts(pixels) == {}


def test_it_is_stored_as_json_and_damage_is_refused():
    layout = Layout.from_numbers({"left": LEFT})
    settings = json.loads(json.dumps(DetailLimit.learn(map(surface, range(8)), layout).to_settings()))
    limit = DetailLimit.restore(settings, layout, (256, 192))
    assert (limit.doubts(surface(99)), limit.doubts(fog(surface(99)))) == ({}, {"left": FOGGED})
    for damage in {"grain": float("nan")}, {"focus": 1}:
        settings["detail_limit"]["bounds"]["left"] = damage
        with pytest.raises(ValueError, match=r"nan is not|no measure"):
            DetailLimit.restore(settings, layout, (256, 192))


def test_a_released_blur_limit_holds_as_it_did_also_once_stored_again():
    size, pixels = (1024, 768), cv2.resize(surface(0, 512, 384), (1024, 768))
    released = {"blur_limit": [Detail.of(reduced(pixels)).grain / 2, pixels.mean()]}
    limit = DetailLimit.restore(released, Layout(), size)
    for each in limit, DetailLimit.restore(json.loads(json.dumps(limit.to_settings())), Layout(), size):
        assert not any(map(each.doubt, (pixels, pixels // 3, cv2.add(pixels, 90), cv2.resize(pixels, (2048, 1536)))))
        assert all(map(each.doubt, (blur(pixels, 5), fog(pixels))))
    assert DetailLimit.restore({}, Layout(), size).doubt(fog(pixels)) is None


def test_a_fixed_view_is_set_against_itself_so_that_what_is_new_in_it_hides_no_fog():
    scene = FloorScene(3)
    taught, busy = Detail.of(scene.frame(0).pixels, (16, 9)), scene.frame(1, person=(0.5, 0.9), box=(0.2, 0.7)).pixels

    def seen(pixels):
        return Visibility.between(taught, Detail.of(pixels, (16, 9)))

    assert [seen(each).doubt() for each in (busy, busy // 3, fog(busy, 0.5), blur(busy))] == [
        None,
        None,
        FOGGED,
        BLURRED,
    ]


def test_a_wisp_and_a_sheet_veil_their_own_places():
    taught, seen = surface(1), surface(1)
    seen[:, :60], seen[:, 200:] = fog(taught)[:, :60], 200
    texture = Texture.between(*(np.log(each + np.float32(8)) for each in (taught, seen)))
    veiled = texture.veiled(np.ones(taught.shape, bool))
    assert veiled[:, :50].all()
    assert not veiled[:, 70:190].any()
    assert veiled[:, 210:].all()
