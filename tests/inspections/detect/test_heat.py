from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.datasets.boxes import read_box_set
from roundsman.geometry import Box, Boxes
from roundsman.inspections.detect import framing, teach
from roundsman.inspections.detect.heat import are_thermal, pasted, turned
from roundsman.scenes.catenary import write_lines
from roundsman.scenes.noise import mottle, photograph
from tests.inspections.detect.test_detect import needs_torch


def wire(rng):
    """96 x 64: a warm wire with a hot clamp, and the clamp's box."""
    heat, (x, y) = (
        np.linspace(10, 150, 96, dtype=np.float32) + 8 * mottle(rng, 96, 64, 16),
        rng.integers(14, (82, 50)).tolist(),
    )
    cv2.line(heat, (0, y + 9), (96, y - 9), 185, 2)
    cv2.rectangle(heat, (x - 10, y - 6), (x + 9, y + 5), 245, -1)
    return photograph(rng, heat), Box(x - 10, y - 6, x + 10, y + 6)


def false_colour(grey):
    return np.ascontiguousarray(cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)[..., ::-1])


def write_wires(folder, paint):
    rng = np.random.default_rng(0)
    (folder / "classes.txt").write_text("clamp")
    for number in range(16):
        grey, box = wire(rng)
        Image.fromarray(paint(grey)).save(folder / f"{number}.png")
        (folder / f"{number}.txt").write_text(f"0 {(box.x0 + 10) / 96} {(box.y0 + 6) / 64} {20 / 96} {12 / 64}")
    return folder


@pytest.mark.parametrize(
    ("paint", "thermal"),
    [
        (false_colour, True),
        (lambda grey: grey, False),
        (lambda grey: (grey[..., None] * (1, 0.5, 0.1) + (0, 20, 90)).astype(np.uint8), False),
        (lambda grey: np.dstack([grey, grey[::-1], grey[:, ::-1]]), False),
    ],
    ids=["palette", "grey", "two paints", "many colours"],
)
def test_a_palette_is_told_from_a_photograph(tmp_path, paint, thermal):
    assert are_thermal(read_box_set(write_wires(tmp_path, paint)).examples) == thermal


def test_temperatures_are_thermal(tmp_path):
    assert are_thermal(read_box_set(write_lines(tmp_path, 3, seed=0)).examples)


def test_boxes_follow_turning_and_pasting():
    picture, boxes = np.zeros((60, 90), np.uint8), Boxes.labelled([[50, 10, 70, 20]], [1])
    picture[10:20, 50:70] = 255
    other, rng = (np.full((90, 60), 40, np.uint8), Boxes.labelled([[40, 5, 50, 15]], [0])), np.random.default_rng(0)
    pixels, both = pasted(rng, other, turned(picture, boxes))
    assert (both.xyxy.tolist(), both.classes.tolist()) == ([[40, 5, 50, 15], [10, 50, 20, 70]], [0, 1])
    assert cv2.boundingRect((pixels > 128).astype(np.uint8)) == (10, 50, 10, 20)
    assert len(pasted(rng, other, other)[1]) == 1


@needs_torch
def test_the_default_takes_the_heat_network_where_the_fast_one_is_not_enough(tmp_path, monkeypatch):
    monkeypatch.setattr(teach, "GOOD_ENOUGH", 2)
    monkeypatch.setattr(teach, "LEAST_STEPS", 10)
    monkeypatch.setattr(teach, "PASSES", 1)
    monkeypatch.setattr(framing, "LEAST_SIDE", 78)
    schedule = replace(teach.HEAT.schedule, least_steps=200, most_checks=1)
    monkeypatch.setattr(teach, "HEAT", replace(teach.HEAT, schedule=schedule))
    roundsman.teach("detect", write_wires(tmp_path, false_colour)).save(tmp_path / "m.rmodel")
    model, rng = roundsman.load(tmp_path / "m.rmodel"), np.random.default_rng(1)
    assert model.teaching.method == "heat"
    for grey, box in (wire(rng) for _ in range(5)):
        assert model.inspect(false_colour(grey)).findings[0].box.iou(box) > 0.6
