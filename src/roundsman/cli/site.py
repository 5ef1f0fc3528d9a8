"""`roundsman init`, `check`, `backup` and `restore`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli import options


def init(site: options.SiteFolder) -> None:
    """Make a new site."""
    from roundsman.site.sitefile import FILE_NAME, create_site

    create_site(site)
    print(f"Made {site}. Run `roundsman serve {site}` and add cameras in the console, or edit {site / FILE_NAME}.")


def check(site: options.SiteFolder) -> None:
    """Check a site's file and models. It changes nothing, and asks no camera."""
    from roundsman.site.doctor import size_of
    from roundsman.site.plans import plan_site
    from roundsman.site.sitefile import read_text

    plan = plan_site(site, read_text(site))
    print(f"{site} is sound: {size_of(plan)}.")
    for name in plan.points:
        for part_type, advice in plan.advice_for(name).items():
            print(f"{name}{f' ({part_type})' if part_type else ''}:", *advice)


def backup(
    site: options.SiteFolder,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE.zip", help="Named after the site and the time if left out.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.zip", help="The same, as for teach.")
    ] = None,
) -> None:
    """Save a whole site in one file, also while it runs."""
    from roundsman.site.backup import back_up

    output = output or file or Path(f"{site.resolve().name}-{time.strftime('%Y-%m-%d-%H%M%S')}.zip")
    options.check_output(output, (".zip",))
    print(f"Saved {back_up(site, output)} files in {output}.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", help="A backup.")],
    site: options.SiteFolder,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An empty PostgreSQL database, or `sqlite`, in place of the site's."),
    ] = None,
    variable: options.DatabaseEnv = None,
) -> None:
    """Unpack a backup into a new folder."""
    from roundsman.site import backup
    from roundsman.site.moving import storage_at
    from roundsman.site.settings import Storage

    backup.restore(file, site, Storage() if (database or "").lower() == "sqlite" else storage_at(database, variable))
    print(f"Restored {site}.")
