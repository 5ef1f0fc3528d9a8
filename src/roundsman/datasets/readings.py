"""A CSV of pictures and the values that their gauges show."""

import csv
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roundsman.errors import RoundsmanError
from roundsman.frames.sources import visible_entries

FILE_COLUMNS = ("file", "filename", "picture", "image", "photo", "path", "source")
VALUE_COLUMNS = ("value", "reading")
ZONE_COLUMNS = ("zone", "dial")
FRAME_COLUMNS = ("frame",)
SEPARATORS = ",;\t|"
NOT_READ = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class KnownReading:
    path: Path
    value: float
    zone: str | None = None
    frame: int | None = None  # of a video


def load_readings(path: Path) -> list[KnownReading]:
    """Reads a CSV, or a folder's only one. Files are named from the CSV's folder; rows with no value are left out."""
    if path.is_dir():
        tables = [path / entry.name for entry in visible_entries(path) if entry.name.lower().endswith(".csv")]
        if len(tables) != 1:
            raise RoundsmanError(f"{path}: holds {len(tables)} CSV files; give the one with the columns file and value")
        path = tables[0]
    separator, header, rows = _table(path)
    file, value, zone, frame = (
        _column(header, names) for names in (FILE_COLUMNS, VALUE_COLUMNS, ZONE_COLUMNS, FRAME_COLUMNS)
    )
    records = []
    for number, row in rows:
        if any(row[len(header) :]):
            raise RoundsmanError(f"{path}, line {number}: has more cells than the header; quote a decimal comma")
        cells = dict(enumerate(row))
        if cells.get(value, "").casefold() not in NOT_READ and [_heading(cell) for cell in row] != header:
            records.append((f"{path}, line {number}", cells))
    if not records:
        raise RoundsmanError(f"{path}: holds no readings")
    values = _numbers([(where, cells[value]) for where, cells in records], separator)
    readings = []
    for (where, cells), known in zip(records, values, strict=True):
        if not cells.get(file):
            raise RoundsmanError(f"{where}: names no file")
        index = cells.get(frame, "")
        if index and not re.fullmatch(r"\d+([.,]0+)?", index):
            raise RoundsmanError(f"{where}: the frame '{index}' is not a whole number")
        picture = _find(path.parent / cells[file].replace("\\", "/"), where)
        readings.append(
            KnownReading(picture, known, cells.get(zone) or None, int(re.split("[.,]", index)[0]) if index else None)
        )
    return readings


def _table(path: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The separator is the one that shows a header; the rows below it come with their line numbers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        for separator in SEPARATORS:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for row in reader:
                header = [_heading(cell) for cell in row]
                if _column(header, FILE_COLUMNS) >= 0 and _column(header, VALUE_COLUMNS) >= 0:
                    if sum(header.count(header[_column(header, names)]) for names in (FILE_COLUMNS, VALUE_COLUMNS)) > 2:
                        raise RoundsmanError(f"{path}: has two columns for the file or for the value; remove one")
                    return separator, header, [(reader.line_num, [cell.strip() for cell in each]) for each in reader]
    except OSError as error:
        raise RoundsmanError(f"{path}: cannot be read: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise RoundsmanError(f"{path}: is not a CSV file in UTF-8; save it as 'CSV UTF-8'") from error
    raise RoundsmanError(f"{path}: needs a header with the columns file and value")


def _heading(cell: str) -> str:
    """'File name' and 'Value (bar)' are filename and value."""
    return re.sub(r"[(\[].*|[\W_]", "", cell).casefold()


def _column(header: Sequence[str], names: Sequence[str]) -> int:
    return next((header.index(name) for name in names if name in header), -1)


def _numbers(cells: Sequence[tuple[str, str]], separator: str) -> list[float]:
    """A point or comma is the decimal mark, unless it could as well group thousands and nothing in the file tells."""
    texts = [
        re.sub(r"[\s']", "", unicodedata.normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-") for _, text in cells
    ]
    texts = [_ungrouped(text) for text in texts]
    plain = {mark for text in texts if not _GROUPED.fullmatch(text) for mark in ".," if mark in text}
    if separator != ";" and "," not in plain:
        plain.add(".")
    numbers = []
    for (where, cell), text in zip(cells, texts, strict=True):
        if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text.replace(",", "."))):
            raise RoundsmanError(f"{where}: the value '{cell}' is not a plain number")
        if _GROUPED.fullmatch(text) and text[-4] not in plain:
            either = f"{number:g} or {number * 1000:g}"
            raise RoundsmanError(
                f"{where}: '{cell}' may mean {either}; write it with no thousands mark, or a fourth decimal"
            )
        numbers.append(number)
    return numbers


def _ungrouped(text: str) -> str:
    """With both marks in a number, as in 1,250.5, the first groups thousands."""
    found = re.fullmatch(r"[-+]?\d{1,3}([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+", text)
    return text.replace(found[1], "") if found else text


def _find(picture: Path, where: str) -> Path:
    """The file, whatever the letter case of its name, as on the Windows machine where the table may have been made."""
    if picture.is_file():
        return picture

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    names = [entry.name for entry in visible_entries(picture.parent)] if picture.parent.is_dir() else []
    alike = [name for name in names if folded(name) == folded(picture.name)]
    if len(alike) != 1:
        raise RoundsmanError(f"{where}: there is no file {picture}")
    return picture.parent / alike[0]
