"""What an evaluation found, and its self-contained HTML report."""

from __future__ import annotations

import base64
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from roundsman.datasets.examples import Example, Examples
from roundsman.files import replacing
from roundsman.frames import Pixels
from roundsman.frames.frame import fit
from roundsman.frames.pictures import to_jpeg
from roundsman.inspections.model import Model
from roundsman.progress import step

GALLERY_SIDE = 720
MOST_SHOWN = 12


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


@dataclass(frozen=True)
class Gallery:
    """Pictures or plots, each a data URL with its caption. See `picture_url`, and `plots.plot_url`."""

    title: str
    pictures: Sequence[tuple[str, str]]
    note: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Evaluation:
    title: str
    figures: dict[str, Any]  # what `--json` prints
    lines: Sequence[str]  # the headlines, for people
    tables: Sequence[Table] = ()
    warnings: Sequence[str] = ()
    illustrate: Callable[[], Iterable[Table | Gallery]] = tuple  # slow, so called only for the report

    def to_dict(self) -> dict[str, Any]:
        return {**self.figures, "warnings": list(self.warnings)}

    def write_report(self, path: str | os.PathLike[str]) -> None:
        from jinja2 import Template

        template = Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
        with step("Drawing the report"):
            page = template.render(evaluation=self, sections=[*self.tables, *self.illustrate()])
        with replacing(Path(path)) as file:
            file.write(page.encode("utf-8", "replace"))


def picture_url(pixels: Pixels) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(to_jpeg(fit(pixels, GALLERY_SIDE))).decode()}"


def drawn_gallery(
    title: str, model: Model, examples: Examples, worst_first: Sequence[Example], *, wide: bool = False
) -> Gallery:
    """The first few of some examples, each with the model's result drawn on it."""
    from roundsman.reports.drawing import draw_result

    pictures = []
    for item in worst_first[:MOST_SHOWN]:
        frame = examples.frame_of(item)
        drawing = draw_result(frame, model.inspect(frame, explain=True), model.layout)
        pictures.append((picture_url(drawing), f"{item.name}, labelled {item.label or 'good'}"))
    note = f"The worst {MOST_SHOWN} of {len(worst_first)}." if len(worst_first) > MOST_SHOWN else ""
    return Gallery(title, pictures, note, wide)


def overlap_warnings(model: Model, digests: Sequence[str]) -> list[str]:
    """A warning if any of the pictures, known by `datasets.examples.digest`, taught the model."""
    taught = set(model.teaching.digests)
    seen = sum(digest in taught for digest in digests)
    return [f"The model was taught from {seen} of these {len(digests)} pictures, so the figures flatter it."] * bool(
        seen
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
