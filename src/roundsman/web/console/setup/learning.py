"""What a point's, a result's and an alarm's pages offer towards teaching."""

from __future__ import annotations

from contextlib import suppress

from nicegui import ui

from roundsman.errors import NotFoundError
from roundsman.records import Alarm, Cause, Record
from roundsman.result import Verdict
from roundsman.site.store.pictures import pictures_of
from roundsman.site.store.results import read_result
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.setup import pieces, steps
from roundsman.web.console.visit import Visit


def point_actions(visit: Visit, name: str) -> None:
    t, plan = visit.t, visit.site.points.plan(name)
    if not visit.can(Role.ADMIN):
        return
    if not plan.settings.is_taught:
        parts.button(t("Teach"), icon="school", main=True, to=steps.step_path(name, "examples"))
    elif plan.kind != "thermal":
        parts.button(t("Teach again"), icon="school", to=steps.step_path(name, "teach"))
    parts.button(t("Settings"), icon="tune", to=steps.step_path(name, "alarm"))


async def alarm_panel(visit: Visit, alarm: Alarm) -> None:
    t, plan = visit.t, visit.site.plan.points.get(alarm.point or "")
    if not (plan and alarm.judgement and alarm.cause is Cause.INSPECTION and plan.kind != "thermal"):
        return
    part_type = None
    if plan.settings.models and alarm.result_id:
        with suppress(NotFoundError):
            part_type = (await visit.read(read_result, visit.site.store, alarm.result_id)).part_type
    with parts.panel(t("Learning")):
        if alarm.judgement == "confirmed":
            parts.text(t("This picture is kept as a fault. A new model that would miss it is not used unnoticed."))
        else:
            parts.text(t("This picture is kept as a false alarm. The model learns from it when it is taught again."))
        if visit.can(Role.ADMIN):
            parts.button(t("Teach again"), icon="school", to=steps.step_path(plan.name, "teach", part_type))


async def result_actions(visit: Visit, record: Record) -> None:
    """Only a result whose picture was kept can become an example."""
    t, site, plan = visit.t, visit.site, visit.site.plan.points.get(record.point)
    if not (visit.can(Role.OPERATOR) and plan and plan.kind != "thermal" and record.model):
        return
    if not await visit.read(pictures_of, site.store, [record.id]):
        return

    def ask() -> None:
        def mark(who: str) -> None:
            named = label.value.strip() if label.visible else ""
            site.teaching.learner.mark_wrong(record.id, who, truth.value, named or None)

        with pieces.dialog(t("What does the picture really show?")) as asking:
            was_missed = record.result.verdict is Verdict.PASS and plan.kind != "gauge"
            truth = ui.toggle({False: t("No fault"), True: t("A fault")}, value=was_missed).classes("self-start")
            label = ui.input(t("Its name, if you know it"))
            label.bind_visibility_from(truth, "value", lambda faulty: faulty and plan.kind in ("classify", "anomaly"))
            parts.text(t("The picture becomes an example for the next teaching. The result stays as it is."), "muted")
            kept = t("Kept as an example")
            pieces.dialog_buttons(visit, asking, t("Save"), lambda: visit.act(Role.OPERATOR, mark, done=kept))

    parts.button(t("Mark as wrong"), ask, icon="flag")
