"""`roundsman serve`"""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli import options

LAST_THREADS_S = 5.0

Host = Annotated[str, typer.Option(metavar="H", help="The address to listen on; 0.0.0.0 for every one.")]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")]


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C and a service manager's stop both end the block in good order, so that the last results are stored."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    earlier = set(threading.enumerate())
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:  # a request that was given up on may still be in OpenCV, and ending Python under it aborts the process
        deadline = time.monotonic() + LAST_THREADS_S
        for thread in set(threading.enumerate()) - earlier:
            thread.join(max(0.0, deadline - time.monotonic()))


def serve(
    site: options.SiteFolder,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="A PEM certificate, for HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, if that is a separate file.")] = None,
    ray: options.Ray = None,
) -> None:
    """Watch a site's cameras, and serve its console and API."""
    from roundsman.site.site import Site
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
    with until_stopped(), running:
        add_console(app := create_app(running), running)
        server, link = listener.server(app), first_admin_link(running, listener.url)
        welcome = f"\nIt has no users yet. Create the first admin at {link}" if link else ""
        print(f"Serving {site} at {listener.url}{welcome}", flush=True)
        server.run([listener.socket])
