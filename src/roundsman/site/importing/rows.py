"""A table's rows, as keys of `site.toml`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from roundsman.cameras.addresses import scheme_of
from roundsman.datasets.tables import heading, read_table
from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_IMPORT_BYTES, MAX_IMPORT_ROWS
from roundsman.settings import SECONDS
from roundsman.site.editing import MAKES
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
    "deadband": ("deadband", "死区"),
    "after": ("after", "delay", "延时"),
    "priority": ("priority", "优先级"),
}
OF_CAMERA = ("url", "username", "password", "password_env")
OF_ALARM = ("above", "below", "deadband", "after", "priority")
NUMBERS, DURATIONS = ("limit_c", "above", "below", "deadband"), ("every", "after", "gather")
EXAMPLE = (
    "camera,address,make,username,password,point,kind,location,every\r\n"
    'inlet-1,192.0.2.11,Hikvision,viewer,,inlet-1-floor,leak,"Inlet works, screen 1",10s\r\n'
    'inlet-2,rtsp://192.0.2.12/stream1,,viewer,,inlet-2-floor,leak,"Inlet works, screen 2",10s\r\n'
)

_NAMED = {title: column for column, titles in COLUMNS.items() for title in titles}
_BARE_HOST = re.compile(r"[\w.-]+(:\d+)?|\[[\da-fA-F:]+\](:\d+)?")


@dataclass
class Row:
    line: int
    cells: dict[str, str] = field(repr=False)
    camera: str | None = None
    point: str | None = None
    camera_keys: dict[str, Any] = field(default_factory=dict, repr=False)
    point_keys: dict[str, Any] = field(default_factory=dict)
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
    columns = [_NAMED.get(title) for title in table.header]
    if twice := next((column for column in columns if column and columns.count(column) > 1), None):
        raise RoundsmanError(f"{name}: has two columns for {twice}; remove or rename one")
    if not 0 < len(table.rows) <= MAX_IMPORT_ROWS:
        raise RoundsmanError(f"{name}: has {len(table.rows):,} rows; it may have from 1 to {MAX_IMPORT_ROWS:,}")
    rows = [Row(line, dict(_cells(columns, cells)), is_long=len(cells) > len(columns)) for line, cells in table.rows]
    number = table.number_reader([cell for row in rows for key, cell in row.cells.items() if key in NUMBERS])
    units = {column: _unit(title) for column, title in zip(columns, table.titles, strict=True) if column in DURATIONS}
    for row, (_, cells) in zip(rows, table.rows, strict=True):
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
    known = {_NAMED[title] for title in row if title in _NAMED}
    return len(known) >= 2 and bool(known & {"camera", "point"})


def _cells(columns: list[str | None], cells: list[str]) -> Iterator[tuple[str, str]]:
    for column, cell in zip(columns, cells, strict=False):
        if column and cell:
            yield column, cell if column == "password" else " ".join(unicodedata.normalize("NFC", cell).split())


def _unit(title: str) -> str:
    """'Every (min)' counts in minutes."""
    found = re.search(r"[(\[]\s*(\w+)", title.lower())
    return found[1] if found and found[1] in SECONDS else "s"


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
    for key in (key for key in COLUMNS if key in cells and key not in (*OF_CAMERA, "camera", "point", "make")):
        try:
            value = _value(key, cells[key], number, units)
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


def _value(key: str, cell: str, number: Callable[[str], float], units: dict[str, str]) -> Any:
    if key in NUMBERS:
        return number(cell)
    if key in DURATIONS:
        if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", cell):  # as a spreadsheet shows a time
            return f"{int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])}s"
        return (
            f"{number(cell):.10g}{units[key]}"
            if re.fullmatch(r"[\d.,]+([eE][-+]?\d+)?", cell)
            else cell.replace(",", ".")
        )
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
