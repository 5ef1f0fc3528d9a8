"""Each point as a tile shows it. What is the same for every browser is worked out once."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from roundsman.records import EMPTY, PointStatus, Quality, Record, State
from roundsman.result import Verdict
from roundsman.settings import PRIORITIES
from roundsman.site.events import Event
from roundsman.site.settings import AlarmRule
from roundsman.site.site import Site
from roundsman.site.store import StoreError
from roundsman.site.store.results import latest_outcomes
from roundsman.web.console import names
from roundsman.web.console.parts import ICONS, Tone
from roundsman.web.console.words import Words, message, number

RECENT = 48  # results in a tile's trend
FRESH_S = 0.4
MOST_BUSY = 0.05  # of a core; a site of thousands of points is surveyed less often
SETTLE_S = 6.0  # a passing fault, such as somebody in front of a gauge, must not make tiles jump about
LEAST_SPAN = 0.2  # of the reading: a steady one is drawn flat, and not as its noise magnified

Standing = Literal["alarm", "fail", "unknown", "normal", "off"]
STANDINGS: dict[Standing, str] = {
    "alarm": message("In alarm"),
    "fail": message("Failing"),
    "unknown": message("Not known"),
    "normal": message("Normal"),
    "off": message("Idle"),
}
QUALITY_ICONS = {
    Quality.UNKNOWN: "help",
    Quality.OFFLINE: "videocam_off",
    Quality.STALE: "timer_off",
    Quality.WAITING: "hourglass_empty",
    Quality.OFF: "power_settings_new",
}


@dataclass(frozen=True)
class Seen:
    status: PointStatus
    standing: Standing
    rank: int  # the higher, the sooner it should be looked at; 0 for one that stays with its area

    @property
    def group(self) -> str | None:
        """Its area, or None while it needs attention."""
        return None if self.rank else self.status.area


class Survey:
    def __init__(self, site: Site) -> None:
        self._site, self._lock = site, threading.Lock()
        self._seen: list[Seen] = []
        self._good_until, self._alarm_steps = 0.0, -1
        self._abnormal_since: dict[str, float] = {}
        self._recent: dict[str, deque[tuple[str, float | None]]] = {}  # of the points that have been shown
        site.events.subscribe(self._hear)

    def points(self) -> list[Seen]:
        with self._lock:
            if (started := time.monotonic()) > self._good_until or self._site.recorder.alarm_steps != self._alarm_steps:
                unwatched, cost_s = started - self._good_until > SETTLE_S, time.thread_time()
                self._alarm_steps, since = self._site.recorder.alarm_steps, self._abnormal_since
                found = [(status, standing_of(status)) for status in self._site.points.statuses()]
                self._abnormal_since = {
                    status.name: since.get(status.name, started - SETTLE_S * unwatched)
                    for status, standing in found
                    if standing not in ("normal", "off")
                }
                self._seen = [Seen(*each, self._rank(*each, started)) for each in found]
                self._good_until = started + max(FRESH_S, (time.thread_time() - cost_s) / MOST_BUSY)
            return self._seen

    def recent(self, name: str) -> list[tuple[str, float | None]]:
        if name not in self._recent:
            try:
                self._recent[name] = deque(latest_outcomes(self._site.store, name, RECENT), RECENT)
            except StoreError:
                self._recent[name] = deque(maxlen=RECENT)
        return list(self._recent[name])

    def _rank(self, status: PointStatus, standing: Standing, now: float) -> int:
        if told := [alarm for alarm in status.alarms if not alarm.quiet and status.name in alarm.standing]:
            return max(10 + 10 * (a.acknowledged_at is None) + PRIORITIES.index(a.priority) for a in told)
        if status.held or any(alarm.quiet and alarm.active for alarm in status.alarms):
            return 0
        lasting = now - self._abnormal_since.get(status.name, now) >= SETTLE_S
        if lasting or status.quality in (Quality.OFFLINE, Quality.STALE):
            return 3 if standing == "fail" else 2
        return int(any(alarm.state is State.RETURNED for alarm in status.alarms))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Record) and event.counted and event.point in self._recent:
            self._recent[event.point].append((event.result.verdict, event.result.value))


@cache
def survey_of(site: Site) -> Survey:
    return Survey(site)


def standing_of(status: PointStatus) -> Standing:
    if status.in_alarm:
        return "alarm"
    if status.quality is Quality.GOOD:
        return "fail" if status.verdict is Verdict.FAIL else "normal"
    no_part = status.quality is Quality.UNKNOWN and status.latest and not status.latest.counted
    return "off" if no_part or status.quality in (Quality.OFF, Quality.WAITING) else "unknown"


def tile_of(status: PointStatus, words: Words) -> dict[str, Any]:
    """It has a reading only while that may be believed."""
    t, result, standing = words.t, status.current, standing_of(status)
    alarm = next((each for each in status.alarms if not each.quiet and status.name in each.standing), None)
    tone: Tone = "fail" if standing == "fail" else "unknown" if standing == "unknown" else "plain"
    icon = QUALITY_ICONS.get(status.quality, ICONS[tone])
    if result is None:
        state, reading, why = t(names.QUALITIES[status.quality]), "—", words.said(status.reason)
        if status.reason == EMPTY:
            state, icon = t("No part"), "crop_free"
    else:
        worst = next((each for each in result.findings if (each.verdict or result.verdict) is Verdict.FAIL), None)
        grade = ": ".join(filter(None, (worst.zone, words.said(worst.grade)))) if worst and worst.grade else ""
        state, why = t(names.VERDICTS[result.verdict]), words.said(result.reason) or grade
        reading = number(names.reading_of(result)) or words.said(result.label) or state
    if alarm:
        # The alarm's own message holds the reading that raised it, which would contradict the present one.
        tone, why = alarm.priority, why or t("Since {time}", time=words.clock(alarm.raised_at))
        icon = ICONS[tone]
        state = t("{priority} alarm", priority=t(names.PRIORITIES[alarm.priority])) + ("" if result else f" · {state}")
    flags = {
        t("Late"): status.late and status.quality is not Quality.OFF,
        t("On trial"): status.held == "trial",
        t("Suppressed"): status.held == "suppressed",
        t("Shelved"): any(each.state is State.SHELVED for each in status.alarms),
        t("Cleared, not yet seen"): not alarm and any(each.state is State.RETURNED for each in status.alarms),
    }
    shows = status.latest and status.quality not in (Quality.OFFLINE, Quality.OFF)
    return {
        "name": status.name,
        "location": status.location,
        "tone": tone,
        "icon": icon,
        "state": state,
        "calling": bool(alarm and alarm.state is State.UNACKNOWLEDGED),
        "reading": reading,
        "unit": result.unit if result and names.reading_of(result) is not None else None,
        "why": why,
        "flags": [flag for flag, holds in flags.items() if holds],
        "when": words.clock(status.latest.time) if status.latest else "",
        "picture": status.latest.id if status.latest and shows else None,
        "stale": status.quality in (Quality.STALE, Quality.WAITING),
        "blank": QUALITY_ICONS.get(status.quality, "image"),
    }


def spark_of(recent: Sequence[tuple[str, float | None]], rule: AlarmRule) -> dict[str, Any]:
    """SVG paths in a box `RECENT` wide and 100 high: a line of values with its limits, or a bar for each verdict."""
    placed = list(enumerate(recent, RECENT - len(recent)))
    values = [value for _, value in recent if value is not None]
    if not values:
        bars = dict.fromkeys(Verdict, "")
        for x, (verdict, _) in placed:
            bars[Verdict(verdict)] += f"M{x}.5 100V{75 if verdict == Verdict.PASS else 15}"
        return {f"bars {verdict}": path for verdict, path in bars.items() if path}
    limits = [limit for limit in (rule.above, rule.below) if limit is not None]
    low, high = min(*values, *limits, values[0]), max(*values, *limits, values[0])
    middle, span = (low + high) / 2, max(high - low, LEAST_SPAN * max(abs(low), abs(high))) or 1.0

    def y(value: float) -> int:
        return round(50 - 84 * (value - middle) / span)

    line, pen = "", "M"
    for x, (_, value) in placed:
        line, pen = (line, "M") if value is None else (f"{line}{pen}{x + 1} {y(value)}{'h0' * (pen == 'M')}", "L")
    return {"limit": "".join(f"M0 {y(limit)}H{RECENT}" for limit in limits), "values": line}
