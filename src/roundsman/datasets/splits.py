"""Leaving pictures out fairly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

TAUGHT, VALIDATION, TEST = range(3)


def assign_folds(labels: NDArray[Any], groups: NDArray[Any], count: int, seed: int) -> NDArray[np.intp]:
    """A fold for each item. A group stays in one fold, and each label's groups are dealt evenly among the folds."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first))
    dealt = shuffled[np.argsort(labels[first][shuffled], kind="stable")]
    folds = np.empty(len(first), np.intp)
    folds[dealt] = np.arange(len(first)) % count
    return folds[group_of]


def assign_parts(
    labels: NDArray[Any], groups: NDArray[Any], validation: float, test: float, seed: int
) -> NDArray[np.intp]:
    """TAUGHT, VALIDATION or TEST for each item, in those shares of each label's groups.

    Every label keeps a group to teach from and, if a share is asked for and it has a second, one to validate.
    """
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    rng, parts = np.random.default_rng(seed), np.full(len(first), TAUGHT, np.intp)
    for label in np.unique(labels[first]):
        own = rng.permutation(np.flatnonzero(labels[first] == label))
        validating = min(max(round(validation * len(own)), validation > 0), len(own) - 1)
        testing = min(round(test * len(own)), len(own) - 1 - validating)
        parts[own[:validating]], parts[own[validating : validating + testing]] = VALIDATION, TEST
    return parts[group_of]
