"""Stands in for the relay, Ray and the workers: every station's cameras give recorded rounds, on time."""

import heapq
import pickle
import random
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from roundsman.cluster.driver import Node
from roundsman.cluster.station import Station
from roundsman.site import pipes
from roundsman.site.point import KEEP_EVERY_S
from roundsman.site.rounds import Orders, of_point

EVERY_S = 2.0
due: list[tuple[float, str, int, Station]] = []
epochs: dict[str, int] = {}


class Replaying(Station):
    def follow(self, all_orders: Sequence[Orders], *_: Any) -> dict[str, str]:
        for orders in all_orders:
            epochs[orders.plan.name] = orders.epoch
            heapq.heappush(due, (time.time() + random.uniform(0, EVERY_S), orders.plan.name, orders.epoch, self))
        return {}


def replay(recorded: dict[str, Any]) -> None:
    while True:
        time.sleep(0.02)
        while due and due[0][0] <= time.time():
            at, name, epoch, station = heapq.heappop(due)
            if epochs[name] != epoch:
                continue
            missed = (time.time() - at) // EVERY_S  # like a watcher, it does not make up for them
            heapq.heappush(due, (at + (missed + 1) * EVERY_S, name, epoch, station))
            rounds, picture = recorded[name.partition("-")[0]]
            [report] = (round_ := random.choice(rounds)).reports
            kept = bytes(bytearray(picture)) if random.random() < EVERY_S / KEEP_EVERY_S else None
            # A copy, or a delivery would hold each recorded result once only.
            record = replace(pickle.loads(pickle.dumps(report.record)), point=name, time=time.time())
            reports = (replace(report, point=name, record=record, picture=kept),)
            memory = {(of_point(name), part): value for (_, part), value in round_.memory.items()}
            station.send(replace(round_, camera=name, epoch=epoch, reports=reports, memory=memory))


def main(recording: Path) -> None:
    answers, sending, stations, threads = pipes.way_back(), threading.Lock(), {}, ThreadPoolExecutor(1000)

    def answer(number: int, outcome: object) -> None:
        with sending:
            pipes.send(answers, (number, outcome))

    threading.Thread(target=replay, args=[pickle.loads(recording.read_bytes())], daemon=True).start()
    answer(0, None)
    for name, number, *arguments in pipes.received(sys.stdin.buffer):
        if name == "hire":
            stations[arguments[0]] = Replaying("replay")
        elif name == "nodes":
            answer(number, [Node("replay", "replay", "", True, 1, {}, False)])
        elif name == "call":
            threads.submit(lambda n, station, _, call: answer(n, stations[station].answer(call)), number, *arguments)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
