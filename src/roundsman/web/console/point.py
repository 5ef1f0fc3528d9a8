"""A point's page: what it sees now, and what may be asked of it."""

from functools import partial

from nicegui import ui

from roundsman.limits import MAX_NAME_LENGTH
from roundsman.records import Alarm, PointStatus, Quality
from roundsman.site.users import Role
from roundsman.web.console import answers, names, pages, parts, results
from roundsman.web.console.past import Past
from roundsman.web.console.tiles import tile_of
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

UPDATE_EVERY_S = 0.5


class LivePicture(ui.element, component="elements/picture.js", dependencies=["elements/live-picture.js"]):
    pass


async def show(visit: Visit) -> None:
    t, points = visit.t, visit.site.points
    status = points.status(name := visit.params["name"])
    with parts.heading(name, status.location, (t("Overview"), "/")):
        for action in pages.POINT_ACTIONS:
            await pages.build(action, visit, name)
    with parts.box("split"):
        with parts.panel(t("Latest picture")) as beside:
            picture = LivePicture().classes("large")
            picture.props.update(name=name, size="large")
            with beside:
                views = {"marked": t("Findings"), "drawn": t("Evidence"), "raw": t("Plain")}
                ui.toggle(views, value="marked", on_change=lambda event: picture.props.update(view=event.value))
        with parts.panel():
            await visit.follow(partial(points.status, name), partial(_reading, visit, picture), UPDATE_EVERY_S)
            await visit.follow(
                lambda: tuple(each.as_called for each in points.status(name).alarms),
                partial(_alarms, visit),
                UPDATE_EVERY_S,
            )
            await visit.follow(lambda: _settings(visit, points.status(name)), parts.facts, classes="apart")
            _controls(visit, status)
    past = Past(visit, name)
    past.trend_panel()
    for panel in pages.POINT_PANELS:
        await pages.build(panel, visit, name)
    past.results_panel()
    await past.start()


def _reading(visit: Visit, picture: LivePicture, status: PointStatus) -> None:
    tile = tile_of(status, visit.words)
    picture.props.update(stamp=tile["picture"], state=tile["state"], blank=tile["blank"])
    picture.classes(**{"add" if tile["stale"] else "remove": "stale"})
    with parts.box("line now"):
        parts.text(f"{tile['reading']} {tile['unit'] or ''}".strip(), "reading grow")
        parts.badge(tile["state"], tile["tone"], tile["icon"]).classes("" if tile["tone"] == "plain" else "solid")
        for flag in tile["flags"]:
            parts.badge(flag, "info")
    if status.reason:
        parts.note(visit.said(status.reason), "fail" if status.current else tile["tone"])
    if status.latest:
        parts.facts([(visit.t("Latest result"), tile["when"]), *results.about(visit, status.latest)])
        if status.quality in (Quality.GOOD, Quality.UNKNOWN):
            results.zones_table(visit, status.latest.result)


def _alarms(visit: Visit, alarms: tuple[Alarm, ...]) -> None:
    for alarm in alarms:
        with ui.link(target=f"/alarms/{alarm.id}").classes(
            f"standing tone-{'plain' if alarm.quiet else alarm.priority}"
        ):
            answers.present_message(visit, alarm)
            answers.badges(visit, alarm)


def _settings(visit: Visit, status: PointStatus) -> list[tuple[str, str | None]]:
    t, rule = visit.t, visit.site.points.plan(status.name).settings.alarm
    limits = [
        t(words, limit=names.amount(limit, status.unit))
        for words, limit in (
            (message("urgent below {limit}"), rule.urgent_below),
            (message("below {limit}"), rule.below),
            (message("above {limit}"), rule.above),
            (message("urgent above {limit}"), rule.urgent_above),
        )
        if limit is not None
    ]
    every = t("Every {time}", time=visit.words.duration(status.every_s)) if status.every_s else t("For each part")
    return [
        (t("Job"), f"{t(names.of_kind(status.kind))} · {every}"),
        (t("Alarm limits"), ", ".join(limits)),
        (t("Camera"), status.camera),
        (t("Now running"), " · ".join(filter(None, (status.part_type, status.serial)))),
    ]


def _controls(visit: Visit, status: PointStatus) -> None:
    t, site, name = visit.t, visit.site, status.name

    async def trigger() -> None:
        inspecting.props("loading")
        done = await visit.act(Role.OPERATOR, lambda _: site.points.trigger(name))
        inspecting.props(remove="loading")
        if done:
            result = done.value.result
            ui.notify(f"{t(names.VERDICTS[result.verdict])} · {results.summary(visit, result)}".strip(" ·"))

    async def set_workpiece() -> None:
        workpiece = part_type.value, serial.value
        if await visit.act(Role.OPERATOR, partial(site.points.set_workpiece, name, *workpiece)):
            choosing.close()

    async def accept() -> None:
        await visit.act(Role.ADMIN, partial(site.accept_view, name), done=t("The present view is now the usual one."))
        accepting.close()

    with ui.dialog() as choosing, ui.card().classes("asking"):
        parts.text(t("Part type and serial"), tag="h2")
        parts.text(t("These go with each result from now on, unless its trigger brings its own."), "muted")
        known = next((each for each in status.part_types if each.casefold() == str(status.part_type).casefold()), None)
        part_type = (
            ui.select(list(status.part_types), label=t("Part type"), value=known, clearable=True)
            if status.part_types
            else ui.input(t("Part type"), value=status.part_type or "")
        )
        serial = ui.input(t("Serial"), value=status.serial or "").props(f"maxlength={MAX_NAME_LENGTH}")
        answers.choice(visit, choosing, t("Save"), set_workpiece)
    with ui.dialog() as accepting, ui.card().classes("asking"):
        parts.text(t("Accept the view"), tag="h2")
        parts.text(t("Do this after the camera was moved on purpose, and check that the zones still fit."), "muted")
        answers.choice(visit, accepting, t("Accept the view"), accept)
    with parts.box("line controls"):
        inspecting = visit.button(Role.OPERATOR, t("Inspect now"), trigger, icon="photo_camera")
        inspecting.set_visibility(not site.settings.cameras[status.camera].pushes)
        if status.kind in names.PART_KINDS:
            visit.button(Role.OPERATOR, t("Part type and serial"), choosing.open, icon="tag")
        visit.button(Role.ADMIN, t("Accept the view"), accepting.open, icon="center_focus_strong")
