"""A CSV of pictures and the values that their gauges show."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from roundsman.datasets.label_files import reading
from roundsman.datasets.tables import Table, column, read_table
from roundsman.errors import RoundsmanError
from roundsman.frames.sources import visible_entries

FILE_COLUMNS = ("file", "filename", "picture", "image", "photo", "path", "source")
VALUE_COLUMNS = ("value", "reading")
ZONE_COLUMNS = ("zone", "dial")
FRAME_COLUMNS = ("frame",)
NOT_READ = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})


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
    table = _table(path)
    file, value, zone, frame = (
        column(table.header, names) for names in (FILE_COLUMNS, VALUE_COLUMNS, ZONE_COLUMNS, FRAME_COLUMNS)
    )
    records = []
    for number, row in table.rows:
        if any(row[len(table.titles) :]):
            raise RoundsmanError(f"{path}, line {number}: has more cells than the header; quote a decimal comma")
        cells = dict(enumerate(row))
        if cells.get(value, "").casefold() not in NOT_READ:
            records.append((f"{path}, line {number}", cells))
    if not records:
        raise RoundsmanError(f"{path}: holds no readings")
    read_number = table.number_reader([cells[value] for _, cells in records])
    readings = []
    for where, cells in records:
        try:
            known = read_number(cells[value])
        except RoundsmanError as error:
            raise RoundsmanError(f"{where}: {error}") from None
        if not cells.get(file):
            raise RoundsmanError(f"{where}: names no file")
        index = cells.get(frame, "")
        if index and not re.fullmatch(r"\d{1,9}([.,]0+)?", index):
            raise RoundsmanError(f"{where}: the frame '{index}' is not a whole number")
        picture = _find(path.parent / cells[file].replace("\\", "/"), where)
        readings.append(
            KnownReading(picture, known, cells.get(zone) or None, int(re.split("[.,]", index)[0]) if index else None)
        )
    return readings


def _table(path: Path) -> Table:
    needed = (FILE_COLUMNS, VALUE_COLUMNS)
    with reading(path, "a table of readings") as data:
        table = read_table(data, str(path), lambda row: all(column(row, names) >= 0 for names in needed))
    if table is None:
        raise RoundsmanError(f"{path}: needs a header with the columns file and value")
    header = table.header
    if sum(header.count(header[column(header, names)]) for names in needed) > len(needed):
        raise RoundsmanError(f"{path}: has two columns for the file or for the value; remove one")
    return table


def _find(picture: Path, where: str) -> Path:
    """The file, whatever the letter case of its name, as on the Windows machine where the table may have been made."""
    try:
        if picture.is_file():
            return picture
    except OSError as error:
        raise RoundsmanError(f"{where}: there is no file {str(picture)[:300]}: {error.strerror}") from error

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    names = [entry.name for entry in visible_entries(picture.parent)] if picture.parent.is_dir() else []
    alike = [name for name in names if folded(name) == folded(picture.name)]
    if len(alike) != 1:
        raise RoundsmanError(f"{where}: there is no file {picture}")
    return picture.parent / alike[0]
