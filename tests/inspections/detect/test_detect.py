import json
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.cameras.camera import Shot
from roundsman.frames import read_frame
from roundsman.geometry import Box, Boxes
from roundsman.inspections.detect.augmenting import Zoom, varied_window
from roundsman.inspections.detect.decoding import candidates, listed, mirrored_mean
from roundsman.scenes.catenary import render_line, write_lines
from roundsman.scenes.noise import mottle, photograph
from roundsman.site.judges import open_judge
from roundsman.site.judges.judge import Occasion
from roundsman.site.settings import Point
from roundsman.training import recipes

needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="needs the train extra: make train")


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """A detector taught in summer alone, and winter pictures to try it on."""
    folder = tmp_path_factory.mktemp("lines")
    write_lines(folder / "train", 28, seed=1, ambient_c=28)
    write_lines(folder / "test", 10, seed=2, ambient_c=-12)
    roundsman.teach("detect", folder, backbone="fast").save(folder / "m.rmodel")
    return folder


@needs_torch
def test_connectors_taught_in_summer_are_found_in_winter(run, lines):
    (figures,) = run("evaluate", lines / "m.rmodel", lines, "--json", "--report", lines / "r.html").records
    assert (figures["pictures"], figures["boxes"], figures["warnings"]) == (10, 30, [])
    assert figures["f1"] > 0.9
    assert (lines / "r.html").read_text().count("data:image/svg") == 2


@needs_torch
def test_thermal_measures_what_the_detector_finds_and_misses_nothing_quietly(lines):
    model = roundsman.load(lines / "m.rmodel")
    scene = render_line(np.random.default_rng(5), rises_k=(3, 4, 35), hot_backgrounds=False)
    result = roundsman.read_thermal(scene.celsius, model=model, expect=3)
    assert (result.verdict, result.label) == ("fail", "connector")
    assert [f.mean_c for f in result.findings] == pytest.approx([each.mean_c for each in scene.connectors[::-1]], abs=1)
    sound = render_line(np.random.default_rng(5), rises_k=(4, 4, 4), hot_backgrounds=False).celsius
    assert [roundsman.read_thermal(sound, model=model, expect=n).verdict for n in (3, 4)] == ["pass", "unknown"]
    assert "no component" in roundsman.read_thermal(sound, model=model, zones={"empty": (0.6, 0.8, 1, 1)}).reason


@needs_torch
def test_inspecting_does_not_load_pytorch(lines):
    result = f"roundsman.load(r'{lines}/m.rmodel').inspect(r'{lines}/test/images/line_000.tiff')"
    code = f"import roundsman, sys; print({result}.label, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["connector", "False"]


def plate(rng, places):
    """A large picture with 20-pixel things on it: class 0 is a ring and class 1 a cross."""
    pixels = photograph(rng, 120 + 14 * mottle(rng, 1200, 800, 50))
    for label, x, y in places:
        if label:
            cv2.drawMarker(pixels, (x, y), 20, cv2.MARKER_TILTED_CROSS, 17, 3)
        else:
            cv2.circle(pixels, (x, y), 8, 230, 3)
    return pixels


@needs_torch
def test_small_things_in_a_large_picture_are_each_found_once_and_good_ones_pass(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "classes.txt").write_text("rivet\ncrack")
    for number in range(14):
        places = [(n % 2, int(rng.integers(15, 185)) + 200 * n, int(rng.integers(15, 785))) for n in range(6)]
        Image.fromarray(plate(rng, places)).save(tmp_path / f"{number}.png")
        (tmp_path / f"{number}.txt").write_text(
            "".join(f"{c} {x / 1200} {y / 800} {20 / 1200} {20 / 800}\n" for c, x, y in places)
        )
    model = roundsman.teach("detect", tmp_path, good=["rivet"], backbone="fast", ignore=[(0.9, 0, 1, 0.1)])
    assert model.framing.window
    places = [(1, x, 20 + x * 5 // 8) for x in range(20, 1190, 40)]  # the diagonal crosses every seam
    result = model.inspect(plate(rng, [*places, (1, 1150, 30)]))
    assert (result.verdict, len(result.findings)) == ("fail", len(places))
    assert all(max(f.box.iou(Box(x - 10, y - 10, x + 10, y + 10)) for f in result.findings) > 0.5 for _, x, y in places)
    assert model.inspect(plate(rng, [])).findings == ()
    riveted = model.inspect(plate(rng, [(0, 600, 400)]))
    assert (riveted.verdict, riveted.label) == ("pass", "rivet")
    assert model.inspect(np.zeros((800, 1200), np.uint8)).verdict == "unknown"


def test_boxes_follow_their_window():
    rng, picture = np.random.default_rng(0), np.zeros((300, 500), np.uint8)
    picture[100:130, 320:380] = 255
    for _ in range(30):
        window, boxes = varied_window(rng, picture, Boxes.labelled([[320, 100, 380, 130]], [0]), (224, 160), Zoom(1.4))
        x, y, width, height = cv2.boundingRect((window[..., 0] > 110).astype(np.uint8))
        if len(boxes):
            np.testing.assert_allclose(boxes.xyxy[0], (x, y, x + width, y + height), atol=1)


def test_without_pytorch_teaching_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "find_spec", lambda name: None)
    with pytest.raises(roundsman.RoundsmanError, match="train extra"):
        roundsman.teach("detect", tmp_path)


@needs_torch
def test_found_connectors_are_named_and_keep_their_names_as_they_sway_and_across_restarts(lines):
    point = Point(camera="mast", kind="thermal", grade="none", expect=3, sway=0.25)
    models, rng, state, seen = {None: ("v", roundsman.load(lines / "m.rmodel"))}, np.random.default_rng(0), None, []
    for number, sway in enumerate([(0, 0), (70, 60), (-70, -50), (65, -70), (70, 60), (-70, -50), (0, 0)]):
        hidden = (0,) if number in (4, 5) else ()
        scene = render_line(rng, ambient_c=10, rises_k=(10, 20, 30), hot_backgrounds=False, sway_px=sway, hidden=hidden)
        judge = open_judge(point, models, state)
        seen.append(judge.judge(read_frame(scene.celsius), Occasion(Shot(0.0, lambda: None))))
        state = json.loads(json.dumps(judge.state))
    assert [each.excused for each in seen] == [True] * 3 + [False] * 4
    whole, partly = {"c1": 20, "c2": 30, "c3": 40}, {"c2": 30, "c3": 40}
    for each, wanted in zip(seen[3:], (whole, partly, partly, whole), strict=True):
        assert {finding.zone: finding.value for finding in each.result.findings} == pytest.approx(wanted, abs=1)
    assert seen[4].result.reason == "zone c1: no component was found"


@pytest.mark.parametrize("views", [2, 4])
def test_mirror_images_are_averaged_in_the_pictures_own_places(views):
    window = np.zeros((32, 48), np.uint8)
    window[8:16, 32:40], window[0, 0] = 255, 1

    def look(shown):
        """Sure of the bright cell only when the picture is upright, and its box then lies 4 px too far right."""
        upright, scores = shown[0, 0] == 1, shown[4::8, 4::8] / np.float32(255)
        distances = np.full((1, 4, 6, 4), 4, np.float32) + np.float32([-4, 0, 4, 0]) * upright
        return listed(scores[None, ..., None] * (1 if upright else 0.5), distances, 8)

    found = candidates(*mirrored_mean(look, window, 8, views), 0.5)
    shift = 4 / (1 + (views - 1) / 2)
    np.testing.assert_allclose(found.xyxy, [(32 + shift, 8, 40 + shift, 16)], atol=0.05)
    assert found.scores == pytest.approx([0.5 + 0.5 / views])
