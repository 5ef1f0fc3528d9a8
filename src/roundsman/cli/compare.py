"""`roundsman compare`"""

from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli import options
from roundsman.cli.evaluate import hand_over


def compare(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="classify, leak or detect.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The pictures, laid out as for teach.")],
    methods: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B:BACKBONE,...", help="Such as default,vgg16,finetune:resnet18; otherwise all."),
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="DIR", help="Test on these, not on a fifth of DATA.")] = None,
    zone: options.Zones = None,
    ignore: options.Ignore = None,
    good: options.Good = None,
    epochs: options.Epochs = None,
    seed: options.Seed = 0,
    models: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the models in this folder.")] = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Teach by several methods, and compare accuracy, time and size."""
    from roundsman.reports import comparison

    options.check_output(report, (".html", ".htm"))
    options.check_folder(models)
    evaluation = comparison.compare(
        kind,
        data,
        [name for text in methods or () for name in text.replace(",", " ").split()],
        test=test,
        models=models,
        epochs=epochs,
        seed=seed,
        **options.parse_layout(zone, ignore),
        **({"good": good} if good else {}),
    )
    hand_over(evaluation, as_json, report)
    if any(trial["error"] for trial in evaluation.figures["methods"]):
        raise typer.Exit(options.NOT_DONE)
