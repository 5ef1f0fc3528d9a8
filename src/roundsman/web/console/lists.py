"""Long lists, a page at a time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from roundsman.site.store.paging import Page
from roundsman.web.console import parts
from roundsman.web.console.visit import Visit

Item = TypeVar("Item")


async def paged_table(
    visit: Visit,
    columns: Sequence[str],
    fetch: Callable[[str | None], Page[Item]],
    cells: Callable[[Item], Sequence[parts.Cell]],
    nothing: str,
) -> None:
    """`fetch` blocks, and takes a cursor."""
    place, page = parts.box("stack"), await visit.read(fetch, None)

    async def show_more() -> None:
        nonlocal page
        more.disable()
        try:
            page = await visit.read(fetch, page.next)
        finally:
            more.enable()
        with body:
            for item in page.items:
                parts.row(columns, cells(item))
        more.set_visibility(page.next is not None)

    with place:
        if not page.items:
            parts.empty(nothing)
            return
        body = parts.table(columns, map(cells, page.items), wordy=True)
        more = parts.button(visit.t("Show more"), show_more).classes("no-print")
        more.set_visibility(page.next is not None)
