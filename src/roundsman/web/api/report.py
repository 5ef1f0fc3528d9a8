"""The round report's figures."""

import time
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from roundsman.records import iso
from roundsman.site.report import Noise, Person, day_span, round_report, shift_at, shift_spans
from roundsman.web.access import TheSite
from roundsman.web.api.results import Counts, bounded, counts
from roundsman.web.api.schemas import Alarm, Between, Result, Time, Word

router = APIRouter(tags=["site"])


class Reading(Counts):
    point: str
    location: str
    kind: str
    unit: str | None
    last: Result | None


class Answered(Alarm):
    answered_by: str | None
    answer_s: float | None


class Report(BaseModel):
    start: Time
    end: Time
    readings: list[Reading]
    alarms: list[Answered]
    people: list[Person]
    median_answer_s: float | None
    noisiest: list[Noise]


@router.get("/report", response_model=Report)
def get_report(site: TheSite, span: Between, area: Word = None) -> Any:
    """Readings, alarms, who answered and how fast, and the noisiest points; of this shift if no times are given."""
    general = site.settings.site
    day, shift = shift_at(general, time.time())
    present = day_span(general, day) if shift is None else shift_spans(general, day)[shift]
    report = round_report(site, *(present if (span.start, span.end) == (None, None) else bounded(span)), area)
    return vars(report) | {
        "start": iso(report.start),
        "end": iso(report.end),
        "readings": [
            vars(each) | counts(each.tally) | {"last": each.last and each.last.to_dict()} for each in report.readings
        ],
        "alarms": [
            each.alarm.to_dict() | {"answered_by": each.who, "answer_s": each.answer_s} for each in report.alarms
        ],
    }
