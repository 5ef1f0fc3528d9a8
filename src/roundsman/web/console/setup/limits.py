"""When a point alarms, its further settings, and switching it on."""

from __future__ import annotations

from functools import partial

from nicegui import ui

from roundsman.errors import RoundsmanError
from roundsman.inspections.thermal.grading import GRADES
from roundsman.site import editing
from roundsman.site.plans import PointPlan
from roundsman.site.teaching.rollout import MODES, Mode
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.lines import fixture
from roundsman.web.console.pages import point_path
from roundsman.web.console.setup import live, pieces, steps
from roundsman.web.console.setup.form import Form
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

OF_PARTS = message("A part that fails raises the alarm. On a busy line, ask for a run of them.")
ADVICE = {
    "gauge": message("With no limits, only a needle off the scale alarms."),
    "leak": message("A puddle that stays raises the alarm. A delay lets footprints and splashes dry."),
    "thermal": message("Components are graded against each other and against ambient. A plain limit works too."),
}


async def show(visit: Visit) -> None:
    t, site, name = visit.t, visit.site, visit.params["name"]
    plan = site.points.plan(name)
    point, form = plan.settings, Form(visit, plan.settings)

    async def save(mode: Mode | None) -> None:
        def put(who: str) -> None:
            if mode == "on" and not site.points.plan(name).settings.is_taught:
                raise RoundsmanError(f'the point "{name}" is not taught yet')
            editing.put(site, "points", name, form.changes() | (MODES[mode] if mode else {}), who)

        if await visit.act(Role.ADMIN, put):
            ui.navigate.to(point_path(name))

    steps.begin(visit, "alarm", name, point=name)
    with parts.box("columns items-start"):
        with parts.panel(t("When should it alarm?")):
            parts.text(t(ADVICE.get(plan.kind, OF_PARTS)), "muted")
            with parts.box("fields"):
                _limits(visit, form, plan)
            with ui.expansion(t("More settings")).classes("more"), parts.box("fields"):
                _more(visit, form, plan)
                _of_lines(visit, form, plan)
            for part_type, advice in site.plan.advice_for(name).items():
                pieces.advice(visit, advice, part_type)
            is_on = point.enabled and point.is_taught and not point.trial
            if not point.is_taught:
                parts.note(t("It is not taught yet, so it cannot be switched on."), "medium")
            elif not is_on:
                parts.note(t("On trial, a point records what would have alarmed and tells nobody."))
            with parts.box("line"):
                if point.is_taught:
                    pieces.slow_button(t("Save") if is_on else t("Switch on"), partial(save, "on"), None, main=True)
                words = t("Keep on trial") if point.trial and point.enabled else t("Put on trial")
                pieces.slow_button(words if point.is_taught else t("Save"), partial(save, "trial"), None)
                pieces.slow_button(t("Switch off") if point.enabled else t("Keep off"), partial(save, "off"), None)
        with parts.box("stack"):
            await live.panel(visit, name, visit.query.get("part_type") or next(iter(point.models), None))
            await fixture.show(visit, name)


def _limits(visit: Visit, form: Form, plan: PointPlan) -> None:
    t, unit = visit.t, visit.site.points.status(plan.name).unit
    if plan.kind == "gauge":
        form.number("alarm.above", t("Alarm above"), unit=unit)
        form.number("alarm.below", t("Alarm below"), unit=unit)
        form.number("alarm.deadband", t("Deadband"), t("How far back inside it must come"), unit)
    elif plan.kind == "thermal":
        schemes = {"": t("NETA, unless there is a limit"), "neta": "NETA", "dlt664": "DL/T 664"}
        form.choice("grade", t("Grading"), schemes)
        form.number("limit_c", t("Alarm above"), unit="°C")
    elif plan.kind != "leak":
        form.number("alarm.fails", t("Failed parts"), t("Usually {value}", value=1))
        form.number("alarm.of", t("Among the last"), t("Empty: in a row"))
    if plan.kind not in names.PART_KINDS:
        form.duration("alarm.after", t("Only after"), t("It must last this long, such as 10s"))
    form.choice("alarm.priority", t("Priority"), {k: t(v) for k, v in names.PRIORITIES.items()}, usual="medium")
    if plan.kind in ("gauge", "thermal"):
        _urgent_limits(visit, form, plan, unit if plan.kind == "gauge" else "°C")
    if plan.kind == "anomaly":
        form.number("sensitivity", t("Sensitivity"), t("Above 1 fails more parts, below 1 fewer"))


def _urgent_limits(visit: Visit, form: Form, plan: PointPlan, unit: str | None) -> None:
    t, priorities = visit.t, {key: visit.t(words) for key, words in names.PRIORITIES.items()}
    form.number("alarm.urgent_above", t("Urgent above"), t("A second limit, which calls again"), unit)
    if plan.kind == "gauge":
        form.number("alarm.urgent_below", t("Urgent below"), unit=unit)
    form.choice("alarm.urgent_priority", t("When urgent"), priorities, usual="critical")


def _more(visit: Visit, form: Form, plan: PointPlan) -> None:
    t = visit.t
    form.duration("alarm.clear_after", t("Clear only after"), t("It must be normal for this long"))
    if len(plan.zones) > 1:
        form.choice("alarm.zone", t("Zone that alarms"), {"": t("Any")} | {zone: zone for zone in plan.zones})
    if plan.kind in ("gauge", "thermal"):
        form.number("alarm.rate", t("Fastest change"), t("Up or down"))
        form.duration("alarm.per", t("Within"), t("Usually {value}", value="1m"))
        form.number("alarm.worse_by", t("Call again when worse by"), t("Empty: half as far again past the limit"))
    if plan.kind == "classify":
        form.switch("tile", t("Cut large pictures into tiles"))
    if plan.kind == "thermal":
        grades = {grade: visit.said(grade) for grade in GRADES.get(plan.settings.grade or "neta", ())}
        form.choice("alarm.grade", t("Lowest grade that alarms"), {"": t("Any that fails")} | grades)
        parts.text(t("Measuring"), tag="h3")
        form.text("model", t("Detector's file"), t("Finds components in place of zones"))
        form.number("expect", t("Components expected"), t("With a detector"))
        form.number("emissivity", t("Emissivity"), t("For FLIR files"))
        form.number("reflected_c", t("Reflected temperature"), t("For FLIR files"), "°C")
        form.number("ambient_c", t("Ambient"), t("Empty: taken from the picture"), "°C")


def _of_lines(visit: Visit, form: Form, plan: PointPlan) -> None:
    """For a paint line, a strip mill or a railway."""
    t, settings = visit.t, visit.site.settings
    if plan.kind in ("anomaly", "classify"):
        charts = {t("As usual"): None, t("Yes"): True, t("No"): False}
        form.among("drift", t("Warn of drift"), charts, t("A control chart of each zone's score"))
    if plan.kind == "classify":
        form.number("strip.mm_per_px", t("Strip: size of a pixel"), t("For the blocks of a line-scan camera"), "mm")
        form.number("strip.mm_per_line", t("Strip: length of a line"), t("Empty: the same"), "mm")
        form.text("strip.names", t("Strip: names of the files"), "{coil}_{block}")
    if plan.kind == "thermal":
        valued = [each.name for each in visit.site.plan.points.values() if each.kind in ("gauge", "thermal")]
        sources = {
            f"{words}: {name}": dict.fromkeys(("zone", "point", "signal")) | {key: name}
            for key, words, known in (
                ("zone", t("Zone"), plan.settings.zones),
                ("signal", t("Signal"), settings.signals),
                ("point", t("Point"), [name for name in valued if name != plan.name]),
            )
            for name in known
        }
        parts.text(t("Load and sway"), tag="h3")
        form.among("ambient", t("Ambient from"), {t("None"): None} | sources)
        form.among("load", t("Load from"), {t("None"): None} | sources)
        form.number("load.least", t("Least load"), t("Below it, a cool connector is unknown"))
        form.number("sway", t("Sway"), t("As a share of the picture's width, such as 0.1"))
        form.number("camera_emissivity", t("Camera's emissivity"), t("What the camera itself is set to"))
