"""How soon an alarm reaches a broker and a webhook, a PLC's triggers, and delivery through outages and kills."""

import argparse
import io
import itertools
import json
import logging
import struct
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx2 as httpx
import numpy as np
from PIL import Image
from pymodbus.client import ModbusTcpClient

import roundsman
from benchmarks.harness import heading, row
from roundsman.demo.cameras import CameraServer
from roundsman.frames.pictures import to_jpeg
from roundsman.records import iso
from roundsman.scenes.steel import render_steel, write_steel
from roundsman.site.plans import version_of
from roundsman.site.store import Store
from roundsman.site.store.alarms import read_journal
from roundsman.site.store.results import Search, every_result
from tests.outputs.counterparts import Arrival, Broker, Receiver, free_port, is_listening
from tests.served import Served, eventually, login, write_site

ALARMS, TRIGGERS, EVENTS = 200, 1000, 10_000
POLL_S = 0.001  # of the simulated PLC
LABELS = ("good", "scratches", "patches")
PART_TYPES = {"door": 7, "liner": 12, "hood": 40}  # each passes another of the labels, and fails the rest
UNTAUGHT = 99
NO_FLOOR = {"min_free": 0}


def percentiles(seconds: Any) -> list[str]:
    return [f"{1000 * each:.1f} ms" for each in np.percentile(seconds, (50, 95, 100))]


def matrix(celsius: float, shape: tuple[int, int]) -> Any:
    temperatures = np.random.default_rng().normal(20, 0.05, shape).astype(np.float32)
    temperatures[shape[0] // 3 : shape[0] // 2, shape[1] // 3 : shape[1] // 2] += celsius - 20
    return temperatures


def clamp(camera: str) -> dict[str, Any]:
    return {"camera": camera, "kind": "thermal", "zones": {"clamp": [0.2, 0.2, 0.7, 0.7]}, "alarm": {"above": 70}}


def reporting(broker: Broker, receiver: Receiver) -> dict[str, Any]:
    outputs = {"home": {"kind": "mqtt", "url": broker.url}, "hook": {"kind": "webhook", "url": receiver.url}}
    return {name: section | {"retry_every": "1s"} for name, section in outputs.items()}


def alarm_delays(folder: Path) -> None:
    with CameraServer() as cameras, Broker(folder / "broker") as broker, Receiver() as receiver:
        camera, subscriber = cameras.add("mast", [matrix(30, (288, 384))]), broker.listen("+/+/alarms")
        tables = {"cameras": {"mast": login(camera)}, "points": {"clamp": clamp("mast")}, "storage": NO_FLOOR}
        with Served(write_site(folder / "site", outputs=reporting(broker, receiver), **tables)) as site:
            site.post("/outputs/home/test")
            asked = []
            for number in range(2 * ALARMS):
                camera.pictures = [matrix(30 if number % 2 else 90, (288, 384))]
                asked.append(time.time())
                site.post("/points/clamp/trigger")
                eventually(lambda: len(subscriber.heard) == len(receiver.heard) == len(asked))
    heading(f"{ALARMS} alarms from a 384 x 288 thermal camera", "Delay", "Median", "p95", "Worst")
    for name, heard in (("a subscriber of the broker", subscriber.heard), ("the webhook", receiver.heard)):
        raised = heard[::2]
        assert {each.json["action"] for each in raised} == {"raised"}
        delays = [each.time - datetime.fromisoformat(each.json["time"]).timestamp() for each in raised]
        row(f"Raised, to {name} (target p95 100 ms)", *percentiles(delays))
        row(f"Frame asked for, to {name}", *percentiles(np.array([each.time for each in raised]) - asked[::2]))


def inspect_part(plc: ModbusTcpClient, part_type: int, serial: str) -> tuple[float, float, list[int]]:
    """When the trigger was given, how long Valid took, and the registers from Ready on."""
    while not plc.read_holding_registers(1012).registers[0]:
        time.sleep(POLL_S)
    given, started = time.time(), time.perf_counter()
    plc.write_registers(1030, [1, part_type, 0, 0, *struct.unpack(">16H", serial.encode().ljust(32, b"\0"))])
    while not (answer := plc.read_holding_registers(1012, count=13).registers)[2]:
        time.sleep(POLL_S)
    taken_s = time.perf_counter() - started
    plc.write_registers(1028, [1, 0, 0])
    plc.write_register(1028, 0)
    return given, taken_s, answer


def triggers(folder: Path) -> None:
    rng, port = np.random.default_rng(0), free_port()
    teaching = write_steel(folder / "teach", 30, seed=1, labels=LABELS)
    files = {name: folder / f"{name}.rmodel" for name in PART_TYPES}
    for path, label in zip(files.values(), LABELS, strict=True):
        roundsman.teach("classify", teaching, **({} if label == "good" else {"good": [label]})).save(path)
    models = {name: roundsman.load(path) for name, path in files.items()}
    parts = []
    for _ in range(TRIGGERS):
        name = None if rng.random() < 0.02 else str(rng.choice(list(PART_TYPES)))
        label = LABELS[list(PART_TYPES).index(name)] if name and rng.random() > 0.1 else str(rng.choice(LABELS))
        parts.append((name, to_jpeg(render_steel(rng, label))))
    with CameraServer() as cameras:
        camera = cameras.add("booth", [parts[0][1]])
        write_site(
            folder / "site",
            cameras={"booth": login(camera)},
            points={"paint": {"camera": "booth", "models": {name: str(path) for name, path in files.items()}}},
            outputs={"plc": {"kind": "modbus", "port": port, "triggers": True, "part_types": PART_TYPES}},
            storage=NO_FLOOR,
        )
        with Served(folder / "site"):
            eventually(lambda: is_listening(port))
            with ModbusTcpClient("127.0.0.1", port=port, timeout=30) as plc:
                answers = []
                for number, (name, picture) in enumerate(parts):
                    camera.pictures = [picture]
                    answers.append(inspect_part(plc, PART_TYPES.get(str(name), UNTAUGHT), f"S{number}"))
    with closing(Store(folder / "site")) as store:
        records = {record.id: record for record in every_result(store, Search("paint"))}

    counts, versions = Counter[str](), {name: version_of(path) for name, path in files.items()}
    beyond: dict[str, list[float]] = {"pass": [], "fail": [], "unknown": []}
    for number, ((name, picture), (given, taken_s, answer)) in enumerate(zip(parts, answers, strict=True)):
        record = records.get(answer[8] << 16 | answer[9])
        if record is None or record.serial != f"S{number}":
            counts["missed"] += 1
            continue
        alone = models[name].inspect(picture) if name else None  # every part has a picture, and so a score, of its own
        verdict = alone.verdict if alone else "unknown"
        counts["model"] += record.model != versions.get(str(name))
        counts["frame"] += record.time < given or bool(alone and not _agree(record.result.score, alone.score))
        counts["bits"] += (answer[3], answer[4], bool(answer[6])) != tuple(verdict == each for each in beyond)
        beyond[verdict].append(taken_s - record.result.elapsed_ms / 1000)
    heading(f"{TRIGGERS:,} triggers over Modbus", "Trigger to Valid, less the model", "Parts", "Median", "p95", "Worst")
    row("All (target p95 20 ms)", sum(map(len, beyond.values())), *percentiles([*itertools.chain(*beyond.values())]))
    for verdict, seconds in beyond.items():
        row(verdict.capitalize(), len(seconds), *percentiles(seconds))
    heading("Their answers", "Missed", "From another frame", "By the wrong model", "Wrong Pass, Fail or Error")
    row(*(counts[key] for key in ("missed", "frame", "model", "bits")))


def _agree(score: float | None, other: float | None) -> bool:
    return score == other or (score is not None and other is not None and abs(score - other) < 1e-5)


def make_events(site: Served, turn: int) -> None:
    """Every point's alarm is raised, answered and cleared. A kill ends it at any place."""
    with suppress(httpx.TransportError):
        for celsius in (90, 30):
            Image.fromarray(matrix(celsius, (48, 64))).save(picture := io.BytesIO(), "TIFF")
            [result, *_] = site.http.post("/cameras/mast/pictures", content=picture.getvalue()).json()["items"]
            assert result["verdict"] == ("fail" if celsius > 70 else "pass"), result
            for alarm in site.items("/alarms", open=True, cause="inspection") if celsius > 70 else ():
                for step in ("acknowledge", "shelve", "unshelve", "confirm"):
                    site.http.post(f"/alarms/{alarm['id']}/{step}", json={"note": f"turn {turn}"}).raise_for_status()


def outages(folder: Path) -> None:
    rng, kills = np.random.default_rng(0), 0
    with Broker(folder / "broker") as broker, Receiver() as receiver:
        subscriber = broker.listen("+/+/alarms", session="control-room")
        points = {f"clamp-{number}": clamp("mast") for number in range(20)}
        tables = {"cameras": {"mast": {"url": "posted"}}, "points": points, "storage": NO_FLOOR}
        site = Served(write_site(folder / "site", outputs=reporting(broker, receiver), **tables))
        # By the percentage of events made. The site is killed with neither, one and both away, and while catching up.
        mishaps = {
            5: [None],
            10: [broker.stop],
            20: [None],
            25: [receiver.stop],
            40: [None],
            55: [receiver.start, None],
        }
        mishaps |= {
            70: [broker.start, None],
            80: [broker.stop, receiver.stop],
            90: [broker.start, receiver.start, None],
        }
        with closing(Store(site.folder)) as store, site:
            for turn in itertools.count():
                if (made := len(steps := _steps(store))) >= EVENTS:
                    break
                killer = None
                for mishap in mishaps.pop(min(mishaps)) if mishaps and 100 * made >= min(mishaps) * EVENTS else ():
                    if mishap:
                        mishap()
                    else:
                        (killer := threading.Timer(rng.uniform(0.1, 1.5), site.process.kill)).start()
                make_events(site, turn)
                while killer and site.process.poll() is None:
                    make_events(site, turn)
                if killer:
                    site.kill()
                    site.__enter__()
                    kills += 1
            eventually(lambda: not any(each["backlog"] or not each["ok"] for each in site.items("/outputs")), 300)
            time.sleep(2)
            steps = _steps(store)
            with suppress(AssertionError):
                eventually(lambda: all(len(_firsts(each.heard)) >= len(steps) for each in (subscriber, receiver)), 20)
    title = f"{len(steps):,} alarm events, 2 stops each of broker and receiver, {kills} kills of the site"
    heading(title, "Reached", "Missing", "Not in the journal", "Out of order", "Sent again")
    for name, heard in (("A subscriber of the broker", subscriber.heard), ("The webhook", receiver.heard)):
        firsts = _firsts(heard)
        missing, strange = Counter(steps) - Counter(firsts), Counter(firsts) - Counter(steps)
        misplaced = sum(step != first for step, first in zip(steps, firsts, strict=False))
        row(name, missing.total(), strange.total(), misplaced, len(heard) - len(firsts))


def _steps(store: Store) -> list[tuple[Any, ...]]:
    """What happened, by the site's journal."""
    entries = reversed(read_journal(store, limit=10 * EVENTS).items)
    return [(each.alarm_id, each.action, iso(each.time)) for each in entries if each.alarm_id]


def _firsts(heard: list[Arrival]) -> list[tuple[Any, ...]]:
    """What arrived, with repeats left out by their ids as a receiver would."""
    events = {(event := json.loads(each.payload))["id"]: event for each in list(heard)}
    return [(event["alarm"]["id"], event["action"], event["time"]) for event in events.values()]


PARTS = {"alarms": alarm_delays, "triggers": triggers, "outages": outages}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.outputs", description=__doc__)
    parser.add_argument("data", nargs="?", help="not needed: everything is simulated")
    for part in PARTS:
        parser.add_argument(f"--{part}", action="store_true", help="only this part")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in [part for part in PARTS if getattr(arguments, part)] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
