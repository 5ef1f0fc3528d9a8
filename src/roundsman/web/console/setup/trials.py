"""What would have alarmed at the points that are on trial."""

from __future__ import annotations

from functools import partial

from nicegui import ui

from roundsman.records import Alarm, Judgement
from roundsman.site.history import evidence_views
from roundsman.site.teaching import rollout
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces
from roundsman.web.console.visit import Visit

MOST_SHOWN = 24
EVERY_S = 2.0


async def panel(visit: Visit) -> None:
    t, site = visit.t, visit.site

    def read() -> list[tuple[Alarm, bool]]:
        on_trial = {name for name, point in site.settings.points.items() if point.trial}
        ids = (each for name, own in rollout.kept_quiet(site).items() if name in on_trial for each in own)
        latest = sorted(ids, reverse=True)[:MOST_SHOWN]
        return [(site.alarms.get(each), "drawn" in evidence_views(site.store, each)) for each in latest]

    async def judge(alarm: Alarm, judgement: Judgement) -> None:
        await visit.act(Role.ADMIN, lambda who: site.alarms.acknowledge(alarm.id, who, judgement=judgement))

    def draw(alarms: list[tuple[Alarm, bool]]) -> None:
        if not alarms:
            return
        with parts.panel(t("What would have alarmed")):
            parts.text(
                t("Nobody was told of these. Say which were real, and the next teaching learns from it."), "muted"
            )
            with parts.box("cards roomy"):
                for alarm, has_picture in alarms:
                    with parts.box("example"):
                        with ui.link(target=f"/alarms/{alarm.id}"):
                            if has_picture:
                                parts.picture(f"/api/v1/alarms/{alarm.id}/evidence/drawn?longest=480", "")
                            parts.text(str(alarm.point), "strong q-mt-xs")
                        parts.text(f"{visit.clock(alarm.raised_at)} · {visit.said(alarm.message)}", "muted small")
                        if alarm.judgement:
                            parts.badge(t(names.JUDGEMENTS[alarm.judgement]))
                            continue
                        with parts.box("line"):
                            pieces.slow_button(t("Real"), partial(judge, alarm, "confirmed"), None)
                            pieces.slow_button(t("False"), partial(judge, alarm, "rejected"), None)

    await visit.follow(read, draw, EVERY_S, "stack vanishing")
