import json

import numpy as np
import pytest

import roundsman
from roundsman import RoundsmanError
from roundsman.scenes.noise import mottle

SIGNS = {"pass": ".", "fail": "F", "unknown": "?"}


class Camera:
    """Plays a scene to a watcher, a frame every `step_s`."""

    def __init__(self, model, scene, step_s=2.0):
        self.watcher, self.scene, self.step_s, self.number = model.watch(), scene, step_s, 10

    def show(self, pixels):
        self.last = self.watcher.inspect(pixels, self.number * self.step_s)
        self.number += 1
        return SIGNS[self.last.verdict]

    def play(self, frames, **how):
        return "".join(self.show(self.scene.frame(self.number, **how).pixels) for _ in range(frames))


@pytest.fixture
def camera(model, scene):
    return Camera(model, scene)


def test_a_puddle_is_unknown_until_it_has_lasted(camera):
    assert camera.play(2) + camera.play(6, leak=0.01) == "..???FFF"


def test_in_video_it_must_last_seconds_and_not_only_frames(model, scene):
    assert Camera(model, scene, step_s=0.125).play(18, leak=0.01) == "?" * 16 + "FF"


def test_a_stopped_clock_does_not_hide_a_leak(model, scene):
    camera, pixels = Camera(model, scene, step_s=0), scene.frame(leak=0.01).pixels
    assert [camera.show(pixels) for _ in range(60)][-1] == "F"


def test_a_wet_looking_patch_that_keeps_moving_never_fails(camera):
    signs = "".join(camera.play(1, leak=0.008, leak_at=(x, 0.75)) for x in np.linspace(0.15, 0.9, 8))
    assert signs + camera.play(1) == "????????."


def test_growth_is_reported_in_pixels_a_minute(model, scene):
    camera, leaks = Camera(model, scene, step_s=30), np.linspace(0.01, 0.03, 9)
    for leak in leaks:
        camera.play(1, leak=leak)
    first, last = (scene.frame(leak=leak).wet.sum() for leak in leaks[[0, -1]])
    assert camera.last.findings[0].growth_px_per_min == pytest.approx((last - first) / 4, rel=0.15)


def test_a_still_floor_skips_the_network(camera):
    assert camera.play(30) == "." * 30
    assert camera.watcher.frames_inspected == 1


def test_a_standing_leak_is_never_absorbed_and_its_state_stays_small(model, scene):
    camera, frames = Camera(model, scene, step_s=60), [scene.frame(n, leak=0.01).pixels for n in range(5)]
    assert "".join(camera.show(frames[n % 5]) for n in range(1000))[3:] == "F" * 997
    assert camera.watcher.frames_inspected < 100
    assert len(json.dumps(camera.watcher.state)) < 2000


def test_a_leak_too_slow_to_see_between_frames_does_not_slip_under_the_skipping(model, scene, monkeypatch):
    monkeypatch.setattr("roundsman.inspections.leak.watcher.MOST_SKIPPED_FRAMES", 10**9)
    camera, wet = Camera(model, scene, step_s=0.5), scene.frame(leak=0.01)
    dry = scene.frame().pixels
    rows, columns = np.nonzero(wet.wet)
    order = np.argsort(np.hypot(rows - rows.mean(), (columns - columns.mean()) / 2))
    pixels, signs = dry.copy(), ""
    for step in np.array_split(order, 300):  # about four pixels a frame
        pixels[rows[step], columns[step]] = wet.pixels[rows[step], columns[step]]
        signs += camera.show(pixels)
    assert set(signs[200:]) == {"F"}
    assert camera.watcher.frames_inspected < 100


def test_a_flood_that_takes_the_whole_floor_stays_a_leak(camera):
    signs = "".join(camera.play(1, leak=leak) for leak in np.geomspace(0.01, 6, 24)) + camera.play(8, leak=6)
    assert "F" in signs
    assert "." not in signs


@pytest.mark.parametrize(
    "how", [{"light": 0.05}, {"box": (0.55, 0.8)}, {"shift": (0.08, 0.02)}], ids=["dark", "covered", "moved"]
)
def test_only_seeing_the_place_dry_clears_a_leak(camera, how):
    assert camera.play(4, leak=0.003).endswith("F")
    assert camera.play(8, **how) == "?" * 8
    assert camera.play(1, leak=0.003) == "F"
    assert camera.play(5) == "???.."


@pytest.mark.parametrize("how", [{"night": True}, {"light": 0.35}, {"shadow": (0.55, 0.7)}], ids=str)
def test_a_leak_outlasts_a_change_of_light(camera, how):
    assert camera.play(4, leak=0.01) + camera.play(6, leak=0.01, **how) == "???FFFFFFF"


def test_a_floor_that_is_hidden_most_of_the_time_does_not_hide_its_leak(camera):
    signs = "".join(camera.play(1, leak=0.003) + camera.play(3, leak=0.003, box=(0.55, 0.8)) for _ in range(4))
    assert "F" in signs


def test_a_leak_survives_a_restart(camera, model):
    camera.play(4, leak=0.003)
    stored = json.loads(json.dumps(camera.watcher.state))
    camera.watcher = model.watch(stored)
    assert camera.watcher.state == stored
    assert camera.play(2, box=(0.55, 0.8)) + camera.play(1, leak=0.003) == "??F"


def test_the_state_of_another_floor_is_dropped_and_a_damaged_one_is_refused(camera, model):
    camera.play(4, leak=0.01)
    state = camera.watcher.state
    assert model.watch({**state, "floor": "another"}).state["tracks"] == []
    with pytest.raises(RoundsmanError, match="damaged"):
        model.watch({**state, "tracks": [{**state["tracks"][0], "mask": "AAAA"}]})


def test_under_untaught_lighting_a_still_floor_passes_and_a_faint_leak_comes_and_goes(camera, scene):
    dry, wet = scene.frame().pixels, scene.frame(leak=0.008).wet
    lamps = 0.55 * np.exp(0.5 * mottle(np.random.default_rng(0), *scene.size, 45))[..., None]
    dim, damp = (np.uint8(np.clip(dry * lamps * (1 - loss * wet[..., None]), 0, 255)) for loss in (0, 0.1))
    signs = "".join(camera.show(pixels) for pixels in [dim] * 3 + [damp] * 5 + [dim] * 5)
    assert signs == "...???FF???.."


def test_a_leak_that_shrinks_is_reported_as_shrinking_and_then_clears(camera, scene):
    camera.play(4, leak=0.05)
    signs = "".join(camera.play(1, leak=leak) for leak in np.linspace(0.04, 0.01, 6))
    (finding,) = camera.last.findings
    assert finding.area_px == pytest.approx(scene.frame(leak=0.01).wet.sum(), rel=0.25)
    assert finding.growth_px_per_min < 0
    assert signs + camera.play(5) == "FFFFFF???.."


@pytest.fixture(scope="module")
def only_floor(scene):
    """A view with no wall in it, darkened evenly."""
    return lambda number, level=1.0: (scene.frame(number).pixels[100:] * level).astype(np.uint8)


@pytest.mark.parametrize("zones", [None, {"middle": (0.3, 0.2, 0.7, 0.8)}], ids=["no zone", "floor around the zone"])
def test_with_only_floor_in_view_an_even_flood_is_unknown_and_dusk_is_not(only_floor, write_frames, zones):
    model = roundsman.teach("leak", write_frames(map(only_floor, range(3))), zones=zones)
    assert "All of the view counts as floor" in model.summary
    for level in (0.93, 0.7):
        assert "a flood, or less light" in model.inspect(only_floor(9, level)).reason
    camera = Camera(model, None)
    levels = [1, 1, 0.93, 0.93, 1, 1.2, 1, *np.geomspace(1, 0.7, 20), 0.63, 0.63]
    signs = "".join(camera.show(only_floor(number, level)) for number, level in enumerate(levels))
    assert signs == "..??..." + "." * 20 + "??"


def test_dim_light_that_was_taught_is_no_flood(only_floor, write_frames, tmp_path):
    frames = [only_floor(number, level) for number, level in enumerate((1, 1, 1, 0.8))]
    roundsman.teach("leak", write_frames(frames)).save(tmp_path / "floor.rmodel")
    model = roundsman.load(tmp_path / "floor.rmodel")
    assert [model.inspect(only_floor(9, level)).verdict for level in (0.8, 0.65)] == ["pass", "unknown"]


def test_a_flood_that_the_camera_makes_up_for_by_its_exposure_does_not_pass(camera, scene):
    pixels = scene.frame(20).pixels.astype(np.float32)
    pixels[: int(0.3 * len(pixels))] *= 1.2
    pixels[int(0.3 * len(pixels)) :] *= 0.92
    assert camera.show(pixels.clip(0, 255).astype(np.uint8)) != "."
