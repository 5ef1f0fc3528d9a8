"""Teaching in a running site: whether inspections are made late, and how long it takes."""

import argparse
import tempfile
import time
from pathlib import Path

import tomlkit

from benchmarks.harness import heading, row
from benchmarks.plant import HOME, simulated_plant
from benchmarks.site import all_good, counters
from tests.served import Served, eventually, write_site
from tests.teaching import finished, upload

QUIET_S = 30
# What each kind is taught from, below the plant's own teaching pictures, and with which label.
LESSONS = {
    "gauge": {"gauge": "picture"},
    "leak": {"leak": "dry"},
    "classify": {"classify/good": "good", "classify/scratches": "scratches"},
    "anomaly": {"anomaly": "good"},
}


def add_pupils(folder: Path) -> None:
    """An untaught point of each kind, on a camera that takes posted pictures."""
    document = tomlkit.parse((folder / "site.toml").read_text()).unwrap()
    document.setdefault("cameras", {})["desk"] = {"url": "posted"}
    document.setdefault("points", {}).update({kind: {"camera": "desk", "kind": kind} for kind in LESSONS})
    write_site(folder, **document)


def give_examples(site: Served) -> dict[str, int]:
    counts = dict.fromkeys(LESSONS, 0)
    for kind, folders in LESSONS.items():
        for folder, label in folders.items():
            for path in sorted((HOME / "teach" / folder).iterdir()):
                upload(site, kind, path.read_bytes(), label=label)
                counts[kind] += 1
    return counts


def teach_s(site: Served, kind: str) -> float:
    """From the call until the model is in use, on trial."""
    started, job = time.monotonic(), site.post(f"/points/{kind}/teach")
    while site.get(f"/teachings/{job['id']}")["state"] in ("waiting", "running"):
        time.sleep(0.5)  # as the console asks
    assert (ended := finished(site, job))["state"] == "done", ended
    return time.monotonic() - started


def lateness(before: dict[str, float], after: dict[str, float]) -> tuple[str, str]:
    done = {name: value - before.get(name, 0) for name, value in after.items()}
    late = done["late_rounds_total"] + done["missed_rounds_total"]
    prompt = done["round_seconds_bucket0.25"] / done["round_seconds_count"]
    return f"{late:.0f} of {done['rounds_total'] + done['missed_rounds_total']:.0f}", f"{prompt:.1%}"


def main(scratch: Path, scale: float) -> None:
    with simulated_plant(idle := scratch / "idle", scale=0):
        add_pupils(idle)
        with Served(idle) as site:
            counts = give_examples(site)
            alone_s = {kind: teach_s(site, kind) for kind in LESSONS}
    with simulated_plant(busy := scratch / "busy", scale=scale) as plant, Served(busy) as site:
        eventually(lambda: all_good(site), 300)
        add_pupils(busy)
        eventually(lambda: site.http.get("/points/leak").is_success)
        give_examples(site)
        columns = (
            "Teaching",
            "1080p pictures",
            "With no camera",
            "With the cameras",
            "Late or missed",
            "Within 0.25 s",
        )
        heading(f"Teaching beside {len(plant.cameras)} cameras that are inspected every 2 s", *columns)
        before = counters(site)
        time.sleep(QUIET_S)
        row("None", "", "", "", *lateness(before, counters(site)))
        for kind in LESSONS:
            before, spent_s = counters(site), teach_s(site, kind)
            row(kind, counts[kind], f"{alone_s[kind]:.0f} s", f"{spent_s:.0f} s", *lateness(before, counters(site)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not needed")
    parser.add_argument("--scale", type=float, default=1, help="the share of the plant's 100 cameras to run")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args().scale)
