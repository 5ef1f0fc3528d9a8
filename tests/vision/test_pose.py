import cv2
import numpy as np
import pytest

from roundsman.scenes.noise import mottle, photograph
from roundsman.vision.pose import PoseFinder, part_box, part_outline, squaring_up


def key():
    picture = np.full((300, 400), 200, np.uint8)
    cv2.rectangle(picture, (150, 140), (270, 160), 60, -1)
    cv2.rectangle(picture, (240, 160), (255, 178), 60, -1)
    return cv2.circle(picture, (150, 150), 24, 60, -1)


def moved(turn_deg, shift):
    pose = cv2.getRotationMatrix2D((200, 150), turn_deg, 1)
    pose[:, 2] += shift
    return cv2.warpAffine(key(), pose, (400, 300), borderValue=200), pose


@pytest.mark.parametrize("turn_deg", [0, 33, 95, 180, 254])
def test_a_known_pose_is_recovered(turn_deg):
    picture, pose = moved(turn_deg, (-90, 45))
    found = PoseFinder(key(), part_box(key())).align(picture)
    ends = np.array([[130, 270], [150, 160], [1, 1]])
    assert found.match > 0.9
    assert found.matrix @ ends == pytest.approx(pose @ ends, abs=1.5)


def test_the_box_holds_the_part_and_not_a_belts_edge_and_a_coarse_surface_has_none():
    picture, rng = key(), np.random.default_rng(0)
    picture[20:26] = 0
    assert part_box(picture) == pytest.approx((126, 126, 271, 179), abs=8)
    assert part_box(photograph(rng, 128 + 12 * mottle(rng, 400, 300, 5))) is None


def test_squaring_up_lays_a_part_lengthwise_in_the_middle():
    picture, _ = moved(65, (-90, 45))
    box = part_box(squaring_up(part_outline(picture), (400, 300), turn=True).undo(picture))
    assert (box.x0 + box.x1, box.y0 + box.y1) == pytest.approx((400, 300), abs=10)
    assert box.width > 2.2 * box.height
