"""The open alarms, the areas whose alarms are held back, and the alarms that are over."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from nicegui import ui

from roundsman.records import Alarm, State
from roundsman.site.store import StoreError
from roundsman.site.store.pictures import pictures_of
from roundsman.site.suppression import Suppressed
from roundsman.site.users import Role
from roundsman.web.console import answers, names, parts
from roundsman.web.console.lists import paged_table
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

UPDATE_EVERY_S = 0.4
PAGE_ALARMS = 50
SOURCES = {"schedule": message("Schedule"), "signal": message("Plant signal"), "permit": message("Permit")}


class OpenAlarms:
    """A row is drawn anew only when its own alarm changes, so that others' changes never spoil a click."""

    def __init__(self, visit: Visit) -> None:
        self._visit, self._most, t = visit, PAGE_ALARMS, visit.t
        self._rows: dict[int, tuple[Alarm, ui.element]] = {}
        self._known: object = None
        with parts.panel(t("Open alarms")) as beside:
            with beside:
                self._all = visit.button(Role.OPERATOR, t("Acknowledge all shown"), self._acknowledge_all)
            self._list = parts.box("alarms")
            self._none = parts.empty(t("No alarm is open."), "notifications_none")
            self._more = parts.button(t("Show more"), self._show_more)

    async def update(self) -> None:
        site = self._visit.site
        if self._known == (now := (site.recorder.alarm_steps, self._most)):
            return
        alarms, kept = sorted(site.alarms.open(), key=names.attention), set[int]()
        shown = {alarm.id: alarm.as_called for alarm in alarms[: self._most]}
        with suppress(StoreError):  # open alarms are shown whatever the state of the database
            results = [alarm.result_id for alarm in shown.values() if alarm.result_id]
            kept = set(await self._visit.read(pictures_of, site.store, results))
        for key in [key for key, (alarm, _) in self._rows.items() if shown.get(key) != alarm]:
            self._rows.pop(key)[1].delete()
        for place, alarm in enumerate(shown.values()):
            if alarm.id not in self._rows:
                with self._list:
                    self._rows[alarm.id] = alarm, self._row(alarm, alarm.result_id in kept)
            self._rows[alarm.id][1].move(self._list, place)
        self._known = now
        self._none.set_visibility(not alarms)
        self._more.set_visibility(len(alarms) > len(shown))
        self._all.set_visibility(len(self._unseen()) > 1)

    def _row(self, alarm: Alarm, has_picture: bool) -> ui.element:
        visit, t = self._visit, self._visit.t
        with parts.box(f"alarm tone-{'plain' if alarm.quiet or not alarm.active else alarm.priority}") as row:
            with ui.link(target=f"/alarms/{alarm.id}").classes("grow"):
                if has_picture:
                    parts.picture(f"/pictures/results/{alarm.result_id}", "").props("loading=lazy")
                else:
                    parts.box("live").props["data-icon"] = "videocam_off" if alarm.camera else "dns"
                with parts.box("grow"):
                    parts.text(names.place_of(alarm), "strong")
                    answers.present_message(visit, alarm)
                    about = (", ".join(alarm.subjects[:3]), visit.clock(alarm.raised_at), alarm.acknowledged_by)
                    parts.text(" · ".join(filter(None, about)), "small muted")
            answers.badges(visit, alarm)
            if alarm.acknowledged_at is None and not alarm.quiet:
                visit.button(Role.OPERATOR, t("Acknowledge"), partial(self._acknowledge, [alarm.id]), icon="done")
        return row

    def _unseen(self) -> list[int]:
        return [key for key, (alarm, _) in self._rows.items() if alarm.acknowledged_at is None and not alarm.quiet]

    async def _acknowledge_all(self) -> None:
        await self._acknowledge(self._unseen())

    async def _acknowledge(self, ids: Sequence[int]) -> None:
        desk = self._visit.site.alarms
        await self._visit.act(Role.OPERATOR, lambda who: [desk.acknowledge(each, who) for each in ids])

    def _show_more(self) -> None:
        self._most += PAGE_ALARMS


async def show(visit: Visit) -> None:
    t, site, point = visit.t, visit.site, visit.query.get("point")
    parts.heading(t("Alarms"))
    standing = OpenAlarms(visit)
    await standing.update()
    visit.every(UPDATE_EVERY_S, standing.update)

    with parts.panel(t("Suppressed areas")) as beside:
        beside.props["id"] = "suppressed"
        if areas := site.alarms.areas():
            dialog = answers.quieting(
                visit,
                t("Give a permit"),
                t("New alarms in the area are recorded, and nobody is told. What still stands at the end alarms then."),
                lambda who, quiet: site.alarms.permit(quiet.area, who, quiet.reason, quiet.duration_s),
                areas,
            )
            with beside:
                visit.button(Role.OPERATOR, t("Give a permit"), dialog.open, icon="notifications_paused")
        await visit.follow(site.alarms.suppressed, partial(_suppressed, visit))

    async def closed(_: object) -> None:
        await paged_table(
            visit,
            [t("Raised"), t("Priority"), t("Where"), t("What"), t("Lasted"), t("Answer")],
            lambda cursor: site.alarms.search([State.NORMAL], point, limit=20, cursor=cursor),
            lambda alarm: (
                parts.link(visit.time(alarm.raised_at), f"/alarms/{alarm.id}"),
                t(names.PRIORITIES[alarm.priority]),
                names.place_of(alarm),
                visit.said(alarm.message),
                visit.words.duration((alarm.cleared_at or alarm.closed_at or 0) - alarm.raised_at),
                answers.answer_of(visit, alarm),
            ),
            t("No alarm has been closed."),
        )

    with parts.panel(t("Closed alarms of {point}", point=point) if point else t("Closed alarms")):
        try:
            await visit.follow(lambda: site.alarms.search([State.NORMAL], point, limit=20).items, closed, 5.0)
        except StoreError as error:
            parts.note(visit.said(str(error)), "unknown")


def _suppressed(visit: Visit, suppressed: Sequence[Suppressed]) -> None:
    t = visit.t

    async def end(permit_id: int) -> None:
        await visit.act(Role.OPERATOR, lambda who: visit.site.alarms.end_permit(permit_id, who))

    def cells(each: Suppressed) -> list[parts.Cell]:
        ending = partial(visit.button, Role.OPERATOR, t("End now"), partial(end, each.permit_id or 0))
        about = [each.area, t(SOURCES[each.by]), each.reason, each.who or "", visit.clock(each.until)]
        return [*about, ending if each.permit_id else ""]

    if suppressed:
        parts.table([t("Area"), t("Held by"), t("Reason"), t("Who"), t("Until"), ""], map(cells, suppressed))
    else:
        parts.text(t("No area is suppressed."), "muted")
