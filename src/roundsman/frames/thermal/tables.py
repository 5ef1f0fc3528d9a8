"""Tables of temperatures, as FLIR Tools, Fluke SmartView and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from roundsman.frames.pictures import DecodeError, check_thermal_size
from roundsman.frames.thermal.radiometry import ZERO_C_K, Thermogram
from roundsman.limits import MAX_TABLE_LINES, MAX_THERMAL_PIXELS

LEAST_SIDE = 4
LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
LONGEST_NOTE = 500  # what is read of a line above or below the readings
# A degree sign in another encoding arrives as the replacement character.
DEGREE = r"(?:[°º\ufffd]|\bdeg(?:rees?)?\.?|\bunits?\W+|\btemp\w* in |[(\[])\s?"
UNITS = {
    "C": re.compile(rf"{DEGREE}C\b(?!:)|℃|celsius", re.IGNORECASE),
    "F": re.compile(rf"{DEGREE}F\b(?!:)|℉|fahrenheit", re.IGNORECASE),
    "K": re.compile(rf"{DEGREE}K\b(?!:)|kelvin", re.IGNORECASE),
}
COUNTS = re.compile(r"\bunits?\W+(?:counts|signal|radiance)", re.IGNORECASE)
# A reading, perhaps marked as past the camera's range or followed by its unit.
READING = re.compile(
    r"[<>~*]?\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*+(?:[°º\ufffd]?\s?[CFK]|[℃℉])?", re.IGNORECASE
)
NOT_A_TABLE = "not a table of temperatures"


def decode_table(data: bytes) -> Iterator[Thermogram]:
    # Fluke writes UTF-16. All that matters here is ASCII, which that only pads with zeros.
    text = data.decode("utf-8-sig", "replace").replace("\0", "").replace("\N{MINUS SIGN}", "-").lstrip("\ufffd")
    if sum(map(text.count, LINE_ENDS)) - text.count("\r\n") > MAX_TABLE_LINES:
        raise DecodeError(f"it is over the limit of {MAX_TABLE_LINES:,} lines for a table")
    lines = text.splitlines()
    try:
        rows = _split(lines)
    except csv.Error as error:
        raise DecodeError(NOT_A_TABLE) from error
    numeric = [number for number, row in enumerate(rows) if _is_readings(row)]
    if len(numeric) < LEAST_SIDE:
        raise DecodeError(NOT_A_TABLE if data else "the file is empty")
    width = Counter(len(rows[number]) for number in numeric).most_common(1)[0][0]
    check_thermal_size(width, len(numeric))
    # A row of column numbers need not be as long as the readings' rows.
    numeric = [n for n in numeric if not (n in (numeric[0], numeric[-1]) and _counts_up(_numbers(rows[n][1:], n)))]
    for number in range(numeric[0], numeric[-1] + 1):
        if rows[number] and len(rows[number]) != width:
            raise DecodeError(f"line {number + 1} has {len(rows[number])} cells and the others {width}; is it cut off?")
    body = [number for number in range(numeric[0], numeric[-1] + 1) if rows[number]]
    after = next((row for row in rows[numeric[-1] + 1 :] if row), [])
    if 0 < len(after) < LEAST_SIDE and all(READING.fullmatch(_tidy(cell)) for cell in after):
        raise DecodeError("its last line is cut off")

    labelled = not any(READING.fullmatch(_tidy(rows[number][0])) for number in body)  # FLIR Tools' "Frame 1" column
    values = np.array([_numbers(rows[number][labelled:], number) for number in body])
    values = values[:, _counts_up(values[:, 0]) : values.shape[1] - _counts_up(values[:, -1])]
    _check_decimals(values, text)
    around = [line[:LONGEST_NOTE] for line in (*lines[: numeric[0]][-100:], *lines[numeric[-1] + 1 :][:100])]
    if COUNTS.search("\n".join(around)):
        raise DecodeError("it holds the sensor's signal, not temperatures; export it again as temperatures")
    unit = _unit(lines[body[0]][:200]) or _unit(
        "\n".join(line for line in around if re.search(r"(?i)unit|all temp", line))
    )
    unit = unit or _unit("\n".join(line for line in around if not re.search(r"[\\/]\w.*\.\w{3}\b", line)))

    def to_celsius(readings: NDArray[np.float64]) -> NDArray[np.float32]:
        return np.asarray({"F": (readings - 32) / 1.8, "K": readings - ZERO_C_K}.get(unit or "", readings), np.float32)

    over = [_numbers([cell], n)[0] for n in body if ">" in lines[n] for cell in rows[n] if cell.strip().startswith(">")]
    top_c = float(to_celsius(np.array(over)).min(initial=np.inf))
    starts = [place for place, number in enumerate(body) if place and labelled and rows[number][0].strip()]
    frames = np.split(to_celsius(values), starts if len(starts) < len(body) / LEAST_SIDE else [])
    for frame in frames:
        if len(frame) < len(frames[0]):
            raise DecodeError(cut_off(len(frame), len(frames[0])))
        yield Thermogram(frame, top_c, unit is not None)


def cut_off(rows: int, expected: int) -> str:
    return f"the table is cut off after {rows} of {expected} rows"


def _split(lines: list[str]) -> list[list[str]]:
    """Each line's cells, less the empty ones at its end. The longest line tells the separator."""
    sample = max(lines, key=lambda line: sum(map(str.isdigit, line[:400])), default="").strip()
    separator = next((each for each in "\t;|" if sample.count(each) >= LEAST_SIDE - 1), ",")
    spaced = separator == "," and len(re.findall(r"\d +[-+]?\d", sample[:LONGEST_NOTE])) >= LEAST_SIDE - 1
    rows, room = [], MAX_THERMAL_PIXELS + 2 * MAX_TABLE_LINES  # cells, with row numbers on both sides
    for line in lines:
        if spaced:
            row = line.split(None, room)
        elif line.count(separator) < room:
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        else:
            row, room = [], -1
        if (room := room - len(row)) < 0:
            raise DecodeError(f"it is over the limit of {MAX_THERMAL_PIXELS:,} readings")
        while row and not row[-1].strip():
            row.pop()
        rows.append(row)
    return rows


def _tidy(cell: str) -> str:
    return cell.strip().replace(",", ".")


def _is_readings(row: list[str]) -> bool:
    sample = row[:16]
    return len(row) >= LEAST_SIDE and sum(bool(READING.fullmatch(_tidy(cell))) for cell in sample) > 0.7 * len(sample)


def _numbers(cells: list[str], line: int) -> NDArray[np.float64]:
    """Exports fill gaps with numbers too large for any sum; these stay too large for any camera."""
    return np.clip(_parsed(cells, line), -1e9, 1e9)


def _parsed(cells: list[str], line: int) -> NDArray[np.float64]:
    try:
        return np.array([cell.replace(",", ".") for cell in cells], np.float64)
    except ValueError:
        pass  # some cell has a mark or a unit, or is empty
    readings = []
    for cell in map(_tidy, cells):
        if not (found := READING.fullmatch(cell)) and cell.lower() not in ("", "nan"):
            raise DecodeError(f"line {line + 1} has '{cell[:20]}', which is no temperature")
        readings.append(float(found[1]) if found else np.nan)
    return np.array(readings)


def _counts_up(values: NDArray[np.float64]) -> bool:
    """Whether these are row or column numbers, even with one rubbed out."""
    return any(np.mean(values - np.arange(len(values)) == first) > 0.8 for first in (0, 1, 2))


def _check_decimals(values: NDArray[np.float64], text: str) -> None:
    """With commas both between cells and in them, each reading falls into a whole part and a fraction."""
    if values.shape[1] < LEAST_SIDE or (values != values.round()).any():
        return
    near, next_but_one = (np.abs(values[:, step:] - values[:, :-step]).mean() for step in (1, 2))
    if "," in text and near > 1.3 * next_but_one + 1:
        raise DecodeError("commas seem to separate both its cells and its decimals; export it with semicolons")


def _unit(text: str) -> str | None:
    named = [unit for unit, pattern in UNITS.items() if pattern.search(text)]
    if len(named) > 1:
        raise DecodeError(f"it names both {' and '.join(named)} as units; keep only the one that its readings are in")
    return named[0] if named else None
