"""Who did what."""

from contextlib import suppress
from datetime import date

from nicegui import ui

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.site.report import day_span
from roundsman.site.store.alarms import Entry, read_journal
from roundsman.site.store.paging import Page
from roundsman.web.console import names, parts
from roundsman.web.console.lists import paged_table
from roundsman.web.console.pages import with_query
from roundsman.web.console.visit import Visit


async def show(visit: Visit) -> None:
    t, day = visit.t, chosen_day(visit)
    start, end = day_span(visit.site.settings.site, day) if day else (None, None)
    subjects: dict[int, str] = {}
    with parts.heading(t("Journal"), t("Each step of each alarm, and each change to the site.")):
        day_picker(visit, day)

    def fetch(cursor: str | None) -> Page[Entry]:
        page = read_journal(visit.site.store, start=start, end=end, limit=50, cursor=cursor)
        for key in {entry.alarm_id for entry in page.items if entry.alarm_id} - subjects.keys():
            with suppress(NotFoundError):
                subjects[key] = visit.site.alarms.get(key).subjects[0]
        return page

    def with_alarm(entry: Entry) -> list[parts.Cell]:
        key = entry.alarm_id or 0
        return [
            *cells(visit, entry),
            parts.link(f"#{key} {subjects[key]}", f"/alarms/{key}") if key in subjects else "",
        ]

    with parts.panel():
        await paged_table(
            visit,
            [t("Time"), t("What"), t("Who"), t("Note"), t("Alarm")],
            fetch,
            with_alarm,
            t("Nothing is recorded."),
        )


def cells(visit: Visit, entry: Entry) -> list[parts.Cell]:
    """A person's note on an alarm is never translated."""
    known, said = names.ACTIONS.get(entry.action), visit.said(entry.action)
    note = entry.note or "" if entry.who and entry.alarm_id else visit.said(entry.note)
    return [visit.time(entry.time), visit.t(known) if known else said[:1].upper() + said[1:], entry.who or "", note]


def chosen_day(visit: Visit) -> date | None:
    try:
        day = date.fromisoformat(typed) if (typed := visit.query.get("day")) else None
    except ValueError:
        day = date.min
    if day and not 1970 < day.year < 9999:
        raise RoundsmanError("a day is written like 2026-03-31")
    return day


def day_picker(visit: Visit, day: date | None, **query: object) -> None:
    def go() -> None:
        if not picker.value or picker.value >= "1971":  # while a year is being typed, it is a very early one
            ui.navigate.to(with_query(visit.path, day=picker.value, **query))

    picker = ui.input(visit.t("Day"), value=day.isoformat() if day else "", on_change=go)
    picker.props("type=date stack-label debounce=600")
