"""`roundsman cluster`"""

from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli.stopping import until_stopped

cluster = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Make this machine part of a Ray cluster.")

Cores = Annotated[int | None, typer.Option(metavar="N", min=0, help="How many to offer; all if left out.")]
Labels = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="For cameras' `runs_on`. Repeatable.")]
Own = Annotated[str, typer.Argument(metavar="HOST", help="This machine's address, as the others reach it.")]
Temp = Annotated[Path | None, typer.Option(metavar="DIR", help="For Ray's logs and sockets.")]


@cluster.command()
def head(
    address: Own,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="The port to listen on.")] = 6379,
    cores: Cores = None,
    label: Labels = None,
    temp_dir: Temp = None,
) -> None:
    """Run the head, which the other machines join."""
    from roundsman.cluster.member import be_head

    with until_stopped():
        be_head(address, port, _options(cores, label, temp_dir))


@cluster.command()
def join(
    head: Annotated[str, typer.Argument(metavar="HOST[:PORT]", help="The head's address.")],
    cores: Cores = None,
    label: Labels = None,
    temp_dir: Temp = None,
) -> None:
    """Join a head, and again after any outage."""
    from roundsman.cluster import member

    with until_stopped():
        member.join(head, _options(cores, label, temp_dir))


def _options(cores: int | None, labels: list[str] | None, temp: Path | None) -> list[str]:
    from roundsman.cluster.member import machine_options

    pairs = (label.partition("=") for label in labels or ())
    return machine_options(cores, {key.strip(): value.strip() for key, _, value in pairs}, temp)
