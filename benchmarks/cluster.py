"""A site past one machine, and on a small box. Ray runs only in network namespaces, so this needs root."""

import argparse
import logging
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import cluster_intake, cluster_outages
from benchmarks.harness import ROUNDSMAN, heading, link_files, row
from benchmarks.plant import HOME, simulated_plant
from benchmarks.site import all_good, counters
from roundsman.demo.cameras import CameraServer
from roundsman.scenes import catenary
from tests.browsing import Browsers, chromium
from tests.cluster.network import family, isolated
from tests.served import Served, eventually, login, write_site

COST_S, ARCHIVE_FILES = 20, 3000


def cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def cost(folder: Path, scale: float) -> None:
    """Processor time is counted over `serve` and every process below it, Ray's own among them."""
    columns = ("Run", "Rounds", "Late", "Processor ms a round", "Against one process", "MB")
    heading(f"{100 * scale:.0f} cameras every 2 s, for {COST_S} s", *columns)
    with isolated(), simulated_plant(folder, scale=scale):
        alone_ms = 0.0
        for name, options in {"One process": (), "`--ray local`": ("--ray", "local")}.items():
            shutil.rmtree(folder / "data", ignore_errors=True)
            with Served(folder, *options) as site:
                eventually(lambda: all_good(site), 600)
                time.sleep(4)
                processes = family(site.process.pid)
                before, each_s = counters(site), [cpu_s([process]) for process in processes]
                time.sleep(COST_S)
                each_s = [cpu_s([process]) - start_s for process, start_s in zip(processes, each_s, strict=True)]
                done = {key: value - before.get(key, 0) for key, value in counters(site).items()}
                parts: dict[str, list[tuple[float, float]]] = {}
                for process, spent_s in zip(processes, each_s, strict=True):
                    parts.setdefault(_part(process), []).append((spent_s, process.memory_full_info().pss / 1e6))
            rounds, megabytes = done["rounds_total"], sum(mb for part in parts.values() for _, mb in part)
            alone_ms = alone_ms or 1000 * sum(each_s) / rounds
            ms, late = 1000 * sum(each_s) / rounds, done["late_rounds_total"]
            row(name, f"{rounds:.0f}", f"{late:.0f}", f"{ms:.1f}", f"{ms / alone_ms - 1:+.0%}", f"{megabytes:.0f}")
    heading("Where that goes on Ray", "Part", "Processes", "Cores", "MB")
    for name, own in parts.items():
        row(name, len(own), f"{sum(s for s, _ in own) / COST_S:.3f}", f"{sum(mb for _, mb in own):.0f}")


def _part(process: psutil.Process) -> str:
    command = " ".join(process.cmdline())
    known = {"roundsman serve": "The site", "cluster.relay": "Its connection to Ray", "StationActor": "Stations"}
    return next((name for word, name in known.items() if word in command), "Ray's own")


def archive(folder: Path, scale: float) -> None:
    """A light model, so that Ray's share is as large as it gets with such pictures."""
    with simulated_plant(folder / "pictures-only", scale=0):
        pictures, count = sorted((HOME / "scenes" / "gauge-changing").iterdir()), round(ARCHIVE_FILES * scale)
    few = link_files(pictures[:2], folder / "few")
    many = link_files((pictures[number % len(pictures)] for number in range(count)), folder / "many")
    heading(
        f"Reading a gauge in {count:,} 1080p JPEGs",
        "Run",
        "Two files",
        "All",
        "Each further file",
        "Against one process",
    )
    alone_ms = 0.0
    with isolated():
        for name, options in {"One process": (), "`--ray local`": ("--ray", "local")}.items():
            seconds = []
            for files in (few, many):
                started = time.perf_counter()
                command = [ROUNDSMAN, "inspect", HOME / "gauge.rmodel", files, "--json", *options]
                done = subprocess.run(command, capture_output=True, text=True)
                seconds.append(time.perf_counter() - started)
                assert len(done.stdout.splitlines()) == len(list(files.iterdir())), done.stderr
            ms = 1000 * (seconds[1] - seconds[0]) / (count - 2)
            alone_ms = alone_ms or ms
            row(name, *(f"{each:.1f} s" for each in seconds), f"{ms:.2f} ms", f"{ms / alone_ms - 1:+.0%}")


def small_box(folder: Path, _: float) -> None:
    """On one core, where there is no network but loopback, on which its camera is."""
    with simulated_plant(folder.with_name("pictures-only"), scale=0) as plant:
        pictures = plant.pictures["thermal-changing"]
    heading("One thermal point on one core", "After", "MB now", "MB at most", "Processes")
    with isolated(), CameraServer() as cameras:
        mast, cores = cameras.add("mast", pictures), os.sched_getaffinity(0)
        point = {"camera": "mast", "kind": "thermal", "zones": catenary.ZONES, "every": "200ms", "alarm": {"above": 90}}
        site = Served(write_site(folder, cameras={"mast": login(mast)}, points={"clamps": point}))

        def note(after: str) -> None:
            status = dict(line.split(":") for line in Path(f"/proc/{site.process.pid}/status").read_text().splitlines())
            row(after, *(int(status[key].split()[0]) * 1024 // 10**6 for key in ("VmRSS", "VmHWM")), len(family(pid)))

        os.sched_setaffinity(0, {min(cores)})
        with site:
            os.sched_setaffinity(0, cores)
            pid = site.process.pid
            site.results_later("clamps", 25)
            note("25 results")
            mast.pictures = [picture + 90 for picture in pictures]
            [alarm] = eventually(site.alarms)
            note("An alarm, with its drawing")
            with chromium() as browser:
                visit = Browsers(browser)
                for path in ("/", "/points/clamps", f"/alarms/{alarm['id']}", "/report", "/machines"):
                    visit(site, "operator", path).wait_for_load_state()
                note("Five pages of the console, left open")
                visit.close()


PARTS = {
    "outages": cluster_outages.measure,
    "cost": cost,
    "archive": archive,
    "intake": cluster_intake.measure,
    "small-box": small_box,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not needed")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of cameras and files")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch) / "site", arguments.scale)
