"""`roundsman move`"""

from typing import Annotated

import typer

from roundsman.cli import options


def move(
    site: options.SiteFolder,
    url: Annotated[str | None, typer.Argument(metavar="URL", help="postgresql://USER@HOST/NAME")] = None,
    variable: options.DatabaseEnv = None,
) -> None:
    """Move a stopped site into an empty PostgreSQL database."""
    from roundsman.errors import RoundsmanError
    from roundsman.site.moving import move_site, storage_at

    if ":/" in str(site) and not site.exists():  # named in an error, it would show its password
        raise RoundsmanError("the site comes first, and then the database's URL")
    name, counts = move_site(site, storage_at(url, variable))
    for table, rows in counts.items():
        print(f"{rows:12,}  {table}")
    print(f"Moved {site} to {name}. Its SQLite file is no longer used, and may be deleted.")
