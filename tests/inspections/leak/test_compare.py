import numpy as np
import pytest

from roundsman.inspections.leak import compare


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p * 0.5,
        lambda p: p * (1.15, 1.0, 0.8),
        lambda p: 255 * (p / 255) ** 1.4,
        lambda p: p * 0.7 + 40,
    ],
    ids=["exposure", "white balance", "gamma", "black level"],
)
def test_the_cameras_own_changes_are_taken_out(dry_frames, change):
    dry = dry_frames[0]
    changed = np.clip(change(dry.astype(float)), 0, 255).round().astype(np.uint8)
    now, before = compare.matched(changed, dry)
    assert np.quantile(np.abs(now - before)[..., 0], 0.9) < 0.04


def test_a_puddle_is_not_taken_out_with_them(scene, dry_frames):
    shot = scene.frame(20, leak=0.15, liquid="oil", light=0.7)
    now, before = compare.matched(shot.pixels, dry_frames[0])
    difference = (now - before)[..., 0]
    assert np.median(difference[shot.wet]) < -0.4
    assert abs(np.median(difference[~shot.wet])) < 0.02


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_picture_gives_finite_evidence(level):
    flat = np.full((32, 48, 3), level, np.uint8)
    evidence = compare.evidence(*compare.matched(flat, 255 - flat))
    assert evidence.shape == (compare.CHANNELS, 32, 48)
    assert np.isfinite(evidence).all()
