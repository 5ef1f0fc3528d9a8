"""Showing a point what its empty fixture looks like."""

from functools import partial

from nicegui import ui

from roundsman.site import lines
from roundsman.site.users import Role
from roundsman.web.console import answers, names, parts
from roundsman.web.console.visit import Visit


async def show(visit: Visit, name: str) -> None:
    t, site = visit.t, visit.site
    plan = site.points.plan(name)
    if plan.kind not in names.PART_KINDS or plan.settings.strip or not plan.versions:
        return
    if not (plan.empty or visit.can(Role.ADMIN)):
        return

    async def capture() -> None:
        await visit.act(Role.ADMIN, partial(lines.capture_empty, site, name), done=t("The picture was added."))

    async def forget() -> None:
        await visit.act(Role.ADMIN, partial(lines.forget_empty, site, name))
        forgetting.close()

    def draw(count: int) -> None:
        if count:
            parts.text(t("A frame that matches these is not counted as a part. Pictures: {n}", n=count))
        else:
            parts.text(t("An empty fixture is judged as if it were a part, until you add a picture of it."), "muted")
        with parts.box("line"):
            visit.button(Role.ADMIN, t("The latest picture is of the empty fixture"), capture, icon="crop_free")
            visit.button(Role.ADMIN, t("Forget them"), forgetting.open).set_visibility(count > 0)

    with ui.dialog() as forgetting, ui.card().classes("asking"):
        parts.text(t("Forget the pictures of the empty fixture?"), tag="h2")
        answers.choice(visit, forgetting, t("Forget them"), forget)
    with parts.panel(t("Empty fixture")):
        await visit.follow(lambda: len(site.points.plan(name).empty), draw)
