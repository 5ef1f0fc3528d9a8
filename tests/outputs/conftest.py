import shutil
from contextlib import ExitStack

import numpy as np
import pytest

from roundsman.site.site import Site
from tests.outputs.counterparts import MOSQUITTO, Broker, Mbpoll, Receiver, free_port
from tests.served import eventually, login, write_site

ZONES = {"a": [0.1, 0.2, 0.4, 0.8], "b": [0.6, 0.2, 0.9, 0.8]}


class Plant:
    """A site whose point `clamp` takes the temperatures of two zones, and alarms above 70 °C."""

    def __init__(self, folder, cameras, stack):
        self.folder, self._stack, self.celsius, self._noise = folder, stack, (30.0, 40.0), np.random.default_rng(0)
        self.camera = cameras.add("mast", self._matrix, auth="basic")
        self.tables = {
            "site": {"name": "Test works", "timezone": "Asia/Shanghai", "url": "https://console.test/"},
            "storage": {"min_free": 0},
            "cameras": {"mast": login(self.camera, alarm_after="1h")},
            "points": {"clamp": self.point()},
        }

    def _matrix(self):
        matrix = 20 + self._noise.normal(0, 0.01, (48, 64))
        matrix[18:30, 10:22], matrix[18:30, 42:54] = self.celsius
        return matrix.astype(np.float32)

    @staticmethod
    def point(**others):
        point = {"camera": "mast", "kind": "thermal", "zones": ZONES, "location": "Yard, mast 12", "every": "50ms"}
        point |= {"alarm": {"above": 70, "priority": "high"}} | others
        return {key: value for key, value in point.items() if value is not None}

    def write(self, **tables):
        self.tables |= tables
        return write_site(self.folder, **self.tables)

    def start(self, **tables):
        self.site = self._stack.enter_context(Site(self.write(**tables)))
        return self.site

    def stop(self):
        self._stack.close()

    def change(self, **tables):
        self.tables |= tables
        self.site.edit(lambda document: document.update(tables), "test", "changed")

    def state(self, name):
        return next(state for state in self.site.outputs.states() if state.name == name)

    def problem(self, name, words):
        return eventually(lambda: words in (problem := self.state(name).problem or "") and problem)

    def alarm(self, subject="clamp", active=True):
        """Waits for it."""
        found = lambda: [a for a in self.site.alarms.open() if subject in a.subjects and a.active == active]  # noqa: E731
        return eventually(found)[0]

    def heat(self, subject="clamp"):
        self.celsius = 30.0, 90.0
        return self.alarm(subject)

    def cool(self, subject="clamp"):
        self.celsius = 30.0, 40.0
        eventually(lambda: not any(subject in alarm.standing for alarm in self.site.alarms.open()))


@pytest.fixture
def plant(tmp_path, cameras):
    with ExitStack() as stack:
        yield Plant(tmp_path / "site", cameras, stack)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def broker(tmp_path):
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    with Broker(tmp_path / "broker") as broker:
        yield broker


@pytest.fixture
def master():
    if not shutil.which("mbpoll"):
        pytest.skip("needs mbpoll")
    return Mbpoll(free_port())
