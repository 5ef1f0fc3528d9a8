"""Leaving pictures out fairly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def assign_folds(labels: NDArray[Any], groups: NDArray[Any], count: int, seed: int) -> NDArray[np.intp]:
    """A fold for each item. A group stays in one fold, and each label's groups are dealt evenly among the folds."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first))
    dealt = shuffled[np.argsort(labels[first][shuffled], kind="stable")]
    folds = np.empty(len(first), np.intp)
    folds[dealt] = np.arange(len(first)) % count
    return folds[group_of]
