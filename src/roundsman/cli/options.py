"""Options that several commands share, and the parsing of what is typed into them."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from roundsman.errors import RoundsmanError

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A taught .rmodel file.")]
SiteFolder = Annotated[Path, typer.Argument(metavar="SITE", help="The site's folder.")]
Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Pictures, videos, folders of them, or cameras' addresses.")
]
Frames = Annotated[int, typer.Option("--frames", metavar="N", min=1, help="How many frames to take from each camera.")]
Interval = Annotated[
    float,
    typer.Option(
        "--interval",
        metavar="SECONDS",
        min=0.001,
        max=10**7,
        help="Between a camera's frames, or a sequence's pictures.",
    ),
]
CameraKeys = Annotated[
    list[str] | None,
    typer.Option("--camera", metavar="KEY=VALUE", help="A camera setting, such as timeout=10s or preset=3."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]
Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write the results as CSV.")]
Draw = Annotated[Path | None, typer.Option("--draw", metavar="DIR", help="Also draw each result into this folder.")]
Plot = Annotated[Path | None, typer.Option("--plot", metavar="FILE", help="Also plot gauge values over time.")]
Ray = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Work on a Ray cluster: its head, or `local` to start one."),
]
Zones = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=X0,Y0,X1,Y1", help="A zone, in fractions of the picture; more corners make a polygon."),
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="X0,Y0,X1,Y1", help="An area never to look at.")]
Sensitivity = Annotated[
    float | None, typer.Option(metavar="S", help="For anomaly: above 1 fails more parts, below 1 fewer.")
]
ScaleRange = Annotated[
    tuple[float, float] | None, typer.Option("--range", metavar="LOW HIGH", help="The ends of a gauge's scale.")
]
Unit = Annotated[str | None, typer.Option("--unit", metavar="UNIT", help="A gauge's unit; picks one of two scales.")]


def parse_numbers(text: str, option: str, count: int | None = None) -> tuple[float, ...]:
    try:
        numbers = tuple(float(part) for part in text.strip(" []()").split(","))
    except ValueError:
        numbers = ()
    if not numbers or not all(map(math.isfinite, numbers)) or count not in (None, len(numbers)):
        wanted = {None: "numbers between commas", 1: "a number"}.get(count, f"{count} numbers between commas")
        raise RoundsmanError(f"{option} takes {wanted}, with a point for decimals; got '{text}'")
    return numbers


def parse_named(texts: Iterable[str], option: str, count: int | None = None) -> dict[str, tuple[float, ...]]:
    """From NAME=1,2,3 for each text."""
    named = {}
    for text in texts:
        name, _, numbers = text.rpartition("=")
        if not (name := name.strip()):
            raise RoundsmanError(f"{option} needs a name or value and '=' before its numbers; got '{text}'")
        if name in named:
            raise RoundsmanError(f"{option} {name} is given twice")
        named[name] = parse_numbers(numbers, option, count)
    return named


def check_output(path: Path | None, suffixes: tuple[str, ...]) -> None:
    """Refuse to write over another kind of file, as `--csv *.jpg` would, or over a folder."""
    if path and (path.is_dir() or (path.is_file() and path.stat().st_size and path.suffix.lower() not in suffixes)):
        raise RoundsmanError(
            f"{path}: exists and is not a {suffixes[0]} file, so it is left as it is; give another name"
        )
