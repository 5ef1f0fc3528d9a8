"""`roundsman import`"""

from pathlib import Path
from typing import Annotated

import typer

from roundsman.cli import options
from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_IMPORT_BYTES


def import_(
    site: options.SiteFolder,
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="A row for each point, with its camera.")],
    apply: Annotated[bool, typer.Option("--apply", help="Write the sound rows into site.toml.")] = False,
) -> None:
    """Preview or add a table of cameras and points."""
    from roundsman.reports.wording import aligned, printable
    from roundsman.site.importing.applying import import_into_folder

    try:
        with file.open("rb") as table:
            data = table.read(MAX_IMPORT_BYTES + 1)
    except OSError as error:
        raise RoundsmanError(f"{file}: cannot be read: {error.strerror}") from error
    preview = import_into_folder(site, data, str(file), apply=apply)
    rows = [("line", "outcome", "point", "camera", "limits and times", "")]
    for line in preview.lines:
        changes = f"changes {', '.join(line.changes)}" if line.changes else None
        about = line.problem or changes or "  ".join(filter(None, (line.kind, line.address, line.location)))
        limits = ", ".join(f"{key} {words}" for key, words in line.settings.items())
        rows.append((str(line.line), line.outcome, line.point or "", line.camera or "", limits, about))
    print(aligned(rows))
    if preview.passed_over:
        print(printable(f"Columns passed over: {', '.join(preview.passed_over)}."))
    counts = f"New cameras: {preview.new_cameras}. New points, on trial: {preview.new_points}."
    print(f"{counts} Rows that change something: {preview.count('changed')}. Refused: {preview.count('refused')}.")
    if preview.count("new", "changed"):
        print(f"Imported into {site}." if apply else "Nothing has been changed. Add --apply to import the sound rows.")
    raise typer.Exit(options.NOT_DONE if preview.count("refused") else 0)
