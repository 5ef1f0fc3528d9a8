from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load

from roundsman.backbones import FAST, LOCAL, STRONG, dinov2, open_network

TIMM = np.load(Path(__file__).with_name("timm_features.npz"))  # made by `python -m benchmarks.backbones`


def difference_from_timm(network, name):
    return np.linalg.norm(network.run(TIMM["picture"][None])[0][0] - TIMM[name]) / np.linalg.norm(TIMM[name])


@pytest.mark.parametrize(
    ("backbone", "tolerance"), [(FAST, 1e-4), (STRONG, 0.08), (LOCAL, 0.08)], ids=lambda each: getattr(each, "name", "")
)
def test_backbone_gives_timms_features(backbone, tolerance):
    assert difference_from_timm(backbone.open(), backbone.name) < tolerance


def test_dinov2_differs_from_timm_only_by_its_8_bit_layers():
    exact = open_network(dinov2.write_graph(load(STRONG.weights()), STRONG.taps, quantised=False))
    assert difference_from_timm(exact, STRONG.name) < 1e-4


def test_pooled_features_are_each_maps_mean_and_deviation():
    pooled, *maps = FAST.open().run(TIMM["picture"][None])
    assert [each.shape[1:] for each in maps] == [(28, 56, 24), (14, 28, 40), (7, 14, 112)]
    expected = [statistic(each, axis=(0, 1, 2)) for each in maps for statistic in (np.mean, np.std)]
    np.testing.assert_allclose(pooled[0], np.concatenate(expected), atol=1e-3)
