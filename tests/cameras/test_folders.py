import os
import shutil

import numpy as np
import pytest
from PIL import Image

from roundsman.cameras import folders, listing
from roundsman.cameras.camera import CameraError
from roundsman.errors import UnreadableError
from tests.simulated import SimulatedClock


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Opens the folder `in`. `camera.during(seconds)` gives the shots that come in that time."""
    clock = SimulatedClock()
    monkeypatch.setattr(listing, "LISTING_SHARE", np.inf)
    monkeypatch.setattr(folders, "POLL_S", 0)
    (tmp_path / "in").mkdir()

    def watch(receipts=()):
        camera = folders.FolderCamera(tmp_path / "in", 1.0, receipts, clock)

        def during(seconds):
            shots = []
            for _ in range(round(seconds * 4)):
                clock.advance(0.25)
                shots += iter(camera.fetch, None)
            return shots

        camera.during, camera.clock = during, clock
        return camera

    return watch


@pytest.fixture
def put(tmp_path, jpegs):
    def put(name, data=jpegs[0], age_s=None):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if age_s is not None:
            os.utime(path, (10**9 - age_s,) * 2)
        return path

    return put


def names(shots):
    return [shot.name for shot in shots]


def test_each_picture_comes_once_and_oldest_first(watch, put, tmp_path, jpegs):
    for name, age_s in ("z.JPG", 9), ("day 2/ü|b.jpg", 8), ("a10.jpg", 1), ("a9.jpg", 1):
        put(name, age_s=age_s)
    for name in ".hidden.jpg", "notes.txt", "a.jpg.part", "@eaDir/a.jpg":
        put(name)
    (tmp_path / "in/day 2/loop").symlink_to(tmp_path / "in")
    os.mkfifo(tmp_path / "in/pipe.jpg")
    camera = watch()
    shots = camera.during(5)
    assert names(shots) == ["z.JPG", "day 2/ü|b.jpg", "a9.jpg", "a10.jpg"]
    assert (shots[0].data, shots[0].decode().size) == (jpegs[0], (320, 240))
    assert [10**9 - shot.written_at for shot in shots] == [9, 8, 1, 1]
    put("day 3/new/c.jpg")
    assert names(camera.during(100)) == ["day 3/new/c.jpg"]


@pytest.mark.parametrize("sized_first", [False, True])
def test_a_half_written_file_waits_and_holds_up_no_other(watch, put, jpegs, sized_first):
    camera, half = watch(), jpegs[0][:3000]
    put("slow.jpg", half.ljust(len(jpegs[0]) * sized_first, b"\0"), age_s=5)
    put("quick.jpg")
    assert names(camera.during(10)) == ["quick.jpg"]
    put("slow.jpg")
    assert [shot.data for shot in camera.during(60)] == [jpegs[0]]


def test_a_growing_table_waits(watch, put):
    camera = watch()
    for rows in range(8, 20):
        put("t.csv", b"20.5,21.5,22.5,23.5,24.5,25.5,26.5,27.5\n" * rows)
        assert camera.during(0.5) == []
    assert [shot.decode().size for shot in camera.during(32)] == [(8, 19)]


@pytest.mark.parametrize("name", ["a.jpg", "a.bmp", "a.mp4", "a.heic"])
@pytest.mark.parametrize("size", [0, 3000])
def test_a_file_that_stays_damaged_is_given_once_as_such(watch, put, jpegs, name, size):
    put(name, jpegs[0][:size])
    (shot,) = watch().during(80)
    with pytest.raises(UnreadableError, match=name):
        shot.decode()


def test_receipts_carry_over_a_restart_and_are_spent_with_their_files(watch, put, jpegs):
    paths = [put(name, age_s=1) for name in ("gone.jpg", "kept \udcff.jpg", "replaced.jpg")]
    gone, kept, replaced = (shot.receipt for shot in watch().during(3))
    assert kept.isascii()
    paths[0].unlink()
    put("replaced.jpg", jpegs[1])
    camera = watch([gone, kept, replaced])
    (shot,) = camera.during(3)
    assert shot.data == jpegs[1]
    assert sorted(camera.spent_receipts()) == [gone, replaced]
    put("replaced.jpg", jpegs[2])
    assert [each.data for each in camera.during(3)] == [jpegs[2]]
    assert camera.spent_receipts() == [shot.receipt]


def test_a_longer_file_gives_each_frame_and_goes_on_after_a_restart(watch, tmp_path, view):
    pages = [Image.fromarray(view(seed)) for seed in range(4)]
    pages[0].save(tmp_path / "in/pages.tif", save_all=True, append_images=pages[1:])
    receipts = [shot.receipt for shot in watch().during(3)]
    camera = watch(receipts[:2])
    later = camera.during(3)
    np.testing.assert_array_equal([shot.decode().pixels for shot in later], [view(2), view(3)])
    assert sorted(camera.spent_receipts()) == receipts[:3]
    assert watch(receipts[3:]).during(3) == []


def test_a_share_that_drops_out_is_an_error_and_nothing_is_inspected_twice(watch, put, tmp_path):
    put("day/a.jpg")
    camera, folder = watch(), tmp_path / "in"
    assert len(camera.during(3)) == 1
    folder.rename(tmp_path / "away")
    with pytest.raises(CameraError, match="in: cannot be read as a folder"):
        camera.during(1)
    folder.mkdir()  # the bare mount point
    assert camera.during(3) == []
    shutil.rmtree(folder)
    (tmp_path / "away").rename(folder)
    put("b.jpg")
    assert names(camera.during(3)) == ["b.jpg"]
    assert camera.spent_receipts() == []


def test_a_subfolder_that_cannot_be_read_is_named_and_stops_no_other(watch, put, monkeypatch):
    put("locked/a.jpg")
    put("open/b.jpg")
    listdir, camera, shots, errors = os.listdir, watch(), [], set()

    def refusing(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return listdir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", refusing)
        for _ in range(40):
            try:
                shots += filter(None, [camera.fetch()])
                camera.clock.advance(0.25)
            except CameraError as error:
                errors.add(str(error).rpartition("/")[2])
    assert (names(shots), errors) == (["open/b.jpg"], {"locked: cannot be read as a folder: Permission denied"})
    assert names(camera.during(3)) == ["locked/a.jpg"]


def test_old_files_are_looked_at_a_few_at_a_time(watch, put, monkeypatch, jpegs):
    for number in range(1500):
        put(f"{number}.jpg", b"\xff\xd8\xff\xda\xff\xd9")
    camera = watch()
    assert len(camera.during(5)) == 1500
    looks, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda *a, **k: looks.append(a) or stat(*a, **k))
    camera.fetch()
    assert len(looks) < 500
    put("700.jpg")
    assert names(camera.during(5)) == ["700.jpg"]
