"""Running the demo plant: its cameras, its site, and the lines that feed it parts and strip."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import tomlkit

from roundsman.demo.cameras import CameraServer
from roundsman.demo.faults import FAULTS, Faults
from roundsman.demo.lessons import teach_plant
from roundsman.demo.views import Views
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.site.site import Site
from roundsman.site.sitefile import FILE_NAME, read_text

MARKER, BLOCKS = ".roundsman-demo", "strip-blocks"
TICK_S, TICKS_A_PANEL, TICKS_A_BLOCK = 0.5, 6, 4
BLOCKS_A_COIL, BLOCKS_KEPT = 60, 30


@contextmanager
def running_plant(folder: Path) -> Iterator[tuple[Site, Faults]]:
    """What was taught, stored and changed at an earlier start is still there."""
    site = _claimed(folder)
    views = Views(faults := Faults())
    teach_plant(folder, views)
    with CameraServer() as server:
        document = tomlkit.parse(read_text(folder))
        for name, view in views.cameras.items():
            camera = server.add(name, view)
            login = {"url": camera.url, "username": camera.username, "password": camera.password}
            document.setdefault("cameras", {}).setdefault(name, {"alarm_after": "5s"}).update(login)
        with replacing(folder / FILE_NAME) as file:
            file.write(tomlkit.dumps(document).encode())
        with site:
            stopped = threading.Event()
            lines = threading.Thread(target=_run_lines, args=(site, server, views, faults, stopped), daemon=True)
            faults.begin_script()
            lines.start()
            try:
                yield site, faults
            finally:
                stopped.set()
                lines.join()


def _claimed(folder: Path) -> Site:
    if folder.exists() and not (folder / MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise RoundsmanError(f"{folder}: already holds other files; give the demo an empty folder")
    with replacing(folder / MARKER):
        (folder / BLOCKS).mkdir(exist_ok=True)
    if not (folder / FILE_NAME).exists():
        with replacing(folder / FILE_NAME, private=True) as file:
            file.write(Path(__file__).with_name(FILE_NAME).read_bytes())
    (site := Site(folder)).check_free()
    return site


def _run_lines(site: Site, server: CameraServer, views: Views, faults: Faults, stopped: threading.Event) -> None:
    """Does what a line's controller and a line-scan camera's software would."""
    blocks, coil = site.folder / BLOCKS, ""
    for tick in count():
        server.cameras[FAULTS["outage"].point].fault = "drop" if faults.is_on("outage") else None
        if tick % TICKS_A_PANEL == 0:
            with suppress(RoundsmanError):  # the visitor has switched the point off
                site.points.start_trigger("door-trim", serial=time.strftime("DT-%m%d-%H%M%S"))
        if tick % TICKS_A_BLOCK == 0:
            number = tick // TICKS_A_BLOCK
            coil = coil if number % BLOCKS_A_COIL else time.strftime("C%m%d-%H%M%S")
            with replacing(blocks / f"{coil}_{number % BLOCKS_A_COIL + 1:03}.jpg") as file:
                file.write(views.strip_block(number))
            for old in sorted(blocks.glob("C*.jpg"), key=lambda path: path.stat().st_mtime)[:-BLOCKS_KEPT]:
                old.unlink()
        if stopped.wait(TICK_S):
            return
