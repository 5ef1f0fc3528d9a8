"""Each job through Python, the command, HTTP and the console, on small and large pictures, and on many files."""

import argparse
import io
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page

import roundsman
from benchmarks.harness import PEER_HOME, ROUNDSMAN, heading, link_files, median_ms, row, whole_process
from benchmarks.plant import HOME as PLANT
from benchmarks.plant import simulated_plant
from roundsman.frames import find_files, read_frame, resize
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes import catenary
from roundsman.scenes.floor import FLOOR_ZONE
from tests.browsing import Browsers, chromium, connected
from tests.served import Served, write_site

HOME = PEER_HOME / "interfaces"
SIZES = {"320 x 180": (320, 180), "1080p": (1920, 1080), "20 MP": (5952, 3348)}
THERMAL_SIZES = {"160 x 120": (160, 120), "640 x 480": (640, 480), "1920 x 1080": (1920, 1080)}  # no sensor is larger
KINDS = ("classify", "anomaly", "gauge", "leak", "thermal")
MOST_TAUGHT, USUAL_FILES = 12, 50
ZONES = [word for name, zone in catenary.ZONES.items() for word in ("--zone", f"{name}={','.join(map(str, zone))}")]


def prepare(kind: str, size: tuple[int, int]) -> Path:
    """A folder with `picture`, and `model.rmodel` taught at that size from the simulated plant's pictures."""

    def sized(path: Path) -> bytes:
        if path.suffix != ".npy":
            return to_jpeg(resize(read_frame(path).pixels, *size))
        Image.fromarray(resize(np.load(path), *size)).save(file := io.BytesIO(), "TIFF")
        return file.getvalue()

    folder = HOME / f"{kind}-{size[0]}"
    if not (folder / "picture").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if kind != "thermal":
            with tempfile.TemporaryDirectory() as scratch:
                for path in find_files(taught := PLANT / "teach" / kind):
                    if int(path.stem) < MOST_TAUGHT:
                        (copy := scratch / path.relative_to(taught)).parent.mkdir(exist_ok=True)
                        copy.write_bytes(sized(path))
                zones = {"floor": FLOOR_ZONE} if kind == "leak" else None
                roundsman.teach(kind, scratch, zones=zones).save(folder / "model.rmodel")
        (folder / "picture").write_bytes(sized(min((PLANT / "scenes" / kind).iterdir())))
    return folder


def command(kind: str, folder: Path) -> list[object]:
    return [ROUNDSMAN, "thermal", *ZONES] if kind == "thermal" else [ROUNDSMAN, "inspect", folder / "model.rmodel"]


def post_picture(site: Served, camera: str, data: bytes) -> None:
    site.http.post(f"/cameras/{camera}/pictures", content=data).raise_for_status()


def console_ms(page: Page, point: str, picture: Path) -> float:
    """From choosing the file on the page "Try a picture" until the drawing is there."""
    page.goto("/try")
    connected(page).get_by_role("button", name="A point's model").click()
    page.get_by_label("Point").click()
    page.get_by_role("option", name=point, exact=True).click()
    started = time.perf_counter()
    page.locator("input[type=file]").set_input_files(picture)
    page.wait_for_function("document.querySelector('img.picture')?.complete")
    return 1000 * (time.perf_counter() - started)


def main(scratch: Path) -> None:
    with simulated_plant(scratch / "pictures-only", scale=0):
        sizes = {kind: THERMAL_SIZES if kind == "thermal" else SIZES for kind in KINDS}
        cases = {(kind, name): prepare(kind, size) for kind in KINDS for name, size in sizes[kind].items()}
    points = {
        folder.name: {"camera": folder.name}
        | ({"kind": kind, "zones": catenary.ZONES} if kind == "thermal" else {"model": str(folder / "model.rmodel")})
        for (kind, _), folder in cases.items()
    }
    write_site(scratch / "site", cameras={name: {"url": "posted"} for name in points}, points=points)
    heading("One picture, in ms", "Job", "Size", "Verdict", "Python", "HTTP", "Console", "Command")
    with Served(scratch / "site") as site, chromium() as browser:
        page = Browsers(browser)(site, "admin", "/try")
        for (kind, name), folder in cases.items():
            data = (folder / "picture").read_bytes()
            survey = partial(roundsman.read_thermal, zones=catenary.ZONES)
            inspect = survey if kind == "thermal" else roundsman.load(folder / "model.rmodel").inspect
            post = partial(post_picture, site, folder.name)
            times = [
                *(median_ms(call, [data] * 5) for call in (inspect, post)),
                console_ms(page, folder.name, folder / "picture"),
                1000 * whole_process(*command(kind, folder), folder / "picture", statuses=(0, 1, 2))[0],
            ]
            row(kind, name, inspect(data).verdict, *(f"{each:,.{int(each < 10)}f}" for each in times))

    heading("The command on many small files", "Job", f"{USUAL_FILES} files", f"{10 * USUAL_FILES} files")
    for kind in KINDS:
        folder, runs = cases[kind, next(iter(sizes[kind]))], []
        (named := scratch / f"{kind}.{'tiff' if kind == 'thermal' else 'jpg'}").symlink_to(folder / "picture")
        for count in (USUAL_FILES, 10 * USUAL_FILES):
            files = link_files([named] * count, scratch / f"{kind}-{count}")
            runs.append("{:.1f} s, {:.0f} MB".format(*whole_process(*command(kind, folder), files, statuses=(0, 1, 2))))
        row(kind, *runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not needed")
    parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
