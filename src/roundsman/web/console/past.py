"""A point's past: its trend, totals and results, all for one span of time."""

from __future__ import annotations

import asyncio
import time
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from nicegui import ui
from nicegui.events import GenericEventArguments

from roundsman.records import iso
from roundsman.result import Verdict
from roundsman.site.store import StoreError
from roundsman.site.store.results import Search, latest_unit
from roundsman.site.store.trends import Totals, read_totals, read_trend
from roundsman.web.console import names, parts, results
from roundsman.web.console.charts import Chart
from roundsman.web.console.pages import with_query
from roundsman.web.console.trend import trend_options
from roundsman.web.console.visit import Visit

SPANS_S = (600, 3600, 8 * 3600, 86400, 7 * 86400, 30 * 86400)
SHORTEST_S, LONGEST_S = 10.0, 5 * 365 * 86400.0
UPDATE_EVERY_S = 5.0
MOST_DEFECTS = 12
ZOOMING = {
    "brush": {"xAxisIndex": 0, "toolbox": [], "brushStyle": {"color": "#2f537922", "borderColor": "#2f5379"}},
    "toolbox": {"show": False},
}


class Past:
    """It follows the present until somebody zooms or steps away from it."""

    def __init__(self, visit: Visit, name: str) -> None:
        self._visit, self._name, self._plan = visit, name, visit.site.points.plan(name)
        self._span_s: float = SPANS_S[0]
        self._end: float | None = None
        self._drawn_at, self._drawing = 0.0, asyncio.Lock()
        self._listed: object = None

    def trend_panel(self) -> None:
        t, words = self._visit.t, self._visit.words
        with parts.panel(t("Trend")) as beside:
            with beside:
                self._spans = ui.toggle({each: words.duration(each) for each in SPANS_S})
            self._chart = Chart(ZOOMING, 300).classes("trend")
            self._chart.on("chart:brushEnd", self._zoom, ["areas"])
            with parts.box("line"):
                self._period = parts.text("", "period small muted grow")
                steps = parts.box("line no-wrap")
                for icon, title, shift, scale in (
                    ("chevron_left", t("Earlier"), -0.5, 1),
                    ("chevron_right", t("Later"), 0.5, 1),
                    ("zoom_in", t("Zoom in"), -0.25, 0.5),
                    ("zoom_out", t("Zoom out"), 0.5, 2),
                ):
                    with steps:
                        button = parts.button("", partial(self._step, shift, scale), icon=icon).classes("square")
                    button.props.update({"title": title, "aria-label": title})
            self._totals = parts.box("stack apart")

    def results_panel(self) -> None:
        t = self._visit.t
        with parts.panel(t("Results")) as beside:
            with beside:
                verdicts = {"": t("All"), "fail": t("Fail"), "unknown": t("Unknown")}
                self._verdict = ui.toggle(verdicts, value="", on_change=self._list)
                parts.button(t("Refresh"), self._list, icon="refresh")
                self._export = parts.button(t("Export CSV"), icon="download", to="#")
            self._results = parts.box("stack")

    async def start(self) -> None:
        try:
            self._spans.value = self._span_s = await self._visit.read(self._fitting_span_s)
            await self._show()
        except StoreError as error:
            with self._totals:
                parts.note(self._visit.said(str(error)), "unknown")
        self._spans.on_value_change(self._choose)
        self._visit.every(UPDATE_EVERY_S, self._keep_up)
        self._visit.every(1.0, self._list_first)
        ui.context.client.on_connect(self._allow_zoom)

    def _fitting_span_s(self) -> float:
        """The shortest with enough in it to draw, or else with all that there is."""
        now, found = time.time(), {}
        for span_s in SPANS_S:
            trend = read_trend(self._visit.site.store, self._name, now - span_s, now, 1)
            found[span_s] = sum(each.passed + each.failed + each.unknown for each in trend.buckets.values())
            if found[span_s] >= 30:
                break
        return max(found, key=found.__getitem__)

    def _bounds(self) -> tuple[float, float]:
        end = self._end or time.time()
        return end - self._span_s, end

    async def _choose(self) -> None:
        if self._spans.value:
            self._span_s, self._end = self._spans.value, None
            await self._show()

    async def _step(self, shift: float, scale: float) -> None:
        """Zooming keeps to the present if it was there."""
        stays = self._end is None and scale != 1
        await self._move(time.time() if stays else self._bounds()[1] + shift * self._span_s, scale * self._span_s)

    async def _zoom(self, event: GenericEventArguments) -> None:
        self._chart.run_chart_method("dispatchAction", {"type": "brush", "areas": []})
        for area in event.args["areas"][:1]:
            walls = (datetime.fromtimestamp(each / 1000, UTC) for each in area["coordRange"])
            start, end = (wall.replace(tzinfo=self._visit.words.zone).timestamp() for wall in walls)
            await self._move(end, end - start)

    async def _move(self, end: float, span_s: float) -> None:
        self._span_s = min(max(span_s, SHORTEST_S), LONGEST_S)
        self._end = max(end, LONGEST_S) if end < time.time() - 1 else None
        self._spans.value = None
        await self._show()

    async def _keep_up(self) -> None:
        if self._end is None and time.monotonic() - self._drawn_at > self._span_s / 1000:
            await self._draw()

    async def _list_first(self) -> None:
        """A list that somebody may be reading stands still, but an empty one need not."""
        if self._listed is None and self._visit.site.points.status(self._name).latest:
            await self._list()

    async def _show(self) -> None:
        await self._draw()
        await self._list()

    async def _draw(self) -> None:
        visit = self._visit
        async with self._drawing:
            start, end = self._bounds()
            options = await visit.read(trend_options, visit.site, self._name, start, end, visit.words)
            self._chart.options.update(options)
            self._period.text = (
                f"{visit.time(start)} \N{EN DASH} {visit.time(end)} · {visit.t('Drag across the chart to zoom.')}"
            )
            self._allow_zoom()
            totals = await visit.read(read_totals, visit.site.store, self._name, start, end)
            unit = await visit.read(latest_unit, visit.site.store, self._name)
            with self._totals.clear():
                self._draw_totals(totals, unit)
            self._drawn_at = time.monotonic()

    def _allow_zoom(self) -> None:
        cursor: dict[str, Any] = {"type": "takeGlobalCursor", "key": "brush", "brushOption": {"brushType": "lineX"}}
        self._chart.run_chart_method("dispatchAction", cursor)

    def _draw_totals(self, totals: Totals, unit: str | None) -> None:
        t, whole = self._visit.t, totals.whole
        figures = []
        if self._plan.kind in names.PART_KINDS:
            figures.append((t("Yield"), names.share(whole.passed, whole.passed + whole.failed + whole.unknown)))
        elif self._plan.kind != "leak":
            for title, value in ((t("Lowest"), whole.low), (t("Mean"), whole.mean), (t("Highest"), whole.high)):
                figures.append((title, names.amount(value, unit) or "—"))
        counts = ((t("Pass"), whole.passed), (t("Fail"), whole.failed), (t("Unknown"), whole.unknown))
        parts.figures([*figures, *((title, f"{count:,}") for title, count in counts)])
        if self._plan.kind in names.PART_KINDS:
            zones = {zone: tally.failed for zone, tally in totals.zones.items() if tally.failed}
            defects = {self._visit.said(label): count for label, count in totals.defects.items()}
            with parts.box("columns"):
                _bars(t("Defects"), defects)
                _bars(t("Failures by zone"), zones)

    async def _list(self) -> None:
        verdict = Verdict(self._verdict.value) if self._verdict.value else None
        async with self._drawing:
            start, end = self._bounds()
            self._listed = self._visit.site.points.status(self._name).latest
            path = f"/api/v1/points/{quote(self._name)}/results.csv"
            self._export.props["href"] = with_query(path, start=iso(start), end=iso(self._end), verdict=verdict)
            with self._results.clear():
                await results.listed(self._visit, Search(self._name, start, end, verdict))


def _bars(title: str, counts: dict[str, int]) -> None:
    if counts:
        with parts.box("bars"):
            parts.text(title, tag="h3")
            for name, count in sorted(counts.items(), key=lambda item: -item[1])[:MOST_DEFECTS]:
                parts.text(name, "cut")
                parts.box("length").style(f"width: {100 * count / max(counts.values()):.1f}%")
                parts.text(f"{count:,}")
