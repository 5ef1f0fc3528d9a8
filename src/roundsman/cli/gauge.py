"""`roundsman gauge`"""

from functools import partial

from roundsman.cli import options


def gauge(
    inputs: options.Inputs,
    scale_range: options.ScaleRange = None,
    unit: options.Unit = None,
    zone: options.Zones = None,
    ignore: options.Ignore = None,
    model_path: options.Finder = None,
    as_json: options.Json = False,
    csv: options.Csv = None,
    draw: options.Draw = None,
    plot: options.Plot = None,
    frames: options.Frames = 1,
    interval: options.Interval = 1.0,
    camera: options.CameraKeys = None,
) -> None:
    """Read the pointer gauges in any photo, with nothing to teach."""
    from roundsman.cli.results import Outputs, report_results
    from roundsman.cli.sources import Sources
    from roundsman.geometry import Layout
    from roundsman.inspections import load
    from roundsman.inspections.gauge.choice import Hints
    from roundsman.inspections.gauge.photo import as_finder, read_gauges

    hints = Hints(scale_range, unit)  # refuses a wrong range before anything is printed
    layout = Layout.from_numbers(**options.parse_layout(zone, ignore))
    model = as_finder(load(model_path)) if model_path else None
    sources = Sources(inputs, frames, interval, camera)
    read = partial(read_gauges, model=model, scale_range=hints.scale_range, unit=hints.unit, **layout.to_numbers())
    results = sources.inspect(read, explain=draw is not None)
    report_results(results, sources.names, Outputs(as_json, csv, draw, plot), layout=layout)
