import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman import RoundsmanError
from roundsman.scenes.floor import FLOOR_ZONE, FloorScene


def teach(folder, **options):
    return roundsman.teach("leak", folder, **{"zones": {"floor": FLOOR_ZONE}, **options})


def tells_wet_from_dry(model, scene, **how):
    verdicts = [model.inspect(scene.frame(4000, leak=leak, **how).pixels).verdict for leak in (0, 0.01)]
    return verdicts == ["pass", "fail"]


def test_the_summary_gives_counts(model):
    assert "10 dry frames" in model.summary
    assert " puddles, and took " in model.summary


def test_one_frame_and_no_zone_teach_a_usable_model(write_frames, dry_frames, scene):
    assert tells_wet_from_dry(teach(write_frames(dry_frames[:1]) / "000.png", zones=None), scene)


@pytest.mark.parametrize(("frames", "standing"), [(2, 1), (10, 7)])
def test_somebody_standing_in_the_frames_is_left_out_of_the_floor(write_frames, model, scene, frames, standing):
    pictures = [scene.frame(n, person=(0.55, 0.9) if n < standing else None).pixels for n in range(frames)]
    taught = teach(write_frames(pictures))
    assert cv2.absdiff(taught.floor.looks[0].cut, model.floor.looks[0].cut).max() < 30
    assert tells_wet_from_dry(taught, scene)


@pytest.mark.parametrize("wet", [1, 7])
def test_wet_frames_among_the_dry_are_named_and_not_learnt(write_frames, scene, caplog, wet):
    model = teach(write_frames([scene.frame(n, leak=0.01 * (n >= 10 - wet)).pixels for n in range(10)]))
    assert "009.png: looks wet" in caplog.text
    assert f"Left out {wet} frame" in model.summary
    assert tells_wet_from_dry(model, scene)


def test_day_and_night_frames_each_get_their_own_dry_floor(write_frames, scene):
    model = teach(write_frames([scene.frame(n, night=n > 5).pixels for n in range(8)]))
    assert "2 lightings" in model.summary
    assert tells_wet_from_dry(model, scene)
    assert tells_wet_from_dry(model, scene, night=True)


def test_wet_pictures_teach_a_liquid_that_looks_like_something_else(write_frames, dry_frames, model, scene, caplog):
    def dye(number, x, y):  # soaks along the joints into an oblong, as flat and bright as a mat
        pixels = scene.frame(number).pixels.copy()
        pixels[y : y + 30, x : x + 50] = (40, 200, 90)
        return pixels

    wet = [dye(20, 100, 200), dye(21, 300, 130), dye(22, 220, 160), FloorScene(1).frame().pixels[::-1]]
    better = teach(write_frames(dry=dry_frames, wet=wet))
    assert [each.inspect(dye(30, 340, 210)).verdict for each in (model, better)] == ["pass", "fail"]
    assert "003.png: is not of the same view" in caplog.text
    assert tells_wet_from_dry(better, scene, box=(0.85, 0.7), person=(0.3, 0.9))


def test_sensor_noise_on_a_blank_floor_is_not_taken_for_another_view(write_frames):
    rng = np.random.default_rng(0)
    puddle = cv2.ellipse(np.ones((240, 320, 3)), (150, 150), (40, 18), 10, 0, 360, (0.75,) * 3, -1)
    *dry, wet = (np.uint8(130 * each + rng.normal(0, 6, puddle.shape)) for each in (1, 1, 1, puddle))
    model = teach(write_frames(dry[:2]), zones=None)
    assert [model.inspect(frame).verdict for frame in (dry[2], wet)] == ["pass", "fail"]


def test_an_animation_teaches_as_a_folder_does(dry_frames, scene, tmp_path):
    first, *rest = map(Image.fromarray, dry_frames[:4])
    first.save(tmp_path / "dry.png", save_all=True, append_images=rest, compress_level=1)
    assert "4 dry frames" in teach(tmp_path / "dry.png").summary


def test_the_same_seed_gives_the_same_model(write_frames, dry_frames, model):
    assert np.array_equal(teach(write_frames(dry_frames)).floor.reader.head, model.floor.reader.head)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (lambda scene: scene.frame().pixels[:200], r"004.png: is 480 x 200, but .*000.png is 480 x 272"),
        (lambda scene: scene.frame().pixels[::-1], "004.png: does not show the same view"),
        (lambda scene: scene.frame(shift=(0.1, 0)).pixels, "004.png: does not show the same view"),
    ],
)
def test_a_frame_from_another_camera_is_refused_by_name(write_frames, dry_frames, scene, odd, message):
    with pytest.raises(RoundsmanError, match=message):
        teach(write_frames([*dry_frames[:4], odd(scene)]))


def test_what_cannot_be_taught_from_gets_a_clear_error(write_frames, dry_frames, scene):
    for folder, options, message in [
        (write_frames(), {}, "holds no pictures"),
        (write_frames(wet=dry_frames[:1]), {}, "which of its folders"),
        (write_frames([np.zeros((90, 90, 3), np.uint8)]), {}, "no usable dry frame"),
        (write_frames([scene.frame(light=0.1).pixels]), {}, "too dark"),
        (write_frames([dry_frames[0][:30]]), {}, "too small"),
        (write_frames(dry_frames[:1]), {"zones": {"drain": (0.5, 0.5, 0.51, 0.51)}}, "'drain' is too small"),
    ]:
        with pytest.raises(RoundsmanError, match=message):
            teach(folder, **options)
