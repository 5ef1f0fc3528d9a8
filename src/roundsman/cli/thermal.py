"""`roundsman thermal`"""

from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli import options


def _number(name: str, metavar: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(name, metavar=metavar, help=text)
    return option


def thermal(
    inputs: options.Inputs,
    zone: options.Zones = None,
    ignore: options.Ignore = None,
    model: options.Finder = None,
    expect: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="With --model: finding fewer is unknown.")
    ] = None,
    grade: Annotated[
        str | None, typer.Option(metavar="NAME", help="neta (unless --limit is given), dlt664 or none.")
    ] = None,
    limit_c: Annotated[float | None, _number("--limit", "°C", "Anything hotter fails.")] = None,
    grade_limit: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Change a limit of the grading. Repeatable.")
    ] = None,
    ambient_c: Annotated[
        float | None, _number("--ambient", "°C", "The air's temperature; estimated if left out.")
    ] = None,
    emissivity: Annotated[float | None, _number("--emissivity", "E", "The surface's, in place of the file's.")] = None,
    reflected_c: Annotated[float | None, _number("--reflected", "°C", "Reflected temperature, likewise.")] = None,
    distance_m: Annotated[float | None, _number("--distance", "METRES", "To the surface, likewise.")] = None,
    humidity: Annotated[float | None, _number("--humidity", "PERCENT", "The air's, likewise.")] = None,
    scale: Annotated[float | None, _number("--scale", "K", "For bare numbers: °C = number * scale + offset.")] = None,
    offset: Annotated[float | None, _number("--offset", "°C", "See --scale.")] = None,
    matrix: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each frame's °C as STEM.csv.")] = None,
    as_json: options.Json = False,
    csv: options.Csv = None,
    draw: options.Draw = None,
    plot: options.Plot = None,
    frames: options.Frames = 1,
    interval: options.Interval = 1.0,
    camera: options.CameraKeys = None,
) -> None:
    """Read and grade temperatures, with nothing to teach.

    They are those of hot spots, of zones, or of the components that a detect model finds.
    """
    from roundsman.cli.results import Outputs, report_results
    from roundsman.cli.sources import Sources
    from roundsman.frames.sources import SUFFIXES
    from roundsman.inspections import load
    from roundsman.inspections.thermal.survey import ThermalSurvey

    survey = ThermalSurvey.set_up(
        model=load(model) if model else None,
        **options.parse_layout(zone, ignore),
        grade=grade,
        limit_c=limit_c,
        grade_limits={name: n for name, (n,) in options.parse_named(grade_limit or (), "--grade-limit", 1).items()},
        ambient_c=ambient_c,
        expect=expect,
        emissivity=emissivity,
        reflected_c=reflected_c,
        distance_m=distance_m,
        humidity_percent=humidity,
        scale=scale,
        offset=offset,
    )
    sources = Sources(inputs, frames, interval, camera, SUFFIXES | {".csv"})
    results = sources.inspect(survey.inspect, explain=bool(draw or matrix))
    report_results(results, sources.names, Outputs(as_json, csv, draw, plot, matrix), layout=survey.layout)
