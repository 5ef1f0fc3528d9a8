"""Past results: one in full, a point's in a list, and every point's for a serial."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from nicegui import ui

from roundsman.limits import MAX_NAME_LENGTH
from roundsman.records import Record
from roundsman.reports.wording import describe
from roundsman.result import Finding, Result, Verdict
from roundsman.site.store.paging import Page
from roundsman.site.store.pictures import kept_between, pictures_of
from roundsman.site.store.results import Search, read_result, read_results
from roundsman.web.console import names, pages, parts
from roundsman.web.console.lists import paged_table
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import number

PAGE_RESULTS, GALLERY, MOST_FINDINGS = 10, 6, 40


async def show(visit: Visit) -> None:
    t, store = visit.t, visit.site.store
    record = await visit.read(read_result, store, visit.number("id"))
    result, title = record.result, t("Result at {time}", time=visit.time(record.time))
    with parts.heading(title, back=(record.point, pages.point_path(record.point))):
        for action in pages.RESULT_ACTIONS:
            await pages.build(action, visit, record)
    with parts.box("split"):
        with parts.panel():
            if await visit.read(pictures_of, store, [record.id]):
                with ui.link(target=f"/api/v1/results/{record.id}/picture?drawn=false", new_tab=True):
                    parts.picture(f"/pictures/results/{record.id}?size=large", title)
            else:
                parts.empty(t("No picture of this result is kept."), "hide_image")
        with parts.panel():
            verdict_badge(visit, result.verdict)
            parts.facts(
                [
                    (t("Found"), summary(visit, result)),
                    (t("Score"), number(result.score) if result.value is None else None),
                    *about(visit, record),
                    (t("File"), result.source),
                    (t("Model version"), record.model),
                    (t("Took"), f"{result.elapsed_ms:.0f} ms" if result.elapsed_ms else None),
                ]
            )
            zones_table(visit, result)


async def search(visit: Visit) -> None:
    t, serial = visit.t, visit.query.get("serial", "").strip()[: MAX_NAME_LENGTH + 1]

    def go() -> None:
        ui.navigate.to(pages.with_query("/search", serial=typed.value))

    parts.heading(t("Find a serial"), t("Every point's results for one serial, batch or coil number."))
    with parts.panel():
        with parts.box("line"):
            typed = ui.input(t("Serial"), value=serial).classes("grow").on("keydown.enter", go)
            typed.props(f"autofocus maxlength={MAX_NAME_LENGTH}")
            parts.button(t("Find"), go, icon="search", main=True)
        if serial:
            # No stored serial holds a control character, and PostgreSQL refuses to look for some.
            await listed(visit, Search(serial=serial if serial.isprintable() else ""), 50)


async def listed(visit: Visit, wanted: Search, limit: int = PAGE_RESULTS) -> None:
    """The newest pictures, over a table of all the results."""
    t, store, kept = visit.t, visit.site.store, set[int]()
    is_of_parts = wanted.point is None or visit.site.points.plan(wanted.point).kind in names.PART_KINDS

    def fetch(cursor: str | None) -> Page[Record]:
        page = read_results(store, wanted, limit, cursor)
        kept.update(pictures_of(store, [record.id for record in page.items]))
        return page

    def pictured() -> list[Record]:
        if wanted.point is None:
            return [record for record in fetch(None).items if record.id in kept][:GALLERY]
        return [read_result(store, each) for each in kept_between(store, wanted, GALLERY)]

    def time_of(record: Record) -> None:
        link = ui.link(visit.time(record.time), f"/results/{record.id}").classes("nowrap")
        if record.id in kept:
            link.classes("pictured").props["data-icon"] = "image"

    def cells(record: Record) -> list[parts.Cell]:
        point = [] if wanted.point else [parts.link(record.point, pages.point_path(record.point))]
        workpiece = [record.part_type or "", record.serial or ""] * is_of_parts
        verdict = partial(verdict_badge, visit, record.result.verdict)
        return [partial(time_of, record), *point, verdict, summary(visit, record.result), *workpiece]

    place = parts.box("stack")
    records = await visit.read(pictured)
    with place:
        _gallery(visit, records)
        columns = [t("Time"), *[t("Point")] * (wanted.point is None), t("Verdict"), t("Found")]
        await paged_table(visit, columns + [t("Part type"), t("Serial")] * is_of_parts, fetch, cells, t("No results."))


def verdict_badge(visit: Visit, verdict: Verdict) -> None:
    parts.badge(visit.t(names.VERDICTS[verdict]), names.VERDICT_TONES[verdict])


def summary(visit: Visit, item: Result | Finding) -> str:
    grade = item.grade if isinstance(item, Finding) else None
    if item.unit == "px":
        return visit.said(describe(replace(item, zone=None) if isinstance(item, Finding) else item))
    value = names.amount(item.value, item.unit)
    if value and any(each.at_least and each.value == item.value for each in getattr(item, "findings", [item])):
        value = f"≥ {value}"
    return " · ".join(filter(None, (value or visit.said(item.label), visit.said(grade), visit.said(item.reason))))


def about(visit: Visit, record: Record) -> list[tuple[str, str | None]]:
    return [
        (visit.t("Taken"), visit.time(record.result.taken_at.timestamp() if record.result.taken_at else None)),
        (visit.t("Part type"), record.part_type),
        (visit.t("Serial"), record.serial),
        (visit.t("Ambient"), names.amount(record.result.ambient_c, "°C")),
    ]


def zones_table(visit: Visit, result: Result) -> None:
    """Each finding, and each zone that has none. A lone finding is the result itself."""
    t, found = visit.t, {finding.zone for finding in result.findings}

    def words_of(finding: Finding) -> str:
        score = f"{finding.score:.2f}" if finding.value is None and finding.score and not finding.reason else None
        return " ".join(filter(None, (summary(visit, finding), score)))

    rows = [
        (each.zone or "", each.verdict or result.verdict, words_of(each)) for each in result.findings[:MOST_FINDINGS]
    ]
    for zone in (zone for zone in result.zones if zone.name not in found):
        score = " / ".join(filter(None, (number(zone.score), number(zone.threshold))))
        rows.append((zone.name, zone.verdict, visit.said(zone.label) or score))
    if len(rows) > 1:
        cells: list[list[parts.Cell]] = [
            [zone, partial(verdict_badge, visit, verdict), words]
            for zone, verdict, words in sorted(rows, key=lambda row: row[0])
        ]
        first = 0 if any(zone for zone, *_ in rows) else 1
        parts.table([t("Zone"), t("Verdict"), t("Found")][first:], [row[first:] for row in cells])


def _gallery(visit: Visit, records: Sequence[Record]) -> None:
    with parts.box("cards gallery" if records else "hidden"):
        for record in records:
            with ui.link(target=f"/results/{record.id}"):
                parts.picture(f"/pictures/results/{record.id}", summary(visit, record.result)).props("loading=lazy")
                with parts.box("line small"):
                    verdict_badge(visit, record.result.verdict)
                    parts.text(visit.clock(record.time), "muted")
