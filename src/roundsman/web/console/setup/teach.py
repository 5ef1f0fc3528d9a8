"""Teaching, what to expect of the model, and its versions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from nicegui import ui

from roundsman.site.teaching.jobs import Job
from roundsman.site.teaching.lesson import Subject
from roundsman.site.teaching.teacher import Standing
from roundsman.site.teaching.versions import Version
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.setup import comparing, live, pieces, steps
from roundsman.web.console.visit import Visit

MOST_NOTES = 10


@dataclass(frozen=True)
class State:
    standing: Standing
    examples: int
    lacking: int
    job: tuple[str, str | None, tuple[str, ...], int | None] | None  # its state, problem, notes and version
    versions: tuple[Version, ...]


def progress_words(visit: Visit, job: Job) -> str:
    if job.state == "waiting":
        return visit.t("Waiting for another teaching to end")
    if job.step is None:
        return visit.t("Starting")
    words, done, of = job.step
    return f"{visit.said(words)} · {done}" + (f" / {of}" if of else "")


class TeachPage:
    def __init__(self, visit: Visit, subject: Subject) -> None:
        self._visit, self._subject, self._teacher = visit, subject, visit.site.teaching

    async def build(self) -> None:
        visit, t = self._visit, self._visit.t
        with parts.box("columns items-start"):
            with parts.panel(t("Teach the model")):
                await visit.follow(self._read, self._draw, pieces.LOOK_EVERY_S)
            await live.panel(visit, self._subject.point, self._subject.part_type)
        with parts.panel(t("Versions")):
            await visit.follow(self._read_versions, self._draw_versions, 1.0)
            pieces.drop(visit, t("Or drop a .rmodel file that was taught elsewhere"), self._bring).classes("slim")

    def _read(self) -> State:
        teacher, subject = self._teacher, self._subject
        job, examples = teacher.jobs.of(subject), teacher.examples(subject)
        ended = (job.state, job.problem, tuple(job.notes), job.version) if job else None
        taught = sum(bool(each.label) for each in examples.listed())
        return State(
            teacher.standing(subject), taught, examples.lacking(), ended, tuple(teacher.versions(subject).listed())
        )

    def _draw(self, state: State) -> None:
        visit, t, subject, standing = self._visit, self._visit.t, self._subject, state.standing
        stage, problem, notes, number = state.job or (None, None, (), None)
        if stage in ("waiting", "running") and (job := self._teacher.jobs.of(subject)):
            self._draw_progress(job)
            return
        if problem:
            parts.note(pieces.said_by_teaching(visit, problem), "fail")
        elif stage == "cancelled":
            parts.note(t("Teaching was cancelled. Nothing has changed."))
        new = next((each for each in state.versions if each.number == number), None)
        waits = new is not None and new.version != standing.version
        in_use = self._teacher.in_use(subject)
        if new and waits:
            parts.note(t("Version {n} is taught, and is not in use yet.", n=new.number), "good")
            pieces.summary(visit, new.summary)
        elif in_use:
            parts.note(t("The model is taught and in use."), "good") if new else parts.text(
                t("The model in use"), tag="h3"
            )
            pieces.advice(visit, advice := in_use.model.advice)
            pieces.summary(visit, (line for line in in_use.model.teaching.summary if line not in advice))
        else:
            parts.text(t("Teaching runs in the background and gives way to inspections. You may leave this page."))
        if notes:
            with ui.expansion(t("Left out: {n}", n=len(notes))).classes("more"):
                pieces.summary(visit, notes[:MOST_NOTES])
        if not waits:
            self._cautions(state)
        with parts.box("line"):
            if new and waits:
                pieces.slow_button(t("Compare and switch"), partial(self._compare, new.number), "compare", True)
            elif in_use:
                further = steps.next_path(visit, subject.point, "teach", subject.part_type)
                parts.button(t("Go on"), main=bool(new), to=further)
            if state.lacking:
                parts.button(
                    t("Add examples"), main=True, to=steps.step_path(subject.point, "examples", subject.part_type)
                )
            else:
                words = t("Teach again") if in_use else t("Teach")
                pieces.slow_button(words, self._teach, "school", main=new is None)
                parts.text(t("Examples: {n}", n=state.examples), "muted")

    def _cautions(self, state: State) -> None:
        t, standing = self._visit.t, state.standing
        if standing.taught_faults:
            words = t("This model learnt as good a picture that has since been confirmed as a fault. Teach it again.")
            parts.note(words, "high")
        if standing.elsewhere:
            words = t(
                "This model was taught elsewhere, from {n} pictures that are not among the examples. A new model "
                "learns from the examples alone, so upload those pictures or capture others first.",
                n=standing.elsewhere,
            )
            parts.note(words, "medium")
        if standing.unlearnt:
            parts.note(t("Pictures that operators have judged since it was taught: {n}", n=standing.unlearnt))
        if state.lacking:
            parts.note(t("Pictures still needed: {n}", n=state.lacking))

    def _draw_progress(self, job: Job) -> None:
        visit = self._visit

        async def follow() -> None:
            _, done, of = job.step or ("", 0, None)
            words.text, bar.value = progress_words(visit, job), done / of if of else 0
            bar.props["indeterminate"] = not of or done == of

        async def cancel() -> None:
            await visit.act(Role.ADMIN, lambda _: self._teacher.jobs.cancel(job))

        words, bar = (
            parts.text(progress_words(visit, job), "strong"),
            ui.linear_progress(0, show_value=False, size="8px").props("rounded"),
        )
        parts.text(visit.t("Teaching runs in the background and gives way to inspections. You may leave this page."))
        pieces.slow_button(visit.t("Cancel"), cancel, None)
        visit.every(0.3, follow)

    def _read_versions(self) -> tuple[str | None, list[Version]]:
        in_use = self._teacher.in_use(self._subject)
        return in_use.version if in_use else None, self._teacher.versions(self._subject).listed()

    def _draw_versions(self, state: tuple[str | None, list[Version]]) -> None:
        visit, t, (in_use, versions) = self._visit, self._visit.t, state

        def use(version: Version) -> None:
            if version.version == in_use:
                parts.badge(t("In use"), "good")
            else:
                is_older = any(each.version == in_use and each.number > version.number for each in versions)
                words = t("Compare and restore") if is_older else t("Compare")
                pieces.slow_button(words, partial(self._compare, version.number), None)

        if not versions:
            parts.text(t("Each model that is taught here is kept, and can be put back."), "muted")
            return
        parts.table(
            (t("Version"), t("Taught"), t("By"), t("Digest"), ""),
            (
                (
                    *(str(each.number), visit.time(each.time, seconds=False), each.by or t("Taught elsewhere")),
                    *(partial(parts.text, each.version, "mono"), partial(use, each)),
                )
                for each in versions
            ),
        )

    async def _teach(self) -> None:
        await self._visit.act(Role.ADMIN, partial(self._teacher.teach, self._subject))

    async def _compare(self, number: int) -> None:
        await comparing.ask(self._visit, self._subject, number)

    async def _bring(self, data: bytes, name: str) -> None:
        if done := await self._visit.act(Role.ADMIN, partial(self._teacher.bring, self._subject, data, name)):
            await self._compare(done.value.number)


async def show(visit: Visit) -> None:
    name = visit.params["name"]
    steps.begin(visit, "teach", name, point=name)
    await TeachPage(visit, await steps.choose_subject(visit, "teach")).build()
