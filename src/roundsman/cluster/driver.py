"""The site's way to Ray, through a `relay` in a process apart."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from queue import SimpleQueue
from typing import Any, Literal

from roundsman.cluster import apart
from roundsman.errors import BusyError, RoundsmanError
from roundsman.site import pipes

Lane = Literal["in_order", "slow", "rounds"]


class StationGoneError(BusyError):
    """Ray will not start this station again."""


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    address: str
    alive: bool
    cores: float
    labels: Mapping[str, str]
    at_site: bool


@dataclass(frozen=True)
class Needs:
    """What cameras ask of the machine that watches them."""

    labels: tuple[tuple[str, str], ...] = ()
    at_site: bool = False

    def suits(self, node: Node) -> bool:
        offers = node.at_site if self.at_site else node.cores > 0 and set(self.labels) <= node.labels.items()
        return node.alive and offers


class Driver:
    """One connection to Ray. No method waits but `close`. Once it has ended, every call fails."""

    def __init__(self, address: str, relay: str = "roundsman.cluster.relay") -> None:
        self.ready: Future[None] = Future()
        self._waiting: dict[int, Future[Any]] = {0: self.ready}
        self._numbers, self._ended = count(1), False
        self._requests: SimpleQueue[tuple[Any, ...] | None] = SimpleQueue()
        self._process = apart.start(relay, address)
        for work in (self._write, self._read):
            threading.Thread(target=work, name="roundsman-driver", daemon=True).start()

    def hire(self, needs: Needs) -> int:
        self._requests.put(("hire", 0, station := next(self._numbers), needs))
        return station

    def dismiss(self, station: int) -> None:
        self._requests.put(("dismiss", 0, station))

    def call(self, station: int, lane: Lane, call: Callable[[Any], Any]) -> Future[Any]:
        """Run `call` on the station. Settle or cancel the future to give up on it."""
        return self._ask("call", station, lane, pickle.dumps(call))

    def nodes(self) -> Future[list[Node]]:
        return self._ask("nodes")

    def close(self, patience_s: float = apart.LAST_WORDS_S) -> None:
        self._requests.put(None)
        apart.end(self._process, patience_s)

    def _ask(self, name: str, *arguments: object) -> Future[Any]:
        number = next(self._numbers)
        self._waiting[number] = answer = Future[Any]()
        answer.add_done_callback(lambda _: self._waiting.pop(number, None))
        self._requests.put((name, number, *arguments))
        if self._ended:
            settle(answer, BusyError(_LOST))
        return answer

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as requests:
            for request in iter(self._requests.get, None):
                pipes.send(requests, request)

    def _read(self) -> None:
        assert self._process.stdout
        try:
            with self._process.stdout as answers:
                for number, answer in pipes.received(answers):
                    if future := self._waiting.get(number):
                        settle(future, pickle.loads(answer) if isinstance(answer, bytes) else answer)
        finally:
            self._ended = True
            for future in list(self._waiting.values()):
                settle(future, BusyError(_LOST))


def settle(future: Future[Any], outcome: object) -> None:
    """The first outcome stands."""
    with suppress(InvalidStateError):
        future.set_exception(outcome) if isinstance(outcome, RoundsmanError) else future.set_result(outcome)


_LOST = "the connection to Ray is lost"
