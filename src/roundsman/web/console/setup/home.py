"""Every point and camera, and commissioning many points together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nicegui import ui

from roundsman.records import Quality
from roundsman.site.judges.untaught import NOT_TAUGHT
from roundsman.site.teaching import rollout
from roundsman.site.teaching.gathering import TURNS
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces, steps, trials
from roundsman.web.console.setup.examples import DAY_S
from roundsman.web.console.setup.teach import progress_words
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

MOST_SHOWN = 100  # a search finds the rest
EVERY_S = 1.5
# Each stage's name, tone and icon, and the step at which to go on.
STAGES: dict[rollout.Stage, tuple[str, parts.Tone, str, str]] = {
    "untaught": (message("Not taught yet"), "unknown", "help", "examples"),
    "gathering": (message("Gathering"), "info", "schedule", "examples"),
    "teaching": (message("Teaching"), "info", "school", "teach"),
    "trial": (message("On trial"), "info", "science", "alarm"),
    "on": (message("On"), "plain", "check", "alarm"),
    "off": (message("Switched off"), "plain", "power_settings_new", "alarm"),
}


class Row(NamedTuple):
    name: str
    kind: str
    camera: str
    location: str
    stage: rollout.Stage
    detail: str
    trouble: str


class Points:
    """The table is drawn again only when its points change; a point's state is drawn by itself."""

    def __init__(self, visit: Visit) -> None:
        self._visit, self._chosen, self._rows = visit, set[str](), list[Row]()
        self._cells: dict[str, tuple[ui.element, ui.checkbox, Row | None]] = {}
        self._refused: dict[str, str] = {}

    async def build(self) -> None:
        t = self._visit.t
        with parts.panel(t("Points")) as beside:
            with beside:
                stages = {"": t("In any state")} | {stage: t(words) for stage, (words, *_) in STAGES.items()}
                self._search = ui.input(t("Search"), on_change=self._look).props("debounce=200").classes("filter")
                self._stage = ui.select(stages, value="", on_change=self._look).classes("filter")
            self._all = ui.checkbox(t("Choose all"), on_change=self._choose_all).props("dense").classes("self-start")
            self._place = parts.box("stack points")
        with parts.box("line chosen") as self._bar:
            self._count = parts.text("", "strong grow")
            self._bulk(t("Gather over 24 hours"), lambda site, chosen, who: rollout.gather(site, chosen, DAY_S, who))
            pieces.slow_button(t("Teach"), self._teach, None)
            for mode, words in (("trial", t("Put on trial")), ("off", t("Switch off")), ("on", t("Switch on"))):
                self._bulk(words, lambda site, chosen, who, mode=mode: rollout.switch(site, chosen, mode, who))
        await self._look()
        self._visit.every(EVERY_S, self._look)

    def _bulk(self, words: str, action: Callable[..., object]) -> None:
        async def work() -> None:
            change = partial(action, self._visit.site, sorted(self._chosen))
            await self._visit.act(Role.ADMIN, change, done=self._visit.t("Saved"))
            await self._look()

        pieces.slow_button(words, work, None)

    async def _teach(self) -> None:
        if done := await self._visit.act(Role.ADMIN, partial(rollout.teach, self._visit.site, sorted(self._chosen))):
            self._refused = {name: why for name, why in done.value.items() if isinstance(why, str)}
        await self._look()

    def _read(self) -> list[Row]:
        visit, t, rows = self._visit, self._visit.t, []
        for each in rollout.progress(visit.site):
            status, job, detail = each.status, each.job, ""
            if each.stage == "teaching" and job:
                detail = progress_words(visit, job)
            elif each.stage == "gathering":
                detail = t("{n} of {m} frames", n=each.gathered, m=TURNS)
            elif each.stage == "trial":
                detail = t("Would have alarmed: {n}", n=len(each.would_have_alarmed))
            if each.waiting_version:
                detail = t("Version {n} is taught, and is not in use yet.", n=each.waiting_version)
            is_lost = status.quality in (Quality.OFFLINE, Quality.STALE, Quality.UNKNOWN)
            lost = status.reason if is_lost and status.reason != NOT_TAUGHT else None
            refused = self._refused.get(status.name) if each.stage in ("untaught", "gathering") or not job else None
            trouble = pieces.said_by_teaching(visit, refused or (job and job.problem) or lost or "")
            rows.append(Row(status.name, status.kind, status.camera, status.location, each.stage, detail, trouble))
        return rows

    async def _look(self) -> None:
        rows, wanted = await self._visit.read(self._read), (self._search.value or "").strip().casefold()
        self._rows = [
            row for row in rows if self._stage.value in ("", row.stage) and wanted in " ".join(row[:4]).casefold()
        ]
        shown = self._rows[:MOST_SHOWN]
        if [row.name for row in shown] != list(self._cells):
            self._draw(shown)
        for row in shown:
            place, tick, before = self._cells[row.name]
            if row != before:
                self._cells[row.name] = place, tick, row
                with place.clear():
                    self._state(row)
        self._choose()

    def _draw(self, rows: list[Row]) -> None:
        t, self._cells = self._visit.t, {}
        ticks: dict[str, ui.checkbox] = {}

        def name(row: Row) -> None:
            with parts.box("line no-wrap"):
                tick = ticks[row.name] = ui.checkbox(value=row.name in self._chosen).props("dense")
                tick.props["aria-label"] = row.name
                tick.on_value_change(lambda event: self._choose(row.name, bool(event.value)))
                ui.link(row.name, steps.step_path(row.name, "job")).classes("strong")

        def state(row: Row) -> None:
            self._cells[row.name] = parts.box("line"), ticks[row.name], None

        with self._place.clear():
            parts.table(
                (t("Point"), t("Job"), t("Location"), t("Camera"), t("State")),
                (
                    (partial(name, row), t(names.of_kind(row.kind)), row.location, row.camera, partial(state, row))
                    for row in rows
                ),
            )
            if len(self._rows) > len(rows):
                parts.text(t("{n} more", n=len(self._rows) - len(rows)), "muted")

    def _state(self, row: Row) -> None:
        words, tone, icon, step = STAGES[row.stage]
        with ui.link(target=steps.step_path(row.name, step)):
            parts.badge(self._visit.t(words), tone, icon)
        if row.detail:
            parts.text(row.detail, "muted small")
        if row.trouble:
            parts.text(row.trouble, "trouble small w-full").props("data-icon=error")

    def _choose_all(self) -> None:
        self._chosen = {row.name for row in self._rows if self._all.value}
        for name, (_, tick, _) in self._cells.items():
            tick.value = name in self._chosen
        self._choose()

    def _choose(self, name: str = "", chosen: bool = False) -> None:
        """Nothing that the search hides stays chosen."""
        self._chosen = (self._chosen | {name} if chosen else self._chosen - {name}) & {row.name for row in self._rows}
        self._count.text, self._bar.visible = self._visit.t("{n} chosen", n=len(self._chosen)), bool(self._chosen)


async def show(visit: Visit) -> None:
    t, settings = visit.t, visit.site.settings
    pieces.add_style()
    first = f"{steps.HOME}/camera"
    with parts.heading(t("Set-up")):
        parts.button(t("Import a table"), icon="table_view", to=f"{steps.HOME}/import")
        parts.button(t("Add a camera"), icon="videocam", main=not settings.cameras, to=first)
        if settings.cameras:
            parts.button(t("Add a point"), icon="add", main=True, to=f"{steps.HOME}/point")
    if visit.site.problem:
        parts.note(visit.said(visit.site.problem), "high")
    if not settings.cameras:
        with parts.panel():
            words = t("Begin with a camera. Have its address and password at hand: the rest takes a few minutes.")
            parts.empty(words, "videocam")
        return
    if settings.points:
        with parts.box("stack"):  # which the bar of what is chosen stays within
            await Points(visit).build()
        await trials.panel(visit)
    used = Counter(point.camera for point in settings.points.values())
    with parts.panel(t("Cameras")):
        parts.table(
            (t("Camera"), t("Address"), t("Points")),
            (
                (
                    partial(ui.link, name, steps.camera_path(name)),
                    *(partial(parts.text, camera.shown_url, "mono address"), str(used[name])),
                )
                for name, camera in list(settings.cameras.items())[: 10 * MOST_SHOWN]
            ),
        )
