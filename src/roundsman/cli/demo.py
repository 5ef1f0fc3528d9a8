"""`roundsman demo`"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roundsman.cli import options
from roundsman.cli.serve import run_server

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from roundsman.web.server import Listener

NOTICE = "A simulated plant is running; none of its pictures is a photograph. Ctrl-C stops it."


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the demo writes.")] = Path("roundsman-demo"),
    host: options.Host = "127.0.0.1",
    port: options.Port = 0,
) -> None:
    """Run a simulated plant with its console."""

    def start(stack: ExitStack) -> tuple[Listener, ASGIApp, str]:
        from roundsman.demo.page import faults_page
        from roundsman.demo.plant import running_plant
        from roundsman.site.users import Role
        from roundsman.web.app import create_app
        from roundsman.web.console import add_console
        from roundsman.web.console.login import login_link
        from roundsman.web.server import Listener

        listener = Listener.open(host, port)
        site, faults = stack.enter_context(running_plant(folder))
        add_console(app := create_app(site), site, pages=[faults_page(faults)], simulated=True)
        return listener, app, f"{NOTICE}\nOpen {login_link(site, listener.url, 'demo', Role.ADMIN)}"

    run_server(start)
