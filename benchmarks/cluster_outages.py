"""Workers killed and cut off, and the head and the database restarted, under a site with standing alarms."""

import os
import shutil
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import heading, row
from benchmarks.plant import HOME, LIMIT_BAR, simulated_plant
from tests.cluster.works import WORKERS, Works
from tests.served import eventually

GAUGES = 12


def measure(folder: Path, _: float) -> None:
    """Before each outage an alarm is raised and acknowledged. During it another needle passes its limit, and stays."""
    with simulated_plant(folder, scale=0) as plant:
        usual, high = plant.pictures["gauge"], plant.pictures["gauge-high"]
    columns = ("Outage", "Cameras hit", "Unknown after", "Inspected again after", "Alarms", "Lost", "Doubled")
    heading(f"{GAUGES} gauges every 2 s, on a head and two workers; load {os.getloadavg()[0]:.0f}", *columns)
    with Works() as works:
        shutil.copy(HOME / "gauge.rmodel", works.folder)
        point = {"model": "gauge.rmodel", "every": "2s", "alarm": {"above": LIMIT_BAR}}
        calm = {f"gauge-{n}": works.add(f"gauge-{n}", usual, point) for n in range(GAUGES)}
        site, acknowledged = works.serve(), set()

        def push_one(among: list[str]) -> str:
            calm.pop(name := next(name for name in among if name in calm)).pictures = high
            return name

        def alarms(name: str | None = None) -> list[dict[str, str]]:
            time.sleep(0.2)
            return [each for each in site.alarms(cause="inspection") if name in (None, each["point"])]

        for outage in ("A worker cut off, and later restored", "A worker killed", "The head", "The database"):
            worker = works.cluster.machines[max(WORKERS, key=lambda name: len(works.cameras_on(name)))]
            hit = works.cameras_on(worker.name) if "worker" in outage else list(works.points)
            [alarm] = eventually(lambda name=push_one(hit): alarms(name))  # noqa: B008
            acknowledged.add(site.post(f"/alarms/{alarm['id']}/acknowledge")["id"])
            began, unknown = time.time(), "they go on"
            if outage == "The database":
                works.postgres.crash()
                pushed = push_one(hit)
                time.sleep(5)
                began = time.time()
                works.postgres.start()
            else:
                {"The head": works.cluster.kill_head, "A worker killed": worker.kill}.get(outage, worker.cut_off)()
                pushed, unknown = push_one(hit), f"{works.await_unknown(hit) - began:.0f} s"
                if outage == "The head":
                    began = time.time()
                    works.cluster.start_head()
            works.await_results(hit, time.time())
            back_s = time.time() - began
            if "worker" in outage:
                worker.restore() if "cut off" in outage else worker.switch_on()
                works.await_machine(worker.name)
            eventually(lambda name=pushed: alarms(name))
            works.await_results(works.points, time.time())
            standing = [each for each in alarms() if each["active"]]
            seen = {each["id"] for each in standing if each["state"] == "acknowledged"}
            lost = len(works.points.keys() - calm.keys() - {e["point"] for e in standing}) + len(acknowledged - seen)
            doubled = sum(count - 1 for count in Counter(each["point"] for each in alarms()).values())
            name = outage if "worker" in outage else f"{outage} killed, and started again"
            row(name, len(hit), unknown, f"{back_s:.0f} s", len(standing), lost, doubled)
