"""`roundsman evaluate`"""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roundsman.cli import options
from roundsman.cli.inspect import adjusted_model

if TYPE_CHECKING:
    from roundsman.reports.evaluation import Evaluation

log = logging.getLogger(__name__)


def evaluate(
    model_path: options.ModelPath,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Labelled pictures that the model was not taught from.")],
    tile: options.Tile = False,
    sensitivity: options.Sensitivity = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Measure a model on labelled pictures."""
    from roundsman import reports

    options.check_output(report, (".html", ".htm"))
    hand_over(reports.evaluate(adjusted_model(model_path, tile, sensitivity), data), as_json, report)


def hand_over(evaluation: "Evaluation", as_json: bool, report: Path | None) -> None:
    for warning in evaluation.warnings:
        log.warning("warning: %s", warning)
    if as_json:
        print(json.dumps(evaluation.to_dict()))
    else:
        print_evaluation(evaluation)
    if report:
        evaluation.write_report(report)
        log.info("Wrote %s", report)


def print_evaluation(evaluation: "Evaluation") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from roundsman.reports.wording import printable

    console = Console(markup=False, highlight=False, emoji=False)
    print(*map(printable, evaluation.lines), sep="\n")
    for table in evaluation.tables:
        grid = Table(box=box.SIMPLE_HEAD)
        for number, title in enumerate(table.header):
            grid.add_column(title, justify="right" if number else "left", overflow="fold")
        for row in table.rows:
            grid.add_row(*(printable(str(cell)) for cell in row))
        with console.capture() as drawn:
            console.print(grid)
        print(drawn.get(), end="")  # by `print`, which the progress display makes room for
