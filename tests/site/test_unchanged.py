import numpy as np
import pytest

from roundsman.cameras.camera import Shot
from roundsman.frames import Frame
from roundsman.result import Result, Verdict
from roundsman.scenes.panel import FLAWS, render_panel
from roundsman.site.judges.judge import Judged, Occasion
from roundsman.site.unchanged import MOST_REPEATS, Unchanged


def inspected(pictures, verdict=Verdict.PASS):
    """Which of the pictures, each with fresh noise, reach the model."""
    reached, rng = [], np.random.default_rng(0)
    unchanged = Unchanged(lambda frame, _: reached.append(frame.index) or Judged(Result(verdict)))
    for index, picture in enumerate(pictures):
        frame = Frame(np.clip(picture + rng.normal(0, 1.2, picture.shape), 0, 255).astype(np.uint8), index=index)
        unchanged.judge(frame, Occasion(Shot(index, lambda: None)))
    return reached


def panel(flaw="dust", strength=0.0):
    return render_panel(np.random.default_rng(1), flaw, strength=strength)[0]


def test_a_still_pass_is_repeated_for_a_while_and_a_fail_never():
    assert inspected([panel()] * (MOST_REPEATS + 2)) == [0, MOST_REPEATS + 1]
    assert inspected([panel()] * 3, Verdict.FAIL) == [0, 1, 2]


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_faint_flaw_on_the_very_same_panel_is_inspected(flaw):
    assert inspected([panel(flaw), panel(flaw), panel(flaw, 0.4)]) == [0, 2]
