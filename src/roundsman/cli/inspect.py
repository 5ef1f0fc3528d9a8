"""`roundsman inspect`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roundsman.cli import options
from roundsman.errors import RoundsmanError

if TYPE_CHECKING:
    from roundsman.inspections.model import Model


def inspect(
    model_path: options.ModelPath,
    inputs: options.Inputs,
    tile: options.Tile = False,
    sensitivity: options.Sensitivity = None,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="The inputs are one camera's frames, in name order, --interval apart.")
    ] = False,
    as_json: options.Json = False,
    csv: options.Csv = None,
    draw: options.Draw = None,
    plot: options.Plot = None,
    frames: options.Frames = 1,
    interval: options.Interval = 1.0,
    camera: options.CameraKeys = None,
    ray: options.Ray = None,
) -> None:
    """Inspect pictures, videos and cameras with a taught model."""
    from roundsman.cameras.addresses import is_camera
    from roundsman.cli.results import Outputs, report_results
    from roundsman.cli.sources import Sources

    if is_camera(str(model_path)) and not model_path.exists():  # named in an error, it would show its password
        raise RoundsmanError("the model comes first, and then the camera's address")
    model = adjusted_model(model_path, tile, sensitivity)
    sources = Sources(inputs, frames, interval, camera)
    # Tiles already use every core, and one long strip at a time is enough to hold.
    results = sources.inspect(
        model.inspect, watch=model.watch, sequence=sequence, explain=draw is not None, one_at_a_time=tile
    )
    if ray is not None:
        from roundsman.cluster.archive import inspect_on_ray
        from roundsman.cluster.session import checked_address

        if sequence or any(map(is_camera, inputs)):
            raise RoundsmanError("--ray is for files that stand alone; a camera or a --sequence cannot be shared out")
        results = inspect_on_ray(
            checked_address(ray),
            model_path,
            model,
            sources.names,
            tile=tile,
            sensitivity=sensitivity,
            explain=bool(draw),
        )
    outputs = Outputs(as_json, csv, draw, plot)
    report_results(results, sources.names, outputs, layout=model.layout, bits=model.teaching.bits)


def adjusted_model(path: Path, tile: bool, sensitivity: float | None) -> "Model":
    from roundsman.inspections import load

    model = load(path).tiled() if tile else load(path)
    return model if sensitivity is None else model.with_sensitivity(sensitivity)
