"""Takes frames from Aravis's emulated GigE camera, alone or through a site, and prints what happened as JSON.

Discovery broadcasts, so this runs only in a network namespace that has nothing but loopback.
"""

import ctypes
import itertools
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from roundsman.cameras import aravis, genicam, open_camera
from roundsman.cameras.camera import CameraError
from roundsman.cameras.settings import CameraSettings
from roundsman.errors import UnreadableError

FEATURES = {"Width": 1024, "Height": 16, "AcquisitionFrameRate": 50}


def emulator(*blocks_file):
    return subprocess.Popen([sys.executable, __file__, "emulate", *blocks_file], stdin=subprocess.PIPE, text=True)


def emulate(blocks_file=None):
    """It shows the file's blocks in turn, if it has one. Each line of input is the share of packets to lose."""
    library = aravis.library()
    library.arv_gv_fake_camera_new.restype = library.arv_gv_fake_camera_get_fake_camera.restype = ctypes.c_void_p
    blocks = itertools.cycle(np.load(blocks_file)) if blocks_file else None

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def fill(buffer):
        block = next(blocks)
        ctypes.memmove(library.arv_buffer_get_data(buffer, None), block.ctypes.data, block.nbytes)

    camera = ctypes.c_void_p(library.arv_gv_fake_camera_new(b"127.0.0.1", b"GV01"))
    if blocks:
        inner = ctypes.c_void_p(library.arv_gv_fake_camera_get_fake_camera(camera))
        library.arv_fake_camera_set_fill_pattern(inner, fill, None, None)
    for line in sys.stdin:
        library.g_object_set(camera, b"gvsp-lost-ratio", ctypes.c_double(float(line)), None)


def connect(**features):
    return open_camera(CameraSettings(url="genicam://127.0.0.1", features=FEATURES | features), Path())


def until(camera, wanted):
    """The shots and errors that came, up to the first for which `wanted` holds."""
    seen, deadline = [], time.monotonic() + 60
    while not (seen and wanted(seen)):
        assert time.monotonic() < deadline, seen[-3:]
        try:
            seen += filter(None, [camera.fetch()])
        except CameraError as error:
            seen.append(str(error))
            time.sleep(0.1)
    return seen


def is_whole(shot):
    try:
        return not isinstance(shot, str) and bool(shot.decode())
    except UnreadableError:
        return False


def shots(camera, count):
    def whole(seen):
        return list(filter(is_whole, seen))

    return whole(until(camera, lambda seen: len(whole(seen)) >= count))


def frames():
    genicam.QUIET_S = 0.2
    with emulator() as first:
        misspelt = until(connect(Widht=5), lambda seen: "Widht" in seen[-1])[-1]
        camera = connect()
        steady = shots(camera, 10)
        print(0.02, file=first.stdin, flush=True)
        lossy = shots(camera, 30)
        first.kill()
    lost = until(camera, lambda seen: isinstance(seen[-1], str))
    with emulator() as second:
        (again,) = shots(camera, 1)
        camera.close()
        deep = shots(camera := connect(PixelFormat="Mono16"), 1)[0].decode()
        camera.close()
        second.stdin.close()
    return {
        "misspelt": misspelt,
        "size": steady[0].decode().size,
        "distinct": len({shot.decode().pixels.tobytes() for shot in steady}),
        "age_s": time.monotonic() - steady[0].time,
        "steady": [shot.sequence for shot in steady],
        "lossy": [shot.sequence for shot in lossy],
        "lost": lost[-1],
        "again": again.sequence,
        "bits": deep.bits,
    }


def strip(folder):
    """The site in the folder, whose camera shows its `blocks.npy`, then loses packets, and then goes."""
    from tests.served import Running, eventually

    def marks(kind):
        coils = site.items("/points/strip/coils")
        return site.items(f"/points/strip/coils/{coils[0]['id']}/marks", kind=kind, limit=1000) if coils else []

    genicam.QUIET_S = 0.2
    with emulator(f"{folder}/blocks.npy") as camera, Running(Path(folder)) as site:
        try:
            eventually(lambda: len(marks("defect")) > 2)
            print(0.02, file=camera.stdin, flush=True)
            eventually(lambda: any("lost on the way" in mark["reason"] for mark in marks("gap")))
        finally:
            camera.kill()
        eventually(lambda: "interrupted" in marks("gap")[-1]["reason"])
        return {"coils": site.items("/points/strip/coils"), "defects": marks("defect"), "gaps": marks("gap")}


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a network namespace of its own"
    if seen := {"emulate": emulate, "frames": frames, "strip": strip}[sys.argv[1]](*sys.argv[2:]):
        print(json.dumps(seen))
