"""Where the site sends its alarms and readings, and whether they arrive."""

from collections.abc import Sequence
from functools import partial

from nicegui import ui

from roundsman.site.outputs import SWITCHED_OFF, OutputState
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

KINDS = {
    "webhook": message("Webhook"),
    "notify": message("Notifications"),
    "mqtt": message("MQTT"),
    "modbus": message("Modbus TCP"),
    "opcua": message("OPC UA"),
}


async def show(visit: Visit) -> None:
    t, outputs = visit.t, visit.site.outputs

    async def draw(names: Sequence[str]) -> None:
        for name in names:
            await _card(visit, name)
        if not names:
            with parts.panel():
                parts.empty(t("There are no outputs, so alarms show only here. Add them in site.toml."), "outbound")

    parts.heading(t("Outputs"), t("Where alarms and readings are sent."))
    await visit.follow(lambda: [state.name for state in outputs.states()], draw, classes="columns items-start")


async def _card(visit: Visit, name: str) -> None:
    """The button is outside what is redrawn, so that a busy output can still be tested."""
    t, outputs = visit.t, visit.site.outputs

    async def test() -> None:
        button.props("loading")
        done = await visit.act(Role.ADMIN, partial(outputs.send_test, name))
        button.props(remove="loading")
        if done:
            ui.notify(visit.said(done.value), icon="check")

    with parts.panel(name) as beside:
        with beside:
            button = visit.button(Role.ADMIN, t("Send a test"), test, icon="send")
        await visit.follow(lambda: [each for each in outputs.states() if each.name == name], partial(_state, visit))


def _state(visit: Visit, states: Sequence[OutputState]) -> None:
    t = visit.t
    for state in states:
        if state.problem == SWITCHED_OFF:
            parts.badge(t("Switched off"), "plain", "power_settings_new")
        elif state.problem:
            parts.badge(t("Not working"), "fail").classes("solid")
            parts.note(visit.said(state.problem), "fail")
        else:
            parts.badge(t("Working"), "plain")
        parts.facts(
            [
                (t("Kind"), t(KINDS.get(state.kind, state.kind))),
                (t("Address"), state.target),
                (t("Waiting to be sent"), f"{state.backlog:,}"),
                (t("Last delivered"), visit.clock(state.last_sent) or t("Never")),
            ]
        )
