"""Capturing, uploading and labelling a point's examples."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nicegui import ui

from roundsman.datasets.folders import is_good
from roundsman.site.teaching import rollout
from roundsman.site.teaching.examples import PLAIN, DuplicateError, Example, Origin
from roundsman.site.teaching.gathering import TURNS, gathered
from roundsman.site.teaching.lesson import FOLDERED, Lesson, Subject
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.setup import live, pieces, steps
from roundsman.web.console.setup.viewer import Viewer
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

SERIES, SERIES_GAP_S = 10, 0.5
MOST_SHOWN = 48  # of one label, until more are asked for
LOOK_EVERY_S = 0.7
DAY_S = 86400.0
ADVICE = {
    "gauge": message("One picture will do. Three with the needle in different places are better."),
    "leak": message("About ten frames of the dry floor, with three in each lighting. People may walk through."),
    "anomaly": message("At least 8 different good parts; 30 are better. Bad ones help, and are not needed."),
    "classify": message("At least two classes, with five pictures of each or more. The class named good passes."),
    "detect": message("At least 6 pictures; 50 are better. Click each one, and draw a box around each thing to find."),
}
ORIGINS: dict[Origin, tuple[str, parts.Tone]] = {
    Origin.CONFIRMED: (message("Confirmed fault"), "fail"),
    Origin.FAULTY: (message("Marked as a fault"), "fail"),
    Origin.REJECTED: (message("False alarm"), "info"),
    Origin.SOUND: (message("Marked as sound"), "info"),
}
LABELS = {"good": message("good"), "dry": message("dry"), "wet": message("wet"), "fault": message("fault")}


@dataclass(frozen=True)
class Shown:
    examples: tuple[tuple[Example, int], ...]  # each with its number of boxes
    labels: tuple[str, ...]  # for a detector, those of its boxes
    lesson: Lesson
    doubted: frozenset[str]  # the examples that teaching named
    lacking: int
    gathering: int | None
    unfolded: frozenset[str | None]
    changes: int  # made on this page; each has it drawn anew


def label_words(visit: Visit, label: str) -> str:
    return visit.t(LABELS[label]) if label in LABELS else label


def origin_badge(visit: Visit, example: Example) -> None:
    if example.origin in ORIGINS:
        words, tone = ORIGINS[example.origin]
        parts.badge(visit.t(words), tone)


class Gallery:
    def __init__(self, visit: Visit, subject: Subject) -> None:
        self._visit, self._subject, self._teacher = visit, subject, visit.site.teaching
        self._examples = self._teacher.examples(subject)
        self._chosen: set[str] = set()
        self._unfolded: set[str | None] = set()
        self._viewer, self._changes = Viewer(visit, self._examples), 0

    async def build(self) -> None:
        visit, t, subject = self._visit, self._visit.t, self._subject
        with parts.box("beside even"):
            with parts.panel(t("Show it examples")):
                parts.text(t(ADVICE[subject.kind]), "muted")
                with parts.box("line"):
                    self._label = self._label_field(await visit.read(self._labels), t("New pictures are"))
                    pieces.slow_button(t("Capture"), partial(self._capture, 1), "photo_camera")
                    if subject.kind != "gauge":
                        pieces.slow_button(t("Capture {n}", n=SERIES), partial(self._capture, SERIES), "burst_mode")
                    if subject.kind == "leak":
                        pieces.slow_button(t("Gather over 24 hours"), partial(self._gather, DAY_S), "schedule")
                pieces.drop(visit, t("Drop pictures here, or click to choose them"), self._upload, several=True)
            await live.panel(visit, subject.point, plain=True)
        await visit.follow(self._read, self._draw, LOOK_EVERY_S)
        with parts.box("line chosen") as self._bar:
            self._count = parts.text("", "strong grow")
            pieces.slow_button(t("Label as…") if subject.kind in FOLDERED else t("Teach from"), self._ask_label, None)
            pieces.slow_button(t("Leave out"), partial(self._relabel, None), None)
            parts.button(t("Delete"), self._ask_to_delete, icon="delete")
        self._choose()

    def _labels(self) -> list[str]:
        usual = ["dry", "wet"] if self._subject.kind == "leak" else ["good"]
        return list(dict.fromkeys([*usual, *self._examples.counts()]))

    def _label_field(self, labels: list[str], words: str) -> ui.select | ui.input:
        visit = self._visit
        field: ui.select | ui.input
        if self._subject.kind == "leak":
            field = ui.select({each: label_words(visit, each) for each in labels}, label=words, value=labels[0])
        else:
            field = ui.input(words, value=labels[0], autocomplete=labels)
        return field.classes("label-field" if self._subject.kind in FOLDERED else "hidden")

    def _new_label(self) -> str | None:
        return {"gauge": PLAIN, "detect": None}.get(self._subject.kind, self._label.value.strip() or None)

    async def _capture(self, count: int) -> None:
        label = self._new_label()

        def one(_: str) -> None:
            try:
                self._teacher.capture(self._subject, label)
            except DuplicateError:
                if count == 1:
                    raise

        for number in range(count):
            await asyncio.sleep(SERIES_GAP_S * bool(number))
            if not await self._visit.act(Role.ADMIN, one):
                break

    async def _upload(self, data: bytes, name: str) -> None:
        label = self._new_label()
        await self._visit.act(Role.ADMIN, lambda _: self._teacher.upload(self._subject, data, name, label))

    async def _gather(self, duration_s: float | None) -> None:
        await self._visit.act(Role.ADMIN, partial(rollout.gather, self._visit.site, [self._subject.point], duration_s))

    def _read(self) -> Shown:
        own, is_boxed = self._examples, self._subject.kind == "detect"
        examples, remarks = own.listed(), self._teacher.remarks(self._subject)
        return Shown(
            tuple((each, len(each.boxes) if is_boxed else 0) for each in examples),
            tuple(sorted(own.counts())),
            own.lesson,
            frozenset(each.id for each in examples if each.id in remarks),
            own.lacking(),
            len(gathered(own)) if self._visit.site.points.plan(self._subject.point).settings.gather else None,
            frozenset(self._unfolded),
            self._changes,
        )

    def _draw(self, shown: Shown) -> None:
        visit, t, subject = self._visit, self._visit.t, self._subject
        groups: dict[str | None, list[tuple[Example, int]]] = defaultdict(list)
        for example, boxes in reversed(shown.examples):
            groups[example.label].append((example, boxes))
        with parts.box("line"):
            if shown.lacking:
                parts.note(t("Pictures still needed: {n}", n=shown.lacking)).classes("grow")
            else:
                parts.note(t("Teaching can begin. More pictures make a better model."), "good").classes("grow")
            further = steps.next_path(visit, subject.point, "examples", subject.part_type)
            parts.button(t("Go on"), main=not shown.lacking, to=further)
        if shown.gathering is not None:
            with parts.note(t("Gathering: {n} of {m} frames so far.", n=shown.gathering, m=TURNS)).classes("line"):
                pieces.slow_button(t("Stop gathering"), partial(self._gather, None), None).classes("q-ml-auto")
        for label in sorted(groups, key=lambda label: (label is not None, not shown.lesson.passes(label or ""), label)):
            own = groups[label]
            unsorted = t("Not boxed yet") if subject.kind == "detect" else t("Not taught from")
            title = unsorted if label is None else label_words(visit, label) if subject.kind in FOLDERED else None
            with parts.panel(f"{title or t('Pictures')} · {len(own)}") as beside:
                with beside:
                    if label and subject.kind in names.PART_KINDS:
                        for each in shown.labels if subject.kind == "detect" else [label]:
                            self._passing_field(each, shown.lesson)
                with parts.box("cards"):
                    for example, boxes in own if label in shown.unfolded else own[:MOST_SHOWN]:
                        self._card(example, boxes, example.id in shown.doubted)
                if len(own) > MOST_SHOWN and label not in shown.unfolded:
                    parts.button(t("Show all"), partial(self._unfolded.add, label))

    def _passing_field(self, label: str, lesson: Lesson) -> None:
        def put(_: str) -> None:
            old = self._examples.lesson
            others = tuple(each for each in old.good if each.casefold() != label.casefold())
            try:
                self._examples.set_lesson(old.model_copy(update={"good": (*others, label) if field.value else others}))
            finally:
                self._changes += 1  # which puts a refused tick back

        t = self._visit.t
        field = ui.checkbox(t("Let {name} pass", name=label_words(self._visit, label)), value=lesson.passes(label))
        field.on_value_change(lambda: self._visit.act(Role.ADMIN, put)).props("dense").set_enabled(not is_good(label))

    def _card(self, example: Example, boxes: int, is_doubted: bool) -> None:
        visit = self._visit
        with parts.box("example"):
            with parts.box(tag="button").on("click", partial(self._viewer.open, example), args=[]):
                parts.picture(steps.example_path(self._subject, example, 320), example.id).props("loading=lazy")
            tick = ui.checkbox(value=example.id in self._chosen, on_change=lambda e: self._choose(example.id, e.value))
            tick.props("dense").props["aria-label"] = visit.t("Choose")
            origin_badge(visit, example)
            if is_doubted:
                parts.badge(visit.t("Doubted by teaching"), "medium")
            is_boxed = self._subject.kind == "detect" and example.label
            parts.text(visit.t("Boxes: {n}", n=boxes) if is_boxed else visit.clock(example.time), "muted small")

    def _choose(self, example_id: str = "", chosen: bool = False) -> None:
        self._chosen = self._chosen | {example_id} if chosen else self._chosen - {example_id}
        self._count.text, self._bar.visible = self._visit.t("{n} chosen", n=len(self._chosen)), bool(self._chosen)

    def _each_chosen(self, change: Callable[[str], object]) -> None:
        for example in self._examples.listed():
            if example.id in self._chosen:
                change(example.id)
                self._chosen.discard(example.id)
        self._chosen.clear()
        self._changes += 1

    async def _relabel(self, label: str | None) -> bool:
        change = partial(self._examples.relabel, label=label)
        done = await self._visit.act(Role.ADMIN, lambda _: self._each_chosen(change))
        self._choose()
        return bool(done)

    async def _ask_label(self) -> None:
        if self._subject.kind not in FOLDERED:
            await self._relabel(PLAIN)
            return
        labels, t = await self._visit.read(self._labels), self._visit.t
        with pieces.dialog(t("{n} chosen", n=len(self._chosen))) as asking:
            field = self._label_field(labels, t("Label"))
            pieces.dialog_buttons(self._visit, asking, t("Save"), lambda: self._relabel(field.value))

    def _ask_to_delete(self) -> None:
        t = self._visit.t
        pieces.confirm(
            *(self._visit, t("Delete the chosen pictures?")),
            t("A confirmed fault that is deleted no longer guards against a model that would miss it."),
            t("Delete"),
            lambda who: self._each_chosen(partial(self._teacher.remove, self._subject, who=who)),
            self._choose,
        )


async def show(visit: Visit) -> None:
    name = visit.params["name"]
    steps.begin(visit, "examples", name, point=name)
    await Gallery(visit, await steps.choose_subject(visit, "examples")).build()
