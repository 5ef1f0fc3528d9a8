import logging
from dataclasses import replace

import numpy as np
import pytest

from roundsman import RoundsmanError
from roundsman.training.recipes import Run, Schedule

torch = pytest.importorskip("torch", reason="needs the train extra: make train")

from roundsman.training import checkpoints, loop  # noqa: E402
from roundsman.training.export import export  # noqa: E402

SCHEDULE = Schedule(6, 8, 0.05, annealed=True, averaged=True, keep="loss")
POINTS = np.random.default_rng(0).standard_normal((60, 4), np.float32)


class Signs:
    """Learns whether a point's numbers sum to more than 0, through noise and dropout."""

    count = 44

    def __init__(self, seed=0, stop_at=None, losses=None):
        loop.begin(seed)
        self.network = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.Dropout(0.2), torch.nn.Linear(16, 2))
        self.stop_at, self.losses, self.steps, self.checked, self.types = stop_at, losses, [], [], set()

    def batch(self, picks, rng, step):
        return step, POINTS[picks] + rng.normal(0, 0.05, (len(picks), 4)).astype(np.float32)

    def measure(self, network, points):
        with loop.mixed_precision():
            logits = network(loop.tensor(points))
        self.types.add(logits.dtype)
        truth = loop.tensor(points.sum(axis=1) > 0).long()
        return torch.nn.functional.cross_entropy(logits.float(), truth), (logits.argmax(1) == truth).float().mean()

    def loss(self, batch):
        if batch[0] == self.stop_at:
            raise KeyboardInterrupt
        self.steps.append(batch[0])
        return self.measure(self.network, batch[1])

    def check(self, network):
        self.checked.append(weights(network))
        loss, accuracy = self.measure(network, POINTS[self.count :])
        return self.losses.pop(0) if self.losses else loss.item(), accuracy.item()


def weights(network):
    return torch.nn.utils.parameters_to_vector(network.parameters()).tolist()


def test_it_learns_and_the_seed_decides_the_outcome():
    (first, history), (again, _), (other, _) = (loop.train(Signs(), Run(SCHEDULE, seed, "")) for seed in (1, 1, 2))
    assert weights(first) == weights(again) != weights(other)
    assert [check["epoch"] for check in history.checks] == [1, 2, 3, 4, 5, 6]
    assert history.checks[-1]["validation_accuracy"] > 0.9


def test_an_interrupted_run_carries_on_to_the_same_network_and_no_other_run_does(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "EVERY_S", 0)
    monkeypatch.setattr(checkpoints, "MOST_TIME_SHARE", np.inf)
    run = Run(SCHEDULE, 1, "", tmp_path / "m.checkpoint", "these pictures")
    with pytest.raises(KeyboardInterrupt):
        loop.train(Signs(stop_at=20), run)
    left = run.checkpoint.read_bytes()
    with pytest.raises(RoundsmanError, match="other pictures or options"):
        loop.train(Signs(), replace(run, fingerprint="others"))
    assert run.checkpoint.read_bytes() == left

    resumed, history = loop.train(course := Signs(), run)
    whole, whole_history = loop.train(Signs(), replace(run, checkpoint=None))
    assert course.steps[0] == 20
    assert (weights(resumed), history) == (weights(whole), whole_history)

    run.checkpoint.write_bytes(left[:500])
    with pytest.raises(RoundsmanError, match=r"m\.checkpoint: .*damaged"):
        loop.train(Signs(), run)


def test_it_stops_when_validation_no_longer_gains_and_keeps_the_best():
    course = Signs(losses=[5, 3, 4, 2, 2, 3, 4, 1])
    network, history = loop.train(course, Run(replace(SCHEDULE, epochs=100, patience=3), 0, ""))
    assert (len(history.checks), history.kept_epoch) == (7, 4)
    assert weights(network) == course.checked[3] != course.checked[-1]


def test_it_says_how_far_it_is_and_how_long_is_left(monkeypatch, caplog):
    monkeypatch.setattr(loop, "TELL_EVERY_S", 0)
    caplog.set_level(logging.INFO, "roundsman")
    loop.train(Signs(), Run(SCHEDULE, 0, ""))
    assert caplog.messages[-1].startswith("Epoch 6 of 6; validation loss 0.")
    assert caplog.messages[-1].endswith("about 0 s left")


def test_a_run_that_breaks_down_gives_no_network():
    with pytest.raises(RoundsmanError, match="broke down"):
        loop.train(Signs(), Run(replace(SCHEDULE, learning_rate=1e30), 0, ""))


def test_float16_with_scaled_gradients_learns_as_on_an_older_gpu(monkeypatch):
    monkeypatch.setattr(loop, "half_type", lambda: torch.float16)
    _, history = loop.train(course := Signs(), Run(SCHEDULE, 0, ""))
    assert course.types == {torch.float16}
    assert history.checks[-1]["validation_accuracy"] > 0.9


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_trains_in_mixed_precision():
    network, history = loop.train(course := Signs(), Run(SCHEDULE, 0, ""))
    assert next(network.parameters()).is_cuda
    assert torch.float32 not in course.types
    assert history.checks[-1]["validation_accuracy"] > 0.9


def test_an_export_that_scores_differently_is_refused():
    class Branching(torch.nn.Module):
        def score(self, points):
            return [points * 2 if len(points) == 1 else points * 3]  # tracing keeps only the branch that it took

    with pytest.raises(RoundsmanError, match="differs from the trained one"):
        export(Branching(), {"points": POINTS[:2]})
