"""What each kind of camera costs its worker, and what a site on PostgreSQL takes in of such rounds, replayed."""

import os
import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import tomlkit
from sqlalchemy import func, select, text

from benchmarks.harness import heading, row
from benchmarks.plant import MIX, simulated_plant
from roundsman.cluster import crew as crews
from roundsman.cluster.crew import RayCrew
from roundsman.cluster.driver import Driver
from roundsman.cluster.station import Station
from roundsman.records import Record
from roundsman.site.plans import plan_site
from roundsman.site.rounds import Orders, Round
from roundsman.site.site import Site
from roundsman.site.sitefile import read_text
from roundsman.site.store.tables import results
from roundsman.site.store.trends import last_summarised
from tests.cluster.network import family
from tests.postgres import Postgres
from tests.served import eventually, write_site

POINTS, INTAKE_S = 4000, 30
CAMERAS, WARM_TURNS, TURNS = 10, 8, 6  # a camera learns its usual view in its first turns


def measure(folder: Path, scale: float) -> None:
    recording = folder.with_name("rounds.pickle")
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # so that its memory is not counted as the site's
        recording.write_bytes(pickle.dumps(apart.submit(_record, folder.with_name("plant")).result()))
    _replay(folder, recording, round(POINTS * scale))


def _watchers_cpu_s() -> float:
    threads = [thread for thread in threading.enumerate() if thread.name.startswith("roundsman-")]
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread.ident or 0)) for thread in threads)


def _record(folder: Path) -> dict[str, tuple[list[Round], bytes]]:
    """Real watchers in a real station, a kind at a time. Returns each kind's rounds, and a picture that it kept."""
    columns = ("Kind", "Processor ms a frame", "kB from the camera", "Bytes to the site", "kB a kept picture")
    heading("One camera, with one point", *columns)
    recorded = {}
    with simulated_plant(folder, "0.5s", 2) as plant:
        plan = plan_site(folder, read_text(folder))
        for kind in MIX:
            station, plans = Station("here"), [plan.cameras[f"{kind}-{number}"] for number in range(CAMERAS)]
            models = {version: plan.models[version].path.read_bytes() for version in plans[0].versions}
            station.follow([Orders(each, 0, {}, {}) for each in plans], [], models, frozenset(models), {})
            coming = _rounds_of(station)
            first, before_s = list(islice(coming, CAMERAS * WARM_TURNS)), _watchers_cpu_s()
            rounds = list(islice(coming, CAMERAS * TURNS))
            ms = 1000 * (_watchers_cpu_s() - before_s) / len(rounds)
            station.stop(*(each.name for each in plans))
            kept = next(each.reports[0].picture for each in first if each.reports[0].picture)
            sent, frame = len(pickle.dumps(rounds)) / len(rounds), plant.pictures[kind][0]
            fetched = len(frame) if isinstance(frame, bytes) else frame.nbytes
            row(kind, f"{ms:.0f}", f"{fetched / 1000:.0f}", f"{sent:.0f}", f"{len(kept) / 1000:.0f}")
            recorded[kind] = rounds, kept
    return recorded


def _rounds_of(station: Station) -> Iterator[Round]:
    delivery = station.collect(None, 0)
    while True:
        yield from delivery.rounds
        delivery = station.collect(delivery.process, delivery.first + len(delivery.rounds))


def _outage(site: Site) -> float:
    [replay] = [each for each in psutil.Process().children() if "benchmarks.cluster_replay" in each.cmdline()]
    crews.HEAD_SILENT_S = 600  # it is the workers that fall silent, though one process stands for both
    time.sleep(crews.LOOK_EVERY_S + 0.5)
    replay.suspend()

    def standing() -> list[int]:
        time.sleep(0.1)
        return [len(alarm.standing) for alarm in site.alarms.open() if alarm.active and alarm.cause.is_of_points]

    try:
        eventually(lambda: sum(standing()) == len(site.plan.points), 60)
    finally:
        replay.resume()
    returned = time.monotonic()
    eventually(lambda: not standing(), 60)
    return time.monotonic() - returned


def _replay(folder: Path, recording: Path, count: int) -> None:
    """The site, its crew, keepers and driver are real. The process that would be connected to Ray replays instead."""
    known = tomlkit.parse(read_text(folder.with_name("plant"))).unwrap()["points"]
    kinds = [kind for kind, share in MIX.items() for _ in range(share)]
    names = {f"{kinds[number % 100]}-{number}": kinds[number % 100] for number in range(count)}
    points = {name: known[f"{kind}-1"] | {"camera": name} for name, kind in names.items()}
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    crew = partial(RayCrew, str(recording), folder, connect=partial(Driver, relay="benchmarks.cluster_replay"))
    with ExitStack() as stack:
        postgres, started = stack.enter_context(Postgres()), time.monotonic()
        cameras = {name: {"url": "http://camera.invalid", "alarm_after": 1} for name in names}  # never opened
        write_site(folder, storage={"database": postgres.new_database()}, cameras=cameras, points=points)
        site, ages = stack.enter_context(Site(folder, crew)), list[float]()
        eventually(lambda: time.sleep(0.5) or all(each.latest for each in site.recorder.heard.values()), 600)
        ready_s = time.monotonic() - started
        time.sleep(4)

        def counts() -> np.ndarray:
            with site.store.read() as connection:
                stored = connection.scalar(select(func.count()).select_from(results))
                size = connection.scalar(text("SELECT pg_total_relation_size('results')"))
            server_s = sum(sum(each.cpu_times()[:4]) for each in family(postgres.process.pid))
            return np.array([stored, size, server_s, time.process_time(), time.monotonic()])

        site.events.subscribe(lambda event: isinstance(event, Record) and ages.append(time.time() - event.time))
        before = counts()
        time.sleep(INTAKE_S)
        stored, size, server_s, site_s, spent_s = counts() - before
        with site.store.read() as connection:
            behind = site.recorder.ledger.last_result_id - last_summarised(connection)
            query = "SELECT count(*)::float / count(DISTINCT (point, span_s, start)) FROM summaries"
            series = connection.scalar(text(query))
        megabytes, stalls, usual = psutil.Process().memory_info().rss / 1e6, site.stalls(), ages.copy()
        heading(f"{count:,} points every 2 s, replayed for {spent_s:.0f} s", "Measure", "Figure")
        row("Results stored a second", f"{stored / spent_s:,.0f}")
        row(
            "From a result to its being stored", "median {:.2f} s, p99 {:.2f} s".format(*np.percentile(usual, (50, 99)))
        )
        row("Results not yet in the summaries, at the end", f"{behind:,}")
        row("Processor ms a result: site; PostgreSQL", f"{1000 * site_s / stored:.3f}; {1000 * server_s / stored:.3f}")
        row("Cores: site; PostgreSQL", f"{site_s / spent_s:.2f}; {server_s / spent_s:.2f}")
        row("Bytes a result, with indexes", f"{size / stored:.0f}")
        row("Summary rows a point and minute", f"{series:.1f}")
        row("Memory of the site, with the benchmark's own", f"{megabytes:.0f} MB")
        row("From the start to a result at every point", f"{ready_s:.0f} s")
        row("Stalls", ", ".join(stalls) or "none")
        row("From every worker's return, after an outage, until its one alarm clears", f"{_outage(site):.0f} s")
