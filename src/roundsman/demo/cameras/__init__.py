"""Simulated Hikvision-style cameras, any number of them on one loopback port.

    with CameraServer() as server:
        pump = server.add("pump", [jpeg_1, jpeg_2])          # given in turn, over and over
        mast = server.add("mast", lambda: celsius)           # a float array is a temperature matrix
        settings = CameraSettings(url=pump.url, username=pump.username, password=pump.password)
        pump.fault = "hang"                                  # see `Fault`; None mends it
        pump.pictures = [other_jpeg]                         # may be swapped while it runs
        pump.requests, pump.frames_sent

A picture is JPEG bytes (cheapest), uint8 pixels or a float matrix in °C. Give at least two different ones, or the
camera is rightly found to be frozen. `add` takes the fields of `SimulatedCamera`, such as `auth="basic"`. Each camera
is at `url`, `thermal_url`, `mjpeg_url` and `onvif_url`; `url` gives temperatures where its pictures are matrices.

A pan-tilt-zoom camera has a `Turret`, whose presets are numbered from 1 in the order given:

    turret = Turret({"dial-a": pictures_a, "dial-b": pictures_b}, travel_s=0.3, focus_s=0.2)
    yard = server.add("yard", turret.picture, turret=turret)  # `url` for Hikvision's commands, or `onvif_url`
    turret.misses += ["neighbour", "stuck"]                   # the next two moves go wrong, and report success
"""

from roundsman.demo.cameras.device import Fault, SimulatedCamera
from roundsman.demo.cameras.server import CameraServer
from roundsman.demo.cameras.turret import Turret

__all__ = ["CameraServer", "Fault", "SimulatedCamera", "Turret"]
