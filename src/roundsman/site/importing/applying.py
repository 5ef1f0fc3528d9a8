"""Importing into a site that this process runs, or into a site's folder."""

from pathlib import Path

import tomlkit

from roundsman.files import replacing
from roundsman.site.importing.preview import Preview, import_table
from roundsman.site.site import Site
from roundsman.site.sitefile import FILE_NAME, parse_settings, read_text


def import_into_folder(folder: Path, data: bytes, name: str, *, apply: bool) -> Preview:
    """A site that is being served follows its file within a second or two."""
    text = read_text(folder)
    parse_settings(folder, text)
    preview = import_table(folder, document := tomlkit.parse(text), data, name)
    if apply and preview.count("new", "changed"):
        with replacing(folder / FILE_NAME) as file:
            file.write(tomlkit.dumps(document).encode())
    return preview


def import_into_site(site: Site, data: bytes, name: str, who: str, *, apply: bool) -> Preview:
    previews = [import_into_folder(site.folder, data, name, apply=False)]
    if apply and (count := previews[0].count("new", "changed")):
        note = f"{count} rows imported from {name}"
        site.edit(lambda document: previews.append(import_table(site.folder, document, data, name)), who, note)
    return previews[-1]
