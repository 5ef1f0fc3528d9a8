"""Handing results to the user: the table or JSON, the CSV, the drawings, the plot and the exit status."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import NoReturn

import numpy as np
import typer

from roundsman.cli.options import check_folder, check_output
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.geometry import Layout
from roundsman.inspections.batch import Inspected
from roundsman.progress import track
from roundsman.reports.spreadsheet import holds_other_table, to_csv
from roundsman.reports.wording import describe, printable
from roundsman.result import Result, Verdict

log = logging.getLogger(__name__)

WIDEST_SOURCE = 70
MOST_FINDINGS_LISTED = 20


@dataclass(frozen=True)
class Outputs:
    as_json: bool = False
    csv: Path | None = None
    draw: Path | None = None
    plot: Path | None = None
    matrix: Path | None = None

    def check(self, inputs: Sequence[Path]) -> None:
        """Before the work: that each can be written, and takes the place of nothing but an earlier one."""
        check_output(self.csv, (".csv", ".txt"))
        check_folder(self.draw)
        check_folder(self.matrix)
        for output in filter(None, (self.csv, self.plot)):
            if output.exists() and output.resolve() in {path.resolve() for path in inputs}:
                raise RoundsmanError(f"{output}: is one of the inputs, so it is left as it is; give another name")
        # `thermal --csv *.csv` would take the first table of temperatures for the output.
        if self.csv and any(path.suffix.lower() == ".csv" for path in inputs) and holds_other_table(self.csv):
            raise RoundsmanError(f"{self.csv}: exists and holds no results, so it is left as it is; give another name")
        if self.plot:
            from roundsman.reports.trace import check_plot

            check_folder(self.plot.parent, self.plot)
            check_plot(self.plot)


def report_results(
    results: Iterable[Inspected],
    files: Sequence[Path],
    outputs: Outputs,
    *,
    layout: Layout | None = None,
    bits: int | None = None,
) -> NoReturn:
    """Print each result as it comes, write the files asked for, and exit with the worst verdict's status."""
    outputs.check(files)
    width = min(WIDEST_SOURCE, max(len("Source"), *(len(str(path)) for path in files)))
    drawings = _FrameFiles(outputs.draw, ".drawn.jpg", files) if outputs.draw else None
    matrices = _FrameFiles(outputs.matrix, ".csv", files) if outputs.matrix else None
    counts: Counter[Verdict] = Counter()
    kept = []
    if not outputs.as_json:
        print(f"{'Source':{width}}  Frame  Verdict  Result")
    for frame, result in track(results, "Inspecting", len(files) if len(files) > 1 else None):
        print(json.dumps(result.to_dict()) if outputs.as_json else _table_rows(result, width), flush=True)
        counts[result.verdict] += 1
        if drawings and frame:
            from roundsman.reports.drawing import write_drawing

            write_drawing(drawings.path_for(result), frame.at_depth(bits), result, layout)
        if matrices and result.evidence and result.evidence.temperature_c is not None:
            with replacing(matrices.path_for(result)) as file:
                np.savetxt(file, result.evidence.temperature_c, "%.3f", ",")
        if outputs.csv or outputs.plot:
            kept.append(replace(result, evidence=None))
    if outputs.csv:
        with replacing(outputs.csv) as file:
            file.write(to_csv(kept))
    if outputs.plot:
        from roundsman.reports.trace import plot_trace

        plot_trace(kept, outputs.plot)
    log.info("%d passed, %d failed, %d unknown", *(counts[verdict] for verdict in Verdict))
    raise typer.Exit(max(verdict.exit_status for verdict in counts))


def _table_rows(result: Result, width: int) -> str:
    rows = [f"{printable(result.source):{width}}  {result.frame:5}  {result.verdict:7}  {printable(describe(result))}"]
    details = []
    if len(result.findings) > 1 or any(finding.box[:2] != (0, 0) or finding.zone for finding in result.findings):
        details = [f"{describe(f)} at {','.join(map(str, f.box))}" for f in result.findings[:MOST_FINDINGS_LISTED]]
    if len(result.findings) > MOST_FINDINGS_LISTED:
        details.append(f"and {len(result.findings) - MOST_FINDINGS_LISTED} more; --json and --csv list all")
    return "\n".join(rows + [f"{'':{width + 20}}{printable(detail)}" for detail in details])


class _FrameFiles:
    """Names a file for each frame after its source. It never takes the place of an input, or of another frame's."""

    def __init__(self, folder: Path, suffix: str, inputs: Sequence[Path]) -> None:
        self._folder, self._suffix = folder, suffix
        self._taken = {str(path.resolve()).casefold() for path in inputs}

    def path_for(self, result: Result) -> Path:
        source = Path(result.source)
        if "://" in result.source:  # a camera
            source = Path(re.sub(r"[^\w-]+", "-", result.source.partition("://")[2].partition("?")[0])[:100].strip("-"))
        stem = f"{source.stem}.{result.frame:05}" if result.frame else source.stem
        longer = f"{source.parent.name}.{stem}".lstrip(".")
        for name in chain((stem, longer), (f"{longer}.{number}" for number in count(2))):
            path = self._folder / f"{name}{self._suffix}"
            if (key := str(path.resolve()).casefold()) not in self._taken:
                break
        self._taken.add(key)
        return path
