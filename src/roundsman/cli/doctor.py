"""`roundsman doctor`"""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli.options import NOT_DONE

WIDTH = 24


def doctor(
    site: Annotated[
        Path | None, typer.Argument(metavar="SITE", help="Also try this site's database, disk and cameras.")
    ] = None,
) -> None:
    """Say what is installed, reachable and missing."""
    from roundsman.reports.wording import printable
    from roundsman.site.doctor import check_machine, check_site

    broken = False
    for check in chain(check_machine(), check_site(site) if site else ()):
        print(f"{check.state:6}  {check.subject:{WIDTH}}  {printable(check.words)}".rstrip(), flush=True)
        broken |= check.state == "broken"
    raise typer.Exit(NOT_DONE if broken else 0)
