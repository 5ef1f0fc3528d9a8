"""Results as CSV, one row for each frame."""

import csv
import io
from collections.abc import Iterable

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
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(results: Iterable[Result]) -> bytes:
    """Each zone adds its own columns. The byte-order mark is what makes Excel read UTF-8."""
    rows = []
    for result in results:
        row = result.to_dict()
        for zone in row.pop("zones", ()):
            row |= {f"zone {zone['name']} {key}": zone[key] for key in ("verdict", "score")}
        row |= {f"zone {f['zone']} value": f["value"] for f in row["findings"] if f["zone"] and f["value"] is not None}
        row["findings"] = "; ".join(f"{describe(f)} at {' '.join(map(str, f.box))}" for f in result.findings)
        rows.append({key: _inert(cell) for key, cell in row.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys([*COLUMNS, *(key for row in rows for key in row)])))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
