"""The steps from a camera to a working alarm, and their addresses."""

from __future__ import annotations

from urllib.parse import quote

from nicegui import ui

from roundsman.site.teaching.examples import Example
from roundsman.site.teaching.lesson import Subject
from roundsman.web.console import names, parts
from roundsman.web.console.pages import point_path, with_query
from roundsman.web.console.setup import pieces
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

HOME = "/setup"
STEPS = {
    "camera": message("Camera"),
    "job": message("Job"),
    "examples": message("Examples"),
    "zones": message("Zones"),
    "teach": message("Teach"),
    "alarm": message("Alarm"),
}


def camera_path(name: str) -> str:
    return f"{HOME}/camera/{quote(name)}"


def step_path(point: str, step: str, part_type: str | None = None) -> str:
    return with_query(f"{HOME}/point/{quote(point)}/{step}", part_type=part_type)


def example_path(subject: Subject, example: Example, longest: int) -> str:
    path = f"/api/v1{point_path(subject.point)}/examples/{example.id}/picture"
    return with_query(path, part_type=subject.part_type, longest=longest)


def steps_of(kind: str | None) -> list[str]:
    return [step for step in STEPS if kind != "thermal" or step not in ("examples", "teach")]


def begin(visit: Visit, step: str, title: str, below: str = "", point: str | None = None) -> ui.element:
    """A step's heading, and the row of steps. Enter the result to put buttons beside the heading."""
    t, plan = visit.t, visit.site.points.plan(point) if point else None
    pieces.add_style()
    if plan:
        below = " · ".join(filter(None, (t(names.of_kind(plan.kind)), plan.settings.location, below)))
    beside = parts.heading(title, below, back=(t("Set-up"), HOME))
    with parts.box("steps", "nav"):
        for number, each in enumerate(steps_of(plan.kind if plan else None), 1):
            words = t("Dial") if each == "zones" and plan and plan.kind == "gauge" else t(STEPS[each])
            if plan is None or each == step:
                made: ui.element = parts.text(words, tag="span")
            elif each == "camera":
                made = ui.link(words, with_query(camera_path(plan.settings.camera), point=plan.name))
            else:
                made = ui.link(words, step_path(plan.name, each, visit.query.get("part_type")))
            made.props.update({"data-number": number, "aria-current": "step" if each == step else None})
    return beside


def next_path(visit: Visit, point: str, step: str, part_type: str | None = None) -> str:
    steps = steps_of(visit.site.points.plan(point).kind)
    return step_path(point, steps[steps.index(step) + 1], part_type)


async def choose_subject(visit: Visit, step: str) -> Subject:
    """The part type in the address, or else the first. Where there may be several, it draws the choice among them."""
    t, teacher, name = visit.t, visit.site.teaching, visit.params["name"]
    known = await visit.read(teacher.part_types, name)
    subject = await visit.read(teacher.subject, name, visit.query.get("part_type") or next(iter(known), None))

    def ask() -> None:
        async def add() -> bool:
            new = await visit.read(teacher.subject, name, typed.value)
            ui.navigate.to(step_path(name, "examples", new.part_type))
            return True

        with pieces.dialog(t("Add a part type")) as asking:
            parts.text(t("Each part type has its own examples and model. Name it as the PLC or the trigger does."))
            typed = ui.input(t("Part type")).props("autofocus")
            pieces.dialog_buttons(visit, asking, t("Add"), add)

    may_add = subject.kind in names.PART_KINDS and not visit.site.points.plan(name).settings.model
    if subject.part_type or (may_add and step == "examples"):
        with parts.box("line"):
            parts.text(t("Part type") if subject.part_type else t("Does this line make several parts?"), "muted")
            for each in dict.fromkeys([*known, *filter(None, [subject.part_type])]):
                link = ui.link(each, step_path(name, step, each)).classes("part-type")
                link.props["aria-current"] = "true" if each == subject.part_type else None
            parts.button(t("Add a part type"), ask, icon="add").props("dense").classes("q-px-sm")
    return subject
