"""`roundsman teach`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from roundsman.cli import options


def teach(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="classify, anomaly, gauge, leak or detect.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The pictures to teach from.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="NAME.rmodel", help="Where to save the model.")],
    zone: options.Zones = None,
    ignore: options.Ignore = None,
    good: options.Good = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            show_default=False,
            help="Train a network instead: finetune, vgg16, inception-v3, small-cnn, yolov2 or heat.",
        ),
    ] = "default",
    epochs: options.Epochs = None,
    sensitivity: options.Sensitivity = None,
    resolution: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="For anomaly, finetune, vgg16, heat: the long side to work at.")
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For detect: fast or strong. For finetune and yolov2: timm's name for one."),
    ] = None,
    pivot: Annotated[str | None, typer.Option(metavar="X,Y", help="For gauge: the needle's pivot.")] = None,
    mark: Annotated[
        list[str] | None, typer.Option(metavar="VALUE=X,Y", help="For gauge: a mark on the scale. Repeatable.")
    ] = None,
    scale_range: options.ScaleRange = None,
    unit: options.Unit = None,
    seed: options.Seed = 0,
) -> None:
    """Teach a model from pictures, and say how well it should do."""
    from roundsman import inspections
    from roundsman.reports.wording import printable

    options.check_output(output, (".rmodel",))
    marks = options.parse_named(mark or (), "--mark", 2)
    given: dict[str, Any] = {
        **options.parse_layout(zone, ignore),
        "good": good or None,
        "sensitivity": sensitivity,
        "resolution": resolution,
        "backbone": backbone,
        "epochs": epochs,
        "checkpoint": None if method == "default" else f"{output}.checkpoint",
        "pivot": options.parse_numbers(pivot, "--pivot", 2) if pivot else None,
        "marks": {options.parse_numbers(value, "--mark", 1)[0]: point for value, point in marks.items()} or None,
        "scale_range": scale_range,
        "unit": unit,
    }
    model = inspections.teach(
        kind, data, seed=seed, method=method, **{name: value for name, value in given.items() if value is not None}
    )
    model.save(output)
    print(*map(printable, model.teaching.summary), f"Saved {output}.", sep="\n")
