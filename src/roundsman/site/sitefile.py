"""Reading `site.toml`, and saying exactly where it is wrong."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.limits import MAX_SITE_BYTES
from roundsman.site.linechecks import loose_line_ends
from roundsman.site.output_checks import loose_outputs
from roundsman.site.settings import Place, Problem, Settings, suggestion

FILE_NAME = "site.toml"
MOST_PROBLEMS = 20


class SettingsError(RoundsmanError):
    """All that is wrong with a site file, a line for each."""

    def __init__(self, path: Path, text: str, problems: Sequence[Problem]) -> None:
        self.problems = problems
        lines = [
            f"{path}{_line_of(text, place)}: {'.'.join(map(str, place))}: {cause}"
            for place, cause in problems[:MOST_PROBLEMS]
        ]
        more = [f"and {len(problems) - MOST_PROBLEMS} more"] * (len(problems) > MOST_PROBLEMS)
        super().__init__("\n".join(lines + more))


def create_site(folder: Path) -> None:
    if (folder / FILE_NAME).exists():
        raise RoundsmanError(f"{folder}: is a site already, and is left as it is")
    document = tomlkit.parse(Path(__file__).with_name("template.toml").read_text("utf-8"))
    document["site"]["name"] = folder.resolve().name
    with replacing(folder / FILE_NAME, private=True) as file:  # it may come to hold passwords
        file.write(tomlkit.dumps(document).encode(errors="replace"))
        (folder / "models").mkdir(exist_ok=True)
        (folder / "data").mkdir(mode=0o700, exist_ok=True)


def read_text(folder: Path) -> str:
    path = folder / FILE_NAME
    try:
        if path.stat().st_size > MAX_SITE_BYTES:
            raise RoundsmanError(f"{path}: is over the limit of {MAX_SITE_BYTES // 2**20} MB")
        return path.read_text("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError) as error:
        raise RoundsmanError(f"{folder}: is not a site: it has no {FILE_NAME}. `roundsman init` makes one") from error
    except OSError as error:
        raise RoundsmanError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise RoundsmanError(f"{path}: is not UTF-8 text; save it again as UTF-8") from error


def parse_settings(folder: Path, text: str) -> Settings:
    """Checks all that the file says of itself. Its models and passwords are checked by `plan_site`."""
    path = folder / FILE_NAME
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise RoundsmanError(f"{path}: is not valid TOML: {error}{_toml_hint(text, str(error))}") from error
    except RecursionError as error:
        raise RoundsmanError(f"{path}: is nested too deeply") from error
    if not tables:  # as an editor leaves it for a moment while saving
        raise RoundsmanError(f"{path}: is empty; it needs at least a [site] section")
    try:
        settings = Settings.model_validate(tables)
    except ValidationError as error:
        raise SettingsError(
            path, text, [explained(each, tables) for each in error.errors(include_input=False)]
        ) from None
    if problems := list(_loose_ends(settings)):
        raise SettingsError(path, text, problems)
    return settings


def read_settings(folder: Path) -> Settings:
    return parse_settings(folder, read_text(folder))


def unset_variables(section: Any, place: Place = ()) -> Iterator[Problem]:
    """Each key ending in `_env` whose variable is not there."""
    for key, value in section.items() if isinstance(section, dict) else section:
        if isinstance(value, dict | BaseModel):
            yield from unset_variables(value, (*place, key))
        elif not isinstance(section, dict) and key.endswith("_env") and value and value not in os.environ:
            yield (*place, key), f"the environment variable {value} is not set"


def _loose_ends(settings: Settings) -> Iterator[Problem]:
    yield from loose_outputs(settings)
    for name, point in settings.points.items():
        if point.camera not in settings.cameras:
            hint = suggestion(point.camera, settings.cameras)
            yield ("points", name, "camera"), f'there is no camera "{point.camera}"{hint}'
        elif point.preset and settings.cameras[point.camera].pushes:
            yield ("points", name, "preset"), f'the camera "{point.camera}" cannot be moved'
    yield from loose_line_ends(settings)
    areas = {point.in_area.casefold() for point in settings.points.values()}
    for name, rule in settings.suppress.items():
        if rule.area.strip().casefold() not in areas:
            yield ("suppress", name, "area"), f'no point is in the area "{rule.area}"{suggestion(rule.area, areas)}'
        if rule.signal is not None and rule.signal not in settings.signals:
            hint = suggestion(rule.signal, settings.signals)
            yield ("suppress", name, "signal"), f'there is no signal "{rule.signal}"{hint}'


def explained(error: ErrorDetails, tables: dict[str, Any]) -> Problem:
    """Pydantic's complaint in the file's own terms."""
    place: list[str | int] = []
    here: Any = tables
    for step in error["loc"]:  # which also holds the names of the alternatives that were tried
        if step in (here if isinstance(here, dict) else range(len(here)) if isinstance(here, list) else ()):
            place.append(step)
            here = here[step]
    if error["type"] == "missing" and isinstance(error["loc"][-1], str):
        return place, f"it needs `{error['loc'][-1]}`"
    if error["type"] == "extra_forbidden":
        return place, f"there is no such key{suggestion(str(place[-1]), _keys_at(place[:-1], tables))}"
    if error["type"] in ("model_type", "dict_type", "model_attributes_type"):
        return place, "it must be a section, or a table such as { key = value }"
    return place, error["msg"].removeprefix("Value error, ").replace("Input should", "it should")


def _keys_at(place: Place, tables: Any) -> list[str]:
    """The keys that a section may have, from the settings' JSON schema."""
    whole = Settings.model_json_schema()

    def settled(schema: dict[str, Any]) -> dict[str, Any]:
        options = [
            whole["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each for each in _choices(schema)
        ]
        kind = str(tables.get("kind")).lower() if isinstance(tables, dict) else None
        named = [each for each in options if each.get("properties", {}).get("kind", {}).get("const") == kind]
        return dict((named or options)[0])

    schema = whole
    for step in place:
        tables = tables[step]
        inner = schema.get("properties", {}).get(step) or schema.get("additionalProperties") or schema.get("items")
        schema = settled(inner or {})
    return list(schema.get("properties", ()))


def _choices(schema: dict[str, Any]) -> list[dict[str, Any]]:
    return list(schema.get("anyOf") or schema.get("oneOf") or [schema])


def _line_of(text: str, place: Place) -> str:
    """Such as ', line 12': of the key if it can be found, or else of its section."""
    wanted, best = [str(step) for step in place], (0, 0)
    section: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        if found := re.match(r"\s*\[+([^\]=]+)\]|\s*([^=#\[]+?)\s*=", line):
            keys = [key.strip(" \"'") for key in re.findall(r"\"[^\"]*\"|[^.]+", found[1] or found[2])]
            section = keys if found[1] else section
            path = keys if found[1] else section + keys
            if (depth := min(len(path), len(wanted))) > best[0] and path[:depth] == wanted[:depth]:
                best = depth, number
    return f", line {best[1]}" if best[1] else ""


def _toml_hint(text: str, complaint: str) -> str:
    """The line itself is never quoted, as it may hold a password."""
    found = re.search(r"at line (\d+)", complaint)
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    if "\N{NO-BREAK SPACE}" in line:
        return "; it has a no-break space, as text copied from a web page may"
    if "\\" in line:
        return "; write a Windows path with / or between single quotes"
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return '; use plain quotes ("), not curly ones'
    if re.search(r"=\s*-?\d+,\d", line):
        return "; write decimals with a point"
    return '; text and durations go between quotes, like "2s"' if re.search(r"=\s*[^\s\"'\[{]", line) else ""
