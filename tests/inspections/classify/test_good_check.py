"""A picture that is nearest to a passing class passes only if it looks good all over."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import roundsman
from roundsman.frames import read_frame
from roundsman.geometry import Box
from roundsman.scenes.steel import DEFECTS, render_steel, render_strip, write_steel


@pytest.fixture(scope="module")
def model(steel):
    return roundsman.load(steel / "steel.rmodel")


@pytest.mark.parametrize("diameter", [12, 30])
def test_a_black_hole_in_good_steel_does_not_pass_and_is_pointed_out(model, diameter):
    rng = np.random.default_rng(diameter)
    for x, y in rng.integers(20, 180, (5, 2)).tolist():
        holed = cv2.circle(render_steel(rng, "good"), (x, y), diameter // 2, 0, -1)
        assert model.inspect(holed).verdict != "pass"
        # Also where the classes are so broad that the picture is not unlike them.
        broad = replace(model, heads=tuple(replace(head, limits=head.limits * 100) for head in model.heads))
        assert broad.inspect(holed).findings[0].box.iou(Box(x - 6, y - 6, x + 6, y + 6)) > 0


def test_a_hole_in_a_strip_is_marked_and_a_misted_strip_is_not_clean(model):
    strip = render_strip(np.random.default_rng(0), 800, 600)[0]
    assert model.tiled().inspect(strip).verdict == "pass"
    assert model.tiled().inspect(cv2.circle(strip.copy(), (500, 300), 6, 0, -1)).verdict != "pass"
    assert all(all(row) for row in model.inspect_tiles(read_frame(cv2.GaussianBlur(strip, (0, 0), 4))))


def test_defects_that_were_never_taught_do_not_pass_and_good_steel_does(tmp_path):
    rng, (taught, *untaught) = np.random.default_rng(1), DEFECTS
    model = roundsman.teach("classify", write_steel(tmp_path, 30, seed=3, labels=("good", taught)))
    assert sum(model.inspect(render_steel(rng, "good")).verdict == "pass" for _ in range(40)) >= 38
    assert {model.inspect(render_steel(rng, name)).verdict for name in untaught * 4} <= {"fail", "unknown"}
