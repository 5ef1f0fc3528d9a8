"""Cameras and points from a spreadsheet, with a preview."""

from __future__ import annotations

from functools import partial

from nicegui import ui

from roundsman.site.editing import MAKES
from roundsman.site.importing.applying import import_into_site
from roundsman.site.importing.preview import Line, Outcome, Preview
from roundsman.site.importing.rows import EXAMPLE
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces, steps
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

MOST_SHOWN = 300
OUTCOMES: dict[Outcome, tuple[str, parts.Tone, str | None]] = {
    "refused": (message("Refused"), "fail", None),
    "changed": (message("Changed"), "info", "edit"),
    "new": (message("New"), "plain", "add"),
    "same": (message("Already there"), "plain", None),
}
SETTINGS = {
    "limit_c": message("Above {amount}"),
    "above": message("Above {amount}"),
    "below": message("Below {amount}"),
    "urgent_above": message("Urgent above {amount}"),
    "urgent_below": message("Urgent below {amount}"),
    "deadband": message("Deadband {amount}"),
    "after": message("After {amount}"),
    "every": message("Every {amount}"),
}


def show(visit: Visit) -> None:
    t = visit.t

    async def preview(data: bytes, name: str) -> None:
        place.clear()
        if done := await visit.act(Role.ADMIN, partial(import_into_site, visit.site, data, name, apply=False)):
            help_.visible = False
            with place.clear():
                _preview(visit, data, name, done.value)

    pieces.add_style()
    with parts.heading(t("Import a table"), back=(t("Set-up"), steps.HOME)):
        parts.button(t("Example"), lambda: ui.download.content(EXAMPLE, "points.csv"), icon="download")
    with parts.panel():
        parts.text(
            t("One row for each point, saved from a spreadsheet as CSV. Nothing changes until you have seen it.")
        )
        pieces.drop(visit, t("Drop the CSV file here, or click to choose it"), preview)
    place = parts.box("stack vanishing")
    with parts.box() as help_, parts.panel(t("Columns")):
        parts.facts(
            (
                ("camera, point", t("Their names. Several rows may share a camera.")),
                ("address, make", t("A whole address, or an IP address and one of {makes}.", makes=", ".join(MAKES))),
                ("username, password", t("The password is never shown again.")),
                ("kind", "leak, gauge, thermal, anomaly, classify, detect"),
                ("location, area", t("Where an alarm sends people: Building A, pump 3")),
                ("every, after", t("Such as 10s or 2m. A bare number is seconds.")),
                ("above, below, priority", t("The alarm's limits, and low, medium, high or critical.")),
                ("Above (°F), Every (min)", t("A unit in a heading or a cell is converted, or its row is refused.")),
                ("zone, preset, model", t("Optional. A zone is four fractions: 0 0.4 1 1.")),
            )
        )


def _preview(visit: Visit, data: bytes, name: str, preview: Preview) -> None:
    t, sound = visit.t, preview.count("new", "changed")

    async def apply() -> None:
        if await visit.act(Role.ADMIN, partial(import_into_site, visit.site, data, name, apply=True)):
            ui.navigate.to(steps.HOME)

    def outcome(line: Line) -> None:
        words, tone, icon = OUTCOMES[line.outcome]
        parts.badge(t(words), tone, icon)

    def details(line: Line) -> None:
        if line.problem:
            parts.text(visit.said(line.problem), "trouble")
        else:
            kind = t(names.KINDS[line.kind]) if line.kind in names.KINDS else None
            changes = t("Changes: {names}", names=", ".join(line.changes)) if line.changes else None
            parts.text(changes or " · ".join(filter(None, (kind, line.location))))
            parts.text(" · ".join(t(SETTINGS[key], amount=words) for key, words in line.settings.items()))
            parts.text(line.address or "", "muted mono address")

    with parts.panel(name) as beside:
        if sound:
            with beside:
                pieces.slow_button(t("Import"), apply, None, main=True)
        parts.figures(
            (
                (t("New cameras"), str(preview.new_cameras)),
                (t("New points"), str(preview.new_points)),
                (t("Changed"), str(preview.count("changed"))),
                (t("Refused"), str(preview.count("refused"))),
            )
        )
        if preview.new_points:
            parts.note(t("New points begin on trial. Leak points gather frames for 24 hours, and can then be taught."))
        if preview.count("refused"):
            parts.note(t("Refused rows are left out. Mend them and import the file again, now or later."), "medium")
        if preview.passed_over:
            parts.note(t("Columns that are passed over: {names}", names=", ".join(preview.passed_over)), "medium")
        lines = sorted(preview.lines, key=lambda line: list(OUTCOMES).index(line.outcome))
        parts.table(
            (t("Line"), t("Outcome"), t("Point"), t("Camera"), t("Details")),
            (
                (str(line.line), partial(outcome, line), line.point or "", line.camera or "", partial(details, line))
                for line in lines[:MOST_SHOWN]
            ),
        )
        if len(lines) > MOST_SHOWN:
            parts.text(t("{n} more", n=len(lines) - MOST_SHOWN), "muted")
