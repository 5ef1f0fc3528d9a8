"""Takes frames from Aravis's emulated GigE camera, and prints what happened as JSON.

Discovery broadcasts, so this runs only in a network namespace that has nothing but loopback.
"""

import ctypes
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

from roundsman.cameras import aravis, genicam, open_camera
from roundsman.cameras.camera import CameraError
from roundsman.cameras.settings import CameraSettings

FEATURES = {"Width": 1024, "Height": 16, "AcquisitionFrameRate": 50}


def emulator():
    return subprocess.Popen([sys.executable, __file__, "emulate"], stdin=subprocess.PIPE, text=True)


def emulate():
    """Each line of input is the share of packets to lose from then on."""
    library = aravis.library()
    library.arv_gv_fake_camera_new.restype = ctypes.c_void_p
    camera = ctypes.c_void_p(library.arv_gv_fake_camera_new(b"127.0.0.1", b"GV01"))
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


def shots(camera, count):
    def whole(seen):
        return [each for each in seen if not isinstance(each, str)]

    return whole(until(camera, lambda seen: len(whole(seen)) >= count))


def session():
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
        "age_s": time.time() - steady[0].time,
        "steady": [shot.sequence for shot in steady],
        "lossy": [shot.sequence for shot in lossy + lost[:-1]],
        "lost": lost[-1],
        "again": again.sequence,
        "bits": deep.bits,
    }


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a network namespace of its own"
    emulate() if sys.argv[1:] else print(json.dumps(session()))
