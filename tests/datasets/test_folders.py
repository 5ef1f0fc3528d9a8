import numpy as np
import pytest

from roundsman.datasets.folders import good_and_bad
from roundsman.datasets.splits import assign_folds
from roundsman.errors import RoundsmanError


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.jpg", "b.jpg"], {None: ["a", "b"]}),
        (["OK/a.jpg", "Run/b.jpg", "masks/b_mask.png"], {None: ["a"], "Run": ["b"]}),
        (["train/good/a.jpg", "test/good/b.jpg", "test/run/c.jpg", "ground_truth/run/c_mask.png"], {None: ["a"]}),
    ],
)
def test_layouts(tmp_path, names, expected):
    found = good_and_bad(make(tmp_path, *names))
    assert {label: [path.stem for path in paths] for label, paths in found.items()} == expected


def test_folders_of_unclear_meaning_are_not_taken_for_good(tmp_path):
    with pytest.raises(RoundsmanError, match="cannot tell which"):
        good_and_bad(make(tmp_path, "gut/a.jpg", "schlecht/b.jpg"))
    assert list(good_and_bad(tmp_path, good=["Gut"])) == [None, "schlecht"]


def test_folds_keep_groups_whole_and_spread_each_label():
    labels, groups = np.repeat([0, 1], [40, 10]), np.arange(50) // 2
    folds = assign_folds(labels, groups, 5, seed=0)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds[labels == 1]).tolist() == [2] * 5
