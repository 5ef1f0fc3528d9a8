"""What an output or a signal's source is, and what it needs of the site."""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar
from zoneinfo import ZoneInfo

from roundsman.errors import RoundsmanError
from roundsman.outputs.outlets import Outlet, Serving
from roundsman.outputs.signals import SignalSettings
from roundsman.records import Alarm, AlarmEvent, PointStatus, Record

Own = TypeVar("Own", bound=Outlet)

REVIEW_S = 1.0
CANCEL_AGAIN_S = 1.5
LOOK_AGAIN_S = 2.0  # at the outbox, which may have been unreadable when the news came


@dataclass(frozen=True)
class Letter:
    """One event in one output's outbox."""

    sequence: int | None  # None for word that the database itself is away
    time: float
    body: dict[str, Any]

    @property
    def is_alarm(self) -> bool:
        return "alarm" in self.body


class General(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def url(self) -> str | None: ...
    @property
    def language(self) -> str: ...
    @property
    def zone(self) -> ZoneInfo: ...


class Host(Protocol):
    """The site, as one output sees it. What is marked slow may wait for the disk or for another machine."""

    @property
    def general(self) -> General: ...
    @property
    def folder(self) -> Path: ...
    @property
    def data(self) -> Path: ...

    def statuses(self) -> list[PointStatus]: ...
    def status(self, point: str) -> PointStatus | None: ...
    def area_of(self, point: str) -> str | None: ...
    def open_alarms(self) -> list[Alarm]: ...
    def start_trigger(self, point: str, part_type: str | None, serial: str | None) -> Future[list[Record]]: ...
    def set_signal(self, name: str, value: float) -> None: ...

    def signals_written_to(self, output: str) -> dict[str, SignalSettings]: ...

    def pulse(self) -> float | None:
        """A number that changes several times a second while the site inspects and records; None while it stalls."""

    def set_workpiece(self, point: str, part_type: str | None, serial: str | None, who: str) -> None:
        """Slow."""

    def acknowledge(self, alarm_id: int, who: str, note: str | None) -> Alarm:
        """Slow."""

    def picture(self, alarm_id: int) -> bytes | None:
        """An alarm's evidence, as a JPEG. Slow."""

    def waiting(self, output: str, most: int) -> list[Letter]:
        """The oldest alarm events in an outbox, or its oldest results if there are none. Slow."""

    def delivered(self, output: str, letter: Letter) -> None:
        """With all of its sort that came before it."""


@dataclass
class Health:
    problem: str | None = None
    since: float = 0.0  # of the problem, on the monotonic clock
    proven: bool = False  # whether it has worked since it started, or last failed
    last_sent: float | None = None

    def well(self) -> None:
        self.problem, self.proven = None, True

    def sent(self) -> None:
        self.last_sent = time.time()
        self.well()

    def ill(self, problem: str) -> None:
        self.since = self.since if self.problem else time.monotonic()
        self.problem, self.proven = problem, False


class NotNowError(RoundsmanError):
    """The other side has said how long it wants to be left alone."""

    def __init__(self, problem: str, wait_s: float) -> None:
        super().__init__(problem)
        self.wait_s = wait_s


class Heartbeat:
    """A count that only the site's own work can move on."""

    EVERY_S = 0.5

    def __init__(self, host: Host) -> None:
        self._host, self._pulse, self._due = host, host.pulse(), 0.0
        self.count, self.healthy = 0, False

    def beat(self) -> None:
        if (now := time.monotonic()) >= self._due:
            before, self._pulse, self._due = self._pulse, self._host.pulse(), now + 0.9 * self.EVERY_S
            self.healthy = self._pulse is not None
            self.count += self.healthy and self._pulse != before


class Service(ABC):
    """It has a thread and an event loop to itself, so that it can hold up nothing else."""

    def __init__(self, name: str, host: Host) -> None:
        self.name, self.host, self.health = name, host, Health()

    @abstractmethod
    async def run(self) -> None:
        """Until it is cancelled. After a RoundsmanError it is called again, at growing intervals."""

    def hear(self, event: Record | AlarmEvent) -> None:  # noqa: B027
        """Called on its loop, with each event that its settings cover."""

    def replanned(self) -> None:  # noqa: B027
        """Called on its loop, when the site's points may have changed."""


class Output(Service, Generic[Own]):
    def __init__(self, name: str, settings: Own, host: Host) -> None:
        super().__init__(name, host)
        self.settings, self.own_folder = settings, host.data / "outputs" / name
        self.news = asyncio.Event()

    @abstractmethod
    async def test(self, who: str) -> str:
        """Try it, and say what happened. This runs on a loop of its own."""

    def hear(self, event: Record | AlarmEvent) -> None:
        self.news.set()

    def statuses(self) -> list[PointStatus]:
        return [status for status in self.host.statuses() if self.settings.covers(status.name, status.area)]

    def status(self, point: str) -> PointStatus | None:
        status = self.host.status(point)
        return status if status and self.settings.covers(point, status.area) else None

    def hears(self, alarm: Alarm) -> bool:
        return self.settings.hears(alarm, self.host.area_of)

    def standing(self, status: PointStatus) -> list[Alarm]:
        """A point's alarms that stand now, and that this output may show."""
        return [each for each in status.alarms if status.name in each.standing and not each.quiet and self.hears(each)]

    async def letters(self, most: int) -> list[Letter]:
        """Waits until there are some."""
        while True:
            self.news.clear()
            if found := await asyncio.to_thread(self.host.waiting, self.name, most):
                return found
            await wait_for(self.news, LOOK_AGAIN_S)

    def sent(self, letters: Sequence[Letter]) -> None:
        self.passed(letters)
        self.health.sent()

    def passed(self, letters: Sequence[Letter]) -> None:
        for letter in letters:
            self.host.delivered(self.name, letter)

    async def started(self, within_s: float) -> None:
        """For a server's test: raises unless it is listening, or soon is."""
        deadline = time.monotonic() + within_s
        while not self.health.proven:
            if self.health.problem or time.monotonic() > deadline:
                raise RoundsmanError(self.health.problem or "it is still starting")
            await asyncio.sleep(0.05)


class Touched:
    """Which points to look at again: each that has news, and all now and then, as growing stale makes no news."""

    def __init__(self, output: Output[Any]) -> None:
        self._output, self._news, self._points, self._review_at = output, asyncio.Event(), set[str](), 0.0

    def hear(self, event: Record | AlarmEvent) -> None:
        self._points.update([event.point] if isinstance(event, Record) else event.alarm.subjects)
        self._news.set()

    async def next(self) -> tuple[list[PointStatus], bool]:
        """With whether these are all."""
        await wait_for(self._news, self._review_at - time.monotonic())
        self._news.clear()
        points, self._points = self._points, set()
        if time.monotonic() < self._review_at:
            return list(filter(None, map(self._output.status, points))), False
        self._review_at = time.monotonic() + REVIEW_S
        return self._output.statuses(), True


async def wait_for(event: asyncio.Event, longest_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(longest_s):
            await event.wait()


async def together(*work: Coroutine[Any, Any, object]) -> None:
    """Begin each in order, and wait for all. The first to fail ends the others, and its error is raised."""
    tasks = list(map(asyncio.create_task, work))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()
    finally:
        while left := [task for task in tasks if task.cancel()]:  # a library's `wait_for` may swallow a cancellation
            await asyncio.wait(left, timeout=CANCEL_AGAIN_S)


def cause_of(error: BaseException, otherwise: str | None = None) -> str:
    """A network error in a few words, from the innermost error that says something."""
    chain: list[BaseException] = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner.exceptions[0] if isinstance(inner, ExceptionGroup) else inner)
    for each in reversed(chain):
        if isinstance(each, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({each.verify_message.rstrip('.')}); ca_file names whom to trust"
        if isinstance(each, ssl.SSLError) and each.reason:
            return f"TLS failed: {each.reason.lower().replace('_', ' ')}"
        if isinstance(each, socket.gaierror):
            return "its name is not known"
        if isinstance(each, TimeoutError):
            return "no answer came in time"
        if isinstance(each, OSError) and each.errno and not isinstance(each, ssl.SSLError):
            return os.strerror(each.errno).lower()
    return otherwise or str(error) or "the connection was lost"


def check_port(settings: Serving) -> None:
    """Raise, with the reason, unless a server could listen there now."""
    try:
        family, *_, address = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address[:2], family=family).close()
    except (OSError, UnicodeError) as error:
        raise RoundsmanError(f"cannot listen on {settings.host}, port {settings.port}: {cause_of(error)}") from error
