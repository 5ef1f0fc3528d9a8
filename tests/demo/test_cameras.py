"""The simulator, as a client that is not ours sees it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np

from roundsman.demo.cameras import CameraServer, Turret


def test_five_wrong_passwords_lock_the_right_one_out_of_that_camera_alone():
    with CameraServer() as server, httpx2.Client(trust_env=False, timeout=60) as client:
        locked, other = (server.add(name, [b"1", b"2"], password="right") for name in ("pump 1", "pump/2"))

        def get(camera, password):
            return client.get(camera.url, auth=httpx2.DigestAuth("viewer", password))

        assert [get(locked, "right").content for _ in range(3)] == [b"1", b"2", b"1"]
        assert [get(locked, "wrong").status_code for _ in range(5)] == [401] * 5
        assert "<lockStatus>lock<" in get(locked, "right").text
        other.fault = "frozen"
        assert [get(other, "right").content for _ in range(2)] == [b"1", b"1"]


def test_closing_waits_for_a_picture_that_is_being_rendered():
    began, rendered = threading.Event(), threading.Event()

    def render():
        began.set()
        time.sleep(0.5)
        rendered.set()
        return b"1"

    with ThreadPoolExecutor() as client:
        with CameraServer() as server:
            camera = server.add("slow", render)
            client.submit(httpx2.get, camera.url, auth=httpx2.DigestAuth(camera.username, camera.password))
            assert began.wait(60)
        assert rendered.is_set()


def test_a_miss_ends_elsewhere_and_reports_success():
    turret = Turret({name: [np.full((4, 4), ord(name), np.uint8)] for name in "abc"}, travel_s=0, focus_s=0)
    turret.misses += ["neighbour", "stuck"]
    ends = []
    for number in 2, 1, 2:
        turret.go_to(number)
        ends.append((turret.at, chr(turret.picture()[0, 0]), turret.reported_pan_deg))
    assert ends == [("c", "c", 5), ("c", "c", 0), ("b", "b", 5)]
