"""What a table would do to a site, and doing it. A bad row is left out, and holds up no other."""

from __future__ import annotations

import copy
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import tomlkit

from roundsman.cameras.addresses import shown
from roundsman.errors import RoundsmanError
from roundsman.settings import format_duration, parse_duration
from roundsman.site import editing
from roundsman.site.importing.rows import NUMBERS, Row, read_rows
from roundsman.site.importing.units import CELSIUS, KELVIN, OF_LIMITS, converted
from roundsman.site.plans import ModelShelf, model_path, plan_site, units_read
from roundsman.site.settings import Problem, Settings
from roundsman.site.sitefile import SettingsError, parse_settings

EVERY, GATHER = "10s", "24h"  # for a new point whose row does not say; a leak point gathers a day and a night
COLUMN_OF = {"url": "address", "zones": "zone"}

Outcome = Literal["new", "changed", "same", "refused"]
Claims = Mapping[tuple[str, str], Row]  # the row that first gave each camera and point
UnitOf = Callable[[Mapping[str, Any]], str | None]  # from a point's keys


@dataclass(frozen=True)
class Line:
    """One row's fate, with no password in it."""

    line: int
    outcome: Outcome
    camera: str | None
    point: str | None
    address: str | None = None
    kind: str | None = None
    location: str | None = None
    changes: tuple[str, ...] = ()  # the keys of a camera or point that was there before
    problem: str | None = None
    # The point as it will be, in the unit that it reads:
    every_s: float | None = None
    above: float | None = None
    urgent_above: float | None = None
    below: float | None = None
    urgent_below: float | None = None
    deadband: float | None = None
    limit_c: float | None = None
    unit: str | None = None  # None where neither the table nor a model says
    after_s: float | None = None

    @property
    def settings(self) -> dict[str, str]:
        """Its limits and times in words, by their columns."""
        limits = {key: (getattr(self, key), CELSIUS if key == "limit_c" else self.unit) for key in NUMBERS}
        words = {
            key: f"{number:.10g} {unit or ''}".strip() for key, (number, unit) in limits.items() if number is not None
        }
        times = {"after": self.after_s, "every": self.every_s}
        return words | {key: format_duration(seconds) for key, seconds in times.items() if seconds}


@dataclass(frozen=True)
class Preview:
    lines: tuple[Line, ...]
    passed_over: tuple[str, ...]  # columns
    new_cameras: int
    new_points: int

    def count(self, *outcomes: Outcome) -> int:
        return sum(line.outcome in outcomes for line in self.lines)


def import_table(folder: Path, document: tomlkit.TOMLDocument, data: bytes, name: str) -> Preview:
    """Changes `document`, and no file. New points are on trial."""
    (rows, passed_over), text, shelf = read_rows(data, name), tomlkit.dumps(document), ModelShelf()
    settings, before = parse_settings(folder, text), tomllib.loads(text)
    standing = _problems(folder, before, shelf)  # such as a variable that only the site's own process has
    unit_of = partial(_unit_of, folder, shelf)
    while True:  # leaving out a row may leave another without its camera
        after, steps = copy.deepcopy(before), list[tuple[Row, editing.Group, str, editing.Keys]]()
        claimed: dict[tuple[str, str], Row] = {}
        for row in (row for row in rows if row.problem is None):
            try:
                own = list(_steps(row, after, settings, claimed, unit_of))
            except RoundsmanError as error:
                row.refuse(str(error))
                continue
            for group, key, keys in own:
                _merge(after.setdefault(group, {}).setdefault(key, {}), keys)
                claimed.setdefault((group, key), row)
                steps.append((row, group, key, keys))
        if not (problems := [each for each in _problems(folder, after, shelf) if each not in standing]):
            break
        if not [row for problem in problems for row in _blame(problem, steps)]:
            place, cause = problems[0]
            raise RoundsmanError(f"{name}: it would break {'.'.join(map(str, place))} in site.toml: {cause}")
    for _, group, key, keys in steps:
        editing.write(document, group, key, keys)
    added = (len(after.get(group, {}).keys() - before.get(group, {}).keys()) for group in ("cameras", "points"))
    return Preview(tuple(_line(row, before, after, claimed, unit_of) for row in rows), tuple(passed_over), *added)


def _steps(
    row: Row, tables: dict[str, Any], settings: Settings, claimed: Claims, unit_of: UnitOf
) -> Iterator[tuple[editing.Group, str, editing.Keys]]:
    cameras, points = tables.get("cameras", {}), tables.get("points", {})
    row.camera, row.point = _known(row.camera, cameras), _known(row.point, points)
    if row.camera and row.camera_keys:
        if first := claimed.get(("cameras", row.camera)):
            if differs := [key for key, value in row.camera_keys.items() if first.camera_keys.get(key) != value]:
                column = COLUMN_OF.get(differs[0], differs[0])
                raise RoundsmanError(f"line {first.line} gives this camera another {column}")
        else:
            keys = editing.camera_keys(row.camera_keys, settings.cameras.get(row.camera))
            editing.camera_settings(keys, settings.cameras.get(row.camera))
            yield "cameras", row.camera, keys
    elif row.camera and row.camera not in cameras and not row.point:
        raise RoundsmanError("a new camera needs an address")
    if row.point:
        if first := claimed.get(("points", row.point)):
            raise RoundsmanError(f"line {first.line} has this point already")
        keys = ({"camera": row.camera} if row.camera else {}) | row.point_keys
        if row.point not in points:
            keys = keys | {"every": keys.get("every", EVERY), "trial": True}
            if keys.get("kind") == "leak" and "model" not in keys:
                keys.setdefault("gather", GATHER)
        elif points[row.point].keys() & {"model", "models"} and points[row.point].get("kind") != "thermal":
            keys = {key: value for key, value in keys.items() if key not in ("zones", "gather")}  # taught since
        if row.units:
            keys = _in_own_units(keys, row.units, unit_of(points.get(row.point, {}) | _without_alarm(keys)))
        yield "points", row.point, keys


def _without_alarm(keys: editing.Keys) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key != "alarm"}


def _unit_of(folder: Path, shelf: ModelShelf, point: Mapping[str, Any]) -> str | None:
    """What a point's limits are in. None where neither its file nor its models say, or where its dials differ."""
    if str(point.get("kind")).lower() == "thermal":
        return CELSIUS
    with suppress(RoundsmanError):  # which is reported with the row's other problems
        typed = [point["model"]] if "model" in point else point.get("models", {}).values()
        models = [shelf.open(model_path(folder, each)).model for each in typed]
        if len(units := units_read(models, point.get("alarm", {}).get("zone"))) == 1:
            return units.pop()
    unit: str | None = point.get("alarm", {}).get("unit")
    return unit


def _in_own_units(keys: editing.Keys, units: Mapping[str, str], own: str | None) -> dict[str, Any]:
    """A point with no unit yet notes the table's, so that a dial which is taught in another is refused."""
    keys, alarm = dict(keys), dict(keys.get("alarm", {}))
    for key, unit in units.items():
        try:
            if key == "limit_c":
                keys[key] = converted(keys[key], unit, CELSIUS, is_difference=False)
                continue
            if own is None and unit not in OF_LIMITS:
                raise RoundsmanError(f"the unit {unit} is not known; leave it out if it is the dial's own")
            own = own or alarm.setdefault("unit", unit)
            alarm[key] = converted(alarm[key], unit, own, is_difference=key == "deadband")
        except RoundsmanError as error:
            raise RoundsmanError(f"{key}: {error}") from None
    foreign = [unit for unit in units.values() if unit not in (own, KELVIN)]
    if foreign and (bare := [key for key in NUMBERS if key in keys | alarm and key not in (*units, "limit_c")]):
        raise RoundsmanError(f"{bare[0]}: it may be in {foreign[0]} or in {own}; give its unit too")
    return keys | ({"alarm": alarm} if alarm else {})


def _known(name: str | None, known: Mapping[str, Any]) -> str | None:
    return name and next((each for each in known if each.casefold() == name.casefold()), name)


def _merge(table: dict[str, Any], keys: editing.Keys) -> None:
    for key, value in keys.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = table.get(key, {}) | value if key == "alarm" else value


def _problems(folder: Path, tables: dict[str, Any], shelf: ModelShelf) -> list[Problem]:
    try:
        plan_site(folder, tomlkit.dumps(tables), shelf)
    except SettingsError as error:
        return [(tuple(place), cause) for place, cause in error.problems]
    return []


def _blame(problem: Problem, steps: Sequence[tuple[Row, editing.Group, str, editing.Keys]]) -> list[Row]:
    place, cause = problem
    rows = [row for row, group, key, _ in steps if (group, key) == tuple(place[:2])]
    keys = [COLUMN_OF.get(str(key), str(key)) for key in place[2:] if key != "alarm"]
    for row in rows:
        if row.problem is None:
            if "model" in row.cells:
                cause = cause.rpartition(row.cells["model"].replace("\\", "/") + ": ")[2]
            row.refuse(f"{keys[0]}: {cause}" if keys else cause)
    return rows


def _line(row: Row, before: dict[str, Any], after: dict[str, Any], claimed: Claims, unit_of: UnitOf) -> Line:
    if row.problem:
        return Line(row.line, "refused", row.camera, row.point, problem=row.problem)
    own = [(group, key) for (group, key), first in claimed.items() if first is row]
    pairs = [(before.get(group, {}).get(key), after[group][key]) for group, key in own]
    changes = [key for old, new in pairs if old for key in {*old, *new} if old.get(key) != new.get(key)]
    outcome: Outcome = "changed" if changes else "new" if any(old is None for old, _ in pairs) else "same"
    point = after.get("points", {}).get(row.point, {})
    camera = row.camera or point.get("camera")
    about = shown(after["cameras"][camera]["url"]), point.get("kind"), point.get("location")
    every, alarm = point.get("every"), point.get("alarm", {})
    return Line(
        *(row.line, outcome, camera, row.point, *about, tuple(sorted(COLUMN_OF.get(k, k) for k in changes))),
        **{key: (point if key == "limit_c" else alarm).get(key) for key in NUMBERS},
        every_s=every and parse_duration(every),
        after_s=alarm.get("after") and parse_duration(alarm["after"]),
        unit=unit_of(point),
    )
