"""Kills a site at random moments, while alarms come and go and are answered."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2 as httpx

from roundsman.demo.cameras import CameraServer
from tests.served import Served, eventually, login, write_site

POINTS = 4


@dataclass(frozen=True)
class Kills:
    alarms: int
    acknowledgements: int
    lost: int
    doubled: int


def kill_repeatedly(folder: Path, cameras: CameraServer, model: str, views: list[list[bytes]], kills: int) -> Kills:
    """`views` are a gauge's pictures below its limit of 6, and above it."""
    rng = random.Random(0)
    pumps = {f"p{n}": cameras.add(f"killed-{n}", views[1]) for n in range(POINTS)}
    points = {name: {"camera": name, "model": model, "every": "50ms", "alarm": {"above": 6}} for name in pumps}
    site = Served(write_site(folder, cameras={name: login(pump) for name, pump in pumps.items()}, points=points))
    shown: dict[int, tuple[str, str]] = {}
    acknowledged: dict[int, str] = {}

    def operate() -> None:
        rng.choice(list(pumps.values())).pictures = rng.choice(views)
        alarms = site.alarms(limit=20)
        if waiting := [alarm for alarm in alarms if not alarm["acknowledged_at"]]:
            alarms.append(site.post(f"/alarms/{waiting[-1]['id']}/acknowledge"))
        for alarm in alarms:
            shown.setdefault(alarm["id"], (alarm["point"], alarm["raised_at"]))
            if alarm["acknowledged_at"]:
                acknowledged[alarm["id"]] = alarm["acknowledged_at"]
        time.sleep(0.02)

    for _ in range(kills):
        site.__enter__()
        eventually(site.alarms)
        operate()
        threading.Timer(rng.uniform(0, 1.5), site.process.kill).start()
        with suppress(httpx.TransportError):
            while True:
                operate()
        site.kill()

    with site:
        stored, cursor = {}, {}
        while True:
            page = site.get("/alarms", cause="inspection", limit=1000, **cursor)
            stored |= {alarm["id"]: site.get(f"/alarms/{alarm['id']}") for alarm in page["items"]}
            if not (cursor := page["next"] and {"cursor": page["next"]}):
                break
    lost = sum(key not in stored or (stored[key]["point"], stored[key]["raised_at"]) != it for key, it in shown.items())
    lost += sum(_times(stored.get(key), "acknowledged").count(when) == 0 for key, when in acknowledged.items())
    return Kills(len(shown), len(acknowledged), lost, _doubled(list(stored.values())))


def _times(alarm: Any, action: str) -> list[str]:
    return [step["time"] for step in alarm["history"] if step["action"] == action] if alarm else []


def _doubled(alarms: list[Any]) -> int:
    """Steps that an alarm took twice running, and alarms of one point that were open at once."""
    doubled, closed_at = 0, {}
    for alarm in sorted(alarms, key=lambda alarm: alarm["id"]):
        counts = Counter(step["action"] for step in alarm["history"])
        doubled += counts["raised"] - counts["cleared"] != alarm["active"] or counts["acknowledged"] > 1
        doubled += closed_at.get(alarm["point"], "") > alarm["raised_at"]
        closed_at[alarm["point"]] = alarm["closed_at"] or "never"
    return doubled
