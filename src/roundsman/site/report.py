"""The figures of a round report: readings, alarms, who answered and how fast, and the noisiest points."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from statistics import median

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.limits import MAX_REPORT_DAYS
from roundsman.records import Action, Alarm, Record
from roundsman.site.plans import PointPlan
from roundsman.site.settings import General, suggestion
from roundsman.site.site import Site
from roundsman.site.store import Store
from roundsman.site.store.alarms import Entry, alarms_during
from roundsman.site.store.results import Search, latest_unit, read_results
from roundsman.site.store.trends import Tally, read_totals

Span = tuple[float, float]

NOISIEST = 10
CALLS = (Action.RAISED, Action.WORSENED)


@dataclass(frozen=True)
class Reading:
    point: str
    location: str
    kind: str
    enabled: bool
    tally: Tally
    unit: str | None
    last: Record | None  # in the period

    @property
    def results(self) -> int:
        return self.tally.passed + self.tally.failed + self.tally.unknown

    @property
    def judged(self) -> bool:
        return self.tally.passed + self.tally.failed > 0


@dataclass(frozen=True)
class Answered:
    """An alarm as it is now, with the first answer to it. That may have come after the period."""

    alarm: Alarm
    who: str | None
    answer_s: float | None


@dataclass(frozen=True)
class Person:
    who: str
    answers: int
    median_s: float
    slowest_s: float


@dataclass(frozen=True)
class Noise:
    point: str
    calls: int  # how often it was raised or got worse
    rejected: int


@dataclass(frozen=True)
class RoundReport:
    start: float
    end: float
    readings: list[Reading]
    alarms: list[Answered]  # all that were open at any time in the period
    people: list[Person]  # by the answers given in the period
    median_answer_s: float | None
    noisiest: list[Noise]


def day_span(general: General, day: date) -> Span:
    return _moment(general, day, time()), _moment(general, day + timedelta(1), time())


def shift_spans(general: General, day: date) -> list[Span]:
    """The shifts that begin on that day."""
    clocks = sorted(set(general.shifts))
    starts = [_moment(general, day, clock) for clock in clocks]
    return list(pairwise(starts + [_moment(general, day + timedelta(1), clock) for clock in clocks[:1]]))


def shift_at(general: General, moment: float) -> tuple[date, int | None]:
    """The day on which the shift began, and its place in `shift_spans`; None for a site without shifts."""
    today = datetime.fromtimestamp(moment, general.zone).date()
    for day in (today, today - timedelta(1)):
        for place, (start, end) in enumerate(shift_spans(general, day)):
            if start <= moment < end:
                return day, place
    return today, None


def round_report(site: Site, start: float, end: float, area: str | None = None) -> RoundReport:
    if not 0 < end - start <= MAX_REPORT_DAYS * 86400:
        raise RoundsmanError(f"a report starts before it ends, and covers at most {MAX_REPORT_DAYS} days")
    if area is not None and area not in (areas := site.alarms.areas()):
        raise NotFoundError(f'no point is in the area "{area}"{suggestion(area, areas)}')
    plans = {name: plan for name, plan in site.plan.points.items() if area in (None, plan.settings.in_area)}
    readings = [_reading(site.store, plan, start, end) for plan in plans.values()]
    alarms, delays, calls, rejected = [], defaultdict(list), Counter[str](), Counter[str]()
    for alarm, steps in alarms_during(site.store, start, end):
        if area in (None, alarm.area) or (alarm.cause.is_of_points and plans.keys() & alarm.subjects):
            steps = [step for step in steps if step.time >= alarm.raised_at]  # before that, it was held back
            answers = list(_answers(steps))
            alarms.append(Answered(alarm, *((answers[0][0].who, answers[0][1]) if answers else (None, None))))
            for step, delay_s in answers:
                if start <= step.time < end and not alarm.held:
                    delays[str(step.who)].append(delay_s)
            if alarm.point and not alarm.held:
                during = [step.action for step in steps if start <= step.time < end]
                calls[alarm.point] += sum(action in CALLS for action in during)
                rejected[alarm.point] += Action.REJECTED in during
    people = [Person(who, len(each), median(each), max(each)) for who, each in sorted(delays.items())]
    every_delay = [delay_s for each in delays.values() for delay_s in each]
    noisiest = [Noise(point, count, rejected[point]) for point, count in calls.most_common(NOISIEST) if count]
    return RoundReport(start, end, readings, alarms, people, median(every_delay) if every_delay else None, noisiest)


def _reading(store: Store, plan: PointPlan, start: float, end: float) -> Reading:
    tally = read_totals(store, plan.name, start, end).whole
    last = next(iter(read_results(store, Search(plan.name, start, end), 1).items), None)
    unit = (last.result.unit if last else None) or (latest_unit(store, plan.name, end) if tally.unknown else None)
    return Reading(plan.name, plan.settings.location, plan.kind, plan.settings.enabled, tally, unit, last)


def _answers(steps: Sequence[Entry]) -> Iterator[tuple[Entry, float]]:
    """Each step that answered a call, with how long the call had waited."""
    called_at = None
    for step in steps:
        if step.action in (*CALLS, Action.UNSHELVED):
            called_at = step.time if called_at is None or step.action == Action.UNSHELVED else called_at
        elif step.who and called_at is not None:
            yield step, step.time - called_at
            called_at = None


def _moment(general: General, day: date, clock: time) -> float:
    return datetime.combine(day, clock, general.zone).timestamp()
