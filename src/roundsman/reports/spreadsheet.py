"""Results as CSV, one row for each frame."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from roundsman.reports.wording import describe
from roundsman.result import Result

COLUMNS = (
    "source",
    "frame",
    "time_s",
    "verdict",
    "reason",
    "label",
    "score",
    "value",
    "unit",
    "elapsed_ms",
    "findings",
)
ZONE_COLUMNS = ("verdict", "score", "value")
ROWS_A_CHUNK = 500
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_row(result: Result) -> dict[str, object]:
    """Each zone adds its own columns."""
    row = result.to_dict()
    for zone in row.pop("zones", ()):
        row |= {f"zone {zone['name']} {key}": zone[key] for key in ("verdict", "score")}
    row |= {f"zone {f['zone']} value": f["value"] for f in row["findings"] if f["zone"] and f["value"] is not None}
    return row | {"findings": "; ".join(f"{describe(f)} at {' '.join(map(str, f.box))}" for f in result.findings)}


def to_csv(results: Iterable[Result]) -> bytes:
    rows = list(map(to_row, results))
    return b"".join(csv_chunks(list(dict.fromkeys([*COLUMNS, *(key for row in rows for key in row)])), rows))


def holds_other_table(path: Path) -> bool:
    """Whether there is a file with something in it that `to_csv` did not write."""
    with suppress(OSError), path.open("rb") as file:
        return bool(start := file.read(100)) and COLUMNS[0].encode() not in start
    return False


def csv_chunks(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[bytes]:
    """A table of any length in flat memory. The byte-order mark is what makes Excel read UTF-8."""
    yield codecs.BOM_UTF8
    lines = chain([columns], ([row.get(column) for column in columns] for row in rows))
    while some := list(islice(lines, ROWS_A_CHUNK)):
        csv.writer(text := io.StringIO()).writerows(map(_inert, line) for line in some)
        yield text.getvalue().encode("utf-8", "backslashreplace")


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
