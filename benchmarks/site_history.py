"""How long the API takes to read from a store of 10 million results."""

import shutil
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import text

from benchmarks.harness import PEER_HOME, heading, median_ms, row
from benchmarks.plant import HOME, simulated_plant
from roundsman.records import Action, Alarm, AlarmEvent, Cause
from roundsman.settings import SECONDS
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.store import Store
from roundsman.site.store.trends import summarise
from tests.served import Served, write_site

RESULTS, POINTS, ALARMS = 10_000_000, 5, 50_000  # five points at 2 s for 46 days: each point's history is long
FOLDER = PEER_HOME / "history"
FILL = """
WITH RECURSIVE n(i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :last)
INSERT INTO results (id, point, time, verdict, score, value, unit, findings, source, frame, elapsed_ms, model,
    part_type, serial, counted, width, height)
SELECT i, 'p' || (i % :points), :start + 2.0 * i / :points, iif(i % 99991 = 0, 'fail', 'pass'), 1, 4 + i % 997 / 997.0,
    'bar', '[{"label": null, "score": 1, "box": [600, 200, 1300, 880], "zone": null, "value": 4.2, "unit": "bar"}]',
    '', 0, 9, 'a1b2',
    iif(i % :points = 0, 'door', NULL), iif(i % :points = 0, 'S' || i, NULL), 1, 1920, 1080 FROM n
"""


def fill() -> None:
    """Takes some minutes and 3 GB, so it is kept. The summaries are made by the product's own code."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    with simulated_plant(FOLDER / "models-only", scale=0):
        points = {f"p{n}": {"camera": "c", "model": str(HOME / "gauge.rmodel")} for n in range(POINTS)}
    write_site(FOLDER, cameras={"c": {"url": "posted"}}, points=points)
    start = time.time() - 2 * RESULTS / POINTS
    with closing(Store(FOLDER)) as store:
        for first in range(1, RESULTS, 500_000):
            with store.write() as connection:
                connection.execute(
                    text(FILL), {"first": first, "last": first + 499_999, "points": POINTS, "start": start}
                )
        while summarise(store):
            pass
        events = []
        for number in range(1, ALARMS + 1):
            then, names = start + 80 * number, (f"p{number % 4}",)
            alarm = Alarm(
                number, Cause.INSPECTION, names, (), "", "", "low", "high", (), then, then, closed_at=then + 9
            )
            events += [
                AlarmEvent(alarm, action, then) for action in (Action.RAISED, Action.ACKNOWLEDGED, Action.CLEARED)
            ]
        Ledger(store).commit(Batch(events=events))
    (FOLDER / "filled").touch()


def measure(_: Path) -> None:
    if not (FOLDER / "filled").exists():
        fill()
    end = (FOLDER / "filled").stat().st_mtime
    month, day = ({"start": round(end - SECONDS["d"] * days), "end": round(end)} for days in (30, 1))
    reads = {
        "Points": ("/points", {}),
        "100 newest results": ("/points/p0/results", {}),
        "1,000 results, a month back": ("/points/p0/results", {"end": month["start"], "limit": 1000}),
        "Failed results, of which there are few": ("/points/p0/results", {"verdict": "fail"}),
        "Failed results of a part type": ("/points/p0/results", {"verdict": "fail", "part_type": "door"}),
        "A part type that never came": ("/points/p0/results", {"part_type": "bonnet"}),
        "A serial at one point": ("/points/p0/results", {"serial": "S5"}),
        "A serial at any point": ("/results", {"serial": "S5000000"}),
        "Trend of half an hour": ("/points/p0/trend", {"start": day["start"], "end": day["start"] + 1800}),
        "Trend of a day": ("/points/p0/trend", day),
        "Trend of a month": ("/points/p0/trend", month),
        "Trend of a month in 2,000 steps": ("/points/p0/trend", month | {"buckets": 2000}),
        "Totals of a week": ("/points/p0/totals", day | {"start": day["end"] - 7 * 86400}),
        "Totals of a month": ("/points/p0/totals", month),
        "1,000 alarms": ("/alarms", {"limit": 1000}),
        "Alarms of a point that had none": ("/alarms", {"point": "p4"}),
        "An alarm with its history": ("/alarms/17", {}),
        "The journal, a month back": ("/journal", {"end": month["start"]}),
    }
    heading(f"Reads from {RESULTS:,} results and {ALARMS:,} alarms", "Read", "First, ms", "Median of 5, ms")
    with Served(FOLDER) as site:
        site.get("/site")
        for name, (path, query) in reads.items():
            times = (median_ms(lambda asked: site.get(asked[0], **asked[1]), [(path, query)] * n) for n in (1, 5))
            row(name, *(f"{each:.0f}" for each in times))
    row("Size on disk", f"{(FOLDER / 'data' / 'site.db').stat().st_size / RESULTS:.0f} bytes a result", "")
