"""What the API and the console ask of paint lines and strips: empty fixtures, control charts and coils."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice

import tomlkit

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.frames import read_frame
from roundsman.limits import MAX_EMPTY_PICTURES
from roundsman.records import Record
from roundsman.reports.spreadsheet import csv_chunks
from roundsman.site.drift import Chart, Drift, charted_scores, smoothed, type_key
from roundsman.site.fixture import EmptyPicture
from roundsman.site.history import time_cells
from roundsman.site.pictures import suffix_of
from roundsman.site.rounds import of_point
from roundsman.site.site import Site
from roundsman.site.store.alarms import Entry
from roundsman.site.store.coils import every_mark, read_coil
from roundsman.site.store.results import Search, every_result

EMPTY_FOLDER = "models/empty"
SHOWN_PARTS = 200
SETTLING_PARTS = 80  # after so many, an average no longer depends on where it began
MOST_READ = 3000  # results, to find those of each part type
COIL_COLUMNS = (
    *("point", "serial", "kind", "label", "score", "start_m", "end_m", "left_mm", "right_mm", "measured", "reason"),
    *("time", "utc_offset"),
)


@dataclass(frozen=True)
class Plotted:
    """One part on a chart. While the baseline was being learnt it had no average."""

    result_id: int
    time: float
    score: float
    average: float | None


@dataclass(frozen=True)
class ZoneChart:
    part_type: str | None
    model: str
    zone: str | None
    chart: Chart
    parts: tuple[Plotted, ...]  # the latest, oldest first


def capture_empty(site: Site, name: str, who: str) -> None:
    """Take the point's latest frame as a picture of its empty fixture."""
    plan = site.points.plan(name)
    if plan.kind == "thermal" or plan.settings.strip or not plan.versions:
        raise RoundsmanError(f'the point "{name}" has no model of parts, so it has no fixture to be empty')
    if len(plan.empty) >= MAX_EMPTY_PICTURES:
        raise RoundsmanError(f'the point "{name}" has {MAX_EMPTY_PICTURES} pictures of its empty fixture, the most')
    if (data := site.points.frame_file(name)) is None:
        raise RoundsmanError(f'the point "{name}" has no picture now; trigger it while the fixture is empty')
    try:
        EmptyPicture.of(read_frame(data), [site.plan.models[version].model for version in plan.versions.values()])
    except RoundsmanError as error:
        raise RoundsmanError(f"the latest picture: {error}") from None
    path = f"{EMPTY_FOLDER}/{name}-{hashlib.sha256(data).hexdigest()[:8]}{suffix_of(data)}"
    with replacing(site.folder / path) as file:
        file.write(data)

    def add(document: tomlkit.TOMLDocument) -> None:
        had = document["points"][name].get("empty", [])
        document["points"][name]["empty"] = list(dict.fromkeys([*([had] if isinstance(had, str) else had), path]))

    site.edit(add, who, f"{name}: a picture of the empty fixture was added")


def forget_empty(site: Site, name: str, who: str) -> None:
    """The files stay where they are."""
    if site.points.plan(name).empty:
        note = f"{name}: the pictures of the empty fixture were dropped"
        site.edit(lambda document: document["points"][name].pop("empty", None), who, note)


def chart_state(site: Site, name: str) -> object:
    """It stays the same object until a chart moves."""
    return site.recorder.ledger.memory.get(of_point(name), {}).get("drift")


def read_charts(site: Site, name: str) -> list[ZoneChart]:
    """Where each chart stands is in the point's memory. How it came there is worked out again from the results."""
    plan = site.points.plan(name)
    known = Drift({} if plan.settings.drift is False else plan.versions, chart_state(site, name)).charts
    records = list(islice(every_result(site.store, Search(name)), MOST_READ))[::-1] if known else []
    found = []
    for each in sorted(known, key=lambda each: type_key(each.part_type)):
        own = [r for r in records if r.model == each.model and type_key(r.part_type) == type_key(each.part_type)]
        for zone, chart in each.zones.items():
            found.append(ZoneChart(each.part_type, each.model, zone or None, chart, _plotted(own, zone, chart)))
    return found


def relearn_baselines(site: Site, name: str, who: str) -> None:
    """After the process was changed on purpose."""
    site.forget(name, ["drift"], Entry(time.time(), "baselines relearnt", who, name))


def coil_csv(site: Site, name: str, number: int) -> Iterator[bytes]:
    """The first row is the coil itself, from its head to its end, with its verdict as its label."""
    coil = read_coil(site.store, name, number)

    def stamped(moment: float) -> dict[str, object]:
        return {"point": name, "serial": coil.serial, **time_cells(moment, site.settings.site.zone)}

    def rows() -> Iterator[dict[str, object]]:
        extent = {"start_m": 0, "end_m": coil.length_m, "left_mm": 0, "right_mm": coil.width_mm}
        reason = coil.caveat
        whole = {"kind": "coil", "label": coil.verdict.value, "measured": not coil.unmeasured_gaps, "reason": reason}
        yield stamped(coil.started_at) | extent | whole
        for mark in every_mark(site.store, name, number):
            yield asdict(mark) | stamped(mark.time) | {"score": mark.score and round(mark.score, 4)}

    return csv_chunks(COIL_COLUMNS, rows())


def _plotted(records: list[Record], zone: str, chart: Chart) -> tuple[Plotted, ...]:
    scored = [(r, scores[zone][0]) for r in records if zone in (scores := charted_scores(r.result, chart.threshold))]
    average, parts = chart.baseline, []
    for record, score in scored[-SHOWN_PARTS - SETTLING_PARTS :]:
        charted = chart.learnt_at is not None and record.time > chart.learnt_at
        average = smoothed(average, score) if charted else average
        parts.append(Plotted(record.id, record.time, score, average if charted else None))
    return tuple(parts[-SHOWN_PARTS:])
