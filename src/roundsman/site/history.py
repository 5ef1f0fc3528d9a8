"""Stored results and evidence, in the forms that people ask for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

from roundsman.errors import NotFoundError
from roundsman.frames import read_frame
from roundsman.reports.spreadsheet import COLUMNS, ZONE_COLUMNS, csv_chunks, to_row
from roundsman.site import pictures
from roundsman.site.plans import SitePlan, Stamp, stamp_of
from roundsman.site.rounds import View
from roundsman.site.store import Store
from roundsman.site.store.pictures import evidence_of, pictures_of
from roundsman.site.store.results import Search, every_result, read_result

VIEWS: tuple[View, ...] = ("drawn", "raw", "good")
MOST_SHRUNK = 8  # pictures that are kept ready, as everyone who is called opens the same alarm
OWN_COLUMNS = ("id", "point", "part_type", "serial", "counted", "model")


def time_cells(moment: float, timezone: ZoneInfo) -> dict[str, str]:
    """`time` is as a spreadsheet reads it, in the site's zone; `utc_offset` makes it exact."""
    local = datetime.fromtimestamp(moment, timezone).isoformat(" ", "milliseconds")
    return {"time": local[:23], "utc_offset": f"UTC{local[-6:]}"}


def results_csv(store: Store, search: Search, zones: Sequence[str], timezone: ZoneInfo) -> Iterator[bytes]:
    """The newest first."""
    of_result = [name for name in COLUMNS if name != "time_s"]
    of_zones = [f"zone {zone} {key}" for zone in zones for key in ZONE_COLUMNS]

    def rows() -> Iterator[dict[str, object]]:
        for record in every_result(store, search):
            own = {name: getattr(record, name) for name in OWN_COLUMNS}
            yield to_row(record.result) | time_cells(record.time, timezone) | own

    return csv_chunks(["time", "utc_offset", *OWN_COLUMNS, *of_result, *of_zones, "taken_at"], rows())


def evidence_views(store: Store, alarm_id: int) -> list[View]:
    kept = evidence_of(store, alarm_id)
    return [view for view in VIEWS if view in kept]


def evidence_path(store: Store, alarm_id: int, view: View) -> Path:
    return _existing(evidence_of(store, alarm_id).get(view), f"alarm {alarm_id} has no {view} picture")


def evidence_picture(store: Store, alarm_id: int, view: View, longest: int) -> bytes:
    path = evidence_path(store, alarm_id, view)
    if view == "drawn" and longest >= pictures.LONGEST_SHOWN:
        return _contents(path)
    raising = evidence_of(store, alarm_id).get("raw") if view == "good" else None
    return pictures.in_turn(path, partial(_shrunk, path, stamp_of(path), longest, raising))


@lru_cache(MOST_SHRUNK)
def _shrunk(path: Path, _stamp: Stamp, longest: int, raising: Path | None) -> bytes:
    frame, beside = read_frame(_contents(path)), None
    if frame.thermal and raising:  # on a scale of its own, the cool picture would look the hotter
        with suppress(NotFoundError):
            beside = read_frame(_contents(raising))
    return pictures.plain(frame, longest, beside)


def result_file(store: Store, result_id: int) -> bytes:
    """The frame of a result, as it can be taught from."""
    return _contents(_result_path(store, result_id))


def result_picture(store: Store, plan: SitePlan, result_id: int, view: View, longest: int) -> bytes:
    path = _result_path(store, result_id)
    if view == "raw":
        return pictures.in_turn(path, partial(_shrunk, path, stamp_of(path), longest, None))
    record = read_result(store, result_id)
    point = plan.points.get(record.point)
    # Zones are drawn only if they are still the ones that judged it.
    unchanged = point and list(point.versions.values()) == [record.model] * (record.model is not None)
    layout = point.layout if point and unchanged and view == "drawn" else None
    draw = pictures.drawn if view == "drawn" else pictures.marked
    return pictures.in_turn(path, lambda: draw(read_frame(_contents(path)), record.result, layout, longest))


def _result_path(store: Store, result_id: int) -> Path:
    return _existing(pictures_of(store, [result_id]).get(result_id), f"no picture of result {result_id} is kept")


def _existing(path: Path | None, otherwise: str) -> Path:
    if path is None or not path.is_file():
        raise NotFoundError(otherwise)
    return path


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise NotFoundError(f"the picture {path.name} has just been deleted") from None
