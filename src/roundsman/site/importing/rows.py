"""A table's rows, as keys of `site.toml`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from roundsman.cameras.addresses import scheme_of
from roundsman.datasets.tables import Table, heading, read_table
from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_IMPORT_BYTES, MAX_IMPORT_ROWS
from roundsman.settings import SECONDS
from roundsman.site.editing import MAKES
from roundsman.site.importing.units import (
    CELSIUS,
    FAHRENHEIT,
    KNOWN,
    OF_LIMITS,
    split_amount,
    split_heading,
    unit_named,
)
from roundsman.site.settings import checked_name

# Each column, and what its heading may be.
COLUMNS = {
    "camera": ("camera", "cameraname", "摄像机", "相机", "摄像头"),
    "url": ("url", "address", "cameraurl", "cameraaddress", "ip", "ipaddress", "host", "地址"),
    "make": ("make", "brand", "manufacturer", "品牌"),
    "username": ("username", "user", "login", "用户名"),
    "password": ("password", "密码"),
    "password_env": ("passwordenv",),
    "point": ("point", "pointname", "name", "点位", "名称"),
    "kind": ("kind", "job", "任务"),
    "model": ("model", "modelfile", "模型"),
    "location": ("location", "位置"),
    "area": ("area", "区域"),
    "every": ("every", "interval", "间隔"),
    "preset": ("preset", "预置位"),
    "zone": ("zone", "floor", "检测区"),
    "gather": ("gather",),
    "limit_c": ("limitc",),
    "above": ("above", "上限"),
    "below": ("below", "下限"),
    "urgent_above": ("urgentabove", "highhigh", "高高限", "上上限"),
    "urgent_below": ("urgentbelow", "lowlow", "低低限", "下下限"),
    "deadband": ("deadband", "死区"),
    "after": ("after", "delay", "延时"),
    "priority": ("priority", "优先级"),
    "unit": ("unit", "units", "单位"),  # of the row's limits
}
OF_CAMERA = ("url", "username", "password", "password_env")
LIMITS = ("above", "urgent_above", "below", "urgent_below", "deadband")
OF_ALARM = (*LIMITS, "after", "priority")
NUMBERS, DURATIONS = ("limit_c", *LIMITS), ("every", "after", "gather")
EXAMPLE = (
    "camera,address,make,username,password,point,kind,location,every\r\n"
    'inlet-1,192.0.2.11,Hikvision,viewer,,inlet-1-floor,leak,"Inlet works, screen 1",10s\r\n'
    'inlet-2,rtsp://192.0.2.12/stream1,,viewer,,inlet-2-floor,leak,"Inlet works, screen 2",10s\r\n'
)

_NAMED = {title: column for column, titles in COLUMNS.items() for title in titles}
_MEASURES = ("limit", *(title for column in NUMBERS + DURATIONS for title in COLUMNS[column]))
_BARE_HOST = re.compile(r"[\w.-]+(:\d+)?|\[[\da-fA-F:]+\](:\d+)?")


@dataclass
class Row:
    line: int
    cells: dict[str, str] = field(repr=False)
    camera: str | None = None
    point: str | None = None
    camera_keys: dict[str, Any] = field(default_factory=dict, repr=False)
    point_keys: dict[str, Any] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # of those of its limits that the table gives one for
    problem: str | None = None
    is_long: bool = False  # it has more cells than the header, if only empty ones

    def refuse(self, cause: str) -> None:
        """No cell is quoted: in a row that has slipped, any of them may be the password."""
        if self.is_long:
            self.camera = self.point = None
        for cell in sorted(set(self.cells.values()) - {self.camera, self.point}, key=len, reverse=True):
            cause = re.sub(rf"(the value )?[\"']{re.escape(cell)}[\"']", "the cell", cause)
        self.problem = cause


def read_rows(data: bytes, name: str) -> tuple[list[Row], list[str]]:
    """The rows, and the headings of the columns that are passed over."""
    if len(data) > MAX_IMPORT_BYTES:
        raise RoundsmanError(f"{name}: is over the limit of {MAX_IMPORT_BYTES // 2**20} MB")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise RoundsmanError(f"{name}: is a workbook; save its sheet as 'CSV UTF-8'")
    if (table := read_table(data, name, _is_header)) is None:
        raise RoundsmanError(f"{name}: needs a header with columns such as camera, address, point and kind")
    columns, units = _columns(table)
    if twice := next((column for column in columns if column and columns.count(column) > 1), None):
        raise RoundsmanError(f"{name}: has two columns for {twice}; remove or rename one")
    if not 0 < len(table.rows) <= MAX_IMPORT_ROWS:
        raise RoundsmanError(f"{name}: has {len(table.rows):,} rows; it may have from 1 to {MAX_IMPORT_ROWS:,}")
    body = table.rows
    if below := _units_row(dict(_cells(columns, body[0][1]))):
        units, body = units | below, body[1:]
    rows = [Row(line, dict(_cells(columns, cells)), is_long=len(cells) > len(columns)) for line, cells in body]
    amounts = [split_amount(cell)[0] for row in rows for key, cell in row.cells.items() if key in NUMBERS]
    number = table.number_reader(amounts)
    for row, (_, cells) in zip(rows, body, strict=True):
        try:
            if any(cells[len(columns) :]):
                raise RoundsmanError("it has more cells than the header; put a cell that holds a comma in quotes")
            if any(re.search("[\r\n]", cell) and cell.count(table.separator) > 2 for cell in cells):
                raise RoundsmanError("a cell runs over several lines; it may have a quote that is not closed")
            _fill(row, number, units)
        except RoundsmanError as error:
            row.refuse(str(error))
    passed_over = [title for title, column in zip(table.titles, columns, strict=True) if heading(title) and not column]
    return [row for row in rows if row.cells], passed_over


def _is_header(row: list[str]) -> bool:
    known = {_NAMED.get(title) for title in row} - {None, "unit"}
    has_measure = any(title.startswith(_MEASURES) for title in row)  # whose heading may go on with a unit
    return (len(known) >= 2 or has_measure) and bool(known & {"camera", "point"})


def _cells(columns: list[str | None], cells: list[str]) -> Iterator[tuple[str, str]]:
    for column, cell in zip(columns, cells, strict=False):
        if column and cell:
            yield column, cell if column == "password" else " ".join(unicodedata.normalize("NFC", cell).split())


def _columns(table: Table) -> tuple[list[str | None], dict[str, str]]:
    """What each heading names, and the units that they give: 'Every (min)' counts in minutes."""
    columns, units = list[str | None](), {}
    for at, title in enumerate(table.titles):
        column, unit = _column(title)
        if column == "unit" and not _are_units({row[at] for _, row in table.rows if any(row[at : at + 1])}):
            column = None
        columns.append(column)
        if column and unit:
            units[column] = unit
    return columns, units


def _are_units(cells: set[str]) -> bool:
    """A plant also has units such as A, B and C that are buildings. A column of those is passed over."""
    known = {cell for cell in cells if unit_named(cell) in OF_LIMITS}
    return known == cells or any(not re.fullmatch("[A-Za-z]", cell) for cell in known)


def _column(title: str) -> tuple[str | None, str]:
    for name, unit in split_heading(title):
        is_temperature = heading(name) == "limit" and unit in (CELSIUS, FAHRENHEIT)
        column = "limit_c" if is_temperature else _NAMED.get(heading(name))
        if column in NUMBERS + DURATIONS:
            return column, unit
    return _NAMED.get(heading(title)), ""


def _units_row(cells: dict[str, str]) -> dict[str, str]:
    """The units that a row gives, if it is a second line of the header."""
    units = {key: cell for key, cell in cells.items() if key in NUMBERS + DURATIONS}
    named = {key: unit for key, cell in units.items() if (unit := unit_named(cell))}
    is_header = not cells.keys() & {"url", "kind", "model"} and not any(cell[0].isdigit() for cell in units.values())
    return named if is_header and KNOWN & set(named.values()) else {}


def _fill(row: Row, number: Callable[[str], float], units: dict[str, str]) -> None:
    cells = row.cells
    for column in ("camera", "point"):
        try:
            setattr(row, column, checked_name(cells[column]) if column in cells else None)
        except ValueError as error:
            raise RoundsmanError(f"{column}: {error}") from None
    row.camera_keys = {key: cells[key] for key in OF_CAMERA if key in cells}
    if "url" in cells:
        row.camera_keys["url"] = _address(cells["url"], cells.get("make"), cells.get("kind", ""))
    if re.fullmatch(r"\d[.,]\d+E\+\d+", cells.get("password", "")):
        raise RoundsmanError("password: the spreadsheet has rounded it as a number; format its column as text")
    for key in (key for key in COLUMNS if key in cells and key not in (*OF_CAMERA, "camera", "point", "make", "unit")):
        try:
            cell, unit = split_amount(cells[key]) if key in NUMBERS + DURATIONS else (cells[key], "")
            if key in NUMBERS and (unit := unit or _limit_unit(cells.get("unit", ""), units.get(key, ""))):
                row.units[key] = unit
            value = _value(key, cell, number, unit or units.get(key, ""))
        except RoundsmanError as error:
            raise RoundsmanError(f"{key}: {error}") from None
        if key == "zone":
            row.point_keys["zones"] = {"floor" if cells.get("kind", "leak").lower() == "leak" else "zone": value}
        else:
            (row.point_keys.setdefault("alarm", {}) if key in OF_ALARM else row.point_keys)[key] = value
    row.camera = row.camera or (row.point if row.camera_keys else None)
    row.point = row.point or (row.camera if {"kind", "model"} & cells.keys() else None)
    if not (row.camera or row.point):
        raise RoundsmanError("it names no camera and no point")
    if row.point_keys and not row.point:
        raise RoundsmanError("it has a point's settings, but neither a point nor a kind")


def _limit_unit(of_row: str, of_column: str) -> str:
    if (of_row := unit_named(of_row)) and of_column in OF_LIMITS and of_row != of_column:
        raise RoundsmanError(f"its heading says {of_column}, and the row's unit is another")
    return of_row or of_column


def _value(key: str, cell: str, number: Callable[[str], float], unit: str) -> Any:
    if key in NUMBERS:
        return number(cell)
    if key in DURATIONS:
        if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", cell):  # as a spreadsheet shows a time
            return f"{int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])}s"
        if not re.fullmatch(r"[\d.,]+([eE][-+]?\d+)?", unicodedata.normalize("NFKC", cell)):
            return cell.replace(",", ".")
        if unit and unit not in SECONDS:
            raise RoundsmanError(f"{unit} is not a unit of time; use s, min, h or d")
        return f"{number(cell):.10g}{unit or 's'}"
    if key == "zone":
        parts = re.split(r",?\s+|[;|]\s*", cell) if re.search(r"[\s;|]", cell) else cell.split(",")
        return [number(part) for part in parts]
    if key == "preset":
        return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)
    return unicodedata.normalize("NFKC", cell).lower() if key in ("kind", "priority") else cell


def _address(typed: str, make: str | None, kind: str) -> str:
    """A bare host takes its make's usual address. With no make, a whole address is needed."""
    if not _BARE_HOST.fullmatch(typed) or scheme_of(typed) == "posted" or not (make or re.search("[.:]", typed)):
        return typed
    known = next((ways for name, ways in MAKES.items() if heading(make or "").startswith(name.casefold())), None)
    if known is None:
        raise RoundsmanError(f"address: give it whole, as in rtsp://HOST/PATH, or give the make: {', '.join(MAKES)}")
    return known.get("temperatures" if kind.lower() == "thermal" else "", known["snapshot"]).format(host=typed)
