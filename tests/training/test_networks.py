"""The networks are the published ones."""

from types import SimpleNamespace

import numpy as np
import pytest

from roundsman.geometry import Boxes
from roundsman.training.recipes import RECIPES, Run

torch = pytest.importorskip("torch", reason="needs the train extra: make train")

from roundsman.training import classifiers, detectors, yolo  # noqa: E402

YOLO = RECIPES["detect"]["yolov2"]


def convolutions(network):
    return [each for each in network.modules() if isinstance(each, torch.nn.Conv2d)]


def test_yolo_has_its_23_convolutions_and_a_13_by_13_grid():
    with torch.device("meta"):
        network = yolo.Yolo(YOLO, SimpleNamespace(anchors=np.ones((5, 2)), classes=80), [])
        assert network(torch.zeros(1, 416, 416, 3)).shape == (1, 13, 13, 5, 85)
    assert len(convolutions(network)) == 23
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(51e6, rel=0.01)


def test_yolos_input_changes_size_every_ten_batches_until_near_the_end():
    window = np.zeros((416, 416, 3), np.uint8), Boxes.labelled([[0, 0, 208, 416]], [0])
    lesson = SimpleNamespace(window=lambda *_: window, size=(416, 416))
    course = detectors._Course(yolo.Yolo, 1, lesson, Run(YOLO.schedule, 0, ""))
    batches = [course.batch([0], None, step)[0] for step in range(200)]
    sides = np.reshape([len(pixels) for pixels, _ in batches], (20, 10))
    assert set(sides.flat) == {224, 320, 416}
    assert (sides == sides[:, :1]).all()
    assert {len(course.batch([0], None, step)[0][0]) for step in range(480, 600)} == {416}
    np.testing.assert_allclose([boxes.xyxy[0, 3] for _, boxes in batches], sides.ravel(), rtol=1e-5)


def test_the_small_network_starts_and_ends_as_published():
    network = classifiers.SmallCnn("", 64, 3)
    first, *_, last = convolutions(network)
    assert isinstance(network.backbone[0], torch.nn.BatchNorm2d)
    assert (first.kernel_size, last.kernel_size) == ((5, 5), (3, 3))
    assert first(torch.zeros(1, 3, 64, 64)).shape == (1, 16, 32, 32)


@pytest.mark.parametrize(("outputs", "targets"), [(1, [[0], [1]]), (3, np.eye(3))])
def test_vgg16s_loss_is_that_of_sigmoid_outputs(outputs, targets):
    logits, targets = torch.linspace(-1, 2, outputs), torch.tensor(targets).float()
    expected = torch.nn.functional.binary_cross_entropy(logits.sigmoid().expand_as(targets), targets, reduction="none")
    network = SimpleNamespace(top=[SimpleNamespace(out_features=outputs)])
    torch.testing.assert_close(classifiers.Vgg16.surprises(network, logits), expected.sum(1))
