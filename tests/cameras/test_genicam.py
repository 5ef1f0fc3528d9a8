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

ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_the_emulated_camera():
    if (
        not (ctypes.util.find_library("aravis-0.8") and shutil.which("unshare"))
        or subprocess.run([*ALONE, "true"]).returncode
    ):
        pytest.skip("needs libaravis-0.8-0, iproute2, and the right to make a network namespace")
    script = Path(__file__).with_name("genicam_session.py")
    done = subprocess.run([*ALONE, sys.executable, script], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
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
