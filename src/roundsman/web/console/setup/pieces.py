"""What the engineer's pages are made of, beyond `parts`."""

from __future__ import annotations

import base64
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from nicegui import ui
from nicegui.events import UploadEventArguments

from roundsman.limits import MAX_POSTED_BYTES
from roundsman.site.teaching.examples import NAME
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.visit import Visit

LOOK_EVERY_S = 0.5


@cache
def _style() -> str:
    return Path(__file__).with_name("setup.css").read_text(encoding="utf-8")


def add_style() -> None:
    ui.add_css(_style())


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def said_by_teaching(visit: Visit, words: str) -> str:
    """An example is known to people by its time, and not by its file."""
    return re.sub(rf"{NAME.pattern}\.\w+", lambda name: visit.time(int(name[1]) / 1000), visit.said(words))


def summary(visit: Visit, lines: Iterable[str]) -> None:
    """What teaching says. A line that begins with a space belongs to the one before."""
    with parts.box("summary", "ul"):
        for line in lines:
            parts.text(said_by_teaching(visit, line.strip()), "under" if line.startswith(" ") else "", "li")


def advice(visit: Visit, sentences: Iterable[str], part_type: str | None = None) -> None:
    """A model's own warning, if it has one."""
    if words := " ".join(map(visit.said, sentences)):
        parts.note(f"{part_type}: {words}" if part_type else words, "high")


@contextmanager
def busy(button: ui.button) -> Iterator[None]:
    button.props["loading"] = True
    try:
        yield
    finally:
        button.props["loading"] = False


def slow_button(words: str, work: Callable[[], Awaitable[object]], icon: str | None, main: bool = False) -> ui.button:
    """It spins until its work is done, and takes no second click meanwhile."""

    async def clicked() -> None:
        with busy(button), button.client:  # the button may be gone by the time that its work ends
            await work()

    button = parts.button(words, clicked, icon=icon, main=main)
    return button


def icon_button(icon: str, words: str, on_click: Callable[[], Awaitable[object] | None]) -> ui.button:
    button = ui.button(icon=icon, on_click=on_click, color=None).props("flat round dense").classes("muted")
    button.props.update({"aria-label": words, "title": words})
    return button


@contextmanager
def dialog(title: str, classes: str = "") -> Iterator[ui.dialog]:
    """It is open, belongs to the page and not to what was clicked, and goes when it closes."""
    with (
        ui.context.client,
        ui.dialog(value=True) as made,
        ui.card().classes(classes).style("" if classes else "width: 480px"),
    ):
        made.on("hide", made.delete)
        parts.text(title, tag="h2")
        yield made


def dialog_buttons(visit: Visit, asking: ui.dialog, words: str, work: Callable[[], Awaitable[object]]) -> ui.button:
    """The dialog closes if the work gives anything."""

    async def agreed() -> None:
        if await work():
            asking.close()

    def cancel() -> None:
        asking.close()

    with parts.box("line justify-end"):
        parts.button(visit.t("Cancel"), cancel)
        return slow_button(words, agreed, None, main=True)


def confirm(
    visit: Visit, title: str, warning: str, words: str, action: Callable[[str], object], then: Callable[[], object]
) -> None:
    """An admin's change that cannot be taken back."""

    async def work() -> bool:
        if done := await visit.act(Role.ADMIN, action):
            then()
        return bool(done)

    with dialog(title) as asking:
        parts.text(warning)
        dialog_buttons(visit, asking, words, work).props("color=negative")


def drop(
    visit: Visit, words: str, take: Callable[[bytes, str], Awaitable[object]], *, several: bool = False
) -> ui.element:
    """A place to drop files on, or to click for them."""

    async def taken(event: UploadEventArguments) -> None:
        upload.run_method("removeUploadedFiles")  # or the same file could not be given again
        with upload.client:
            await take(await event.file.read(), event.file.name)

    def refused() -> None:
        visit.refuse(visit.t("A file may have at most {n} MB.", n=MAX_POSTED_BYTES // 2**20))

    with parts.text(words, "drop") as place:
        place.props["data-icon"] = "upload_file"
        upload = ui.upload(multiple=several, max_file_size=MAX_POSTED_BYTES - 2**12, on_upload=taken, auto_upload=True)
        upload.on_rejected(refused)
        upload.on("failed", lambda: visit.refuse(visit.t("The file did not arrive. Try again.")), args=[])
    return place
