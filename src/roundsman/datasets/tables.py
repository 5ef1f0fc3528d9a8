"""Tables as spreadsheets save them: any separator, a title above the header, and numbers in any locale."""

import codecs
import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from roundsman.errors import RoundsmanError

SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    separator: str
    titles: list[str]  # the header as it is written
    rows: list[tuple[int, list[str]]]  # below the header, each with its line number; none is empty or repeats it

    @property
    def header(self) -> list[str]:
        return [heading(cell) for cell in self.titles]

    def number_reader(self, cells: Sequence[str]) -> Callable[[str], float]:
        return number_reader(cells, decimal_point=self.separator != ";")


def number_reader(cells: Sequence[str], *, decimal_point: bool) -> Callable[[str], float]:
    """A point or comma is the decimal mark, unless it could as well group thousands and none of `cells` tells.

    With `decimal_point`, a point is one unless the cells show decimal commas.
    """
    texts = [_bare(cell) for cell in cells]
    plain = {mark for text in texts if not _GROUPED.fullmatch(text) for mark in ".," if mark in text}
    if decimal_point and "," not in plain:
        plain.add(".")

    def read(cell: str) -> float:
        text = _bare(cell)
        if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text.replace(",", "."))):
            raise RoundsmanError(f"the value '{cell}' is not a plain number")
        if _GROUPED.fullmatch(text) and text[-4] not in plain:
            either = f"{number:g} or {number * 1000:g}"
            raise RoundsmanError(f"'{cell}' may mean {either}; write it with no thousands mark, or a fourth decimal")
        return number

    return read


def read_table(data: bytes, name: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The separator is the one that shows a header. None if none does."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # a spreadsheet's "Unicode text"
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            for titles in reader:
                if is_header(header := [heading(cell) for cell in titles]):
                    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    rows = [(line, row) for line, row in rows if any(row) and list(map(heading, row)) != header]
                    return Table(separator, [cell.strip() for cell in titles], rows)
    except (UnicodeDecodeError, csv.Error) as error:
        raise RoundsmanError(f"{name}: is not a CSV file in UTF-8; save it as 'CSV UTF-8'") from error
    return None


def heading(cell: str) -> str:
    """'File name' and 'Value (bar)' are filename and value."""
    return re.sub(r"[(\[].*|[\W_]", "", unicodedata.normalize("NFKC", cell)).casefold()


def column(header: Sequence[str], names: Sequence[str]) -> int:
    """Of the first of these names that the header has, or -1."""
    return next((header.index(name) for name in names if name in header), -1)


def _bare(cell: str) -> str:
    """With both marks in a number, as in 1,250.5, the first groups thousands."""
    text = re.sub(r"[\s']", "", unicodedata.normalize("NFKC", cell)).replace("\N{MINUS SIGN}", "-")
    found = re.fullmatch(r"[-+]?\d{1,3}([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+", text)
    return text.replace(found[1], "") if found else text
