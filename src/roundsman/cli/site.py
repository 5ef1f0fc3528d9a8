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


def check(
    site: options.SiteFolder,
    cameras: Annotated[bool, typer.Option("--cameras", help="Also fetch and inspect a frame for each point.")] = False,
) -> None:
    """Check a site's file and models, without changing anything."""
    from roundsman.reports.wording import describe, printable
    from roundsman.result import Verdict
    from roundsman.site.plans import plan_site
    from roundsman.site.sitefile import read_text
    from roundsman.site.trial import try_points

    plan = plan_site(site, read_text(site))
    print(f"{site} is sound: {len(plan.settings.cameras)} cameras, {len(plan.points)} points.")
    if cameras:
        width, unknown = max(map(len, plan.points), default=0), False
        for name, result in try_points(plan):
            print(f"{name:{width}}  {result.verdict:7}  {printable(describe(result))}", flush=True)
            unknown |= result.verdict is Verdict.UNKNOWN
        raise typer.Exit(Verdict.UNKNOWN.exit_status if unknown else 0)


def backup(
    site: options.SiteFolder,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE.zip]", help="Named after the site and the time if left out.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE.zip", help="The same.")] = None,
) -> None:
    """Save a whole site in one file, also while it runs."""
    from roundsman.site.backup import back_up

    output = output or file or Path(f"{site.resolve().name}-{time.strftime('%Y-%m-%d-%H%M%S')}.zip")
    options.check_output(output, (".zip",))
    print(f"Saved {back_up(site, output)} files in {output}.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", help="A backup.")], site: options.SiteFolder
) -> None:
    """Unpack a backup into a new folder."""
    from roundsman.site import backup

    backup.restore(file, site)
    print(f"Restored {site}.")
