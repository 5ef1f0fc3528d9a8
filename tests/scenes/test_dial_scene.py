import numpy as np
import pytest

from roundsman.scenes.dial import Dial, Needle
from roundsman.scenes.dial_scene import View, render_dial


@pytest.mark.parametrize(("value", "angle"), [(0.5, -121.5), (5, 0), (8.3, 89.1)])
def test_the_needle_is_drawn_at_its_value(value, angle):
    view = View((240, 240), 180, shadow_depth=0)
    bare = render_dial(Dial(needle=Needle(length=0.01, tail="none")), value, view).astype(float)
    ink = np.maximum(bare - render_dial(Dial(needle=Needle(length=0.55, tail="none")), value, view), 0).sum(2)
    down, right = (np.indices(ink.shape) - 240).reshape(2, -1) @ ink.ravel()
    assert np.degrees(np.arctan2(right, -down)) == pytest.approx(angle, abs=0.5)
