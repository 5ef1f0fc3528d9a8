"""The commands gathered into one program, and how it reports an error."""

import io
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from roundsman.cli.backbones import backbones
from roundsman.cli.cluster import cluster
from roundsman.cli.compare import compare
from roundsman.cli.demo import demo
from roundsman.cli.doctor import doctor
from roundsman.cli.evaluate import evaluate
from roundsman.cli.gauge import gauge
from roundsman.cli.importing import import_
from roundsman.cli.inspect import inspect
from roundsman.cli.move import move
from roundsman.cli.options import NOT_DONE
from roundsman.cli.registers import registers
from roundsman.cli.serve import serve
from roundsman.cli.site import backup, check, init, restore
from roundsman.cli.stopping import received
from roundsman.cli.teach import teach
from roundsman.cli.thermal import thermal
from roundsman.cli.users import token, user
from roundsman.errors import RoundsmanError
from roundsman.progress import step

# Plain help: Rich's would double the time that `--help` takes.
app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
ON_FILES: tuple[Callable[..., None], ...] = (teach, inspect, gauge, thermal, evaluate, compare)
ON_SITES: tuple[Callable[..., None], ...] = (demo, init, check, serve, import_, registers, backup, restore, move)
for command in (*ON_FILES, *ON_SITES, doctor, backbones):
    name = command.__name__.rstrip("_")
    # A server shows its start alone. Any other command shows that it is at work, whatever step it is in.
    app.command(name)(command if command in (demo, serve) else step(f"roundsman {name}")(command))
app.add_typer(user, name="user")
app.add_typer(token, name="token")
app.add_typer(cluster, name="cluster")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("roundsman"))
        raise typer.Exit


@app.callback()
def _roundsman(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A plant's inspection round with cameras.

    Exit status: 0 all passed, 1 something failed, 2 something was unknown or the call was wrong.
    """


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if received:  # what breaks while being interrupted is no news
            return
        with suppress(OSError):  # a log on a full disk must not stop the alarm that is being logged
            print(self.format(record), file=sys.stderr)  # looked up each time, as a progress bar stands in for it


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not end the run
    log = logging.getLogger("roundsman")
    log.handlers = [_ToStandardError()]
    log.setLevel(logging.INFO)
    try:
        app(prog_name="roundsman")
    except RoundsmanError as error:
        log.error("error: %s", error)
        sys.exit(NOT_DONE)
    except Exception:
        log.exception("error: a fault in Roundsman itself")
        sys.exit(NOT_DONE)  # Python's own status, 1, would tell a script that a part had failed
    except SystemExit as end:
        if isinstance(end.__context__, BrokenPipeError):  # as by `| head`; Typer's status is 1 too
            sys.exit(NOT_DONE)
        raise
