"""A strip's coils, and the map of one of them."""

from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from nicegui import ui

from roundsman.limits import MAX_NAME_LENGTH
from roundsman.site.store.coils import read_coil, read_coils, read_marks
from roundsman.site.strip.coil import Coil, Mark
from roundsman.web.console import charts, names, parts
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import number

UPDATE_EVERY_S = 2.0
MOST_COILS, MOST_DRAWN, MOST_LISTED = 8, 2000, 20
LONG_SHARE = 0.01  # of the coil: a longer defect is drawn as a line too
SYMBOLS = ("circle", "triangle", "rect", "roundRect", "pin", "arrow")


async def show(visit: Visit, name: str) -> None:
    t, store = visit.t, visit.site.store
    if not visit.site.points.plan(name).settings.strip:
        return
    chosen: list[int] = []  # with none, the latest

    def choose(coil: int | None) -> None:
        chosen[:] = [] if coil is None else [coil]

    def look() -> tuple[list[Coil], Coil | None, list[Mark]]:
        listed = read_coils(store, name, (serial.value or "").strip() or None, MOST_COILS).items
        coil = read_coil(store, name, chosen[0]) if chosen else next(iter(listed), None)
        return listed, coil, read_marks(store, name, coil.id, limit=MOST_DRAWN + 1).items if coil else []

    def draw(found: tuple[list[Coil], Coil | None, list[Mark]]) -> None:
        listed, coil, marks = found
        if coil is None:
            parts.empty(t("There is no such coil.") if serial.value else t("No block has come yet."), "straighten")
            return
        _map(visit, name, coil, marks)
        parts.text(t("Latest coils"), tag="h3")
        parts.table(
            (t("Coil"), t("Began"), t("Verdict"), t("Length"), t("Defects"), t("Not inspected")),
            (
                (
                    partial(_chooser, each.serial or t("No number"), partial(choose, each.id)),
                    visit.clock(each.started_at),
                    partial(_verdict, visit, each),
                    *(_length(each), str(each.defects), _uninspected(visit, each)),
                )
                for each in listed
            ),
        )

    with parts.panel(t("Coil map")) as beside:
        with beside:
            serial = ui.input(t("Find a coil"), on_change=lambda: choose(None))
            serial.props(f"clearable maxlength={MAX_NAME_LENGTH}")
        await visit.follow(look, draw, UPDATE_EVERY_S)


def _chooser(words: str, choose: Any) -> None:
    parts.button(words, choose).props("dense flat")


def _verdict(visit: Visit, coil: Coil) -> None:
    parts.badge(visit.t(names.VERDICTS[coil.verdict]), names.VERDICT_TONES[coil.verdict])


def _length(coil: Coil) -> str:
    return f"{'≥ ' * bool(coil.unmeasured_gaps)}{number(coil.length_m)} m"


def _uninspected(visit: Visit, coil: Coil) -> str:
    if coil.unmeasured_gaps and not coil.uninspected_m:
        return visit.t("Unknown length")
    return f"{'> ' * bool(coil.unmeasured_gaps)}{number(coil.uninspected_m)} m"


def _map(visit: Visit, name: str, coil: Coil, marks: Sequence[Mark]) -> None:
    t, speed = visit.t, coil.sustained_m_per_min
    with parts.box("line"):
        parts.text(coil.serial or t("No number"), tag="h3")
        _verdict(visit, coil)
        parts.box("grow")
        parts.button("CSV", icon="download", to=f"/api/v1/points/{quote(name)}/coils/{coil.id}/marks.csv")
    parts.figures(
        [
            (t("Length"), _length(coil)),
            (t("Defects"), str(coil.defects)),
            (t("Not inspected"), _uninspected(visit, coil)),
            (t("Speed that this machine sustains"), f"{speed:.0f} m/min" if speed else "—"),
        ]
    )
    if coil.unmeasured_gaps:
        parts.note(t("After a gap of unknown length, defects lie further along than is shown."), "unknown")
    if not coil.numbered:
        parts.note(t("Its blocks carry no numbers, so a lost one would go unnoticed."), "unknown")
    elif not coil.end_checked:
        parts.note(t("The map ends with the last block that came. Compare its length with the coil's."))
    if len(marks) > MOST_DRAWN:
        parts.note(t("The map ends at {n} m, as there is too much to draw. The CSV has it all.", n=marks[-1].start_m))
    end_m = marks[-1].start_m if len(marks) > MOST_DRAWN else coil.length_m
    charts.Chart(_options(visit, coil, marks[:MOST_DRAWN], end_m), 300)
    if marks:
        parts.table((t("Along"), t("Across"), t("Found")), (_cells(visit, mark) for mark in marks[:MOST_LISTED]))
    if (more := coil.defects + coil.gaps + coil.unjudged - MOST_LISTED) > 0:
        parts.text(t("{n} more are in the CSV.", n=more), "muted")


def _cells(visit: Visit, mark: Mark) -> tuple[str, str, parts.Cell]:
    along = f"{mark.start_m:.2f} \N{EN DASH} {f'{mark.end_m:.2f}' if mark.measured else '?'} m"
    across = "" if mark.left_mm is None else f"{mark.left_mm:.0f} \N{EN DASH} {mark.right_mm:.0f} mm"
    if mark.label:
        return along, across, partial(parts.badge, mark.label, "fail")
    what = visit.t("Not inspected") if mark.kind == "gap" else visit.t("Not judged")
    return along, across, partial(parts.badge, f"{what} · {visit.said(mark.reason)}", "unknown")


def _options(visit: Visit, coil: Coil, marks: Sequence[Mark], end_m: float) -> dict[str, Any]:
    """The strip runs from left to right. A gap is a band with an outline, so that even a short one shows."""
    t, width_mm = visit.t, coil.width_mm or 1
    labels = sorted({mark.label for mark in marks if mark.label})
    series: list[dict[str, Any]] = []
    for label in labels:
        own = [mark for mark in marks if mark.label == label]
        across = [round(((mark.left_mm or 0) + (mark.right_mm or 0)) / 2) for mark in own]
        long = [
            [{"coord": [mark.start_m, at]}, {"coord": [mark.end_m, at]}]
            for mark, at in zip(own, across, strict=True)
            if mark.end_m - mark.start_m > LONG_SHARE * end_m
        ]
        series.append(
            {"type": "scatter", "name": label, "color": charts.FAIL, "symbol": SYMBOLS[len(series) % len(SYMBOLS)]}
            | {"data": [[round((m.start_m + m.end_m) / 2, 3), at] for m, at in zip(own, across, strict=True)]}
            | {"markLine": {"silent": True, "symbol": "none", "lineStyle": {"type": "solid", "width": 2}, "data": long}}
        )
    areas = [
        [{"coord": [m.start_m, m.left_mm or 0]}, {"coord": [min(m.end_m, end_m), m.right_mm or width_mm]}]
        for m in marks
        if not m.label
    ]
    if areas:
        look = {"color": charts.UNKNOWN, "opacity": 0.45, "borderColor": charts.UNKNOWN, "borderWidth": 3}
        series.append(
            {"type": "scatter", "name": t("Not inspected or not judged"), "color": charts.UNKNOWN, "symbol": "rect"}
            | {"data": [], "markArea": {"silent": True, "itemStyle": look, "data": areas}}
        )
    axis = charts.VALUE_AXIS | {"min": 0, "axisLabel": {"showMaxLabel": False}}
    return {
        "grid": {"left": 8, "right": 32, "top": 36, "bottom": 40, "show": True, "backgroundColor": "#f6f7f8"},
        "tooltip": {"trigger": "item"},
        "legend": {"top": 0, "right": 8, "itemWidth": 12, "itemHeight": 12, "selectedMode": False, "type": "scroll"},
        "dataZoom": [{"type": "slider", "height": 16, "bottom": 8, "filterMode": "none", "showDataShadow": False}],
        "xAxis": axis | {"name": "m", "max": end_m or 1},
        "yAxis": axis | {"name": "mm", "max": width_mm, "inverse": True, "nameLocation": "start"},
        "series": series or [{"type": "scatter", "data": []}],
    }
