"""The pieces that give every page the same look. Whatever they are given is shown as text.

Normal is grey. A tone is for trouble, or for what must not be overlooked, and always comes with an icon and words.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from nicegui import ui
from nicegui.elements.mixins.text_element import TextElement

Tone = Literal["plain", "good", "info", "unknown", "fail", "low", "medium", "high", "critical"]

ICONS: dict[Tone, str] = {
    "plain": "check",
    "good": "check_circle",
    "info": "info",
    "unknown": "help",
    "fail": "cancel",
    "low": "flag",
    "medium": "warning",
    "high": "error",
    "critical": "dangerous",
}


def text(words: str, classes: str = "", tag: str = "div") -> TextElement:
    return TextElement(tag=tag, text=words).classes(classes)


def box(classes: str = "", tag: str = "div") -> ui.element:
    """`with box("line")` is a wrapping row, "stack" a column, and "columns" equal columns that stack on a phone."""
    return ui.element(tag).classes(classes)


def heading(title: str, below: str = "", back: tuple[str, str] | None = None) -> ui.element:
    """A page's title. `back` is the words and path of the page above. Enter the result to put buttons beside it."""
    with box("heading"):
        with box("grow"):
            if back:
                ui.link(*back).classes("back no-print")
            text(title, tag="h1")
            if below:
                text(below, "muted")
        return box("line no-print")


@contextmanager
def panel(title: str = "", classes: str = "") -> Iterator[ui.element]:
    """A card. It gives the place beside its title, for controls."""
    with box(f"panel {classes}", "section"):
        with box("panel-head" if title else "hidden"):
            text(title, "grow", "h2")
            beside = box("line no-print")
        yield beside


def button(
    words: str,
    on_click: Callable[[], object] | None = None,
    *,
    icon: str | None = None,
    main: bool = False,
    to: str | None = None,
) -> ui.button:
    """`main` is for the one thing that a panel is there to do. With `to`, it is a link to that path."""
    made = ui.button(words, on_click=on_click, icon=icon, color="primary" if main else None)
    if to:
        made.props["href"] = to
    return made.classes("" if main else "quiet")


def badge(words: str, tone: Tone = "plain", icon: str | None = None) -> TextElement:
    made = text(words, f"badge tone-{tone}", "span")
    made.props["data-icon"] = icon or ICONS[tone]
    return made


def note(words: str, tone: Tone = "info") -> TextElement:
    """A line that stands out."""
    made = text(words, f"note tone-{tone}")
    made.props["data-icon"] = ICONS[tone]
    return made


def empty(words: str, icon: str = "inbox") -> TextElement:
    made = text(words, "empty")
    made.props["data-icon"] = icon
    return made


def facts(pairs: Iterable[tuple[str, str | None]]) -> None:
    """Names with their values. One with no value is left out."""
    with box("facts", "dl"):
        for name, value in pairs:
            if value:
                text(name, tag="dt")
                text(value, tag="dd")


def figures(pairs: Iterable[tuple[str, str]]) -> None:
    """A row of large numbers, each over its name."""
    with box("figures"):
        for name, value in pairs:
            with box():
                text(value, "figure")
                text(name, "muted")


def picture(path: str, description: str) -> ui.element:
    made = box("picture", "img")
    made.props.update(src=path, alt=description)
    return made


def link(words: str, path: str) -> Callable[[], object]:
    """For a table's cell."""
    return lambda: ui.link(words, path)


Cell = str | Callable[[], object]  # a text, or what draws the cell


def table(columns: Sequence[str], rows: Iterable[Sequence[Cell]], *, wordy: bool = False) -> ui.element:
    """On a phone, a wordy row or one of over three cells is a card. Enter the result and call `row` to add more."""
    with box("table many" if wordy or len(columns) > 3 else "table", "table"):
        with box(tag="thead"), box(tag="tr"):
            for name in columns:
                text(name, tag="th")
        with box(tag="tbody") as body:
            for cells in rows:
                row(columns, cells)
    return body


def row(columns: Sequence[str], cells: Sequence[Cell]) -> None:
    with box(tag="tr"):
        for name, cell in zip(columns, cells, strict=True):
            with text(cell, "" if cell else "blank", "td") if isinstance(cell, str) else box(tag="td") as made:
                made.props["data-name"] = name
                if callable(cell):
                    cell()


def set_defaults() -> None:
    ui.button.default_props("unelevated no-caps")
    ui.toggle.default_props("unelevated no-caps").default_classes("toggle")
    ui.card.default_props("flat")
    for field in (ui.input, ui.number, ui.select, ui.textarea):
        field.default_props("outlined dense")
