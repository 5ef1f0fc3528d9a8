import numpy as np
import pytest

from roundsman.inspections.memory_bank import BLOCK, MemoryBank, lengths


def on_a_ring(rng, count):
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angles), np.sin(angles), rng.normal(0, 0.01, (count, 4))]).astype("f4")


def test_patches_between_prototypes_are_near_and_those_off_the_good_ones_are_far():
    rng = np.random.default_rng(0)
    bank = MemoryBank.learn(on_a_ring(rng, 5000), seed=0, most=64)
    good = on_a_ring(rng, BLOCK + 100)
    assert len(bank.prototypes) <= 64
    assert (
        lengths(bank.residuals(good + np.float32([0, 0, 0.2, 0, 0, 0]))).min() > 3 * lengths(bank.residuals(good)).max()
    )


def test_a_rare_good_patch_keeps_a_prototype_and_storing_changes_nothing():
    rng = np.random.default_rng(0)
    rare = np.array([[0, 0, 3, 0, 0, 0]], "f4")
    bank = MemoryBank.learn(np.vstack([on_a_ring(rng, 5000), rare]), seed=0, most=64)
    assert lengths(bank.residuals(rare)) < 0.1 * lengths(bank.residuals(-rare))
    assert MemoryBank.from_arrays(bank.to_arrays("a"), "a").residuals(-rare) == pytest.approx(bank.residuals(-rare))


def test_identical_patches_can_be_learnt():
    bank = MemoryBank.learn(np.ones((300, 4), "f4"), seed=0, most=16)
    assert lengths(bank.residuals(np.array([[1, 1, 1, 1], [1, 1, 1, 2]], "f4"))).tolist() == [
        0,
        pytest.approx(1000, rel=0.01),
    ]
