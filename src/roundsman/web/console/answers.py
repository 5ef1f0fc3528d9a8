"""What the lists of alarms and an alarm's own page share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nicegui import ui

from roundsman.limits import MAX_NOTE_LENGTH
from roundsman.records import Alarm, State
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.visit import Visit

QUIET_FOR_S = (900, 1800, 3600, 2 * 3600, 4 * 3600, 8 * 3600, 86400, 3 * 86400, 7 * 86400)


@dataclass(frozen=True)
class Quiet:
    reason: str
    duration_s: float
    area: str


def present_message(visit: Visit, alarm: Alarm, classes: str = "") -> None:
    """It follows the reading in place. To draw its whole row anew with each frame would spoil a click on it."""
    words = parts.text("", classes)
    words.bind_text_from(visit.site.recorder, "alarms", lambda now: visit.said(now.get(alarm.id, alarm).message))


def badges(visit: Visit, alarm: Alarm) -> None:
    """Only an alarm that still wants somebody is in colour."""
    tone: parts.Tone = "plain" if alarm.quiet or alarm.state is State.NORMAL else alarm.priority
    with parts.box("line"):
        priority = parts.badge(visit.t(names.PRIORITIES[alarm.priority]), tone, parts.ICONS[alarm.priority])
        priority.classes("solid" if alarm.state is State.UNACKNOWLEDGED else "")
        state = visit.t(names.STATES[alarm.state])
        if alarm.state is State.SHELVED:
            state = visit.t("Shelved until {time}", time=visit.clock(alarm.shelved_until))
        parts.badge(state, "info" if alarm.quiet else "plain", names.STATE_ICONS[alarm.state])
        if alarm.judgement:
            icon = "task_alt" if alarm.judgement == "confirmed" else "block"
            parts.badge(visit.t(names.JUDGEMENTS[alarm.judgement]), icon=icon)


def answer_of(visit: Visit, alarm: Alarm) -> str:
    judgement = visit.t(names.JUDGEMENTS[alarm.judgement]) if alarm.judgement else None
    held = visit.t(names.STATES[State(alarm.held)]) if alarm.held else None
    return " · ".join(filter(None, (held, alarm.acknowledged_by, judgement)))


def quieting(
    visit: Visit, title: str, about: str, action: Callable[[str, Quiet], object], areas: Sequence[str] = ()
) -> ui.dialog:
    """A dialog that asks why and for how long, and if there are `areas`, where."""
    t = visit.t

    async def submit() -> None:
        quiet = Quiet(reason.value or "", float(duration.value), area.value if area else "")
        if await visit.act(Role.OPERATOR, lambda who: action(who, quiet)):
            dialog.close()
            reason.value = ""

    with ui.dialog() as dialog, ui.card().classes("asking"):
        parts.text(title, tag="h2")
        parts.text(about, "muted")
        area = ui.select(list(areas), label=t("Area"), value=areas[0]) if areas else None
        duration = ui.select({each: visit.words.duration(each) for each in QUIET_FOR_S}, label=t("For"), value=3600)
        reason = ui.input(t("Reason")).props(f"autofocus maxlength={MAX_NOTE_LENGTH}").on("keydown.enter", submit)
        choice(visit, dialog, title, submit)
    return dialog


def choice(visit: Visit, dialog: ui.dialog, words: str, submit: Callable[[], object]) -> None:
    """The foot of a dialog."""
    with parts.box("line justify-end"):
        parts.button(visit.t("Cancel"), dialog.close)
        parts.button(words, submit, main=True)
