"""Trying a picture. Nothing is stored."""

from __future__ import annotations

from nicegui import ui

from roundsman.reports.wording import describe
from roundsman.site.teaching.trying import Tried, try_alone, try_at
from roundsman.site.teaching.uploads import read_upload
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

MOST_FINDINGS = 30
JOBS = {
    "gauge": (message("A gauge"), message("Any photo of a pointer dial. Nothing needs to be taught.")),
    "thermal": (message("A thermal file"), message("A FLIR JPEG, or temperatures as CSV, TIFF or NumPy.")),
    "point": (message("A point's model"), message("A picture such as that point's camera takes.")),
}


def show(visit: Visit) -> None:
    t, site = visit.t, visit.site
    models = [
        (name, part_type)
        for name, point in site.settings.points.items()
        for part_type in point.models or [None]
        if point.is_taught
    ]
    given: list[tuple[bytes, str]] = []  # the latest file, for as long as the page is open

    def inspect(_: str) -> Tried:
        frame = read_upload(*given[0])
        if job.value != "point":
            return try_alone(job.value, frame)
        name, part_type = models[model.value]
        return try_at(site.plan, name, part_type, frame)

    async def take(data: bytes, name: str) -> None:
        given[:] = [(data, name)]
        await follow()

    async def follow() -> None:
        advice.text, model.visible = t(JOBS[job.value][1]), job.value == "point"
        if given:
            asked = job.value, model.value, given[0]
            with place.clear():
                ui.linear_progress(show_value=False).props("indeterminate")
            done = await visit.act(Role.OPERATOR, inspect)
            if asked == (job.value, model.value, given[0]):  # and not overtaken by a later choice
                with place.clear():
                    if done:
                        _show(visit, given[0][1], done.value)

    pieces.add_style()
    parts.heading(t("Try a picture"), t("Nothing is stored, and nobody is told."))
    with parts.panel():
        with parts.box("line"):
            jobs = {key: t(words) for key, (words, _) in JOBS.items() if key != "point" or models}
            job = ui.toggle(jobs, value="gauge", on_change=follow)
            choices = {number: f"{name} ({part})" if part else name for number, (name, part) in enumerate(models)}
            model = ui.select(choices, label=t("Point"), value=next(iter(choices), None), on_change=follow)
            model.classes("label-field").visible = False
            advice = parts.text(t(JOBS["gauge"][1]), "muted")
        pieces.drop(visit, t("Drop a picture here, or click to choose one"), take)
    place = parts.box("stack")


def _show(visit: Visit, name: str, tried: Tried) -> None:
    t, result = visit.t, tried.result
    with parts.box("beside"):
        with parts.panel():
            parts.picture(pieces.data_url(tried.drawn), t("The result, drawn on the picture"))
        with parts.panel(name):
            parts.badge(t(names.VERDICTS[result.verdict]), names.VERDICT_TONES[result.verdict])
            parts.text(visit.said(describe(result)), "figure" if result.reason is None else "strong")
            if len(result.findings) > 1:
                pieces.summary(visit, map(describe, result.findings[:MOST_FINDINGS]))
            parts.text(t("Inspected in {n} ms", n=f"{result.elapsed_ms:,.0f}"), "muted small")
