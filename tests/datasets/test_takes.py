import av
import numpy as np
import pytest
from PIL import Image

from roundsman.datasets import takes
from roundsman.datasets.examples import Examples
from roundsman.datasets.takes import find_takes, hardly_differ, in_runs, repeats
from roundsman.scenes.noise import mottle, photograph


def film(path, pictures):
    """A video of RGB pictures, with fresh noise on each."""
    path.parent.mkdir(exist_ok=True)
    rng, (height, width) = np.random.default_rng(0), pictures[0].shape[:2]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=width, height=height, bit_rate=8_000_000)
        for picture in pictures:
            noisy = np.minimum(picture, 252) + rng.integers(0, 3, picture.shape, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "rgb24")))
        container.mux(stream.encode())
    return path


def shot(part, number=0):
    scene = 120 + 40 * mottle(np.random.default_rng(part), 256, 256, 12)
    return np.dstack([photograph(np.random.default_rng([part, number]), scene * (1 + number / 100))] * 3)


def stills(folder, parts):
    paths = [folder / f"{number:02}.jpg" for number in range(len(parts))]
    for number, (path, part) in enumerate(zip(paths, parts, strict=True)):
        Image.fromarray(shot(part, number)).save(path, quality=90)
    return paths


@pytest.mark.parametrize("block", [3, 512])
def test_bursts_and_scattered_copies_are_one_take(tmp_path, monkeypatch, block):
    monkeypatch.setattr(takes, "BLOCK", block)
    items = Examples.survey({None: stills(tmp_path, [0, 0, 0, 1, 2, 2, 3, 4, 1, 5])}).items
    assert find_takes(items).tolist() == [0, 0, 0, 3, 4, 4, 6, 7, 3, 9]
    assert np.flatnonzero(repeats(items)).tolist() == [1, 2, 5, 8]
    assert not hardly_differ(items)


def test_a_take_stays_within_its_label(tmp_path):
    paths = stills(tmp_path, [0, 1, 2, 2, 3, 4])
    assert find_takes(Examples.survey({"a": paths[:3], "b": paths[3:]}).items).tolist() == list(range(6))


def test_a_video_is_one_take_and_is_cut_where_the_part_changes(tmp_path):
    parts = [0] * 8 + [1] * 13 + [2] * 9
    items = Examples.survey({None: [film(tmp_path / "a.mkv", [shot(part) for part in parts])]}).items
    assert not find_takes(items).any()
    assert in_runs(items, 3).tolist() == parts
    assert np.flatnonzero(~repeats(items)).tolist() == [0, 8, 21]


def test_stills_of_one_view_are_kept_and_told_of(tmp_path):
    items = Examples.survey({None: stills(tmp_path, [0] * 8)}).items
    assert hardly_differ(items)
    assert not repeats(items).any()


def test_none_and_one(tmp_path):
    items = Examples.survey({None: stills(tmp_path, [0])}).items
    assert (find_takes(()).tolist(), find_takes(items).tolist(), in_runs(items, 5).tolist()) == ([], [0], [0])
