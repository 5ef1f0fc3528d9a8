"""A station as a Ray actor. All that passes is bytes, so that the driver need know nothing of it."""

import logging
from typing import Any

import ray

from roundsman.cluster.session import check_machine

SLOW_AT_ONCE = 8


class StationActor:
    """Each lane has its own threads, so that neither a picture nor the wait for rounds holds up a trigger."""

    def __init__(self, version: str) -> None:
        check_machine(version)
        from roundsman.cluster.station import Station

        self._station = Station(ray.get_runtime_context().get_node_id())
        logging.getLogger("roundsman").addHandler(self._station.lines)

    def in_order(self, call: bytes) -> bytes:
        return self._station.answer(call)

    @ray.method(concurrency_group="slow")  # type: ignore[untyped-decorator]
    def slow(self, call: bytes) -> bytes:
        return self._station.answer(call)

    @ray.method(concurrency_group="rounds")  # type: ignore[untyped-decorator]
    def rounds(self, call: bytes) -> bytes:
        return self._station.answer(call)


def hire(version: str, **placement: Any) -> Any:
    """Ray finds it a machine, and another whenever it loses that one."""
    lanes = {"slow": SLOW_AT_ONCE, "rounds": 1}
    actor = ray.remote(max_restarts=-1, concurrency_groups=lanes, enable_task_events=False)(StationActor)
    return actor.options(scheduling_strategy="SPREAD", **placement).remote(version)
