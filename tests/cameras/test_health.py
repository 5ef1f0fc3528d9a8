import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import roundsman
from roundsman.cameras.camera import Shot
from roundsman.cameras.health import ViewHealth
from roundsman.frames import read_frame
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes import catenary, panel, steel
from roundsman.scenes.floor import FloorScene
from tests.hostile.test_frames import RELEASED
from tests.served import Running, login, write_site

FLOOR = FloorScene(7)


class Point:
    """Every frame that health lets through passes, which is the hardest case for it."""

    def __init__(self, *pictures, state=None, own_view_check=False, frozen_after_s=0, every_s=2):
        self.health = ViewHealth(frozen_after_s, state, own_view_check=own_view_check)
        self.now, self.every_s = 0, every_s
        assert not any(map(self.see, pictures))

    def see(self, picture, **shot):
        frame, self.now = read_frame(picture), self.now + self.every_s
        reason = self.health.check(Shot(self.now, lambda: frame, **shot), frame)
        if reason is None:
            self.health.learn(frame, self.now)
        return reason


@pytest.fixture(scope="module")
def dry():
    return [FLOOR.frame(n, person=(0.4, 0.8) if n == 0 else None).pixels for n in range(6)]


def blur(pixels, sigma=4):
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def rag(pixels):
    return cv2.resize(np.array([[60, 90], [110, 70]], np.uint8), pixels.shape[1::-1])


@pytest.mark.parametrize(
    ("spoil", "cause", "models_own"),
    [
        (lambda pixels: pixels // 30, "too dark", False),
        (lambda pixels: pixels | 253, "white", False),
        (blur, "blurred", False),
        (lambda pixels: cv2.blur(pixels, (25, 1)), "blurred", False),
        (rag, "covered", False),
        (lambda pixels: np.roll(pixels, 30, axis=1), "has moved", True),
        (lambda pixels: pixels[::-1, ::-1], "not the usual one", True),
        (lambda pixels: pixels[:, :360], "changed shape, from 480 x 272 to 360 x 272", True),
    ],
)
def test_a_fault_is_named_while_it_lasts_also_after_a_restart(dry, spoil, cause, models_own):
    taught = Point(*dry).health.state
    point = Point(state=json.loads(json.dumps(taught)), every_s=3600)
    assert all(cause in point.see(spoil(pixels)) for pixels in dry * 3)
    assert point.see(dry[1]) is None
    assert point.health.state == taught
    if "shape" not in cause:
        assert (Point(*dry, own_view_check=True).see(spoil(dry[1])) is None) == models_own


def test_life_on_a_floor_is_no_fault_and_the_state_stays_put(dry):
    point = Point(*dry)
    state = point.health.state
    for happening in (
        {"person": (0.5, 0.9), "box": (0.2, 0.7), "shadow": (0.7, 0.6)},
        {"leak": 0.4, "liquid": "murky"},
        {"night": True, "light": 0.4, "person": (0.3, 0.9)},
        {"light": 1.6},
        {"shift": (0.01, 0.01)},
    ):
        assert point.see(FLOOR.frame(9, **happening).pixels) is None
    assert point.see(cv2.resize(dry[1], (960, 544))) is None
    assert point.health.state is state
    assert len(json.dumps(state)) < 10_000


@pytest.mark.parametrize(
    "creep", [lambda pixels, step: blur(pixels, 0.1 * step), lambda pixels, step: np.roll(pixels, step, 1)]
)
def test_a_fault_that_creeps_in_is_not_learnt(dry, creep):
    point = Point(*dry, every_s=86400)
    assert all([point.see(creep(dry[1], step)) for step in range(1, 40)][-10:])


def test_a_new_light_is_learnt_so_that_less_of_the_old_is_needed(view):
    def relit(share):
        return np.hstack([view(1)[:, : int(320 * share)], view(0)[:, int(320 * share) :]])

    assert Point(*[view(0)] * 5).see(relit(0.8))
    assert Point(*[view(0)] * 5, relit(0.5), every_s=3600).see(relit(0.8)) is None


def test_frozen_under_a_ticking_clock(dry):
    point, still = Point(*dry, frozen_after_s=5), dry[1].copy()
    reasons = []
    for tick in range(5):
        still[5:20, 10:80] = 50 * tick
        reasons.append(point.see(still.copy()))
    assert reasons == [None] * 3 + ["the picture is frozen"] * 2
    assert point.see(dry[2]) is None
    Point(*[still] * 9, frozen_after_s=0)


def test_parts_may_differ_lie_askew_or_be_absent_but_a_cover_is_seen():
    rng = np.random.default_rng(7)
    point = Point(*(panel.render_panel(rng)[0] for _ in range(6)))
    for keys in {"paint": (230, 230, 40)}, {"play": 3}, *[{"paint": None}] * 6:
        assert point.see(pixels := panel.render_panel(rng, **keys)[0]) is None
    assert "covered" in point.see(rag(pixels))


def test_a_strip_is_no_fixed_view_even_if_it_stood_still_at_first():
    rng = np.random.default_rng(7)
    point = Point(*(steel.render_steel(rng, label) for label in ["good"] * 5 + ["patches"] * 8 + [*steel.DEFECTS]))
    assert point.see(steel.render_steel(rng, "good")[:50], sequence=20) is None
    standing, *passing = (blur(rng.integers(0, 255, (200, 200), np.uint8), 1) for _ in range(60))
    point = Point(*[standing] * 6)
    assert not any([point.see(each) for each in passing][2:])
    assert not any(point.see(passing[-1]) for _ in range(5))


def test_thermal_views():
    def line(seed=7, air_c=10, rise_k=3):
        return catenary.render_line(np.random.default_rng(seed), ambient_c=air_c, rises_k=(3, 3, rise_k)).celsius

    usual = line()
    point = Point(*[usual] * 5, line(air_c=-15), line(air_c=35, rise_k=150), 20 - usual)
    assert "moved" in point.see(np.roll(usual, 30, axis=0))
    assert "blurred" in point.see(blur(usual))
    assert "covered" in point.see(np.random.default_rng(0).normal(20, 0.05, usual.shape))
    assert "missing" in point.see(usual * np.nan)
    assert all(point.see(np.rot90(usual, 1 + turn % 3)) for turn in range(6))


def test_a_thermal_point_learns_its_view_while_it_fails_and_a_line_of_parts_does_not():
    rng = np.random.default_rng(7)
    hot = catenary.render_line(rng, ambient_c=10, rises_k=(3, 3, 178)).celsius
    thermal, parts = Point(), Point()
    for _ in range(5):
        thermal.health.learn(read_frame(hot + rng.normal(0, 0.05, hot.shape)), 0, failed=True)
        parts.health.learn(read_frame(panel.render_panel(rng)[0]), 0, failed=True)
    assert not parts.health.state
    assert thermal.see(catenary.render_line(np.random.default_rng(7), ambient_c=10, rises_k=(3, 3, 3)).celsius) is None
    assert "not the usual one" in thermal.see(hot[::-1, ::-1])


def test_a_view_that_version_0_1_stored_keeps_its_limit_on_moving(dry):
    state = json.loads(json.dumps(Point(*dry).health.state))
    del state["view"]["most_travel"]
    state["view"]["most_shift"] = 0.025
    point = Point(state=state)
    assert point.see(np.roll(dry[1], 9, axis=1)) is None
    assert "has moved" in point.see(np.roll(dry[1], 20, axis=1))


@pytest.mark.parametrize("shape", [(1, 900), (900, 1), (3, 3), (20, 5000)])
def test_any_size_is_taken(shape):
    rng = np.random.default_rng(0)
    Point(*(rng.integers(0, 255, shape, np.uint8) for _ in range(7)))


def test_a_detector_that_finds_nothing_on_a_covered_strip_does_not_pass(tmp_path, cameras):
    rng, detector = np.random.default_rng(7), roundsman.load(RELEASED / "detect.rmodel")
    replace(detector, familiarity=None, threshold=1.0).save(tmp_path / "blind.rmodel")
    strip = [steel.render_steel(rng, "good") for _ in range(9)]
    camera = cameras.add("strip", [to_jpeg(each, 92) for each in strip])
    point = {"camera": "strip", "model": str(tmp_path / "blind.rmodel")}
    with Running(write_site(tmp_path / "site", cameras={"strip": login(camera)}, points={"strip": point})) as site:
        assert {site.post("/points/strip/trigger")["verdict"] for _ in strip} == {"pass"}
        camera.pictures = [to_jpeg(rag(strip[0]), 92)]
        assert "covered" in site.post("/points/strip/trigger")["reason"]
