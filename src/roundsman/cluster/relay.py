"""The driver's own process: it passes calls from standard input on to Ray, and their answers back."""

import os
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from queue import SimpleQueue
from typing import IO, Any

from roundsman.cluster.driver import Needs, Node, StationGoneError
from roundsman.cluster.session import connected, last_line
from roundsman.errors import BusyError, RoundsmanError
from roundsman.site import pipes

# Of a core. It keeps stations off a head that offers none; a whole one would leave cameras unwatched, where they
# could be watched late, once a machine is lost.
RESERVED_CPU = 0.05


class Relay:
    def __init__(self, answers: IO[bytes]) -> None:
        self._answers, self._actors = answers, dict[int, Any]()
        self._done: SimpleQueue[tuple[int, Future[Any]]] = SimpleQueue()
        self._asking = ThreadPoolExecutor(1)
        threading.Thread(target=self._answer, daemon=True).start()

    def hire(self, _: int, station: int, needs: Needs) -> None:
        import ray

        from roundsman.cluster.actor import hire

        placement: dict[str, Any] = {"num_cpus": RESERVED_CPU, "label_selector": dict(needs.labels) or None}
        if needs.at_site:
            placement = {"num_cpus": 0, "resources": {f"node:{ray.util.get_node_ip_address()}": 0.001}}
        self._actors[station] = hire(version("roundsman"), **placement)

    def dismiss(self, _: int, station: int) -> None:
        import ray

        if (actor := self._actors.pop(station, None)) is not None:
            self._asking.submit(ray.kill, actor)

    def call(self, number: int, station: int, lane: str, call: bytes) -> None:
        if station in self._actors:
            self._when_done(number, getattr(self._actors[station], lane).remote(call).future())

    def nodes(self, number: int) -> None:
        self._when_done(number, self._asking.submit(_nodes))

    def _when_done(self, number: int, future: Future[Any]) -> None:
        future.add_done_callback(lambda _: self._done.put((number, future)))  # on Ray's thread, which must not wait

    def _answer(self) -> None:
        with suppress(OSError):
            while True:
                number, future = self._done.get()
                error = future.exception()
                pipes.send(self._answers, (number, _explained(error) if error else future.result()))


def _nodes() -> list[Node]:
    import ray

    here = ray.util.get_node_ip_address()
    return [
        Node(
            *(node["NodeID"], node["NodeManagerHostname"], node["NodeManagerAddress"], node["Alive"]),
            cores=node["Resources"].get("CPU", 0.0),
            labels={key: value for key, value in node["Labels"].items() if not key.startswith("ray.io/")},
            at_site=node["NodeManagerAddress"] == here,
        )
        for node in ray.nodes()
    ]


def _explained(error: BaseException) -> RoundsmanError:
    from ray import exceptions

    if isinstance(error, exceptions.ActorDiedError | exceptions.ActorUnschedulableError):
        started = not getattr(error, "actor_init_failed", False)
        return StationGoneError("its machine is lost" if started else f"its watcher cannot start: {last_line(error)}")
    if isinstance(error, exceptions.RayTaskError):
        return RoundsmanError(f"a fault in Roundsman itself, on another machine: {last_line(error)}")
    return BusyError("its machine is lost")


def main(address: str) -> None:
    """Ends when the site does, however that ends, and Ray then ends the stations."""
    answers = pipes.way_back()
    try:
        with connected(address):
            pipes.send(answers, (0, None))
            relay = Relay(answers)
            for name, *arguments in pipes.received(sys.stdin.buffer):
                getattr(relay, name)(*arguments)
    except RoundsmanError as error:
        pipes.send(answers, (0, error))


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)  # a thread may still be waiting for a head that has gone
