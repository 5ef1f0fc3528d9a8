"""The round report, to read or to print."""

import time
from datetime import datetime
from functools import partial

from nicegui import ui

from roundsman.errors import RoundsmanError
from roundsman.records import State
from roundsman.site.report import Answered, Reading, RoundReport, day_span, round_report, shift_at, shift_spans
from roundsman.web.console import journal, names, parts, results
from roundsman.web.console.pages import point_path, with_query
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import number

MOST_ROWS = 400


async def show(visit: Visit) -> None:
    t, general, area = visit.t, visit.site.settings.site, visit.query.get("area") or None
    day, shift = journal.chosen_day(visit), visit.query.get("shift", "day")
    if day is None:
        day, place = shift_at(general, time.time())
        shift = visit.query.get("shift", "day" if place is None else str(place + 1))
    spans = {str(place): span for place, span in enumerate(shift_spans(general, day), 1)}
    titles = {key: "\N{EN DASH}".join(visit.time(at, seconds=False)[-5:] for at in span) for key, span in spans.items()}
    spans["day"], titles["day"] = day_span(general, day), t("Whole day")
    if shift not in spans:
        raise RoundsmanError("there is no such shift")
    report = await visit.read(round_report, visit.site, *spans[shift], area)

    def go(**changes: object) -> None:
        ui.navigate.to(with_query("/report", **{"day": day, "shift": shift, "area": area} | changes))

    period = " \N{EN DASH} ".join(visit.time(at, seconds=False) for at in spans[shift])
    with parts.heading(t("Round report"), " · ".join(filter(None, (general.name, area, period, general.timezone)))):
        parts.button(t("Print"), icon="print", main=True).on("click", js_handler="() => window.print()")
    with parts.box("line no-print"):
        journal.day_picker(visit, day, shift=shift, area=area)
        ui.toggle(titles, value=shift, on_change=lambda event: go(shift=event.value))
        if len(areas := visit.site.alarms.areas()) > 1:
            choices = {"": t("All areas")} | {each: each for each in areas}
            ui.select(choices, value=area if area in areas else "", on_change=lambda event: go(area=event.value))
    if visit.simulated:
        parts.text(t("Simulated plant"), "print-only strong")
    if report.end > time.time():
        parts.note(t("This period is not over. The report was made at {time}.", time=visit.time(time.time())))
    _summary(visit, report)
    _readings(visit, report.readings)
    _alarms(visit, report.alarms)
    with parts.box("columns"):
        _people(visit, report)
        _noisiest(visit, report)
    with parts.box("print-only signatures"):
        for title in (t("Handed over by"), t("Taken over by")):
            parts.text(title)


def _summary(visit: Visit, report: RoundReport) -> None:
    t, told = visit.t, [each for each in report.alarms if not each.alarm.held]
    with parts.panel():
        parts.figures(
            [
                (
                    t("Points with a verdict"),
                    f"{sum(each.judged for each in report.readings)} / {len(report.readings)}",
                ),
                (t("Inspections"), f"{sum(each.results for each in report.readings):,}"),
                (t("Alarms"), f"{len(told):,}"),
                (t("Not answered"), f"{sum(each.who is None for each in told):,}"),
                (t("Rejected as false"), f"{sum(each.alarm.judgement == 'rejected' for each in told):,}"),
                (t("Median time to answer"), _duration(visit, report.median_answer_s)),
            ]
        )


def _readings(visit: Visit, readings: list[Reading]) -> None:
    t = visit.t

    def cells(reading: Reading) -> list[parts.Cell]:
        tally, last = reading.tally, reading.last
        if last is None:
            found = t("No results.") if reading.enabled else t("Switched off")
        else:
            value = names.amount(names.reading_of(last.result), last.result.unit) or visit.said(last.result.label)
            found = f"{value} ({datetime.fromtimestamp(last.time, visit.words.zone):%H:%M})".strip()
        if reading.kind in names.PART_KINDS and reading.results:
            spread = t("Yield {share}", share=names.share(tally.passed, reading.results))
        elif reading.kind in ("gauge", "thermal") and tally.numbers:
            spread = f"{number(tally.low)} \N{EN DASH} {names.amount(tally.high, reading.unit)}"
        else:
            spread = ""
        counts = (f"{count:,}" for count in (tally.passed, tally.failed, tally.unknown))
        where = parts.link(reading.point, point_path(reading.point)), reading.location
        return [
            *where,
            partial(results.verdict_badge, visit, last.result.verdict) if last else "",
            found,
            spread,
            *counts,
        ]

    shown = sorted(readings, key=lambda each: (each.judged and not each.tally.failed, not each.tally.unknown))
    chosen = {each.point for each in shown[:MOST_ROWS]}
    with parts.panel(t("Readings")):
        columns = [t("Point"), t("Where"), t("Last result"), "", t("In the period")]
        columns += [t("Pass"), t("Fail"), t("Unknown")]
        parts.table(columns, (cells(each) for each in readings if each.point in chosen))
        _rest(visit, len(readings))


def _alarms(visit: Visit, alarms: list[Answered]) -> None:
    t = visit.t

    def cells(each: Answered) -> list[parts.Cell]:
        alarm = each.alarm
        answer = f"{each.who} · {_duration(visit, each.answer_s)}" if each.who else t("Not answered")
        judged = t(names.JUDGEMENTS[alarm.judgement]) if alarm.judgement else None
        return [
            parts.link(visit.time(alarm.raised_at, seconds=False)[5:], f"/alarms/{alarm.id}"),
            t(names.PRIORITIES[alarm.priority]),
            names.place_of(alarm),
            visit.said(alarm.message),
            t("It still stands") if alarm.active else _duration(visit, (alarm.cleared_at or 0) - alarm.raised_at),
            t(names.STATES[State(alarm.held)]) if alarm.held and not each.who else answer,
            " · ".join(filter(None, (judged, alarm.note))),
        ]

    with parts.panel(t("Alarms")):
        if alarms:
            columns = [t("Raised"), t("Priority"), t("Where"), t("What"), t("Lasted"), t("Answer"), t("Note")]
            chosen = sorted(alarms, key=lambda each: each.alarm.urgency)[:MOST_ROWS]
            parts.table(columns, map(cells, sorted(chosen, key=lambda each: each.alarm.raised_at)))
            _rest(visit, len(alarms))
        else:
            parts.text(t("No alarms"), "muted")


def _people(visit: Visit, report: RoundReport) -> None:
    t = visit.t
    with parts.panel(t("Who answered")):
        rows = [
            (each.who, f"{each.answers:,}", _duration(visit, each.median_s), _duration(visit, each.slowest_s))
            for each in report.people
        ]
        parts.table([t("Who"), t("Answers"), t("Median"), t("Slowest")], rows) if rows else parts.text("—", "muted")


def _noisiest(visit: Visit, report: RoundReport) -> None:
    t = visit.t
    with parts.panel(t("Noisiest points")):
        rows: list[list[parts.Cell]] = [
            [parts.link(each.point, point_path(each.point)), f"{each.calls:,}", f"{each.rejected:,}"]
            for each in report.noisiest
        ]
        parts.table([t("Point"), t("Times raised"), t("Rejected as false")], rows) if rows else parts.text("—", "muted")


def _rest(visit: Visit, count: int) -> None:
    if count > MOST_ROWS:
        words = visit.t("Only the {n} that matter most of {m} are listed. Choose an area.", n=MOST_ROWS, m=count)
        parts.note(words)


def _duration(visit: Visit, seconds: float | None) -> str:
    return "—" if seconds is None else visit.words.duration(seconds).replace(" ", "\N{NO-BREAK SPACE}")
