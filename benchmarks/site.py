"""A site under load, overload, kills and a soak, with simulated cameras; and reading a long history."""

import argparse
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import httpx2 as httpx
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import site_history
from benchmarks.harness import ROUNDSMAN, heading, row
from benchmarks.plant import HOME, Plant, simulated_plant
from benchmarks.site_kills import kill_repeatedly
from roundsman.demo.cameras import CameraServer
from tests.served import Served, eventually
from tests.site.test_whole_site import run_mishaps

LOAD_S, OVERLOAD_S, SOAK_S = 90, 60, 1800
MISHAP_SEEDS, MISHAP_TICKS = 40, 500


def counters(site: Served) -> dict[str, float]:
    families = text_string_to_metric_families(site.http.get(f"{site.url}/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        "".join([sample.name.removeprefix("roundsman_"), *sample.labels.values()]): sample.value for sample in samples
    }


def footprint(site: Served) -> tuple[int, int, int]:
    process = psutil.Process(site.process.pid)
    return round(process.memory_info().rss / 1e6), process.num_threads(), process.num_fds()


def all_good(site: Served) -> bool:
    time.sleep(1)
    return all(point["quality"] == "good" for point in site.items("/points"))


def alarm_delay_s(site: Served, plant: Plant, name: str) -> float:
    """From when a camera hands over a frame past the limit until a call of the API shows the alarm."""
    camera, high, sent = plant.cameras[name], plant.pictures["gauge-high"], []

    def picture() -> Any:
        sent.append(time.perf_counter())
        return high[len(sent) % len(high)]

    usual, camera.pictures = camera.pictures, picture
    eventually(lambda: sent)
    [alarm] = eventually(lambda: site.alarms(point=name, open=True))
    delay_s, camera.pictures = time.perf_counter() - sent[0], usual
    site.post(f"/alarms/{alarm['id']}/acknowledge")
    return delay_s


def load(folder: Path) -> None:
    started = time.monotonic()
    with simulated_plant(folder) as plant, Served(folder) as site:
        eventually(lambda: all_good(site), 300)
        ready_s, before, own_s, began = (
            time.monotonic() - started,
            counters(site),
            time.process_time(),
            time.monotonic(),
        )
        gauges, delays, peak = [name for name in plant.cameras if name.startswith("gauge")], [], 0
        while time.monotonic() - began < LOAD_S:
            delays.append(alarm_delay_s(site, plant, gauges[len(delays) * 7 % len(gauges)]))
            peak = max(peak, footprint(site)[0])
        spent_s, own_s = time.monotonic() - began, time.process_time() - own_s
        done = {name: value - before.get(name, 0) for name, value in counters(site).items()}
    due = done["rounds_total"] + done["missed_rounds_total"]
    late = done["late_rounds_total"] + done["missed_rounds_total"]
    heading(f"100 cameras every 2 s, for {spent_s:.0f} s", "Measure", "Figure")
    row("Rounds late or missed", f"{late:.0f} of {due:.0f}")
    row(
        "Rounds done within 0.25 s of being due",
        f"{done['round_seconds_bucket0.25'] / done['round_seconds_count']:.1%}",
    )
    row("Unknown results", f"{done.get('results_totalunknown', 0):.0f}")
    row(
        "Cores used: site; simulator and client",
        f"{done['process_cpu_seconds_total'] / spent_s:.2f}; {own_s / spent_s:.2f}",
    )
    row("Memory", f"{peak} MB")
    median, p95 = np.percentile(delays, (50, 95)) * 1000
    row(f"Frame to alarm in the API, {len(delays)} alarms", f"median {median:.0f} ms, p95 {p95:.0f} ms")
    row("From the command to a good result at every point", f"{ready_s:.0f} s")
    row("A JPEG", f"{np.mean([len(plant.pictures[kind][0]) for kind in ('leak', 'gauge')]) / 1000:.0f} kB")


def overload(folder: Path) -> None:
    heading("The same cameras every 0.2 s", "After", "MB", "Results a second", "Points called late", "Oldest result")
    with simulated_plant(folder, "0.2s"), Served(folder) as site:
        eventually(lambda: all_good(site), 300)
        for quarter in range(1, 5):
            before = counters(site)["rounds_total"]
            time.sleep(OVERLOAD_S / 4)
            now = counters(site)
            oldest_s = max(value for name, value in now.items() if name.startswith("point_age_seconds"))
            rate, late = (now["rounds_total"] - before) / (OVERLOAD_S / 4), len(site.get("/site")["late_points"])
            row(f"{quarter * OVERLOAD_S // 4} s", footprint(site)[0], f"{rate:.0f}", late, f"{oldest_s:.1f} s")


def kills(folder: Path) -> None:
    with simulated_plant(folder / "pictures-only", scale=0) as plant, CameraServer() as cameras:
        views = [plant.pictures[scene] for scene in ("gauge", "gauge-high")]
        tally = kill_repeatedly(folder, cameras, str(HOME / "gauge.rmodel"), views, 50)
    heading("50 kills", "Alarms shown", "Acknowledgements shown", "Lost", "Doubled")
    row(tally.alarms, tally.acknowledgements, tally.lost, tally.doubled)


def mishaps(folder: Path) -> None:
    """The whole-site test, on more seeds than the suite has time for. It raises at the first breach."""
    tally = sum((run_mishaps(folder / str(seed), seed, MISHAP_TICKS) for seed in range(MISHAP_SEEDS)), Counter[str]())
    heading(f"{MISHAP_SEEDS} seeds of mishaps on a simulated clock, with no breach", "What", "Count")
    for what, count in sorted(tally.items()):
        row(what.replace("_", " "), f"{count:,}")


def soak(folder: Path) -> None:
    """Twenty cameras. Each second one of them gets a fault or loses it, so about half are faulty at any time."""
    rng, faults = random.Random(0), ["drop", "hang", "trickle", "rubbish", "cut-off", "frozen"]
    heading("A soak with failing cameras", "After", "MB", "Threads", "Open files", "Alarms so far")
    keys = {"alarm_after": "5s", "frozen_after": "10s"}
    with simulated_plant(folder, scale=0.2, **keys) as plant, Served(folder) as site:
        eventually(lambda: all_good(site), 300)
        for second in range(1, SOAK_S + 1):
            camera = rng.choice(list(plant.cameras.values()))
            camera.fault = None if camera.fault else rng.choice(faults)
            time.sleep(1)
            if second % 10 == 0:
                for alarm in site.alarms(state="returned"):
                    site.post(f"/alarms/{alarm['id']}/acknowledge")
            if second % (SOAK_S // 6) == 0:
                row(f"{second // 60} min", *footprint(site), site.items("/alarms", limit=1)[0]["id"])
        for camera in plant.cameras.values():
            camera.fault = None
        mended = time.monotonic()
        eventually(
            lambda: all_good(site) and not any(alarm["active"] for alarm in site.alarms(cause="camera", open=True))
        )
        row(f"All good {time.monotonic() - mended:.0f} s after mending", *footprint(site), "")
        assert "Traceback" not in site.log.read_text(), site.log.read_text()


def demo(folder: Path) -> None:
    heading("The demo, from the command to its overview", "Start", "Seconds")
    for start in ("First", "Next"):
        started = time.monotonic()
        with subprocess.Popen([ROUNDSMAN, "demo", folder], stdout=subprocess.PIPE, text=True) as process:
            try:
                link = next(line for line in process.stdout or () if line.startswith("Open ")).split()[-1]
                httpx.get(link, follow_redirects=True, timeout=60, trust_env=False).raise_for_status()
                row(start, f"{time.monotonic() - started:.1f}")
            finally:
                process.terminate()


PARTS = {
    "demo": demo,
    "load": load,
    "overload": overload,
    "history": site_history.measure,
    "kills": kills,
    "mishaps": mishaps,
    "soak": soak,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not needed")
    parser.add_argument("--only", choices=PARTS, action="append")
    for part in parser.parse_args().only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch) / "site")
