"""`roundsman inspect`"""

from typing import Annotated

import typer

from roundsman.cli import options


def inspect(
    model_path: options.ModelPath,
    inputs: options.Inputs,
    as_json: options.Json = False,
    csv: options.Csv = None,
    draw: options.Draw = None,
    plot: options.Plot = None,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="The inputs are one camera's frames, in name order.")
    ] = False,
    interval: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.001, help="Between the pictures of a sequence.")
    ] = 1.0,
    tile: Annotated[bool, typer.Option("--tile", help="Cut large pictures to the teaching size.")] = False,
    sensitivity: options.Sensitivity = None,
) -> None:
    """Inspect pictures and videos with a taught model."""
    from roundsman.cli.results import Outputs, report_results
    from roundsman.inspections import load
    from roundsman.inspections.batch import inspect_files, list_inputs, watch_files

    model = load(model_path)
    if tile:
        model = model.tiled()
    if sensitivity is not None:
        model = model.with_sensitivity(sensitivity)
    files, explain = list_inputs(inputs), draw is not None
    if sequence:
        results = watch_files(files, model.watch(), interval_s=interval, explain=explain)
    else:
        # Tiles already use every core, and one long strip at a time is enough to hold.
        results = inspect_files(files, model.inspect, watch=model.watch, explain=explain, one_at_a_time=tile)
    report_results(results, files, Outputs(as_json, csv, draw, plot), layout=model.layout, bits=model.teaching.bits)
