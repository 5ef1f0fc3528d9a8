"""Several cameras' watchers in one process, on whatever machine. It knows nothing of Ray, and never calls the site."""

from __future__ import annotations

import hashlib
import logging
import pickle
import secrets
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from roundsman.clock import SYSTEM_CLOCK
from roundsman.errors import OWN_FAULT, BusyError, RoundsmanError
from roundsman.inspections import load
from roundsman.inspections.model import Model
from roundsman.site.machines import Load, LoadMeter
from roundsman.site.pool import Pool
from roundsman.site.rounds import SET_UP_ANEW, Answer, Orders, Round
from roundsman.site.watcher import CameraWatcher

log = logging.getLogger(__name__)

GATHER_S = 0.5  # routine rounds travel this often; an alarm or a trigger's answer at once
UNCOLLECTED_S = 15.0  # after this long the site has gone, or has given these cameras to another station
MOST_WAITING_ROUNDS, MOST_IN_A_DELIVERY, MOST_LOG_LINES = 2000, 1000, 100
TRUST_KEYS = ("ca_file", "certificate_file")


@dataclass(frozen=True)
class Delivery:
    """Rounds are numbered, and come again until a later call says that they have arrived."""

    process: str  # differs after a restart
    shift: int  # goes up when the station has stopped its watchers by itself
    first: int
    rounds: tuple[Round, ...]
    more: bool
    node: str
    load: Load
    time: float
    monotonic_s: float  # that machine's own
    log: tuple[tuple[int, str], ...]


class Station:
    """It is its watchers' `Link`."""

    clock = SYSTEM_CLOCK

    def __init__(self, node: str, uncollected_s: float = UNCOLLECTED_S) -> None:
        self._node, self._process, self._shift = node, secrets.token_hex(8), 0
        self._pool, self._meter, self.lines = Pool(), LoadMeter(), _Lines()
        self._scratch = tempfile.TemporaryDirectory(prefix="roundsman-")
        self._orders: dict[str, Orders] = {}
        self._watchers: dict[str, CameraWatcher] = {}
        self._models: dict[str, Model] = {}
        self._rounds: deque[Round] = deque()
        self._first, self._changing, self._room = 0, threading.RLock(), threading.Condition()
        self._urgent, self._collected = threading.Event(), threading.Event()
        threading.Thread(target=self._mind_the_site, args=[uncollected_s], daemon=True).start()

    def answer(self, call: bytes) -> bytes:
        try:
            answer = pickle.loads(call)(self)
        except RoundsmanError as error:  # not every kind can be unpickled
            answer = (BusyError if isinstance(error, BusyError) else RoundsmanError)(str(error))
        return pickle.dumps(answer)

    def collect(self, process: str | None, arrived: int) -> Delivery:
        """Waits a moment for rounds. Those of `process` that are numbered below `arrived` are given up."""
        self._collected.set()
        if process == self._process:
            with self._room:
                while self._first < arrived:
                    self._rounds.popleft()
                    self._first += 1
                self._room.notify_all()
            self._urgent.wait(0 if len(self._rounds) >= MOST_IN_A_DELIVERY else GATHER_S)
        self._urgent.clear()
        with self._room:
            first, rounds = self._first, tuple(islice(self._rounds, MOST_IN_A_DELIVERY))
        here = (self._node, self._meter.read(), self.clock.now(), self.clock.monotonic(), self.lines.taken())
        return Delivery(self._process, self._shift, first, rounds, len(rounds) == MOST_IN_A_DELIVERY, *here)

    def follow(
        self,
        all_orders: Sequence[Orders],
        dropped: Iterable[str],
        models: Mapping[str, bytes],
        needed: frozenset[str],
        trusted: Mapping[str, bytes],
    ) -> dict[str, str]:
        """Takes models by version, and certificates by camera. Returns why any camera could not be started."""
        failed, unusable = {}, {}
        self._models = {version: model for version, model in self._models.items() if version in needed}
        for version, data in models.items():
            try:
                self._models[version] = self._loaded(data)
            except RoundsmanError as error:
                unusable[version] = str(error)
        with self._changing:
            for name in dropped:
                self._dismiss(name)
            for orders in all_orders:
                name = orders.plan.name
                self._dismiss(name)
                try:
                    for version in orders.plan.versions - self._models.keys():
                        raise RoundsmanError(unusable.get(version, "its model has not reached its machine"))
                    self._orders[name] = self._trusting(orders, trusted[name]) if name in trusted else orders
                    self._watchers[name] = CameraWatcher(name, self, self._pool).start()
                except RoundsmanError as error:
                    failed[name] = str(error)
                except Exception:
                    log.exception("%s: %s", name, OWN_FAULT)
                    failed[name] = OWN_FAULT
        return failed

    def stop(self, *cameras: str) -> None:
        with self._changing:
            for camera in cameras:
                self._dismiss(camera)
        self._urgent.set()  # so that any new orders come at once

    def ask(self, camera: str, call: Callable[[CameraWatcher], Answer], until: float) -> Answer:
        """`until` is on this machine's monotonic clock."""
        if self.clock.monotonic() > until:
            raise BusyError(f"{camera}: the call reached its machine too late")
        if (watcher := self._watchers.get(camera)) is None:
            raise BusyError(f"{camera}: {SET_UP_ANEW}")
        return call(watcher)

    def check_in(self, camera: str) -> Orders:
        return self._orders.pop(camera)

    def model(self, version: str) -> Model:
        return self._models[version]

    def send(self, round_: Round) -> None:
        with self._room:
            self._room.wait_for(lambda: len(self._rounds) < MOST_WAITING_ROUNDS)
            self._rounds.append(round_)
        if round_.urgent:
            self._urgent.set()

    def _dismiss(self, camera: str) -> None:
        if watcher := self._watchers.pop(camera, None):
            watcher.stop()

    def _loaded(self, data: bytes) -> Model:
        path = Path(self._scratch.name, "model.rmodel")
        try:
            path.write_bytes(data)
            return load(path)
        except (RoundsmanError, OSError) as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise RoundsmanError(f"its model cannot be used on its machine: {cause}") from error
        finally:
            path.unlink(missing_ok=True)

    def _trusting(self, orders: Orders, certificate: bytes) -> Orders:
        path = Path(self._scratch.name, f"{hashlib.sha256(certificate).hexdigest()[:16]}.pem")
        if not path.exists():
            path.write_bytes(certificate)
        settings = orders.plan.settings
        paths = {key: str(path) for key in TRUST_KEYS if getattr(settings, key)}
        return replace(orders, plan=replace(orders.plan, settings=settings.model_copy(update=paths)))

    def _mind_the_site(self, uncollected_s: float) -> None:
        while True:
            self._collected.wait()
            while self._collected.wait(uncollected_s):
                self._collected.clear()
            with self._changing:
                self.stop(*self._watchers)
                self._shift += 1


class _Lines(logging.Handler):
    """What the watchers log, on its way to the site's log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._lines: deque[tuple[int, str]] = deque(maxlen=MOST_LOG_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append((record.levelno, self.format(record)))

    def taken(self) -> tuple[tuple[int, str], ...]:
        return tuple(self._lines.popleft() for _ in range(len(self._lines)))
