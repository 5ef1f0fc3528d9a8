"""One alarm: where to go, what was seen, and answering it."""

from contextlib import suppress
from functools import partial

from nicegui import ui

from roundsman.errors import NotFoundError
from roundsman.limits import MAX_NOTE_LENGTH
from roundsman.records import Alarm, Cause, Judgement, State
from roundsman.site import history
from roundsman.site.store import Store, StoreError
from roundsman.site.store.alarms import read_journal
from roundsman.site.store.pictures import pictures_of
from roundsman.site.store.results import read_result
from roundsman.site.users import Role
from roundsman.web.console import answers, journal, names, pages, parts
from roundsman.web.console.lists import paged_table
from roundsman.web.console.visit import Visit

UPDATE_EVERY_S = 0.4
MOST_POINTS = 50


async def show(visit: Visit) -> None:
    t, alarm_id = visit.t, visit.number("id")
    look = partial(visit.site.alarms.get, alarm_id)

    def pictured() -> tuple[int | None, float]:
        alarm = look()
        return alarm.result_id, alarm.since

    async def evidence(_: object) -> None:
        await _evidence(visit, await visit.read(look))

    await visit.follow(lambda: look().as_called, partial(_headline, visit), UPDATE_EVERY_S)
    await visit.follow(pictured, evidence, classes="columns")
    with parts.box("columns"):
        with parts.panel(t("Answer"), "" if visit.can(Role.OPERATOR) else "not-permitted"):
            await _answering(visit, alarm_id)
        with parts.panel(t("Details")):
            await visit.follow(look, partial(_details, visit))
    await visit.follow(lambda: look().as_called, partial(_panels, visit))


def _headline(visit: Visit, alarm: Alarm) -> None:
    with parts.heading(names.place_of(alarm), back=(visit.t("Alarms"), "/alarms")):
        if alarm.point in visit.site.settings.points:
            parts.button(visit.t("See it live"), icon="videocam", to=pages.point_path(str(alarm.point)))
    with parts.box("line headline"):
        answers.present_message(visit, alarm, "message")
        answers.badges(visit, alarm)


async def _evidence(visit: Visit, alarm: Alarm) -> None:
    t, store, base = visit.t, visit.site.store, f"/api/v1/alarms/{alarm.id}"
    try:
        views = await visit.read(history.evidence_views, store, alarm.id)
        # The version makes the browser fetch the pictures again when the alarm has newer ones.
        paths = {view: f"{base}/evidence/{view}?v={alarm.result_id}-{alarm.since}" for view in views}
        raising = await visit.read(_outlined, store, alarm.result_id) or paths.get("drawn")
    except StoreError as error:
        parts.note(visit.said(str(error)), "unknown")
        return
    if views:
        with parts.panel(t("What raised it"), "evidence") as beside:
            _picture(visit, raising, t("What raised it"))
            if "drawn" in paths:
                with beside.classes("q-gutter-x-sm"):
                    ui.link(t("Evidence"), paths["drawn"], new_tab=True)
                    ui.link(t("Original file"), f"{base}/original")
        with parts.panel(t("Last good picture"), "evidence"):
            _picture(visit, paths.get("good"), t("Last good picture"))


def _outlined(store: Store, result_id: int | None) -> str | None:
    """The frame with outlines alone compares best with the good one. An alarm may outlive the result that it needs."""
    with suppress(NotFoundError):
        if result_id and pictures_of(store, [result_id]):
            return f"/pictures/results/{read_result(store, result_id).id}?size=large"
    return None


def _picture(visit: Visit, path: str | None, title: str) -> None:
    if path is None:
        parts.empty(visit.t("There is no picture."), "hide_image")
        return
    with ui.link(target=path, new_tab=True):
        parts.picture(path, title)


async def _answering(visit: Visit, alarm_id: int) -> None:
    t, desk, button = visit.t, visit.site.alarms, partial(visit.button, Role.OPERATOR)

    async def answer(judgement: Judgement | None) -> None:
        typed = note.value
        if await visit.act(Role.OPERATOR, lambda who: desk.acknowledge(alarm_id, who, typed, judgement)):
            note.value = ""

    async def unshelve() -> None:
        await visit.act(Role.OPERATOR, lambda who: desk.unshelve(alarm_id, who))

    def choices() -> tuple[bool, bool, bool]:
        alarm = desk.get(alarm_id)
        return alarm.acknowledged_at is not None, alarm.shelved_until is not None, alarm.state is State.NORMAL

    def draw(state: tuple[bool, bool, bool]) -> None:
        seen, shelved, closed = state
        if seen:
            button(t("Add the note"), partial(answer, None), icon="edit_note")
        else:
            button(t("Acknowledge"), partial(answer, None), icon="done", main=True)
        if shelved:
            button(t("Unshelve"), unshelve, icon="alarm")
        else:
            button(t("Shelve"), shelving.open, icon="snooze").set_enabled(not closed)
        button(t("Confirm: it is real"), partial(answer, "confirmed"), icon="task_alt")
        button(t("Reject: it is false"), partial(answer, "rejected"), icon="block")

    shelving = answers.quieting(
        visit,
        t("Shelve"),
        t("The alarm keeps quiet for this long. If it still stands then, it calls again."),
        lambda who, quiet: desk.shelve(alarm_id, who, quiet.reason, quiet.duration_s),
    )
    note = ui.input(t("Note (optional)")).props(f"maxlength={MAX_NOTE_LENGTH}")
    await visit.follow(choices, draw, UPDATE_EVERY_S, "answers")
    parts.text(
        t("Acknowledging says that you have seen it. Confirming or rejecting also helps to teach."), "small muted"
    )


def _details(visit: Visit, alarm: Alarm) -> None:
    t, seen = visit.t, alarm.acknowledged_at
    parts.facts(
        [
            (t("Alarm"), f"#{alarm.id} · {t(names.CAUSES[alarm.cause])}"),
            (t("Point") if alarm.cause.is_of_points else t("Name"), alarm.subjects[0] * (len(alarm.subjects) == 1)),
            (t("Camera"), alarm.camera if len(alarm.subjects) == 1 else None),
            (t("Reading"), names.amount(names.reading_of(alarm), alarm.unit)),
            (t("Raised"), visit.time(alarm.raised_at)),
            (t("Cleared"), t("It still stands") if alarm.active else visit.time(alarm.cleared_at)),
            (t("Acknowledged"), f"{visit.time(seen)} · {alarm.acknowledged_by}" if seen else None),
            (t("Note"), alarm.note),
        ]
    )
    if alarm.cause is Cause.CAMERA and len(alarm.subjects) > 1:
        with parts.box("line"):
            for name in alarm.subjects[:MOST_POINTS]:
                with ui.link(target=pages.point_path(name)):
                    parts.badge(name, *(("unknown", "videocam_off") if name in alarm.standing else ("plain", "check")))


async def _panels(visit: Visit, alarm: Alarm) -> None:
    t = visit.t
    try:
        for panel in pages.ALARM_PANELS:
            await pages.build(panel, visit, alarm)
        with parts.panel(t("History")) as beside:
            if alarm.point:
                with beside:
                    ui.link(t("Earlier alarms here"), pages.with_query("/alarms", point=alarm.point))
            await paged_table(
                visit,
                [t("Time"), t("What"), t("Who"), t("Note")],
                lambda cursor: read_journal(visit.site.store, alarm_id=alarm.id, limit=20, cursor=cursor),
                partial(journal.cells, visit),
                t("Nothing is recorded."),
            )
    except StoreError as error:  # it can still be read, and gone to
        parts.note(visit.said(str(error)), "unknown")
