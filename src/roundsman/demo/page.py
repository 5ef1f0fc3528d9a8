"""The demo's own page in the console: a button for each fault."""

from functools import partial

from nicegui import ui

from roundsman.demo.faults import FAULTS, Faults
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.pages import Page, point_path
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message


def faults_page(faults: Faults) -> Page:
    return Page("/demo", message("Cause a fault"), partial(_show, faults), Role.OPERATOR, icon="science")


def _show(faults: Faults, visit: Visit) -> None:
    t = visit.t
    parts.heading(t("Cause a fault"), t("Only the cameras' pictures change. Roundsman has to notice by itself."))
    with parts.box("columns"):
        for key in FAULTS:
            _card(faults, visit, key)


def _card(faults: Faults, visit: Visit, key: str) -> None:
    t, fault = visit.t, FAULTS[key]

    def follow() -> None:
        is_on = faults.is_on(key)
        for element, shown in ((badge, is_on), (mend, is_on), (cause, not is_on)):
            element.set_visibility(shown)

    async def set_fault(on: bool) -> None:
        await visit.act(Role.OPERATOR, lambda _: faults.cause(key) if on else faults.mend(key))
        follow()

    with parts.panel(t(fault.title)) as beside:
        with beside:
            badge = parts.badge(t("Happening"), "info")
        with parts.box("line"):
            cause = parts.button(t("Cause it"), partial(set_fault, True), main=True)
            mend = parts.button(t("Mend it"), partial(set_fault, False))
            ui.link(fault.point, point_path(fault.point))
    follow()
    ui.timer(1, follow)
