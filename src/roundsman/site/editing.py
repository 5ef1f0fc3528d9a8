"""Changes to the cameras and points of `site.toml`, made key by key so that its comments stay."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal

import tomlkit
from pydantic import ValidationError
from tomlkit.items import InlineTable, Table, Whitespace

from roundsman.cameras.addresses import place_of, scheme_of
from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.site.settings import Camera, checked_name
from roundsman.site.sitefile import SettingsError, explained, unset_variables

if TYPE_CHECKING:
    from roundsman.site.site import Site

Group = Literal["cameras", "points"]
Keys = Mapping[str, Any]  # None takes a key out; a mapping changes the table of that name in the same way

WHOLE = ("zones", "models")  # tables that are replaced, and not merged
# Each make's usual addresses, the one to try first at the head.
MAKES = {
    "Hikvision": {
        "snapshot": "http://{host}/ISAPI/Streaming/channels/101/picture",
        "stream": "rtsp://{host}/Streaming/Channels/101",
        "temperatures": "http://{host}/ISAPI/Thermal/channels/2/thermometry/jpegPicWithAppendData?format=json",
    },
    "Dahua": {
        "snapshot": "http://{host}/cgi-bin/snapshot.cgi?channel=1",
        "stream": "rtsp://{host}/cam/realmonitor?channel=1&subtype=0",
    },
    "Axis": {"snapshot": "http://{host}/axis-cgi/jpg/image.cgi", "stream": "rtsp://{host}/axis-media/media.amp"},
    "ONVIF": {"snapshot": "onvif://{host}"},
}


def section(document: tomlkit.TOMLDocument, group: Group, name: str) -> Any:
    if name not in document.get(group, {}):
        raise NotFoundError(f'there is no {group[:-1]} "{name}"')
    return document[group][name]


def write(document: tomlkit.TOMLDocument, group: Group, name: str, keys: Keys) -> None:
    """Change a section, or add it."""
    tables = document.setdefault(group, tomlkit.table(is_super_table=True))
    if name in tables:
        update(tables[name], keys)
    elif isinstance(tables, InlineTable):
        update(tables, {name: keys})
    else:
        update(table := tomlkit.table(), keys)
        tables[name] = table.add(tomlkit.nl())


def update(table: Any, keys: Keys) -> None:
    for key, value in keys.items():
        if isinstance(value, Mapping):
            inner: Any = table.get(key, {}) if key not in WHOLE else {}
            if isinstance(inner, InlineTable) or not inner:  # written afresh, as tomlkit spaces an added key badly
                before, inner = inner.unwrap() if inner else {}, tomlkit.inline_table()
                inner.update(before)
            update(inner, value)
            value = inner or None
        if value is None:
            table.pop(key, None)
        elif table.get(key) != value:
            table[key] = value


def _delete(document: tomlkit.TOMLDocument, group: Group, name: str) -> None:
    """Comments below a section's last key are about the next one, and tomlkit would delete them with it."""
    section(document, group, name)
    if isinstance(document[group], InlineTable):
        del document[group][name]
    for body in (
        item.value.body for key, item in document.body if key and key.key == group and isinstance(item, Table)
    ):
        for number, (key, item) in enumerate(body):
            if key and key.key == name:
                lines = item.as_string().splitlines(keepends=True) if isinstance(item, Table) else []
                below = takewhile(lambda line: line.strip()[:1] in ("", "#"), reversed(lines))
                body[number] = None, Whitespace("".join(reversed(list(below))).lstrip())


def camera_keys(typed: Keys, stored: Camera | None) -> dict[str, Any]:
    """What was typed, less what only repeats a stored secret's stand-in. A password never follows to another host."""
    keys = dict(typed)
    if stored and keys.get("url") == stored.shown_url:
        del keys["url"]
    for given, other in (("password", "password_env"), ("password_env", "password")):
        if keys.get(given):
            keys[other] = keys.get(other)
    if stored and "url" in keys and (stored.password or stored.password_env):
        own = camera_settings({"url": keys["url"]}, None)
        if own.password or scheme_of(own.url) in ("folder", "posted", "usb", "genicam"):
            keys = {"username": None, "password": None, "password_env": None} | keys
        elif _host(own.url) != _host(stored.url) and not (keys.get("password") or keys.get("password_env")):
            raise RoundsmanError("the address is of another camera now, so give its password again")
    return keys


def camera_settings(keys: Keys, stored: Camera | None) -> Camera:
    """The camera as it would be, for trying it before it is saved."""
    before = {key: getattr(stored, key) for key in stored.model_fields_set} if stored else {}
    table = {key: value for key, value in (before | dict(keys)).items() if value is not None}
    try:
        camera = Camera.model_validate(table)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise RoundsmanError(f"{'.'.join(map(str, first['loc']))}: {explained(first, {})[1]}".lstrip(": ")) from None
    for _, cause in unset_variables(camera):
        raise RoundsmanError(cause)
    return camera


def put(site: Site, group: Group, name: str, keys: Keys, who: str, *, new: bool = False) -> str:
    """Add or change a camera or a point. Returns its name as it is stored."""
    name = _new_name(name, getattr(site.settings, group), group) if new else name
    if group == "cameras":
        keys = camera_keys(keys, site.settings.cameras.get(name))
    note = f"{group[:-1]} {name} {'added' if new else 'changed'}"

    def change(document: tomlkit.TOMLDocument) -> None:
        write(document, group, name, keys) if new else update(section(document, group, name), keys)

    try:
        site.edit(change, who, note)
    except SettingsError as error:
        raise RoundsmanError(in_words(error, (group, name))) from None
    return name


def remove(site: Site, group: Group, name: str, who: str) -> None:
    """A point's results, examples and models stay on the disk."""
    users = [each for each, point in site.settings.points.items() if group == "cameras" and point.camera == name]
    if users:
        raise RoundsmanError(f'the camera "{name}" is used by {", ".join(users)}; remove those points first')

    try:
        site.edit(lambda document: _delete(document, group, name), who, f"{group[:-1]} {name} removed")
    except SettingsError as error:
        raise RoundsmanError(in_words(error, (group, name))) from None


def in_words(error: SettingsError, own: tuple[str, str]) -> str:
    """For somebody who sees a form, and not the file's lines."""
    places = ((place[2:] if tuple(place[:2]) == own else place, cause) for place, cause in error.problems)
    return "; ".join(f"{'.'.join(map(str, place))}: {cause}".removeprefix(": ") for place, cause in places)


def _new_name(typed: str, known: Mapping[str, Any], group: Group) -> str:
    try:
        name = checked_name(typed.strip())
    except ValueError as error:
        raise RoundsmanError(str(error)) from None
    if name.casefold() in map(str.casefold, known):
        raise RoundsmanError(f'there is already a {group[:-1]} "{name}"')
    return name


def _host(url: str) -> str:
    return place_of(url).lower()
