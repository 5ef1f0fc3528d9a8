"""A thermal camera that cannot see its target neither passes nor clears an alarm."""

import numpy as np
import pytest

import roundsman
from roundsman.scenes.catenary import render_line
from roundsman.vision.quality import FEATURELESS
from tests.served import Running, login, write_site

SHAPE = (120, 160)
Y, X = np.indices(SHAPE) / np.reshape(SHAPE, (2, 1, 1))
RNG = np.random.default_rng(0)
CAPS = {
    "noise": RNG.uniform(24, 25, SHAPE),
    "slope": 24 + X,
    "whole degrees": np.round(24 + X),
    "warm rim": 24 + 4 * ((X - 0.5) ** 2 + (Y - 0.5) ** 2) + RNG.normal(0, 0.04, SHAPE),
    "stripes": 24.5 + RNG.normal(0, 0.15, SHAPE[1]) + RNG.normal(0, 0.04, SHAPE),
    "dead pixel": RNG.normal(24.5, 0.04, SHAPE) + 90 * ((X == 0.5) & (Y == 0.5)),
}


def line(rise_k, seed=0):
    celsius = render_line(np.random.default_rng(1), ambient_c=10, rises_k=(3, 3, rise_k), hot_backgrounds=False).celsius
    return (celsius + np.random.default_rng(seed).normal(0, 0.05, celsius.shape)).astype(np.float32)


@pytest.mark.parametrize("cap", CAPS)
@pytest.mark.parametrize("keys", [{}, {"limit_c": 70, "ambient_c": 10, "zones": {"clamp": (0.4, 0.4, 0.6, 0.6)}}])
def test_a_capped_lens_is_unknown(cap, keys):
    result = roundsman.read_thermal(CAPS[cap].astype(np.float32), **keys)
    assert (result.verdict, result.value) == ("unknown", None)
    assert FEATURELESS in result.reason


def test_a_faint_pipe_and_an_even_hot_surface_pass():
    wall = np.random.default_rng(0).normal(25, 0.04, SHAPE).astype(np.float32)
    assert roundsman.read_thermal(wall + 150, limit_c=200).verdict == "pass"
    wall[50:54] -= 0.7
    assert roundsman.read_thermal(wall).verdict == "pass"


def test_a_real_scene_within_about_a_degree_passes(shared_data):
    assert roundsman.read_thermal(shared_data / "thermal/radiometric/flir_ax8_pipe.jpg").verdict == "pass"


def test_the_command_says_so(tmp_path, run):
    np.save(tmp_path / "cap.npy", CAPS["noise"].astype(np.float32))
    assert [record["reason"] for record in run("thermal", tmp_path / "cap.npy", "--json").records] == [FEATURELESS]


@pytest.mark.parametrize(
    ("hot_frames", "blind"),
    [
        (1, lambda seed: np.random.default_rng(seed).uniform(24, 25, line(3).shape)),
        (1, lambda seed: line(3, seed)[::-1, ::-1]),
        (5, lambda seed: line(3, seed)[::-1, ::-1]),
    ],
    ids=["capped", "turned away at once", "turned away"],
)
def test_an_alarm_from_a_point_s_first_frame_stands_until_its_target_is_seen_cool(tmp_path, cameras, hot_frames, blind):
    mast = cameras.add("mast", [line(178)])
    point = {"camera": "mast", "kind": "thermal", "limit_c": 70}

    def look(celsius):
        mast.pictures = [np.ascontiguousarray(celsius, np.float32)]
        return site.post("/points/clamp/trigger")["verdict"]

    def standing():
        return sum(alarm["active"] for alarm in site.alarms(cause="inspection"))

    with Running(write_site(tmp_path, cameras={"mast": login(mast)}, points={"clamp": point})) as site:
        assert {look(line(178, seed)) for seed in range(hot_frames)} == {"fail"}
        assert {look(blind(seed)) for seed in range(7)} == {"unknown"}
        assert standing() == 1
        assert look(line(3)) == "pass"
        assert standing() == 0
