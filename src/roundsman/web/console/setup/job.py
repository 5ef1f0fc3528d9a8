"""A point's job and place: what it is made with, and can be changed later."""

from __future__ import annotations

from typing import Any

from nicegui import ui

from roundsman.errors import RoundsmanError
from roundsman.site import editing
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces, steps
from roundsman.web.console.setup.form import Form
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

# Each kind's icon, what it is for, and how often a new point inspects.
JOBS = {
    "gauge": ("speed", message("Read a pointer dial. One picture teaches it."), "2s"),
    "leak": ("water_drop", message("Watch a floor for puddles. Taught from the dry floor."), "5s"),
    "thermal": ("thermostat", message("Find and grade hot components. Nothing to teach."), "10s"),
    "anomaly": ("rule", message("Pass good parts and fail all others. Taught from good parts."), "2s"),
    "classify": ("category", message("Name the defect. Taught from pictures of each class."), "2s"),
    "detect": ("center_focus_strong", message("Find things and mark them. Taught from boxes that you draw."), "2s"),
}


async def show(visit: Visit) -> None:
    t, site, name = visit.t, visit.site, visit.params.get("name")
    plan = site.points.plan(name) if name else None
    if not site.settings.cameras:
        ui.navigate.to(f"{steps.HOME}/camera")
        return
    stored = plan.settings if plan else None
    form, cards = Form(visit, stored), dict[str, ui.element]()
    chosen = [plan.kind] if plan else []

    def choose(kind: str) -> None:
        if not plan and every.value in ("", *(JOBS[each][2] for each in chosen)):
            every.value = JOBS[kind][2]
        chosen[:] = [kind]
        for each, card in cards.items():
            card.props["aria-checked"] = str(each == kind).lower()

    def put(who: str) -> str:
        if not chosen:
            raise RoundsmanError("choose a job")
        keys: dict[str, Any] = {"camera": camera.value} | form.changes()
        if site.settings.cameras[camera.value].pushes and not plan:
            keys["every"] = None
        if not plan or plan.kind != chosen[0]:
            keys |= {"kind": chosen[0], "trial": True}
        return editing.put(site, "points", name or typed.value, keys, who, new=not plan)

    async def save() -> None:
        if done := await visit.act(Role.ADMIN, put):
            ui.navigate.to(steps.next_path(visit, done.value, "job"))

    def remove() -> None:
        warning = t("It will no longer be inspected. Its results, examples and models stay on the disk.")
        pieces.confirm(
            *(visit, t("Remove {name}?", name=name), warning, t("Remove")),
            lambda who: editing.remove(site, "points", str(name), who),
            lambda: ui.navigate.to(steps.HOME),
        )

    with steps.begin(visit, "job", name or t("Add a point"), point=name):
        if plan:
            parts.button(t("Remove"), remove, icon="delete")
        else:
            parts.button(t("Add a camera"), icon="add", to=f"{steps.HOME}/camera")
    with parts.panel(t("What is the job?")), parts.box("jobs").props("role=radiogroup"):
        for kind, (icon, words, _) in JOBS.items():
            if not (stored and stored.is_taught) or kind in chosen:
                with parts.box("job", "button").props("type=button role=radio") as cards[kind]:
                    cards[kind].props.update({"data-icon": icon, "aria-checked": str(kind in chosen).lower()})
                    cards[kind].on("click", lambda kind=kind: choose(kind), args=[])
                    parts.text(t(names.KINDS[kind]), "strong")
                    parts.text(t(words), "muted")
    with parts.panel(t("Where, and how often?")):
        with parts.box("fields"):
            cameras = list(site.settings.cameras)
            first = stored.camera if stored else visit.query.get("camera")
            typed = ui.input(t("Name")).classes("hidden" if plan else "")
            typed.props["hint"] = t("Such as pump-3-pressure")
            form.text("location", t("Location"), t("Where an alarm sends people: Building A, pump 3"))
            camera = ui.select(cameras, label=t("Camera"), value=first if first in cameras else cameras[-1])
            every = form.duration("every", t("Inspect every"), t("Such as 2s or 10m. Empty: only when triggered"))
            form.text("preset", t("Preset"), t("Of a pan-tilt-zoom camera, by name or number"))
            form.text("area", t("Area"), t("Empty: the location up to its first comma"))
        pieces.slow_button(t("Save and go on"), save, None, main=True)
