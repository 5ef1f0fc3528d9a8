"""The demo: each job from teaching to report, on rendered pictures, through the same code as real ones."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.frames import find_files
from roundsman.geometry import Layout
from roundsman.inspections import load, teach
from roundsman.inspections.batch import Inspected, inspect_files, watch_files
from roundsman.inspections.model import Model
from roundsman.inspections.thermal.survey import ThermalSurvey
from roundsman.reports import evaluate
from roundsman.reports.drawing import write_drawing
from roundsman.reports.wording import describe
from roundsman.scenes import catenary, floor, panel, steel
from roundsman.scenes.dial_camera import write_dials

MARKER = ".roundsman-demo"

Zones = Mapping[str, Sequence[float]]


def run_demo(folder: Path) -> Iterator[str]:
    """Does the work as it yields the lines that tell of it."""
    if folder.exists() and not (folder / MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise RoundsmanError(f"{folder}: already holds other files; give the demo an empty folder")
    with replacing(folder / MARKER):
        yield "Every picture in this demo is rendered, not photographed."
    for name, job in {"steel": _steel, "paint": _paint, "gauge": _gauge, "leak": _leak, "thermal": _thermal}.items():
        yield from job(folder / name)
    yield f"\nThe drawings are in {folder}/*/drawn."


def _steel(folder: Path) -> Iterator[str]:
    steel.write_steel(folder / "teach", 40, seed=1)
    steel.write_steel(folder / "test", 25, seed=2)
    model = yield from _teach("classify", folder)
    yield from _inspect(model, folder, "test/*/*_000.jpg")
    defects = [("scratches", 150, 90), ("patches", 1130, 420), ("pits", 620, 700)]
    Image.fromarray(steel.render_strip(np.random.default_rng(3), 1600, 1000, defects)[0]).save(folder / "strip.png")
    yield from _inspect(model.tiled(), folder, "strip.png", " --tile")
    yield from _evaluate(model, folder, "test")


def _paint(folder: Path) -> Iterator[str]:
    panel.write_panels(folder / "teach", {"good": 32}, seed=1)
    counts = {"good": 20} | dict.fromkeys(panel.FLAWS, 4)
    panel.write_panels(folder / "test", counts, seed=2, masks=folder / "test" / "masks")
    model = yield from _teach("anomaly", folder, panel.ZONES)
    yield from _inspect(model, folder, "test/*/*_000.jpg")
    yield from _evaluate(model, folder, "test")


def _gauge(folder: Path) -> Iterator[str]:
    write_dials(folder / "teach", 5, seed=1)
    write_dials(folder / "test", 12, seed=2)
    model = yield from _teach("gauge", folder)
    yield from _inspect(model, folder, "test/00[0-2].jpg")
    yield from _evaluate(model, folder, "test/readings.csv")


def _leak(folder: Path) -> Iterator[str]:
    floor.write_floor(folder, seed=0)
    model = yield from _teach("leak", folder, {"floor": floor.FLOOR_ZONE})
    yield _command(f"inspect {folder / 'model.rmodel'} {folder}/test/*/02?.jpg --sequence --draw {folder / 'drawn'}")
    watched = watch_files(sorted(folder.glob("test/*/02?.jpg")), model.watch(), interval_s=1, explain=True)
    yield from _show(watched, model.layout, folder)
    yield from _evaluate(model, folder, "test")


def _thermal(folder: Path) -> Iterator[str]:
    (folder / "frames").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for name, ambient_c, rises_k in (("summer_sound", 28, (4, 4.3, 4.5)), ("winter_loose", -8, (4, 32, 4.5))):
        scene = catenary.render_line(rng, ambient_c=ambient_c, rises_k=rises_k, hot_backgrounds=False)
        Image.fromarray(scene.celsius).save(folder / "frames" / f"{name}.tiff")
    survey = ThermalSurvey.set_up(zones=catenary.ZONES)
    yield _command(f"thermal {folder / 'frames'} --draw {folder / 'drawn'}", catenary.ZONES)
    yield from _show(inspect_files(find_files(folder / "frames"), survey.inspect, explain=True), survey.layout, folder)


def _command(words: str, zones: Zones | None = None) -> str:
    typed = (f' --zone "{name}={",".join(map(str, numbers))}"' for name, numbers in (zones or {}).items())
    return f"\n$ roundsman {words}{''.join(typed)}"


def _teach(kind: str, folder: Path, zones: Zones | None = None) -> Generator[str, None, Model]:
    yield _command(f"teach {kind} {folder / 'teach'} -o {folder / 'model.rmodel'}", zones)
    teach(kind, folder / "teach", zones=zones).save(folder / "model.rmodel")
    model = load(folder / "model.rmodel")
    yield model.summary
    return model


def _inspect(model: Model, folder: Path, pattern: str, options: str = "") -> Iterator[str]:
    yield _command(f"inspect {folder / 'model.rmodel'} {folder / pattern}{options} --draw {folder / 'drawn'}")
    yield from _show(inspect_files(sorted(folder.glob(pattern)), model.inspect, explain=True), model.layout, folder)


def _show(results: Iterable[Inspected], layout: Layout, folder: Path) -> Iterator[str]:
    for frame, result in results:
        source = Path(result.source)
        if frame:
            write_drawing(folder / "drawn" / f"{source.stem}.drawn.jpg", frame, result, layout)
        yield f"{source.name:22}{result.verdict:9}{'; '.join(map(describe, result.findings or [result]))}"


def _evaluate(model: Model, folder: Path, data: str) -> Iterator[str]:
    report = folder / "report.html"
    yield _command(f"evaluate {folder / 'model.rmodel'} {folder / data} --report {report}")
    evaluation = evaluate(model, folder / data)
    evaluation.write_report(report)
    yield from evaluation.lines
    yield f"Open {report.resolve().as_uri()}"
