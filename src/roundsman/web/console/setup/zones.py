"""Drawing where to look, and marking a dial that cannot be read."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any

from nicegui import ui
from pydantic import ValidationError

from roundsman.datasets.tables import number_reader
from roundsman.errors import RoundsmanError
from roundsman.frames import read_frame
from roundsman.site import editing, pictures
from roundsman.site.sitefile import explained
from roundsman.site.teaching.gathering import capture
from roundsman.site.teaching.lesson import Lesson, Subject
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.setup import pieces, steps
from roundsman.web.console.setup.sketch import Shape, Sketch, Sort
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

OF_PARTS = message("Each zone gets its own verdict. With none, the whole picture is inspected.")
ADVICE = {
    "leak": message("Mark the floor: a tighter zone finds smaller puddles. Ignore drains and spots that stay damp."),
    "thermal": message("Draw a zone around each component, with room for sway. With none, hot spots are found."),
    "gauge": message(
        "Most dials need nothing here. If teaching cannot read yours, click its pivot and then two ticks or more, "
        "with both ends, and give their values. With several dials, a zone names each."
    ),
}
TOOLS: dict[Sort, str] = {
    "pivot": message("Pivot"),
    "mark": message("Mark"),
    "zone": message("Zone"),
    "ignore": message("Ignore"),
}
GESTURES = message("Drag a rectangle, or click the corners of an outline and end on the first. Corners can be moved.")


async def show(visit: Visit) -> None:
    t, site, name = visit.t, visit.site, visit.params["name"]
    plan = site.points.plan(name)
    steps.begin(visit, "zones", name, point=name)
    subject = None if plan.kind == "thermal" else await steps.choose_subject(visit, "zones")
    further = steps.next_path(visit, name, "zones", subject.part_type if subject else None)
    is_gauge = plan.kind == "gauge"
    if subject:
        lesson = await visit.read(lambda: site.teaching.examples(subject).lesson)
    else:
        lesson = Lesson(zones=plan.settings.zones, ignore=plan.settings.ignore)
    try:
        source = await visit.read(_backdrop, visit, name, subject)
    except RoundsmanError as error:
        with parts.panel():
            parts.empty(t("There is no picture to draw on."), "videocam_off")
            parts.note(visit.said(str(error)), "fail")
            parts.button(t("Go on without zones"), to=further)
        return

    def name_for(sort: Sort) -> str:
        taken = {shape.name for shape in sketch.shapes}
        stem = {"leak": t("floor"), "gauge": t("dial")}.get(plan.kind, t("zone"))
        free = (each for number in count(1) if (each := f"{stem} {number}".removesuffix(" 1")) not in taken)
        return next(free) if sort == "zone" else ""

    def put(who: str) -> None:
        scale = (low.value, high.value) if is_gauge else (None, None)
        new = _lesson(lesson, sketch.shapes, scale, unit.value.strip() if is_gauge else None)
        if subject:
            site.teaching.examples(subject).set_lesson(new)
        elif new.layout != lesson.layout:
            keys = {"zones": {key: list(zone) for key, zone in new.zones.items()}}
            editing.put(site, "points", name, keys | {"ignore": list(map(list, new.ignore)) or None}, who)

    async def save() -> None:
        if await visit.act(Role.ADMIN, put):
            ui.navigate.to(further)

    with parts.box("beside"):
        with parts.panel():
            sketch = Sketch(visit, source, _shapes(lesson), "pivot" if is_gauge else "zone", name_for)
            parts.text(t(GESTURES), "muted small")
        with parts.panel(t("Does the dial need marks?") if is_gauge else t("Where should it look?")):
            parts.text(t(ADVICE.get(plan.kind, OF_PARTS)), "muted")
            tools = {sort: t(words) for sort, words in TOOLS.items() if is_gauge or sort in ("zone", "ignore")}
            tool = ui.toggle(tools, value=next(iter(tools)), on_change=lambda event: sketch.use(event.value))
            tool.classes("self-start")
            sketch.on_drawn = lambda shape: tool.set_value("mark") if shape.sort == "pivot" else None
            sketch.add_list()
            if is_gauge:
                with parts.box("line no-wrap"):
                    first, last = lesson.scale_range or (None, None)
                    low = ui.number(t("First tick"), value=first).classes("grow")
                    high = ui.number(t("Last tick"), value=last).classes("grow")
                    unit = ui.input(t("Unit"), value=lesson.unit or "").classes("grow")
            if subject and site.teaching.in_use(subject):
                parts.note(t("Changes here take effect with the next model that you teach."))
            pieces.slow_button(t("Save and go on"), save, None, main=True)


def _backdrop(visit: Visit, name: str, subject: Subject | None) -> str:
    """A gauge's marks belong to the first of its pictures. Other zones are best drawn on a good one."""
    if subject:
        examples = visit.site.teaching.examples(subject)
        taught = [each for each in examples.listed() if each.label]
        if best := next((each for each in taught if examples.is_good(each)), next(iter(taught), None)):
            return steps.example_path(subject, best, pictures.LONGEST_SHOWN)
    is_on = visit.site.points.is_watched(name)
    data = (visit.site.points.frame_file(name) if is_on else None) or capture(visit.site, name)
    return pieces.data_url(pictures.plain(read_frame(data)))


def _shapes(lesson: Lesson) -> list[Shape]:
    return [
        *([Shape("pivot", "", [lesson.pivot])] if lesson.pivot else []),
        *(Shape("mark", f"{mark.value:.10g}", [mark.at]) for mark in lesson.marks),
        *(Shape.of("zone", name, numbers) for name, numbers in lesson.zones.items()),
        *(Shape.of("ignore", "", numbers) for numbers in lesson.ignore),
    ]


def _lesson(old: Lesson, shapes: Sequence[Shape], scale: tuple[Any, Any], unit: str | None) -> Lesson:
    def of(sort: Sort) -> list[Shape]:
        return [shape for shape in shapes if shape.sort == sort]

    if len({zone.name for zone in of("zone")}) < len(of("zone")):
        raise RoundsmanError("two zones have the same name")
    if scale.count(None) == 1:
        raise RoundsmanError("give the values of both the first and the last tick, or of neither")
    if (of("mark") or of("pivot")) and len(of("mark")) < 3 - len(of("pivot")):
        raise RoundsmanError("give two marks or more with the pivot, or three or more without it")
    try:
        return Lesson.model_validate(
            {
                "zones": {zone.name: zone.numbers for zone in of("zone")},
                "ignore": [area.numbers for area in of("ignore")],
                "pivot": next((pivot.points[0] for pivot in of("pivot")), None),
                "marks": [{"value": _value(mark.name), "at": mark.points[0]} for mark in of("mark")],
                "scale_range": None if None in scale else scale,
                "unit": unit or None,
                "good": old.good,
            }
        )
    except ValidationError as error:
        raise RoundsmanError(explained(error.errors(include_input=False)[0], {})[1]) from None


def _value(typed: str) -> float:
    if not typed:
        raise RoundsmanError("each mark needs its value")
    return number_reader([typed], decimal_point=True)(typed)
