"""Users, and the tokens of programs."""

from __future__ import annotations

from functools import partial

from nicegui import ui

from roundsman.site.users import SHORTEST_PASSWORD, Identity, Role, Token
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

MAY = {
    Role.VIEWER: message("Sees everything, and changes nothing."),
    Role.OPERATOR: message("Also answers alarms, triggers points and marks results."),
    Role.ADMIN: message("Also sets up, teaches, and manages users."),
}


class People:
    def __init__(self, visit: Visit) -> None:
        self._visit, self._users = visit, visit.site.users

    async def build(self) -> None:
        visit, t = self._visit, self._visit.t
        with parts.panel(t("People")) as beside:
            with beside:
                parts.button(t("Add a user"), partial(self._ask_for_user, None), icon="person_add", main=True)
            await visit.follow(self._users.listed, self._draw_people, 1.0)
        with parts.panel(t("Tokens")) as beside:
            with beside:
                parts.button(t("Create a token"), self._ask_for_token, icon="vpn_key")
            parts.text(t("A program, such as a PLC gateway or a dashboard, calls the API with a token."), "muted")
            await visit.follow(self._users.tokens, self._draw_tokens, 1.0, "stack vanishing")

    def _draw_people(self, people: list[Identity]) -> None:
        visit, t = self._visit, self._visit.t

        def buttons(user: Identity) -> None:
            warning = t("They are signed out everywhere. What they did stays in the journal.")
            remove = partial(self._users.remove, user.name)
            asking = (visit, t("Remove {name}?", name=user.name), warning, t("Remove"), remove, lambda: None)
            with parts.box("line row-end"):
                parts.button(t("Change"), partial(self._ask_for_user, user))
                parts.button(t("Remove"), partial(pieces.confirm, *asking))

        if not people:
            parts.empty(t("There are no users yet."), "group")
            return
        rows = ((each.name, t(names.ROLES[each.role]), t(MAY[each.role]), partial(buttons, each)) for each in people)
        parts.table((t("Name"), t("Role"), t("May"), ""), rows)

    def _draw_tokens(self, tokens: list[Token]) -> None:
        visit, t = self._visit, self._visit.t

        def button(token: Token) -> None:
            warning, revoke = t("Whatever uses it is shut out at once."), partial(self._users.revoke, token.id)
            asking = (visit, t("Revoke {name}?", name=token.name), warning, t("Revoke"), revoke, lambda: None)
            with parts.box("line row-end"):
                parts.button(t("Revoke"), partial(pieces.confirm, *asking))

        if tokens:
            parts.table(
                (t("Name"), t("Role"), t("Created"), ""),
                (
                    (e.name, t(names.ROLES[e.role]), visit.time(e.created_at, seconds=False), partial(button, e))
                    for e in tokens
                ),
            )

    def _role_field(self, first: Role) -> ui.select:
        t = self._visit.t
        field = ui.select({role.value: t(names.ROLES[role]) for role in Role}, label=t("Role"), value=first.value)
        field.props["hint"] = t(MAY[first])
        return field.on_value_change(lambda: field.props.update(hint=t(MAY[Role(field.value)])))

    def _ask_for_user(self, user: Identity | None) -> None:
        visit, t, users = self._visit, self._visit.t, self._users

        def put(who: str) -> None:
            if user is None:
                users.add(name.value, password.value, Role(role.value), who)
                return
            if password.value:
                users.set_password(user.name, password.value, who)
            if role.value != user.role:
                users.set_role(user.name, Role(role.value), who)

        with pieces.dialog(user.name if user else t("Add a user")) as asking:
            name = ui.input(t("Name")).props("autofocus autocomplete=off").classes("hidden" if user else "")
            password = ui.input(t("Password"), password=True).props("autocomplete=new-password")
            hint = t("At least {n} characters", n=SHORTEST_PASSWORD)
            password.props["hint"] = t("Leave it empty to keep the stored one") if user else hint
            role = self._role_field(user.role if user else Role.OPERATOR)
            pieces.dialog_buttons(visit, asking, t("Save"), lambda: visit.act(Role.ADMIN, put, done=t("Saved")))

    def _ask_for_token(self) -> None:
        visit, t = self._visit, self._visit.t

        async def create() -> bool:
            done = await visit.act(Role.ADMIN, lambda by: self._users.create_token(name.value, Role(role.value), by=by))
            if done:
                with pieces.dialog(name.value) as showing:
                    parts.note(t("Copy the token now. It cannot be shown again."), "medium")
                    parts.text(done.value, "token mono")
                    parts.button(t("Close"), partial(showing.set_value, False)).classes("self-end")
            return bool(done)

        with pieces.dialog(t("Create a token")) as asking:
            name, role = ui.input(t("Name")).props("autofocus"), self._role_field(Role.VIEWER)
            pieces.dialog_buttons(visit, asking, t("Create"), create)


async def show(visit: Visit) -> None:
    pieces.add_style()
    parts.heading(visit.t("Users"))
    await People(visit).build()
