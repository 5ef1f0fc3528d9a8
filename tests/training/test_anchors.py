import numpy as np

from roundsman.training.anchors import choose_anchors


def test_known_clusters_are_recovered_and_counted():
    rng, true = np.random.default_rng(0), np.array([(0.05, 0.05), (0.3, 0.08), (0.1, 0.4), (0.6, 0.6)])
    clustering = choose_anchors((true.repeat(40, axis=0) * rng.uniform(0.95, 1.05, (160, 2))).astype("f4"), 0)
    np.testing.assert_allclose(clustering.anchors, true, rtol=0.03)


def test_past_the_elbow_anchors_are_added_until_the_mean_iou_is_above_four_fifths():
    clustering = choose_anchors(np.random.default_rng(0).uniform(0.1, 0.4, (200, 2)).astype("f4"), 0)
    count = len(clustering.anchors)
    assert clustering.mean_ious[count - 2] <= 0.8 < clustering.mean_ious[count - 1]


def test_boxes_of_one_size_get_one_anchor():
    np.testing.assert_allclose(choose_anchors(np.full((9, 2), 0.25, "f4"), 0).anchors, [[0.25, 0.25]])
