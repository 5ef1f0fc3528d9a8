"""Handing results to the user: the table or JSON, the CSV, the drawings, the plot and the exit status."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

import typer
from PIL import Image

from roundsman.cli.options import check_output
from roundsman.files import replacing
from roundsman.frames import Frame
from roundsman.geometry import Layout
from roundsman.inspections.batch import Inspected
from roundsman.progress import track
from roundsman.reports.spreadsheet import to_csv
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


def report_results(
    results: Iterable[Inspected],
    files: Sequence[Path],
    outputs: Outputs,
    *,
    layout: Layout | None = None,
    bits: int | None = None,
) -> NoReturn:
    """Print each result as it comes, write the files asked for, and exit with the worst verdict's status."""
    check_output(outputs.csv, (".csv", ".txt"))
    if outputs.plot and outputs.plot.resolve() in {path.resolve() for path in files}:
        check_output(outputs.plot, ("plot",))
    width = min(WIDEST_SOURCE, max(len("Source"), *(len(str(path)) for path in files)))
    drawings = _Drawings(outputs.draw, layout) if outputs.draw else None
    counts: Counter[Verdict] = Counter()
    kept = []
    if not outputs.as_json:
        print(f"{'Source':{width}}  Frame  Verdict  Result")
    for frame, result in track(results, "Inspecting", len(files) if len(files) > 1 else None):
        print(json.dumps(result.to_dict()) if outputs.as_json else _table_rows(result, width), flush=True)
        counts[result.verdict] += 1
        if drawings and frame:
            drawings.add(frame.at_depth(bits), result)
        if outputs.csv or outputs.plot:
            kept.append(replace(result, evidence=None))
    if outputs.csv:
        with replacing(outputs.csv) as file:
            file.write(to_csv(kept))
    if outputs.plot:
        resolve_name("roundsman.reports.trace:plot_trace")(kept, outputs.plot)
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


class _Drawings:
    """Writes STEM.drawn.jpg, which never takes the place of an input, nor of another input's drawing."""

    def __init__(self, folder: Path, layout: Layout | None) -> None:
        self._folder, self._layout = folder, layout
        self._taken: Counter[str] = Counter()

    def add(self, frame: Frame, result: Result) -> None:
        from roundsman.reports.drawing import draw_result

        source = Path(result.source)
        stem = f"{source.stem}.{result.frame:05}" if result.frame or result.time_s is not None else source.stem
        if self._taken[stem.casefold()]:
            stem = f"{source.parent.name}.{stem}".lstrip(".")
        self._taken[stem.casefold()] += 1
        repeats = self._taken[stem.casefold()]
        with replacing(self._folder / f"{stem}.drawn{repeats if repeats > 1 else ''}.jpg") as file:
            Image.fromarray(draw_result(frame, result, self._layout)).save(file, "JPEG", quality=90, subsampling=0)
