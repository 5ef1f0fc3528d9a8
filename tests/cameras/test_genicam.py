"""Aravis is never loaded in this process: see `genicam_session.py`."""

import ctypes.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from roundsman.cameras.aravis import Block
from roundsman.cameras.camera import CameraError
from roundsman.cameras.genicam import Sequence, decode_block
from roundsman.errors import UnreadableError
from roundsman.frames import Frame
from roundsman.scenes.steel import render_strip
from tests.served import write_site

ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def alone(*arguments):
    if (
        not (ctypes.util.find_library("aravis-0.8") and shutil.which("unshare"))
        or subprocess.run([*ALONE, "true"]).returncode
    ):
        pytest.skip("needs libaravis-0.8-0, iproute2, and the right to make a network namespace")
    command = [*ALONE, sys.executable, "-m", "tests.cameras.genicam_session", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_strip_point_maps_the_emulated_camera_s_defects_its_losses_and_its_going(tmp_path, steel):
    strip, _ = render_strip(np.random.default_rng(3), 400, 800, [("pits", 100, 300)])
    np.save(tmp_path / "blocks.npy", Frame(strip).grey.reshape(4, 200, 400))
    camera = {"url": "genicam://127.0.0.1", "features": {"Width": 400, "Height": 200, "AcquisitionFrameRate": 10}}
    point = {"camera": "line", "model": str(steel / "steel.rmodel"), "strip": {"mm_per_px": 1, "mm_per_line": 5}}
    seen = alone("strip", write_site(tmp_path, cameras={"line": camera}, points={"strip": point}))
    [coil], last_gap = seen["coils"], seen["gaps"][-1]
    assert (coil["verdict"], coil["numbered"], coil["width_mm"]) == ("fail", True, 400)
    assert coil["uninspected_m"] >= 1  # a block is a metre
    assert (last_gap["start_m"], last_gap["measured"]) == (coil["length_m"], False)
    # The strip repeats every four blocks, so whatever was lost, its one defect keeps its place among them.
    middles = [(mark["start_m"] + mark["end_m"]) / 2 for mark in seen["defects"] if mark["label"] == "pits"]
    assert middles
    assert all(abs((middle - middles[0] + 2) % 4 - 2) < 0.9 for middle in middles)


def test_the_emulated_camera():
    seen = alone("frames")
    assert seen["misspelt"] == 'the camera has no feature "Widht"'
    assert (seen["size"], seen["distinct"], seen["bits"]) == ([1024, 16], 10, 16)
    assert 0 < seen["age_s"] < 400
    assert seen["steady"][0] == 0
    assert np.median(np.diff(seen["steady"])) == 1
    assert np.diff(seen["lossy"]).min() == 1 < np.diff(seen["lossy"]).max()
    assert "does not answer" in seen["lost"]
    assert seen["again"] >= seen["lossy"][-1] + 2


def test_a_missing_library_is_named(connect, monkeypatch):
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: None)
    with pytest.raises(CameraError, match="apt install libaravis"):
        connect("genicam://127.0.0.1").fetch()


def test_numbers_run_on_where_the_cameras_own_start_again():
    assert list(map(Sequence().of, [65533, 65535, 1, 2, 5])) == [0, 2, 3, 4, 7]
    assert list(map(Sequence().of, [None, 9, None, 11, None, 15])) == [0, 1, 2, 3, 4, 7]


@pytest.mark.parametrize(
    ("pixel_format", "samples", "pixel"),
    [
        (0x01100005, np.full((4, 4), 200, "<u2"), 12),  # a dark Mono12 stays dark
        (0x02180015, np.full((4, 4, 3), (1, 2, 3), np.uint8), [3, 2, 1]),
        (0x01080009, np.tile(np.array([[200, 50], [50, 0]], np.uint8), (2, 2)), [200, 50, 0]),
        (0x0108000A, np.tile(np.array([[50, 0], [200, 50]], np.uint8), (2, 2)), [200, 50, 0]),
    ],
)
def test_pixel_formats(pixel_format, samples, pixel):
    assert decode_block(Block(1, 0, samples.tobytes(), 4, 4, pixel_format), "").pixels[1, 1].tolist() == pixel
    with pytest.raises(UnreadableError, match="cut off"):
        decode_block(Block(1, 0, samples.tobytes()[1:], 4, 4, pixel_format), "")
    with pytest.raises(UnreadableError, match="PixelFormat"):
        decode_block(Block(1, 0, samples.tobytes(), 4, 4, 0x010C0006), "")
