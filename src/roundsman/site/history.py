"""Stored results and evidence, in the forms that people ask for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from roundsman.errors import NotFoundError
from roundsman.frames import read_frame
from roundsman.reports.spreadsheet import COLUMNS, ZONE_COLUMNS, csv_chunks, to_row
from roundsman.site import pictures
from roundsman.site.plans import SitePlan
from roundsman.site.rounds import View
from roundsman.site.store import Store
from roundsman.site.store.pictures import evidence_of, pictures_of
from roundsman.site.store.results import Search, every_result, read_result

VIEWS: tuple[View, ...] = ("drawn", "raw", "good")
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


def evidence_file(store: Store, alarm_id: int, view: View) -> tuple[str, bytes]:
    """Its name and its contents."""
    path = evidence_of(store, alarm_id).get(view)
    data = _contents(path, f"alarm {alarm_id} has no {view} picture")
    return path.name if path else "", data


def evidence_picture(store: Store, alarm_id: int, view: View, longest: int) -> bytes:
    _, data = evidence_file(store, alarm_id, view)
    if view == "drawn" and longest >= pictures.LONGEST_SHOWN:
        return data
    frame, raising = read_frame(data), None
    if frame.thermal and view == "good":  # on a scale of its own, the cool picture would look the hotter
        with suppress(NotFoundError):
            raising = read_frame(evidence_file(store, alarm_id, "raw")[1])
    return pictures.plain(frame, longest, raising)


def result_file(store: Store, result_id: int) -> bytes:
    """The frame of a result, as it can be taught from."""
    return _contents(pictures_of(store, [result_id]).get(result_id), f"no picture of result {result_id} is kept")


def result_picture(store: Store, plan: SitePlan, result_id: int, drawn: bool, longest: int) -> bytes:
    frame = read_frame(result_file(store, result_id))
    if not drawn:
        return pictures.plain(frame, longest)
    record = read_result(store, result_id)
    point = plan.points.get(record.point)
    # Zones are drawn only if they are still the ones that judged it.
    unchanged = point and list(point.versions.values()) == [record.model] * (record.model is not None)
    return pictures.drawn(frame, record.result, point.layout if point and unchanged else None, longest)


def _contents(path: Path | None, otherwise: str) -> bytes:
    try:
        if path:
            return path.read_bytes()
    except FileNotFoundError:  # retention has just deleted it
        pass
    raise NotFoundError(otherwise)
