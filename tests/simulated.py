"""A whole site on a simulated clock. Its cameras have no threads: they take a step each time the clock moves on."""

import io
import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import numpy as np
from PIL import Image

from roundsman.cameras.camera import Camera, CameraError, Fault, Shot
from roundsman.cameras.folders import FolderCamera
from roundsman.clock import Clock
from roundsman.records import AlarmEvent, Record
from roundsman.site.crew import LocalCrew
from roundsman.site.site import Site
from roundsman.site.watcher import CameraWatcher
from tests.served import write_site

_noise = np.random.default_rng(0)


class SimulatedClock(Clock):
    def __init__(self):
        self._monotonic_s, self._offset_s = 1000.0, 1_800_000_000.0

    def monotonic(self):
        return self._monotonic_s

    def offset_s(self):
        return self._offset_s

    def wait(self, event, timeout_s):
        return event.is_set()

    def advance(self, seconds):
        self._monotonic_s += seconds

    def set_by(self, seconds):
        self._offset_s += seconds


def scene(spot_c):
    """A yard at 20 °C or so with one connector, and a sensor's noise."""
    y, x = np.mgrid[:48, :64]
    celsius = 20 + 2 * ((x // 9 + y // 7) % 2) + x / 32 + _noise.normal(0, 0.05, x.shape)
    celsius[18:30, 26:38] = spot_c + _noise.normal(0, 0.001, (12, 12))
    return celsius.astype(np.float32)


def thermal_file(*spots_c):
    """A TIFF with a page for each."""
    file, pages = io.BytesIO(), [Image.fromarray(scene(spot_c)) for spot_c in spots_c]
    pages[0].save(file, "TIFF", save_all=True, append_images=pages[1:])
    return file.getvalue()


class ThermalCamera(Camera):
    """Its `fault` is None, "away", "frozen" or "rubbish". Each fetch takes a tenth of a second, if `is_slow`."""

    def __init__(self, clock):
        self.spot_c, self.fault, self.is_slow, self.fetches = 23.0, None, False, 0
        self._clock, self._last = clock, thermal_file(23.0)

    def fetch(self, *, preset=None, patience_s=0.0):
        self.fetches += 1
        self._clock.advance(0.1 * self.is_slow)
        if self.fault == "away":
            raise CameraError("no answer", Fault.UNREACHABLE)
        self._last = self._last if self.fault else thermal_file(self.spot_c)
        return Shot.of_file(b"rubbish" if self.fault == "rubbish" else self._last, self._clock.monotonic(), "camera")


class SimulatedSite:
    """Each point has a camera of its own name: a `ThermalCamera`, unless `cameras` gives it a folder or "posted"."""

    def __init__(self, folder, points, cameras=None, **tables):
        self.folder, self.clock, self.events, self.site = folder, SimulatedClock(), [], None
        self.cameras = {name: ThermalCamera(self.clock) for name in points}
        self.hung = set()  # cameras whose watchers take no step
        sections = {name: {"url": f"http://127.0.0.1:9/{name}"} | (cameras or {}).get(name, {}) for name in points}
        job = {"kind": "thermal", "zones": {"joint": [0.35, 0.3, 0.65, 0.7]}}
        points = {name: {"camera": name} | ({} if "model" in own else job) | own for name, own in points.items()}
        for name, section in sections.items():
            if section["url"] == name:
                (folder / name).mkdir(parents=True)
        write_site(folder, cameras=sections, points=points, **{"storage": {"min_free": 0}} | tables)

    def __enter__(self):
        with ExitStack() as stack:
            self.site = Site(self.folder, lambda link: _Crew(link, self._open), self.clock)
            self.site.events.subscribe(self.events.append)
            stack.enter_context(self.site)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def restart(self, after_s=0.0, clock_set_by_s=0.0):
        self.__exit__()
        self.clock.advance(after_s)
        self.clock.set_by(clock_set_by_s)
        self.__enter__()

    def run(self, seconds, every_s=1.0):
        for _ in range(round(seconds / every_s)):
            self.clock.advance(every_s)
            self.step()

    def step(self, only=None):
        """Whether anything came of it."""
        before = len(self.events)
        for name, watcher in self.site.crew.watchers.items():
            if name not in self.hung and only in (None, name):
                watcher.step()
        self.site.recorder.catch_up()
        return len(self.events) > before

    def put(self, camera, name, data, age_s=0.0):
        """Write a file into a camera's folder, with a time by the simulated clock."""
        (path := self.folder / camera / name).write_bytes(data)
        for each, when in ((path, self.clock.now() - age_s), (path.parent, self.clock.now())):
            os.utime(each, (when, when))

    def post(self, camera, data):
        with ThreadPoolExecutor(1) as poster:
            coming = poster.submit(self.site.points.post, camera, data)
            while not wait([coming], 0.005).done:
                self.step()
        return coming.result()[0].result

    def answer(self, coming):
        """The first result of a trigger."""
        for _ in range(400):
            if coming.done():
                break
            self.run(0.25, 0.25)
        return coming.result(0)[0].result

    def results(self, point):
        return [each.result for each in self.events if isinstance(each, Record) and each.point == point]

    def calls(self, cause="inspection"):
        steps = (each for each in self.events if isinstance(each, AlarmEvent))
        return [each.alarm for each in steps if each.calls and each.alarm.cause == cause]

    def alarms(self, cause="inspection"):
        return [alarm for alarm in self.site.alarms.open() if alarm.cause == cause]

    def _open(self, settings, folder, receipts):
        if settings.scheme == "folder":
            return FolderCamera(folder / settings.url, settings.written_after, receipts, self.clock)
        return self.cameras[settings.url.rpartition("/")[2]]


class _Crew(LocalCrew):
    def __init__(self, link, opener):
        super().__init__(link)
        self.watchers, self._opener = self._watchers, opener

    def start(self, plan):
        self.stop(plan.name)
        self.watchers[plan.name] = CameraWatcher(plan.name, self._link, self._pool, self._opener)

    def close(self):
        self._pool.close()
