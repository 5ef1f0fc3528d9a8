"""Putting NiceGUI on the site's application, and each page inside the frame."""

import copy
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from fastapi import FastAPI, Request
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles
from nicegui import app as gui
from nicegui import run, ui

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.site.site import Site
from roundsman.site.users import ForbiddenError
from roundsman.web.console import login, parts, pictures
from roundsman.web.console.frame import Frame
from roundsman.web.console.gate import Gate
from roundsman.web.console.pages import PAGES, Page, build
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import TAGS, message

log = logging.getLogger(__name__)

BUILD_S = 60.0
RECONNECT_S = 15.0  # a phone that was out of reach for less keeps what was typed
COLOURS = {"primary": "#2f5379", "negative": "#c62828", "positive": "#2e7048", "warning": "#f2b01e"}
OWN_FAULT = message("A fault in Roundsman itself. Its log has the details.")


def mount(app: FastAPI, site: Site, more: Sequence[Page], simulated: bool) -> None:
    pages = (*PAGES, *more)
    app.state.simulated, gui.state.site = simulated, site
    app.include_router(login.router)
    app.include_router(pictures.router)
    app.mount("/static", StaticFiles(directory=login.STATIC))
    for page in pages:
        ui.page(page.path, response_timeout=BUILD_S)(_framed(site, page, pages, simulated))

    parts.set_defaults()
    for name in ("console.css", "pages.css"):
        ui.add_head_html(f'<link rel="stylesheet" href="{login.static_path(name)}">', shared=True)
    gui.config.quasar_config = {"brand": COLOURS, "loadingBar": {"skipHijack": True}}
    logging.getLogger("nicegui").addFilter(lambda record: not isinstance(record.msg, RoundsmanError))  # those are shown
    run.setup = lambda: None  # its pool of processes is never used here, and would keep a second Python running
    ui.run_with(
        app,
        root=_framed(site, Page("", message("Not found"), _missing), pages, simulated),
        favicon=(login.STATIC / "mark.svg").read_text(encoding="utf-8"),
        tailwind=False,
        reconnect_timeout=RECONNECT_S,
        gzip_middleware_factory=partial(GZipMiddleware, compresslevel=1),
        show_welcome_message=False,
    )
    # NiceGUI's own wrapper walks gc.get_objects(), which makes tuple() fail in any thread that is inspecting just then.
    app.router.lifespan_context = lambda _: gui.router.lifespan_context(gui)  # type: ignore[assignment]
    # As the last resort and not a route, the console leaves the API its own answers to a wrong path or method.
    app.router.routes.pop()
    app.router.default = Gate(site, gui, app.router.default)


def _framed(site: Site, page: Page, pages: Sequence[Page], simulated: bool) -> Callable[[Request], Awaitable[None]]:
    async def show(request: Request) -> None:
        visit, client = Visit(site, request, simulated), ui.context.client
        client.page = copy.copy(client.page)  # NiceGUI keeps the language with the page, which all visits share
        client.page.language = TAGS[visit.words.language]  # type: ignore[assignment]
        ui.page_title(f"{visit.t(page.title)} · {site.settings.site.name}")
        ui.on_exception(lambda error: visit.refuse(error if isinstance(error, RoundsmanError) else visit.t(OWN_FAULT)))
        Frame(visit, pages)
        with parts.box("page") as main:
            try:
                visit.who.need(page.role)
                await build(page.build, visit)
            except RoundsmanError as error:
                client.status_code = {ForbiddenError: 403, NotFoundError: 404}.get(type(error), 400)
                main.clear()
                parts.empty(visit.said(str(error)), "block")
            except Exception:
                log.exception("a fault in Roundsman itself, while showing %s", page.path)
                client.status_code = 500
                parts.note(visit.t(OWN_FAULT), "fail")
        visit.start_timers()

    return show


def _missing(_: Visit) -> None:
    raise NotFoundError("there is no such page")
