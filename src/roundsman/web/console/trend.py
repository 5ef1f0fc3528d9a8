"""A point's trend, as options for a chart."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from roundsman.inspections.anomaly.model import AnomalyModel
from roundsman.result import Verdict
from roundsman.site.judges.taught import adjusted
from roundsman.site.site import Site
from roundsman.site.store.results import latest_unit
from roundsman.site.store.trends import Tally, Trend, read_trend
from roundsman.web.console import charts, names
from roundsman.web.console.words import Words, number

STEPS, BARS = 360, 60
MOST_ZONES = len(charts.SERIES)
COUNTED_KINDS = ("classify", "detect")  # their scores say how sure, and not how bad
VERDICTS = (
    (Verdict.PASS, "passed", "#aab3bc", "circle"),
    (Verdict.FAIL, "failed", charts.FAIL, "triangle"),
    (Verdict.UNKNOWN, "unknown", charts.UNKNOWN, "diamond"),
)


def trend_options(site: Site, name: str, start: float, end: float, words: Words) -> dict[str, Any]:
    """It blocks."""
    kind = site.points.plan(name).kind
    axis = charts.TIME_AXIS | {"min": charts.wall_ms(start, words.zone), "max": charts.wall_ms(end, words.zone)}
    own = _counts if kind in COUNTED_KINDS else _numbers
    return {"xAxis": axis} | own(site, name, start, end, words)


def _counts(site: Site, name: str, start: float, end: float, words: Words) -> dict[str, Any]:
    trend = read_trend(site.store, name, start, end, BARS)
    series = [
        {"type": "bar", "name": words.t(names.VERDICTS[verdict]), "stack": "all", "color": colour, "barMaxWidth": 14}
        | {"data": [[_middle(trend, at, words), getattr(tally, key)] for at, tally in trend.buckets.items()]}
        for verdict, key, colour, _ in VERDICTS
    ]
    axis = charts.VALUE_AXIS | {"scale": False, "minInterval": 1}
    return {"yAxis": [axis], "series": series, "legend": {"top": 0, "right": 8, "itemWidth": 12}}


def _numbers(site: Site, name: str, start: float, end: float, words: Words) -> dict[str, Any]:
    plan, t = site.points.plan(name), words.t
    rule, every_s, measures = plan.settings.alarm, plan.settings.every, plan.kind in ("gauge", "thermal")
    whole = read_trend(site.store, name, start, end, STEPS)

    def line(trend: Trend, title: str, pick: Callable[[Tally], float | None], **look: Any) -> dict[str, Any]:
        data = list(_points(trend, pick, every_s, words))
        sparse = not every_s or len(data) < STEPS / 10
        usual = {"type": "line", "name": title, "symbol": "circle", "symbolSize": 4, "showSymbol": sparse}
        return usual | {"lineStyle": {"width": 1.5}, "data": data} | look

    if 1 < len(plan.zones) <= MOST_ZONES:
        trends = {zone: read_trend(site.store, name, start, end, STEPS, zone) for zone in plan.zones}
        series = [line(trend, zone, attrgetter("mean")) for zone, trend in trends.items()]
    else:
        trends = {"": whole}
        title = t("Reading") if measures else t("Wet area") if plan.kind == "leak" else t("Score")
        series = [line(whole, title, attrgetter("mean"))]
    listed = [each["name"] for each in series]
    # The extremes of each step are drawn too, so that no spike is averaged away.
    for title, trend, colour in zip(listed, trends.values(), charts.SERIES, strict=False):
        if any(tally.low != tally.high for tally in trend.buckets.values()):
            band: dict[str, Any] = {"stack": title, "stackStrategy": "all", "showSymbol": False, "symbol": "none"}
            band |= {"lineStyle": {"width": 0}, "tooltip": {"show": False}, "color": colour}
            series.append(line(trend, title, attrgetter("low"), **band))
            series.append(line(trend, title, _spread, areaStyle={"opacity": 0.2}, **band))

    limits = [rule.above, rule.below, plan.settings.limit_c]
    models = (adjusted(site.plan.models[each].model, plan.settings) for each in plan.versions.values())
    if len(thresholds := {model.threshold for model in models if isinstance(model, AnomalyModel)}) == 1:
        limits += thresholds
    for limit in (limit for limit in limits if limit is not None):
        series.append(
            {"type": "line", "symbol": "none", "color": charts.FAIL, "tooltip": {"show": False}, "silent": True}
            | {"lineStyle": {"width": 1, "type": "dashed"}, "name": t("Limit {limit}", limit=number(limit))}
            | {"endLabel": {"show": True, "formatter": "{a}", "align": "right", "offset": [-8, -9], "color": "inherit"}}
            | {"data": [[charts.wall_ms(at, words.zone), limit] for at in (start, end)]}
        )
    for place, (verdict, key, colour, symbol) in enumerate(VERDICTS[1:]):
        marks = [[_middle(whole, at, words), 0.02 + 0.03 * place] for at, n in whole.buckets.items() if getattr(n, key)]
        listed += [title := words.t(names.VERDICTS[verdict])] * bool(marks)
        series.append(
            {"type": "scatter", "name": title, "yAxisIndex": 1, "color": colour, "symbol": symbol, "symbolSize": 7}
            | {"tooltip": {"show": False}, "data": marks}
        )
    unit = latest_unit(site.store, name)
    axis = charts.VALUE_AXIS | {"name": unit or "", "boundaryGap": ["15%", "10%"], "nameGap": 10}
    axis |= {} if measures else {"scale": False, "boundaryGap": [0, "10%"]}
    return {
        "yAxis": [axis, {"type": "value", "show": False, "min": 0, "max": 1}],
        "series": series,
        "legend": {"top": 0, "right": 8, "itemWidth": 14, "itemHeight": 9, "data": listed},
    }


def _points(
    trend: Trend, pick: Callable[[Tally], float | None], every_s: float | None, words: Words
) -> Iterator[tuple[int, float | None]]:
    """The line is broken where nothing was known."""
    before = None
    for at, tally in trend.buckets.items():
        if before is not None and at - before > max(1.5 * trend.step_s, 3 * every_s if every_s else 20 * trend.step_s):
            yield _middle(trend, before + trend.step_s, words), None
        value, before = pick(tally), at
        yield _middle(trend, at, words), None if value is None else float(f"{value:.5g}")


def _spread(tally: Tally) -> float | None:
    return None if tally.high is None or tally.low is None else tally.high - tally.low


def _middle(trend: Trend, at: float, words: Words) -> int:
    return charts.wall_ms(at + trend.step_s / 2, words.zone)
