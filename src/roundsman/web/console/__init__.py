"""The console: NiceGUI pages on the site's application, behind its logins. NiceGUI allows one to a process.

A page is a function, plain or async, and a line in `pages.PAGES`:

    Page("/users/{name}", message("Users"), "users:show", Role.ADMIN, icon="group")  # with an icon, it is in the menu

    async def show(visit: Visit) -> None:
        t, name = visit.t, visit.params["name"]
        parts.heading(t("User {name}", name=name))
        people = await visit.read(visit.site.users.listed)  # off the event loop

        async def remove() -> None:
            if await visit.act(Role.ADMIN, lambda who: visit.site.users.remove(name, who), done=t("Removed")):
                ui.navigate.to("/")

        with parts.panel(t("Remove")):
            visit.button(Role.ADMIN, t("Remove"), remove)

Every change goes through `visit.act`. `visit.follow` and `visit.every` keep a page up to date.
A panel for a point's page is a line in `pages.POINT_PANELS`.

`parts` holds the shared look. Tailwind is off, as it slows every page: use `parts`, Quasar's classes, and the few at
the top of static/console.css. Users' text goes into `ui.label`, `ui.link` or `element.props["key"]`, and never into
`ui.html`, `ui.markdown`, a `.props("...")` string or JavaScript. A chart is a `charts.Chart`.

Messages are English literals in `t("...")`, or in `message("...")` where they are translated later. Their Chinese is in
any file of locales/zh. `visit.said` translates what the site itself says, by the patterns in the files named said*.po.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from roundsman.site.site import Site
    from roundsman.web.console.pages import Page


def add_console(app: FastAPI, site: Site, *, pages: Sequence[Page] = (), simulated: bool = False) -> None:
    """`pages` are added to the usual ones. `simulated` marks every page as showing no real plant."""
    from roundsman.web.console.mounting import mount  # NiceGUI takes a while to import

    mount(app, site, pages, simulated)
