"""The demo: each job from teaching to report, on rendered pictures, through the same code as real ones."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.frames import read_frame
from roundsman.inspections import load, teach
from roundsman.inspections.model import Model
from roundsman.reports import evaluate
from roundsman.reports.drawing import draw_result
from roundsman.reports.wording import describe
from roundsman.scenes.panel import FLAWS, ZONES, write_panels
from roundsman.scenes.steel import render_strip, write_steel

MARKER = ".roundsman-demo"


def run_demo(folder: Path) -> Iterator[str]:
    """Does the work as it yields the lines that tell of it."""
    if folder.exists() and not (folder / MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise RoundsmanError(f"{folder}: already holds other files; give the demo an empty folder")
    with replacing(folder / MARKER):
        yield "Every picture in this demo is rendered, not photographed."
    yield from _steel(folder / "steel")
    yield from _paint(folder / "paint")


def _steel(folder: Path) -> Iterator[str]:
    write_steel(folder / "teach", 40, seed=1)
    write_steel(folder / "test", 25, seed=2)
    model_path = folder / "steel.rmodel"
    model = yield from _teach("classify", model_path)
    yield from _inspect(model, model_path, sorted(folder.glob("test/*/*_000.jpg")), f"{folder / 'test'}/*/*_000.jpg")

    defects = [("scratches", 150, 90), ("patches", 1130, 420), ("pits", 620, 700)]
    Image.fromarray(render_strip(np.random.default_rng(3), 1600, 1000, defects)[0]).save(folder / "strip.png")
    yield from _inspect(model.tiled(), model_path, [folder / "strip.png"], f"{folder / 'strip.png'} --tile")
    yield from _evaluate(model, model_path)


def _paint(folder: Path) -> Iterator[str]:
    write_panels(folder / "teach", {"good": 32}, seed=1)
    write_panels(folder / "test", {"good": 20} | dict.fromkeys(FLAWS, 4), seed=2, masks=folder / "test" / "masks")
    model_path = folder / "paint.rmodel"
    model = yield from _teach("anomaly", model_path, ZONES)
    yield from _inspect(model, model_path, sorted(folder.glob("test/*/*_000.jpg")), f"{folder / 'test'}/*/*_000.jpg")
    yield from _evaluate(model, model_path)


def _teach(
    kind: str, model_path: Path, zones: Mapping[str, Sequence[float]] | None = None
) -> Generator[str, None, Model]:
    data = model_path.parent / "teach"
    typed = "".join(f' --zone "{name}={",".join(map(str, numbers))}"' for name, numbers in (zones or {}).items())
    yield f"\n$ roundsman teach {kind} {data} -o {model_path}{typed}"
    teach(kind, data, zones=zones).save(model_path)
    model = load(model_path)
    yield model.summary
    return model


def _inspect(model: Model, model_path: Path, pictures: list[Path], typed: str) -> Iterator[str]:
    drawings = model_path.parent / "drawn"
    yield f"\n$ roundsman inspect {model_path} {typed} --draw {drawings}"
    for path in pictures:
        frame = read_frame(path)
        result = model.inspect(frame, explain=True)
        with replacing(drawings / f"{path.stem}.drawn.jpg") as file:
            Image.fromarray(draw_result(frame, result, model.layout)).save(file, "JPEG", quality=90)
        yield f"{path.name:22}{result.verdict:9}{'; '.join(map(describe, result.findings or [result]))}"


def _evaluate(model: Model, model_path: Path) -> Iterator[str]:
    data, report = model_path.parent / "test", model_path.parent / "report.html"
    yield f"\n$ roundsman evaluate {model_path} {data} --report {report}"
    evaluation = evaluate(model, data)
    evaluation.write_report(report)
    yield from evaluation.lines
    yield f"Open {report.resolve().as_uri()}"
