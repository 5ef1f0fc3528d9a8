"""One person with one page open."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, ParamSpec, TypeVar

import anyio
from nicegui import ui
from starlette.requests import Request

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.site.site import Site
from roundsman.site.users import ForbiddenError, Identity, Role
from roundsman.web.access import cookie_name
from roundsman.web.console import parts
from roundsman.web.console.login import words_for
from roundsman.web.console.pages import build

Value = TypeVar("Value")
Given = ParamSpec("Given")

# Threads of its own, so that pages waiting for a camera never hold up the API or the check of a session.
_threads = anyio.CapacityLimiter(64)


@dataclass(frozen=True)
class Done(Generic[Value]):
    value: Value


class Visit:
    def __init__(self, site: Site, request: Request, simulated: bool) -> None:
        self.site, self.words, self.simulated = site, words_for(site, request), simulated
        self.who: Identity = request.state.who
        self.params: dict[str, str] = request.path_params
        self.query, self.path = request.query_params, request.url.path
        self.t, self.said, self.time, self.clock = self.words.t, self.words.said, self.words.time, self.words.clock
        self._waiting: list[Callable[[], None]] | None = []
        self._token = request.cookies[cookie_name(request)]

    def can(self, role: Role) -> bool:
        """For what to show. It protects nothing: `act` does."""
        return self.who.role.covers(role)

    def number(self, name: str) -> int:
        """An id in the page's path."""
        if not re.fullmatch(r"[0-9]{1,18}", self.params[name]):
            raise NotFoundError("there is no such page")
        return int(self.params[name])

    async def follow(
        self, look: Callable[[], Value], draw: Callable[[Value], object], every_s: float = 1.0, classes: str = "stack"
    ) -> None:
        """Draw what the blocking `look` gives, and again whenever that differs. `draw` may be async."""
        place, shown = parts.box(classes), list[Value]()

        async def update() -> None:
            if shown != [value := await self.read(look)]:
                shown[:] = [value]
                with place.clear():
                    await build(draw, value)

        async def keep_up() -> None:
            try:
                await update()
            except RoundsmanError as error:  # what was drawn before must not pass for the present
                shown.clear()
                with place.clear():
                    parts.note(self.said(str(error)), "unknown")

        await update()
        self.every(every_s, keep_up)

    def every(self, interval_s: float, update: Callable[[], Awaitable[None]]) -> None:
        """While the page is connected. A lasting failure is shown once."""
        client, place, shown = ui.context.client, ui.context.slot.parent, set[str]()

        async def tried() -> None:
            try:
                if client.has_socket_connection:
                    await update()
                    shown.clear()
            except RoundsmanError as error:
                if str(error) not in shown:
                    shown.add(str(error))
                    self.refuse(error)

        def start() -> None:
            if not place.is_deleted:
                with place:
                    ui.timer(interval_s, tried, immediate=False)

        start() if self._waiting is None else self._waiting.append(start)

    def start_timers(self) -> None:
        """Only once the page is built: a timer makes NiceGUI send the page at once, as far as it has got."""
        waiting, self._waiting = self._waiting or [], None
        for start in waiting:
            start()

    def present(self) -> Identity | None:
        """Who the session stands for now. It blocks."""
        return self.site.users.identify(self._token)

    async def read(self, call: Callable[Given, Value], *args: Given.args, **kwargs: Given.kwargs) -> Value:
        """A blocking call that changes nothing. A RoundsmanError that is not caught is shown to the person."""
        return await anyio.to_thread.run_sync(partial(call, *args, **kwargs), limiter=_threads)

    async def act(self, role: Role, action: Callable[[str], Value], *, done: str | None = None) -> Done[Value] | None:
        """Run a blocking change, given the person's name, if they have the role now. None after showing a refusal."""

        def checked() -> Value:
            if (who := self.present()) is None:
                raise ForbiddenError("you are no longer signed in")
            return action(who.need(role))

        client = ui.context.client  # the element that was clicked may be gone by the time that there is an answer
        try:
            value = await self.read(checked)
        except RoundsmanError as error:
            with client:
                self.refuse(error)
            return None
        if done:
            with client:
                ui.notify(done, icon="check")
        return Done(value)

    def refuse(self, error: RoundsmanError | str) -> None:
        ui.notify(self.said(str(error)), type="negative", multi_line=True, timeout=8000, close_button=self.t("Close"))

    def button(self, role: Role, text: str, on_click: Callable[[], object], **look: Any) -> ui.button:
        """A `parts.button` that is hidden from those without the role."""
        return parts.button(text, on_click, **look).classes("" if self.can(role) else "not-permitted")
