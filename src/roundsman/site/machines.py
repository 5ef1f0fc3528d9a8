"""The machines that watch a site's cameras, and how busy they are."""

import socket
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import psutil

from roundsman.records import PointStatus

CLOCKS = "clocks"  # the subject of the alarm for machines whose clocks are off
LOAD_SPAN_S = 2.0  # a shorter average says little


@dataclass(frozen=True)
class Load:
    """Shares of the whole machine that are in use, by any program."""

    cpu: float
    memory: float


@dataclass(frozen=True)
class Machine:
    name: str
    cores: float
    cameras: tuple[str, ...]
    load: Load | None  # known only where cameras are watched
    address: str | None = None  # None for a site that runs on one machine
    labels: Mapping[str, str] = field(default_factory=dict)
    lost: bool = False


@dataclass(frozen=True)
class Fleet:
    machines: tuple[Machine, ...]
    unwatched: Mapping[str, str] = field(default_factory=dict)  # the cameras that have no watcher now, and why
    problem: str | None = None  # with the cluster as a whole


class LoadMeter:
    def __init__(self) -> None:
        self._load: Load | None = None
        self._at, self._before = 0.0, (0.0, 0.0)

    def read(self) -> Load:
        """The processors' share is an average since it was last worked out, or at first since the machine started."""
        if self._load is None or time.monotonic() - self._at >= LOAD_SPAN_S:
            times = psutil.cpu_times()._asdict()
            total = sum(seconds for name, seconds in times.items() if not name.startswith("guest"))  # counted twice
            busy = total - times["idle"] - times.get("iowait", 0.0)
            share = (busy - self._before[0]) / max(total - self._before[1], 1e-9)
            self._at, self._before = time.monotonic(), (busy, total)
            self._load = Load(min(max(share, 0.0), 1.0), psutil.virtual_memory().percent / 100)
        return self._load


def this_machine(cameras: tuple[str, ...], load: Load) -> Machine:
    return Machine(socket.gethostname(), psutil.cpu_count() or 1, cameras, load)


def late_points(machine: Machine, statuses: Iterable[PointStatus]) -> list[PointStatus]:
    cameras = set(machine.cameras)
    return [status for status in statuses if status.late and status.camera in cameras]
