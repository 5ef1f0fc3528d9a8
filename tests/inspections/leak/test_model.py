import cv2
import numpy as np
import pytest

import roundsman
from roundsman.scenes.floor import FLOOR_ZONE, FloorScene


def outline_iou(finding, truth):
    drawn = cv2.fillPoly(np.zeros(truth.shape, np.uint8), [np.int32(finding.outline)], 1) > 0
    return (drawn & truth).sum() / (drawn | truth).sum()


@pytest.mark.parametrize(
    "how",
    [
        {"liquid": "water"},
        {"liquid": "tinted"},
        {"liquid": "murky"},
        {"liquid": "oil"},
        {"night": True},
        {"light": 0.45},
        {"person": (0.3, 0.9), "box": (0.85, 0.7)},
        {"shift": (0.012, -0.01)},
    ],
    ids=str,
)
def test_a_puddle_fails_with_its_outline_and_area(model, scene, how):
    shot = scene.frame(20, leak=0.02, **how)
    result = model.inspect(shot.pixels)
    (finding,) = result.findings
    assert (result.verdict, result.label, finding.zone) == ("fail", "wet", "floor")
    assert outline_iou(finding, shot.wet) > 0.75
    assert result.value == finding.area_px == pytest.approx(shot.wet.sum(), rel=0.2)


@pytest.mark.parametrize("corner", [(0.03, 0.42), (0.97, 0.42), (0.03, 0.97), (0.97, 0.97)])
def test_a_puddle_in_each_corner_is_found(model, scene, corner):
    assert model.inspect(scene.frame(20, leak=0.012, leak_at=corner).pixels).verdict == "fail"


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"light": 0.4},
        {"light": 1.45},
        {"night": True},
        {"shadow": (0.5, 0.7)},
        {"person": (0.5, 0.9)},
        {"box": (0.5, 0.8)},
        {"shift": (0.01, 0.01)},
    ],
    ids=str,
)
def test_what_is_not_liquid_passes(model, scene, how):
    result = model.inspect(scene.frame(5000, **how).pixels)
    assert (result.verdict, result.label, result.value, result.findings) == ("pass", "dry", 0, ())
    assert 0 <= result.score < result.zones[0].threshold


def test_a_patch_of_sun_passes(model, scene):
    pixels = scene.frame(20).pixels
    sun = cv2.fillPoly(
        np.zeros(pixels.shape[:2], np.float32), [np.int32([(150, 140), (300, 140), (360, 240), (180, 240)])], 1
    )
    lit = pixels * (1 + cv2.GaussianBlur(sun, (0, 0), 1.5)[..., None] * (0.55, 0.5, 0.35))
    assert model.inspect(np.clip(lit, 0, 255).astype(np.uint8)).verdict == "pass"


def behind_a_pallet(scene):
    pixels = scene.frame(20).pixels.copy()
    pixels[60:, 100:340] = np.repeat(np.random.default_rng(0).integers(40, 200, (27, 1, 1)), 8, 0)[:212] * (1, 0.8, 0.5)
    return pixels


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (lambda scene: scene.frame(20, light=0.09).pixels, "too dark"),
        (lambda scene: scene.frame(20, light=0.0).pixels, "dark"),
        (lambda scene: scene.frame(20, shift=(0.07, 0.03)).pixels, "moved"),
        (lambda scene: scene.frame(20).pixels[::-1], "moved"),
        (lambda scene: cv2.GaussianBlur(scene.frame(20).pixels, (0, 0), 25), "not the taught one"),
        (lambda scene: scene.frame(20).pixels[:, :300], "300 x 272"),
        (behind_a_pallet, "hidden"),
    ],
)
def test_a_floor_that_cannot_be_seen_is_unknown(model, scene, picture, reason):
    result = model.inspect(picture(scene))
    assert (result.verdict, result.value) == ("unknown", None)
    assert reason in result.reason


def test_a_moved_camera_still_finds_a_puddle_where_it_now_lies(model, scene):
    shot = scene.frame(20, leak=0.02, shift=(0.07, 0.03))
    result = model.inspect(shot.pixels)
    assert result.verdict == "fail"
    assert outline_iou(result.findings[0], shot.wet) > 0.7


@pytest.mark.parametrize("size", [(1920, 1088), (320, 181)])
def test_another_stream_of_the_camera_gives_areas_in_its_own_pixels(model, size):
    shot = FloorScene(0, size).frame(20, leak=0.02)
    (finding,) = model.inspect(shot.pixels).findings
    assert outline_iou(finding, shot.wet) > 0.75
    assert finding.area_px == pytest.approx(shot.wet.sum(), rel=0.2)


def test_each_zone_has_its_verdict_and_ignored_floor_has_none(write_frames, dry_frames, scene):
    zones = {"left": (0, FLOOR_ZONE[1], 0.4, 1), "right": (0.4, FLOOR_ZONE[1], 1, 1)}
    model = roundsman.teach("leak", write_frames(dry_frames[:2]), zones=zones, ignore=[(0.68, 0.5, 1, 1)])
    result = model.inspect(scene.frame(20, leak=0.01).pixels)
    assert [(zone.name, zone.verdict) for zone in result.zones] == [("left", "pass"), ("right", "fail")]
    assert model.inspect(scene.frame(20, leak=0.01, leak_at=(0.84, 0.75)).pixels).verdict == "pass"


def test_a_saved_model_gives_the_same_answers(model, scene, tmp_path):
    model.save(tmp_path / "floor.rmodel")
    pixels = scene.frame(20, leak=0.02).pixels
    assert roundsman.load(tmp_path / "floor.rmodel").inspect(pixels).findings == model.inspect(pixels).findings


@pytest.mark.parametrize("liquid", ["water", "tinted"])
def test_a_pool_over_a_third_of_the_floor_is_found_whole(model, scene, liquid):
    shot = scene.frame(20, leak=0.25, liquid=liquid)
    assert model.inspect(shot.pixels).value == pytest.approx((shot.wet & model.layout.mask(*scene.size)).sum(), rel=0.2)


@pytest.mark.parametrize("share", [0.5, 0.7])
def test_a_flood_that_comes_between_two_frames_does_not_pass(model, scene, share):
    pixels = scene.frame(20).pixels
    y, x = np.indices(pixels.shape[:2]) / np.reshape(pixels.shape[:2], (2, 1, 1))
    flooded = (x + 0.04 * np.sin(25 * y) < share) & (y > 0.38)
    assert model.inspect((pixels * np.where(flooded, 0.6, 1)[..., None]).astype(np.uint8)).verdict != "pass"
