"""`roundsman serve`"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roundsman.cli import options
from roundsman.cli.stopping import until_stopped
from roundsman.progress import step

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from roundsman.web.server import Listener

LAST_THREADS_S = 5.0


def serve(
    site: options.SiteFolder,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8080,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="A PEM certificate, for HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, if that is a separate file.")] = None,
    ray: options.Ray = None,
) -> None:
    """Watch a site's cameras, and serve its console and API."""

    def start(stack: ExitStack) -> tuple[Listener, ASGIApp, str]:
        from roundsman.site.site import Site
        from roundsman.site.store import StoreError
        from roundsman.web.app import create_app
        from roundsman.web.console import add_console
        from roundsman.web.console.login import first_admin_link
        from roundsman.web.server import Listener

        running = Site(site)
        if ray is not None:
            from roundsman.cluster.crew import RayCrew
            from roundsman.cluster.session import checked_address

            running = Site(site, partial(RayCrew, checked_address(ray), running.folder))
        running.check_free()
        listener = Listener.open(host, port, tls_cert, tls_key)
        add_console(app := create_app(stack.enter_context(running)), running)
        try:
            link = first_admin_link(running, listener.url)
            welcome = f"\nIt has no users yet. Create the first admin at {link}" if link else ""
        except StoreError as error:  # the site still watches and tells
            welcome = f"\nNo link for a first admin can be made: {error}"
        return listener, app, f"Serving {site} at {listener.url}{welcome}"

    run_server(start)


def run_server(start: Callable[[ExitStack], tuple[Listener, ASGIApp, str]]) -> None:
    """Serve what `start` gives and print its words. A stop unwinds the stack, so that the last results are stored."""
    earlier = set(threading.enumerate())
    try:
        with ExitStack() as stack:
            with step("Starting"):
                listener, app, words = start(stack)
            server = listener.server(app)
            with until_stopped(partial(setattr, server, "should_exit", True)):
                with suppress(OSError):  # the log may be on a full disk
                    print(words, flush=True)
                server.run([listener.socket])
    finally:  # a request that was given up on may still be in OpenCV, and ending Python under it aborts the process
        deadline = time.monotonic() + LAST_THREADS_S
        for thread in set(threading.enumerate()) - earlier:
            thread.join(max(0.0, deadline - time.monotonic()))
