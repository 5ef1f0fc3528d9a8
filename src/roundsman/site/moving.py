"""Moving a site from its SQLite file into PostgreSQL."""

from contextlib import closing
from pathlib import Path

import tomlkit
from pydantic import SecretStr

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.site.settings import Storage
from roundsman.site.site import hold_site
from roundsman.site.sitefile import FILE_NAME, read_settings, read_text
from roundsman.site.store import Store
from roundsman.site.store.copying import copy_store
from roundsman.site.store.database import DATA, database_url
from roundsman.site.store.database import FILE_NAME as DATABASE
from roundsman.site.store.integrity import check_integrity


def storage_at(url: str | None, variable: str | None) -> Storage | None:
    """None if neither is given."""
    if url and variable:
        raise RoundsmanError("give the database's URL or --database-env, not both")
    if not (url or variable):
        return None
    storage = Storage(database=SecretStr(url) if url else None, database_env=variable)
    if database_url(storage) is None:
        raise RoundsmanError(f"the environment variable {variable} is empty")
    return storage


def move_site(folder: Path, target: Storage | None) -> tuple[str, dict[str, int]]:
    """Into `target`, or else the database that the site's file names. Returns its name, and each table's rows."""
    named = read_settings(folder).storage
    if target and database_url(named) not in (None, database_url(target)):
        raise RoundsmanError(f"{folder}: is on another PostgreSQL database; to leave it, use `backup` and `restore`")
    if target is None and database_url(named) is None:
        raise RoundsmanError("give the database: postgresql://USER@HOST/NAME, or --database-env NAME")
    with hold_site(folder):
        if not (folder / DATA / DATABASE).is_file():
            raise RoundsmanError(f"{folder}: has stored nothing yet; set storage.database in {FILE_NAME}, and serve it")
        with closing(Store(folder, target or named)) as new, closing(Store(folder)) as old:
            check_integrity(old)
            counts = copy_store(old, new)
        if target:
            name_database(folder, target)
    return new.name, counts


def name_database(folder: Path, storage: Storage) -> None:
    """In the site's file, whose comments stay."""
    document = tomlkit.parse(read_text(folder))
    section = document.setdefault("storage", tomlkit.table())
    url = storage.database.get_secret_value() if storage.database else None
    for key, value in {"database": url, "database_env": storage.database_env}.items():
        section.update({key: value}) if value else section.pop(key, None)
    with replacing(folder / FILE_NAME, private=url is not None) as file:  # a URL may hold a password
        file.write(tomlkit.dumps(document).encode())
