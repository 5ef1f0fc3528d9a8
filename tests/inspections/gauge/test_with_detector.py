import numpy as np
import pytest

import roundsman
from roundsman.geometry import Boxes, Layout
from roundsman.inspections.detect.model import Detector
from roundsman.inspections.modelfile import Teaching
from roundsman.scenes.dial_scene import render_dial


def finding(*boxes):
    """A detector that finds these boxes; teaching a real one is tested with the detector."""

    class Given(Detector):
        def locate(self, pixels, threshold=None):
            return Boxes.labelled(boxes, [0] * len(boxes))

    unused = dict.fromkeys(("framing", "head", "example"))
    return Given(
        layout=Layout(),
        teaching=Teaching(),
        classes=("dial",),
        passing=(False,),
        threshold=0.5,
        least_side=200,
        **unused,
    )


def test_only_the_dials_that_the_detector_finds_are_read_though_its_boxes_are_loose():
    left, right = render_dial(value=2.0), render_dial(value=7.5)
    picture, (height, width) = np.hstack([left, right]), left.shape[:2]
    loose = [(width + 40, 10, 2 * width - 10, height - 40), (width + 10, 30, 2 * width - 30, height)]
    result = roundsman.read_gauges(picture, model=finding(*loose), scale_range=(0, 10))
    assert [each.value for each in result.findings] == [pytest.approx(7.5, abs=0.1)]
    assert roundsman.read_gauges(picture, model=finding()).reason == "no dial was found"


def test_a_box_on_something_else_gives_no_number():
    picture = np.random.default_rng(0).integers(90, 160, (300, 300, 3), dtype=np.uint8)
    for box in ((40, 40, 200, 220), (298, 0, 300, 300), (300, 300, 300, 300)):
        result = roundsman.read_gauges(picture, model=finding(box), scale_range=(0, 10))
        assert (result.verdict, result.value) == ("unknown", None)


def test_a_model_of_another_kind_is_refused(run, steel):
    ran = run("gauge", steel / "test/good", "--model", steel / "steel.rmodel")
    assert (ran.status, ran.out, ran.err) == (2, "", "error: gauge takes a detect model; this one is classify\n")
