"""A whole site in one zip file, and back."""

import logging
import os
import shutil
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from roundsman.errors import RoundsmanError
from roundsman.files import replacing, scratch_folder
from roundsman.progress import step, track
from roundsman.site.moving import name_database
from roundsman.site.plans import model_path
from roundsman.site.settings import Storage
from roundsman.site.sitefile import FILE_NAME, read_settings
from roundsman.site.store import Store
from roundsman.site.store.copying import copy_store
from roundsman.site.store.database import DATA, database_url
from roundsman.site.store.database import FILE_NAME as DATABASE
from roundsman.site.store.retention import RESERVE

log = logging.getLogger(__name__)

PACKED = frozenset({".db", ".toml", ".rmodel", ".json", ".bmp"})  # the rest is compressed already
PAGES_AT_ONCE = 2000  # 8 MB, after which Ctrl-C is heard


def back_up(folder: Path, output: Path) -> int:
    """Works while the site runs. Watched folders are left out. Returns how many files it holds."""
    folder, settings = folder.resolve(), read_settings(folder)
    for path in {
        model_path(folder, p).resolve() for point in settings.points.values() for p in point.model_paths.values()
    }:
        if not path.is_relative_to(folder):
            log.warning("%s lies outside the site, so the backup does not hold it", path)
    left_out = {(folder / camera.url).resolve() for camera in settings.cameras.values() if camera.pushes}
    left_out |= {
        folder / DATA / name for name in (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", "serve.lock", RESERVE)
    }
    with (
        closing(Store(folder, settings.storage)) as store,
        replacing(output, private=True) as file,
        zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
        scratch_folder(output.parent) as scratch,
    ):
        # The database goes first: a picture is on disk before its row is, so every row finds its picture.
        database = _copy_database(store, scratch)
        with step("Packing the database"):
            archive.write(database, f"{DATA}/{DATABASE}", zipfile.ZIP_DEFLATED, 1)
        for path in track(list(_files(folder, left_out | {output.resolve()})), "Backing up"):
            with suppress(FileNotFoundError):  # retention has just deleted it
                packing = zipfile.ZIP_DEFLATED if path.suffix in PACKED else zipfile.ZIP_STORED
                archive.write(path, path.relative_to(folder), packing, 1)
        return len(archive.filelist)


def restore(backup: Path, folder: Path, storage: Storage | None = None) -> None:
    """Into a new or empty folder, whole or not at all. `storage` names another database than the site had."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RoundsmanError(f"{folder}: already holds files; restore into a new folder")
    try:
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with (
            zipfile.ZipFile(backup) as archive,
            scratch_folder(folder.absolute().parent) as scratch,
        ):
            if FILE_NAME not in archive.namelist():
                raise RoundsmanError(f"{backup}: is not a backup of a site: it holds no {FILE_NAME}")
            if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(scratch).free:
                raise RoundsmanError(f"{folder}: its disk has too little room for {backup}")
            (unpacked := scratch / "site").mkdir(mode=0o700)
            for member in track(archive.infolist(), "Restoring"):
                archive.extract(member, unpacked)
            _fill_database(unpacked, storage)
            with suppress(FileNotFoundError):
                folder.rmdir()
            unpacked.rename(folder)
    except OSError as error:
        raise RoundsmanError(f"{error.filename or backup}: {error.strerror}") from error
    except RoundsmanError:
        raise
    except Exception as error:  # zipfile and zlib raise several kinds on damaged input
        raise RoundsmanError(f"{backup}: is not a zip file, or it is cut off or damaged") from error


def _copy_database(store: Store, scratch: Path) -> Path:
    """As a SQLite file, whichever kind it is."""
    if not store.is_sqlite:
        with closing(Store(scratch)) as target:
            copy_store(store, target)
        return scratch / DATA / DATABASE
    with store.read() as connection, closing(sqlite3.connect(scratch / DATABASE)) as copy:
        # This read fixes the moment. Without it, each write by the running site would start the copy again.
        pages = connection.exec_driver_sql("SELECT page_count FROM pragma_page_count, sqlite_master").scalar()
        with step("Copying the database", pages) as reached:
            connection.connection.driver_connection.backup(  # type: ignore[union-attr]
                copy, pages=PAGES_AT_ONCE, progress=lambda _, left, total: reached(total - left)
            )
    return scratch / DATABASE


def _fill_database(site: Path, storage: Storage | None) -> None:
    """A backup's SQLite file is moved into the PostgreSQL database that the site is to use, if any."""
    if storage:
        name_database(site, storage)
    if database_url(storage := storage or read_settings(site).storage):
        with closing(Store(site, storage)) as new, closing(Store(site)) as old:
            copy_store(old, new)
        (site / DATA / DATABASE).unlink()


def _files(folder: Path, left_out: set[Path]) -> Iterator[Path]:
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and Path(above, name) not in left_out]
        paths = (Path(above, name) for name in names if not name.endswith(".part"))
        yield from (path for path in paths if path not in left_out and path.is_file())
