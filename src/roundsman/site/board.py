"""What the site knows of each point now, and so which alarms stand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

from roundsman.cameras.camera import Fault
from roundsman.records import AlarmEvent, Cause, Quality, Record
from roundsman.result import Verdict
from roundsman.site.alarms import MOST_NAMED, TOGETHER_S, AlarmBook, Place
from roundsman.site.latch import Condition
from roundsman.site.plans import SitePlan
from roundsman.site.rounds import CHECK_EVERY_S, Report
from roundsman.site.suppression import Suppressions

SLACK_S = 3.0
POINT_CAUSES = tuple(cause for cause in Cause if cause.is_of_points)


@dataclass(frozen=True)
class Heard:
    """The last word from one point's watcher. Its times are on the monotonic clock."""

    latest: Record | None = None
    latest_at: float = -inf  # when that result's frame came
    at: float | None = None  # None until its present watcher reports
    fault: Fault | None = None
    fault_since: float = 0.0
    late: bool = False
    conditions: Mapping[Cause, Condition] = field(default_factory=dict)
    started: float = 0.0  # when it was last given a watcher
    lost: tuple[str, float] | None = None  # why it is known to have no watcher, and since when


class Board:
    """`now` is on the monotonic clock, and `wall` is the wall clock's time at that moment."""

    def __init__(self, plan: SitePlan, suppressions: Suppressions) -> None:
        self.plan, self._suppressions = plan, suppressions
        self.heard: dict[str, Heard] = {}
        self._returned: dict[str, int] = {}  # points that are to leave a large alarm together, with its id

    def hear(self, report: Report, record: Record | None, now: float, age_s: float) -> None:
        before = self.heard[report.point]
        latest = record or (None if before.fault and not report.fault else before.latest)
        since = before.fault_since if before.fault is report.fault else now
        latest_at = now - age_s if record else before.latest_at
        self.heard[report.point] = Heard(
            latest, latest_at, now, report.fault, since, report.late, report.conditions, before.started
        )

    def expect(self, point: str, now: float) -> None:
        """It is getting a new watcher."""
        self.heard[point] = replace(self.heard.get(point, Heard()), started=now)

    def place_of(self, cause: Cause, subject: str) -> Place:
        if not cause.is_of_points or (point := self.plan.settings.points.get(subject)) is None:
            return Place(location=self.plan.settings.site.name)
        suppressed = self._suppressions.covers(point.in_area)
        held = "trial" if point.trial or not point.is_taught else "suppressed" if suppressed else None
        return Place(point.camera, point.location, point.in_area, held)  # type: ignore[arg-type]

    def patience_s(self, name: str) -> tuple[float, float | None]:
        """How long may pass without a report, and without a result."""
        point = self.plan.settings.points[name]
        camera = self.plan.settings.cameras[point.camera]
        watched = self.plan.cameras[point.camera].points if point.preset and point.camera in self.plan.cameras else ()
        touring_s = camera.move_timeout * len({each.settings.preset for each in watched})
        fetch_s = camera.timeout + touring_s + SLACK_S
        between_s = point.every if point.every and not camera.pushes else CHECK_EVERY_S
        return 2 * between_s + fetch_s, point.every and 2 * point.every + fetch_s

    def is_silent(self, name: str, heard: Heard, now: float) -> bool:
        """Whether its watcher has stalled, or its machine is lost."""
        return heard.lost is not None or now - max(heard.at or 0.0, heard.started) > self.patience_s(name)[0]

    def quality(self, name: str, heard: Heard, now: float) -> tuple[Quality, str | None]:
        if not self.plan.settings.points[name].enabled:
            return Quality.OFF, "the point is switched off"
        if heard.lost:
            return Quality.STALE, heard.lost[0]
        report_s, result_s = self.patience_s(name)
        latest = heard.latest
        if now - (heard.at or (heard.latest_at if latest else heard.started)) > report_s:
            waiting = not self.is_silent(name, heard, now)
            return (Quality.WAITING, _NO_RESULT) if waiting else (Quality.STALE, "its inspection has stalled")
        if latest is None:
            if result_s and now - heard.started > result_s:
                return Quality.STALE, _OVERDUE
            return Quality.WAITING, _NO_RESULT
        if heard.fault:
            return Quality.OFFLINE, latest.result.reason
        if result_s and now - heard.latest_at > result_s:
            return Quality.STALE, _OVERDUE
        return Quality.UNKNOWN if latest.result.verdict is Verdict.UNKNOWN else Quality.GOOD, latest.result.reason

    def reconcile(self, book: AlarmBook, name: str, now: float, wall: float) -> Iterator[AlarmEvent]:
        """Bring a point's alarms into line with its conditions. Each event has taken effect when it is given."""
        heard = self.heard[name]
        quality, reason = self.quality(name, heard, now)
        self._returned.pop(name, None)
        for cause in POINT_CAUSES:
            condition, event = heard.conditions.get(cause), None
            if cause is Cause.CAMERA and condition is None and quality is Quality.STALE:
                condition = self._overdue(name, heard, str(reason), now, wall)
            if condition:
                if released := book.release(cause, name, condition, wall):
                    book.enter(released.alarm)
                    yield released
                result_id = heard.latest.id if heard.latest else None
                lost = cause is Cause.CAMERA and Fault.UNREACHABLE in condition.what
                since = condition.since - wall + now if lost else None
                event = book.stand(cause, name, condition, wall, result_id, partial(self._lost, since, now))
                if event is None:
                    book.follow(cause, name, condition)
            elif heard.at and not (cause is Cause.CAMERA and (heard.fault or quality is Quality.STALE)):
                if (alarm := book.of(cause, name)) and len(alarm.standing) > MOST_NAMED:
                    self._returned[name] = alarm.id
                else:
                    event = book.fall(cause, name, wall)
            if event:
                book.enter(event.alarm)
                yield event

    def settle(self, book: AlarmBook, wall: float) -> Iterator[AlarmEvent]:
        """Call after `reconcile`. A step for each of thousands of returning points would cost their number squared."""
        returned, self._returned = self._returned, {}
        for alarm in filter(None, map(book.open.get, set(returned.values()))):
            if names := {name for name in alarm.standing if name in returned}:
                book.enter((event := book.leave(alarm, names, wall)).alarm)
                yield event

    def _overdue(self, name: str, heard: Heard, reason: str, now: float, wall: float) -> Condition | None:
        camera = self.plan.settings.cameras[self.plan.settings.points[name].camera]
        report_s, result_s = self.patience_s(name)
        if silent := self.is_silent(name, heard, now):
            since = heard.lost[1] if heard.lost else max(heard.at or 0.0, heard.started) + report_s
        else:
            since = max(heard.latest_at, heard.started) + (result_s or 0.0)
        what = Fault.UNREACHABLE if silent else Fault.UNUSABLE
        if now - since < camera.alarm_after:
            return None
        return Condition(reason, (what,), camera.priority, since=since + wall - now)

    def _lost(self, since: float | None, now: float) -> list[str]:
        """The points that became unreachable about then."""
        return [
            name
            for name, heard in (self.heard.items() if since is not None else ())
            if self.plan.settings.points[name].enabled
            and (
                (heard.fault is Fault.UNREACHABLE and abs(heard.fault_since - (since or 0.0)) <= TOGETHER_S)
                or self.is_silent(name, heard, now)
            )
        ]


_NO_RESULT, _OVERDUE = "there is no result yet", "no new picture has come"
