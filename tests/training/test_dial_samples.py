import numpy as np

from roundsman.scenes.dial import Dial
from roundsman.scenes.dial_scene import View, render_scene
from roundsman.training.dial_samples import PARTS, SIZE, dial_targets, part_targets, render_sample, vary


def test_the_targets_lie_on_what_is_drawn_after_varying():
    wall = np.full((SIZE, SIZE, 3), 150, np.uint8)
    sample = render_scene(wall, [(Dial(), 3.0, View((112, 112), 95, tilt_deg=30, shadow_depth=0))])
    for seed in range(5):
        picture, truths = vary(np.random.default_rng(seed), sample)
        grey = picture.mean(2).reshape(SIZE // 2, 2, SIZE // 2, 2).mean((1, 3))
        needle = part_targets(truths)[PARTS.index("needle")] > 0.9
        assert np.median(grey[needle]) < 0.5 * np.median(grey[40:70, 40:70])
        heat = dial_targets(truths)[0]
        assert np.abs(np.argwhere(heat == 1)[0, ::-1] * 8 + 3.5 - truths[0].rim.mean(0)).max() <= 4


def test_a_seed_gives_the_same_sample():
    first, second, other = (render_sample(np.random.default_rng(seed), True, ())[0] for seed in (1, 1, 2))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)
