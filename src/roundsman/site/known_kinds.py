"""Each point's kind and zones as they last were, in `data/points.json`.

They come from the point's model. When that cannot be loaded, a PLC must still find its registers and nodes in place.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.site.store.database import DATA

FILE_NAME = "points.json"
UNKNOWN_KIND = "unknown"  # of a point whose model has never been loaded here

KindAndZones = tuple[str, tuple[str, ...]]
_FILE = TypeAdapter(dict[str, KindAndZones])


def read_known_kinds(folder: Path) -> dict[str, KindAndZones]:
    with suppress(OSError, ValidationError):
        return _FILE.validate_json((folder / DATA / FILE_NAME).read_bytes())
    return {}


def write_known_kinds(folder: Path, points: Mapping[str, KindAndZones]) -> None:
    if points != read_known_kinds(folder):
        with suppress(RoundsmanError), replacing(folder / DATA / FILE_NAME) as file:  # a full disk must stop nothing
            file.write(_FILE.dump_json(dict(points)))
