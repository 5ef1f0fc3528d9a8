"""`roundsman demo`"""

from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli.serve import Host, Port, until_stopped


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where the demo writes.")] = Path("roundsman-demo"),
    host: Host = "127.0.0.1",
    port: Port = 0,
) -> None:
    """Run a simulated plant with its console."""
    from roundsman.demo.page import faults_page
    from roundsman.demo.plant import running_plant
    from roundsman.site.users import Role
    from roundsman.web.app import create_app
    from roundsman.web.console import add_console
    from roundsman.web.console.login import login_link
    from roundsman.web.server import Listener

    listener = Listener.open(host, port)
    with until_stopped(), running_plant(folder) as (site, faults):
        add_console(app := create_app(site), site, pages=[faults_page(faults)], simulated=True)
        server = listener.server(app)
        print("A simulated plant is running; none of its pictures is a photograph. Ctrl-C stops it.")
        print(f"Open {login_link(site, listener.url, 'demo', Role.ADMIN)}", flush=True)
        server.run([listener.socket])
