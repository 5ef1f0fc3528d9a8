"""Options that several commands share, and the parsing of what is typed into them."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from roundsman.errors import RoundsmanError

NOT_DONE = 2  # the exit status of a wrong call, and of work that was done only in part

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A taught .rmodel file.")]
SiteFolder = Annotated[Path, typer.Argument(metavar="SITE", help="The site's folder.")]
Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT", help="Pictures, videos, folders of them, or cameras' addresses.")
]

# Where to look, and what to teach.
Zones = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=X0,Y0,X1,Y1", help="A zone, in fractions of the picture; more corners make a polygon. Repeatable."
    ),
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="X0,Y0,X1,Y1", help="An area never to look at. Repeatable.")]
Good = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A further class that passes. Repeatable.")]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="For a method that trains: in place of its own number.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same outcome.")]

# How to judge.
Tile = Annotated[bool, typer.Option("--tile", help="For classify: cut large pictures to the teaching size.")]
Sensitivity = Annotated[
    float | None, typer.Option(metavar="S", help="For anomaly: above 1 fails more parts, below 1 fewer.")
]
ScaleRange = Annotated[
    tuple[float, float] | None, typer.Option("--range", metavar="LOW HIGH", help="For gauge: the ends of the scale.")
]
Unit = Annotated[
    str | None, typer.Option("--unit", metavar="UNIT", help="For gauge: the unit, which picks one of two scales.")
]
Finder = Annotated[
    Path | None, typer.Option("--model", metavar="MODEL", help="A taught detect model that finds what is to be read.")
]

# What to hand over.
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]
Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE.csv", help="Also write the table as CSV.")]
Draw = Annotated[Path | None, typer.Option("--draw", metavar="DIR", help="Also draw each result into this folder.")]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE.png", help="Also plot readings or temperatures over time.")
]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report with pictures and charts.")]

# Cameras and other machines.
Frames = Annotated[int, typer.Option("--frames", metavar="N", min=1, help="How many frames to take from each camera.")]
Interval = Annotated[
    float, typer.Option("--interval", metavar="SECONDS", min=0.001, max=10**7, help="From one frame to the next.")
]
CameraKeys = Annotated[
    list[str] | None,
    typer.Option("--camera", metavar="KEY=VALUE", help="A camera's setting, such as timeout=10s. Repeatable."),
]
Ray = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Work on a Ray cluster: its head, or `local` to start one."),
]
DatabaseEnv = Annotated[
    str | None, typer.Option("--database-env", metavar="NAME", help="The environment variable that holds the URL.")
]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on; 0.0.0.0 for every one.")]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on; 0 picks a free one.")]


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


def parse_layout(zones: list[str] | None, ignore: list[str] | None) -> dict[str, Any]:
    """`--zone` and `--ignore`, as the keywords that every job takes."""
    return {
        "zones": parse_named(zones or (), "--zone"),
        "ignore": [parse_numbers(text, "--ignore") for text in ignore or ()],
    }


def check_output(path: Path | None, suffixes: tuple[str, ...]) -> None:
    """Refuse to write over another kind of file, as `--csv *.jpg` would, or over a folder."""
    if path is None:
        return
    check_folder(path.parent, path)
    if path.is_dir() or (path.is_file() and path.stat().st_size and path.suffix.lower() not in suffixes):
        raise RoundsmanError(
            f"{path}: exists and is not a {suffixes[0]} file, so it is left as it is; give another name"
        )


def check_folder(folder: Path | None, named: Path | None = None) -> None:
    """Refuse a folder that cannot be made or written to, before the work and not after it."""
    if folder is None:
        return
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not os.path.isdir(nearest):  # noqa: PTH112  Path.is_dir raises where it may not look
        raise RoundsmanError(f"{named or folder}: cannot be written: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise RoundsmanError(f"{named or folder}: cannot be written: {nearest} is read-only, or another user's")
