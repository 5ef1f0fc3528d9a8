"""The model in use beside another, on the pictures that operators have judged, before switching."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from nicegui import ui

from roundsman.result import Verdict
from roundsman.site.teaching.lesson import Subject
from roundsman.site.teaching.replay import Answer, Replay, Replayed
from roundsman.site.teaching.teacher import RiskError
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.setup import pieces, steps
from roundsman.web.console.setup.examples import origin_badge
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

MOST_SHOWN = 40
ANSWERS = {Verdict.FAIL: message("Alarm"), Verdict.PASS: message("No alarm"), Verdict.UNKNOWN: message("Unknown")}


async def ask(visit: Visit, subject: Subject, number: int) -> None:
    if done := await visit.act(Role.ADMIN, lambda _: visit.site.teaching.replay(subject, number)):
        _show(visit, subject, number, done.value)


def _show(visit: Visit, subject: Subject, number: int, shown: Replay) -> None:
    t, teacher = visit.t, visit.site.teaching

    def use(who: str) -> Replay | None:
        """Gives the replay of now if it objects to more than the person has seen and accepted."""
        if (now := teacher.replay(subject, number)).objections not in ([], shown.objections):
            return now
        try:
            teacher.use(subject, number, who, force=accepted.value)
        except RiskError as error:
            return error.replay
        return None

    async def switch() -> bool:
        if (done := await visit.act(Role.ADMIN, use)) and done.value:
            _show(visit, subject, number, done.value)
        elif done:
            ui.notify(t("Version {n} is now in use.", n=number), icon="check")
        return bool(done)

    with pieces.dialog(t("Switch to version {n}?", n=number), "large" if shown.cases else "") as asking:
        if shown.missed:
            faults = sum(case.example.is_fault for case in shown.cases)
            parts.note(t("It would miss {n} of {m} confirmed faults.", n=len(shown.missed), m=faults), "high")
        if shown.lost_classes:
            parts.note(t("It does not know these classes: {names}", names=", ".join(shown.lost_classes)), "high")
        if shown.cases:
            _totals(visit, number, shown)
            _cases(visit, subject, number, shown.cases)
        else:
            parts.note(t("Operators have judged nothing at this point yet, so there is nothing to replay."))
        with ui.expansion(t("What teaching said of it")).classes("more"):
            pieces.summary(visit, teacher.versions(subject).get(number).summary)
        accepted = ui.checkbox(t("I have looked at this, and want to switch all the same"))
        accepted.visible = bool(shown.objections)
        button = pieces.dialog_buttons(visit, asking, t("Switch"), switch)
        if shown.objections:
            button.props("color=negative").bind_enabled_from(accepted, "value")


def _totals(visit: Visit, number: int, shown: Replay) -> None:
    t = visit.t

    def counted(cases: Sequence[Replayed], wanted: Verdict) -> list[str]:
        sides = [case.old for case in cases if case.old], [case.new for case in cases]
        return [
            t("{n} of {m}", n=sum(a.verdict is wanted for a in side), m=len(side)) if side else "" for side in sides
        ]

    faults, sound = ([case for case in shown.cases if case.example.is_fault is which] for which in (True, False))
    rows = [
        (t("Confirmed faults that alarm"), faults, Verdict.FAIL),
        (t("False alarms that now pass"), sound, Verdict.PASS),
    ]
    parts.table(
        ("", t("In use"), t("Version {n}", n=number)),
        ((words, *counted(cases, wanted)) for words, cases, wanted in rows if cases),
    )
    if seen := sum(case.new.taught_from for case in shown.cases):
        words = t(
            "Version {k} was taught from {n} of these {m} pictures. Getting those right proves little.",
            k=number,
            n=seen,
            m=len(shown.cases),
        )
        parts.note(words)


def _cases(visit: Visit, subject: Subject, number: int, cases: Sequence[Replayed]) -> None:
    t = visit.t

    def judged(case: Replayed) -> None:
        origin_badge(visit, case.example)
        parts.text(visit.time(case.example.time, seconds=False), "muted small")

    def answer(case: Replayed, given: Answer | None) -> None:
        if given:
            is_right = given.verdict is (Verdict.FAIL if case.example.is_fault else Verdict.PASS)
            wrong: parts.Tone = "high" if case.example.is_fault else "medium"
            parts.badge(t(ANSWERS[given.verdict]), "plain" if is_right else wrong)
            parts.text(visit.said(given.words), "small")
            parts.text(t("Taught from this picture") if given.taught_from else "", "muted small")

    def rank(case: Replayed) -> tuple[bool, bool, float]:
        return not case.missed, bool(case.old and case.old.verdict is case.new.verdict), -case.example.time

    with parts.box("replayed"):
        parts.table(
            (t("Picture"), t("Operators said"), t("In use"), t("Version {n}", n=number)),
            (
                (
                    partial(parts.picture, steps.example_path(subject, case.example, 320), case.example.id),
                    *(partial(judged, case), partial(answer, case, case.old), partial(answer, case, case.new)),
                )
                for case in sorted(cases, key=rank)[:MOST_SHOWN]
            ),
        )
    if len(cases) > MOST_SHOWN:
        parts.text(t("{n} more", n=len(cases) - MOST_SHOWN), "muted")
