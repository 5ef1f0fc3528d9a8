"""The console on the plant of 100 cameras, in Chromium. Browsers and cameras share the site's cores."""

import argparse
import statistics
import tempfile
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from benchmarks.harness import heading, row
from benchmarks.plant import Plant, simulated_plant
from benchmarks.site import all_good, counters, footprint
from roundsman.demo.cameras import CameraServer
from roundsman.records import Record
from roundsman.result import Result, Verdict
from roundsman.scenes import catenary
from roundsman.site.store import Store
from roundsman.site.store.results import write_results
from roundsman.site.store.trends import summarise
from tests.browsing import Browsers, chromium, connected
from tests.served import Served, eventually, login, write_site

REPEATS, ALARMS, BROWSERS, ALONE_S, WATCHED_S = 5, 8, 5, 10, 40
MONTH_S, HISTORY_EVERY_S = 30 * 86400, 60

USABLE = "window.did_handshake && document.querySelectorAll('.tile').length === 100"
PICTURED = """[...document.querySelectorAll('.tile .live')]
    .every((each) => each.getBoundingClientRect().top > innerHeight || each.querySelector('img')?.naturalWidth)"""
CHARTED = """((chart) => {
    const data = chart && getElement(chart).chart?.getOption()?.series?.[0].data;
    return data?.length > 1 ? (data.at(-1)[0] - data[0][0]) / 1000 : NaN;
})(document.querySelector('.trend'))"""  # the seconds that the drawn line spans


def when(page: Page, condition: str, clock: str = "performance.now()") -> float:
    """Seconds by the page's own clock, at the first drawn frame in which the condition holds."""
    return float(page.wait_for_function(f"() => ({condition}) && {clock}").json_value()) / 1000


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"


def write_month(folder: Path, point: str) -> None:
    times = np.arange(time.time() - MONTH_S, time.time(), HISTORY_EVERY_S).tolist()
    results = (Result(Verdict.PASS, value=4 + np.sin(at / 40_000) + at % 997 / 2000, unit="bar") for at in times)
    with closing(Store(folder)) as store:
        with store.write() as connection:
            write_results(connection, [Record(n + 1, point, times[n], each) for n, each in enumerate(results)])
        while summarise(store):
            pass


def opening(site: Served, visit: Browsers) -> None:
    usable, pictured, again = [], [], []
    for _ in range(REPEATS):
        page = visit(site, "operator", None)
        page.goto("/", wait_until="commit")
        usable.append(when(page, USABLE))
        pictured.append(when(page, PICTURED))
        page.goto("/?again", wait_until="commit")
        again.append(when(page, USABLE))
        visit.close()
    row("Overview usable, in a new browser", spread(usable))
    row("The same, with every picture in view", spread(pictured))
    row("Overview usable, opened again", spread(again))


def trends(site: Served, visit: Browsers) -> None:
    page, times = visit(site, "operator", None), []
    page.goto("/points/gauge-1", wait_until="commit")
    row("A point's page with its first trend, in a new browser", f"{when(page, CHARTED):.2f} s")
    for _ in range(REPEATS):
        connected(page).get_by_role("button", name="24 h").click()
        when(page, f"{CHARTED} < 2 * 86400")
        month = page.get_by_role("button", name="30 d")
        started = month.evaluate("(button) => { button.click(); return performance.now() / 1000; }")
        times.append(when(page, f"{CHARTED} > 28 * 86400") - started)
    row("A month's trend, from the click", spread(times))
    visit.close()


def alarms(site: Served, plant: Plant, page: Page) -> None:
    """From the time that the site gives the alarm, which is before it is stored."""
    banner, tile = [], []
    for name in [f"gauge-{number}" for number in range(2, 2 + ALARMS)]:
        plant.cameras[name].pictures = plant.pictures["gauge-high"]
        in_banner = when(page, f"document.querySelector('.banner.calling')?.innerText.includes('{name}')", "Date.now()")
        in_tile = when(page, f"document.querySelector('.tile.calling[href$={name}]')", "Date.now()")
        [alarm] = site.alarms(point=name, open=True)
        raised_at = datetime.fromisoformat(alarm["raised_at"]).timestamp()
        banner.append(in_banner - raised_at)
        tile.append(in_tile - raised_at)
        plant.cameras[name].pictures = plant.pictures["gauge"]
        site.post(f"/alarms/{alarm['id']}/acknowledge")
    row(f"A new alarm in the banner, {BROWSERS} browsers open", spread(banner))
    row("The same, on its tile", spread(tile))


def load(site: Served, name: str, before: dict[str, float], started: float) -> None:
    done = {key: value - before.get(key, 0) for key, value in counters(site).items()}
    late, due = (done[key] + done["missed_rounds_total"] for key in ("late_rounds_total", "rounds_total"))
    spent_s = time.monotonic() - started
    cores = done["process_cpu_seconds_total"] / spent_s
    row(f"{name}, {spent_s:.0f} s", f"{late:.0f} of {due:.0f} rounds late or missed; the site used {cores:.2f} cores")


def hundred(folder: Path, visit: Browsers, every: str) -> None:
    with simulated_plant(folder, every) as plant:
        write_month(folder, "gauge-1")
        with Served(folder) as site:
            eventually(lambda: all_good(site), 300)
            before, started = counters(site), time.monotonic()
            time.sleep(ALONE_S)
            load(site, "No browser", before, started)
            opening(site, visit)
            trends(site, visit)
            pages = [visit(site, "operator") for _ in range(BROWSERS)]
            for number, page in enumerate(pages):  # each sees other tiles, so they share few pictures
                page.evaluate(f"scrollTo(0, {number} * document.body.scrollHeight / {BROWSERS})")
            before, started = counters(site), time.monotonic()
            alarms(site, plant, pages[0])
            pages[0].wait_for_timeout(1000 * max(0.0, started + WATCHED_S - time.monotonic()))
            load(site, f"{BROWSERS} browsers on the overview", before, started)
            visit.close()


def one_point(folder: Path, visit: Browsers) -> None:
    rng = np.random.default_rng(0)
    lines = [catenary.render_line(rng, ambient_c=15, rises_k=(4, 4, 4), hot_backgrounds=False).celsius for _ in "ab"]
    point = {"camera": "mast", "kind": "thermal", "zones": catenary.ZONES, "every": "2s"}
    with CameraServer() as cameras:
        site = Served(write_site(folder, cameras={"mast": login(cameras.add("mast", lines))}, points={"clamps": point}))
        started = time.monotonic()
        with site:
            site.http.get(f"{site.url}/login")
            row("One thermal point: from the command to the login page", f"{time.monotonic() - started:.1f} s")
            page = visit(site, "admin", None, language="zh")
            for path in ("/", "/alarms", "/report", "/journal", "/points/clamps"):
                page.goto(path)
            page.wait_for_selector(".live img")
            row("Its memory, after five of the console's pages", f"{footprint(site)[0]} MB")
            visit.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not needed")
    parser.add_argument("--every", default="2s", help="how often each of the 100 points is inspected")
    every = parser.parse_args().every
    heading("The console", "Measure", "Figure")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        browsers = Browsers(browser)
        one_point(Path(scratch) / "one", browsers)
        hundred(Path(scratch) / "hundred", browsers, every)
        assert not browsers.problems, browsers.problems
