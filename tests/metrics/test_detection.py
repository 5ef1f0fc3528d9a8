import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster

from roundsman.geometry import Boxes
from roundsman.metrics.detection import Tally


def as_coco(pictures):
    boxes = [(n, each[[k]]) for n, each in enumerate(pictures) for k in range(len(each))]
    return [
        {
            "id": k + 1,
            "image_id": n,
            "category_id": int(b.classes[0]),
            "bbox": [*b.xyxy[0, :2].tolist(), *b.sizes[0].tolist()],
            "area": float(b.sizes.prod()),
            "score": float(b.scores[0]),
            "iscrowd": 0,
        }
        for k, (n, b) in enumerate(boxes)
    ]


def test_mean_average_precision_agrees_with_cocos():
    rng, truth, found = np.random.default_rng(0), [], []
    for _ in range(30):
        corners = rng.uniform(0, 100, (rng.integers(0, 5), 2))
        truth.append(
            Boxes.labelled(
                np.hstack([corners, corners + rng.uniform(30, 60, corners.shape)]), rng.integers(0, 3, len(corners))
            )
        )
        near = truth[-1][rng.integers(0, max(1, len(corners)), 2 * len(corners))]
        found.append(
            Boxes(near.xyxy + rng.normal(0, 4, near.xyxy.shape).astype("f4"), near.classes, rng.random(len(near), "f4"))
        )
    labelled = COCO(
        {
            "images": [{"id": n} for n in range(30)],
            "annotations": as_coco(truth),
            "categories": [{"id": n} for n in range(3)],
        }
    )
    reference = COCOeval_faster(labelled, labelled.loadRes(as_coco(found)), "bbox")
    reference.run()
    assert Tally.of(found, truth).mean_average_precision() == pytest.approx(reference.stats[1::-1], abs=1e-4)


def test_the_threshold_falls_midway_between_right_and_false_boxes():
    truth = Boxes.labelled([[0, 0, 10, 10]], [0])
    tally = Tally.of(
        [Boxes(np.float32([[0, 0, 10, 10], [50, 50, 60, 60]]), np.array([0, 0]), np.float32([0.7, 0.1]))], [truth]
    )
    assert tally.best_threshold() == pytest.approx(0.4)
    assert [tally.counts(threshold) for threshold in (0.05, 0.4, 0.9)] == [(1, 1, 0), (1, 0, 0), (0, 0, 1)]
