"""Control charts of zones' scores: a moving average of the parts that pass, against a baseline learnt from the first.

Failed parts are left out. They have an alarm of their own, and one flaw says nothing of the process.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from roundsman.records import Record
from roundsman.result import Result, Verdict
from roundsman.site.latch import Condition

STATE_VERSION = 1
CHARTED_KINDS = ("anomaly", "classify")
WHOLE = ""  # the name of the only chart of a model without zones
BASELINE_PARTS = 60
WEIGHT = 0.1  # of the newest part in the average
# A warning needs a rise of this many deviations of the average, and also this share of the way to failing: on a very
# steady line a shift can be certain and still not matter.
DEVIATIONS, LEAST_SHARE, MOST_SHARE = 5.0, 0.3, 0.8
CLEARS_AT = 0.4  # of the rise that warns
MOST_PART_TYPES = 64  # the one that was seen longest ago is forgotten
MOST_WORDED = 3


@dataclass(frozen=True)
class Chart:
    """One zone's."""

    threshold: float  # above which a part fails
    parts: int = 0  # in the baseline
    baseline: float = 0.0
    squares: float = 0.0  # of those parts' distances from it, summed
    average: float = 0.0
    learnt_at: float | None = None
    warned_at: float | None = None

    @property
    def limit(self) -> float | None:
        if self.learnt_at is None:
            return None
        chance = DEVIATIONS * math.sqrt(self.squares / (self.parts - 1) * WEIGHT / (2 - WEIGHT))
        room = self.threshold - self.baseline
        return self.baseline + min(max(chance, LEAST_SHARE * room), MOST_SHARE * room)

    def after(self, score: float, threshold: float, now: float) -> Chart:
        chart = replace(self, threshold=threshold)
        if (limit := chart.limit) is None:
            parts = self.parts + 1
            mean = self.baseline + (score - self.baseline) / parts
            squares = self.squares + (score - self.baseline) * (score - mean)
            return Chart(threshold, parts, mean, squares, mean, now if parts == BASELINE_PARTS else None)
        average = smoothed(self.average, score)
        if self.warned_at is None:
            return replace(chart, average=average, warned_at=now if average > limit else None)
        clear = average < self.baseline + CLEARS_AT * (limit - self.baseline)
        return replace(chart, average=average, warned_at=None if clear else self.warned_at)


@dataclass(frozen=True)
class PartCharts:
    """Those of one part type, as judged by one version of its model."""

    part_type: str | None
    model: str
    zones: Mapping[str, Chart]


def smoothed(average: float, score: float) -> float:
    return average + WEIGHT * (score - average)


def charted_scores(result: Result, threshold: float | None) -> dict[str, tuple[float, float]]:
    """Each zone's score and threshold, if the part belongs on the charts. `threshold` is for a model without zones."""
    scores = [(zone.name, zone.score, zone.threshold) for zone in result.zones] or [(WHOLE, result.score, threshold)]
    passed = result.verdict is Verdict.PASS
    return {name: (score, limit) for name, score, limit in scores if passed and score is not None and limit is not None}


def type_key(part_type: str | None) -> str:
    return (part_type or "").casefold()


def _charts_in(state: Any) -> list[PartCharts]:
    return [
        PartCharts(each["part_type"], each["model"], {zone: Chart(**chart) for zone, chart in each["zones"].items()})
        for each in (state["charts"] if state and state["version"] == STATE_VERSION else ())
    ]


class Drift:
    """One point's charts. `versions` are its models', by part type or under None; other models' charts are dropped."""

    def __init__(self, versions: Mapping[str | None, str], state: Any = None) -> None:
        current = {type_key(part_type): version for part_type, version in versions.items()}
        self._charts = {
            key: each
            for each in _charts_in(state)
            if current.get(key := type_key(each.part_type), current.get("")) == each.model
        }

    @property
    def charts(self) -> list[PartCharts]:
        return list(self._charts.values())

    def step(self, record: Record, threshold: float | None) -> None:
        if not (record.model and (scores := charted_scores(record.result, threshold))):
            return
        key = type_key(record.part_type)
        before = self._charts.pop(key, None) or PartCharts(record.part_type, record.model, {})
        zones = {
            zone: (before.zones.get(zone) or Chart(limit)).after(score, limit, record.time)
            for zone, (score, limit) in scores.items()
        }
        self._charts[key] = replace(before, zones=zones)
        if len(self._charts) > MOST_PART_TYPES:
            del self._charts[next(iter(self._charts))]

    @property
    def standing(self) -> Condition | None:
        """Its words stay the same while the same charts warn."""
        warning = sorted(
            (chart.warned_at, ", ".join(filter(None, (each.part_type, zone))), chart.baseline, chart.threshold)
            for each in self._charts.values()
            for zone, chart in each.zones.items()
            if chart.warned_at is not None
        )
        words = [
            f"{place}{': ' * bool(place)}scores are drifting up from {baseline:.2f}, and parts fail above {limit:.2f}"
            for _, place, baseline, limit in warning
        ]
        more = [f"and {len(words) - MOST_WORDED} more"] * (len(words) > MOST_WORDED)
        what = tuple(place or "drift" for _, place, _, _ in warning)
        return Condition("; ".join(words[:MOST_WORDED] + more), what, "low", since=warning[0][0]) if warning else None

    @property
    def state(self) -> Any:
        charts = [asdict(each) for each in self.charts]
        return {"version": STATE_VERSION, "charts": charts} if charts else None
