"""A point's control charts."""

from functools import partial
from typing import Any

from nicegui import ui

from roundsman.site import lines
from roundsman.site.drift import BASELINE_PARTS
from roundsman.site.lines import ZoneChart
from roundsman.site.users import Role
from roundsman.web.console import answers, charts, parts
from roundsman.web.console.visit import Visit

UPDATE_EVERY_S = 5.0
MOST_SHOWN = 12
WARNING = "#b8860b"


async def show(visit: Visit, name: str) -> None:
    t, site = visit.t, visit.site
    plan = site.points.plan(name)
    if not (plan.settings.drift or (plan.settings.drift is None and plan.kind == "anomaly" and plan.versions)):
        return
    known: list[Any] = [None, []]

    def look() -> list[ZoneChart]:
        """The results are read again only when a chart has moved. Those that warn come first."""
        if (state := lines.chart_state(site, name)) is not known[0]:
            known[:] = state, sorted(lines.read_charts(site, name), key=lambda each: each.chart.warned_at is None)
        return list(known[1])

    async def relearn() -> None:
        await visit.act(
            Role.ADMIN, partial(lines.relearn_baselines, site, name), done=t("Learning from the next parts.")
        )
        asking.close()

    with ui.dialog() as asking, ui.card().classes("asking"):
        parts.text(t("Learn the baselines again"), tag="h2")
        parts.text(t("Do this after the process was changed on purpose. It ends any warning of drift."), "muted")
        answers.choice(visit, asking, t("Learn again"), relearn)
    with parts.panel(t("Control charts")) as beside:
        with beside:
            visit.button(Role.ADMIN, t("Learn the baselines again"), asking.open, icon="restart_alt")
        await visit.follow(look, partial(_draw, visit), UPDATE_EVERY_S)


def _draw(visit: Visit, found: list[ZoneChart]) -> None:
    t = visit.t
    if not found:
        parts.empty(t("The charts begin with the first part that passes."), "show_chart")
        return
    with parts.box("columns"):
        for each in found[:MOST_SHOWN]:
            with parts.box():
                with parts.box("line"):
                    parts.text(" · ".join(filter(None, (each.part_type, each.zone))) or t("Whole part"), "grow", "h3")
                    if each.chart.warned_at is not None:
                        parts.badge(t("Drifting since {time}", time=visit.clock(each.chart.warned_at)), "low")
                    elif each.chart.limit is None:
                        parts.badge(t("Learning: {n} of {m} parts", n=each.chart.parts, m=BASELINE_PARTS), "info")
                    else:
                        parts.badge(t("Steady"))
                charts.Chart(_options(visit, each), 200)
    if len(found) > MOST_SHOWN:
        parts.text(t("{n} more charts are in the API.", n=len(found) - MOST_SHOWN), "muted")


def _options(visit: Visit, each: ZoneChart) -> dict[str, Any]:
    t, chart = visit.t, each.chart
    levels = (
        (t("Baseline"), chart.baseline, charts.MUTED),
        (t("Warns"), chart.limit, WARNING),
        (t("Fails"), chart.threshold, charts.FAIL),
    )
    guides = [
        {"name": title, "yAxis": round(level, 3), "lineStyle": {"color": colour}, "label": {"color": colour}}
        for title, level, colour in levels
        if level is not None
    ]
    scores = {"type": "scatter", "name": t("Score"), "symbolSize": 4, "color": "#aab3bc"}
    averages = {"type": "line", "name": t("Moving average"), "symbol": "none", "color": charts.INK}
    averages["data"] = [part.average and round(part.average, 3) for part in each.parts]  # type: ignore[assignment]
    lined = {"silent": True, "symbol": "none", "label": {"formatter": "{b}"}, "data": guides}
    return {
        "grid": {"left": 8, "right": 60, "top": 12, "bottom": 8},
        "xAxis": {"type": "category", "data": [visit.clock(part.time) for part in each.parts]},
        "yAxis": charts.VALUE_AXIS | {"scale": False, "max": round(1.1 * chart.threshold + 0.005, 2)},
        "series": [scores | {"data": [round(part.score, 3) for part in each.parts], "markLine": lined}, averages],
    }
