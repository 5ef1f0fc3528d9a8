"""A whole site in one zip file, and back."""

import hashlib
import logging
import os
import shutil
import sqlite3
import zipfile
from collections.abc import Container, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

import tomlkit

from roundsman.errors import RoundsmanError
from roundsman.files import discard_abandoned, replacing, scratch_folder
from roundsman.progress import step, track
from roundsman.site.moving import name_database
from roundsman.site.plans import model_path
from roundsman.site.settings import Storage
from roundsman.site.sitefile import FILE_NAME, read_settings, read_text
from roundsman.site.store import DamageError, Store
from roundsman.site.store.copying import copy_store
from roundsman.site.store.database import DATA, RESERVE, database_url
from roundsman.site.store.database import FILE_NAME as DATABASE
from roundsman.site.store.integrity import check_integrity, sqlite_connection

log = logging.getLogger(__name__)

PACKED = frozenset({".db", ".toml", ".rmodel", ".json", ".bmp", ""})  # the rest is compressed already
PAGES_AT_ONCE = 2000  # 8 MB, after which Ctrl-C is heard
OUTSIDE = "outside"  # the folder for files that site.toml names, and that the site's own folders do not hold


def back_up(folder: Path, output: Path) -> int:
    """Works while the site runs. Watched folders are left out. Returns how many files it holds."""
    folder, settings = folder.resolve(), read_settings(folder)
    left_out = [folder / camera.url for camera in settings.cameras.values() if camera.pushes]
    left_out += [folder / DATA / n for n in (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", "serve.lock", RESERVE)]
    discard_abandoned(output.parent)
    with closing(Store(folder, settings.storage)) as store:
        with step("Checking the database"):
            check_integrity(store)
        with replacing(output, private=True) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            # The database goes first: a picture is on disk before its row is, so every row finds its picture.
            with ExitStack() as stack:
                copy = _copy_database(store, output.parent, stack)
                with step("Packing the database"):
                    _pack(copy, archive, f"{DATA}/{DATABASE}")
            files = _files(folder, {path.resolve() for path in (*left_out, output)})
            members = {path.relative_to(folder).as_posix(): path for path in files}
            members |= _outside(folder, members)
            for name, path in track(list(members.items()), "Backing up"):
                _add(archive, path, name)
            return len(archive.filelist)


def restore(backup: Path, folder: Path, storage: Storage | None = None) -> None:
    """Into a new or empty folder, whole or not at all. `storage` names another database than the site had."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RoundsmanError(f"{folder}: already holds files; restore into a new folder")
    try:
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        discard_abandoned(folder.absolute().parent)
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
            _check_database(unpacked, backup)
            _point_at_copies(unpacked, folder.absolute())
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


def _copy_database(store: Store, within: Path, stack: ExitStack) -> BinaryIO:
    """As a SQLite file, whichever kind it is. It lasts as long as the stack."""
    scratch = stack.enter_context(scratch_folder(within))
    if not store.is_sqlite:
        with closing(Store(scratch)) as target:
            copy_store(store, target)
        return stack.enter_context((scratch / DATA / DATABASE).open("rb"))
    with store.read() as connection:
        # This read fixes the moment. Without it, each write by the running site would start the copy again.
        pages = connection.exec_driver_sql("SELECT page_count FROM pragma_page_count, sqlite_master").scalar()
        try:
            with closing(sqlite3.connect(scratch / DATABASE)) as copy, step("Copying the database", pages) as reached:
                copy.execute("PRAGMA journal_mode=OFF")
                file = stack.enter_context((scratch / DATABASE).open("rb"))
                shutil.rmtree(scratch, ignore_errors=True)  # an open file needs no name, and then a kill leaves nothing
                sqlite_connection(connection).backup(
                    copy, pages=PAGES_AT_ONCE, progress=lambda _, left, total: reached(total - left)
                )
        except sqlite3.Error as error:
            raise RoundsmanError(f"{within}: the database cannot be copied there: {error}") from error
    return file


def _pack(file: BinaryIO, archive: zipfile.ZipFile, name: str) -> None:
    archive.compression, archive.compresslevel = zipfile.ZIP_DEFLATED, 1
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(file, member)


def _add(archive: zipfile.ZipFile, path: Path, name: str) -> None:
    try:
        archive.write(path, name, zipfile.ZIP_DEFLATED if path.suffix in PACKED else zipfile.ZIP_STORED, 1)
    except FileNotFoundError:  # retention has just deleted it
        pass
    except PermissionError as error:
        raise RoundsmanError(f"{path}: cannot be read: {error.strerror}") from error


def _named_files(document: Any) -> Iterator[tuple[Any, str | int]]:
    """Where a site's file names a model or a picture: each as a table or array, and its key there."""
    if "plan" in document.get("site", {}):
        yield document["site"], "plan"
    for point in document.get("points", {}).values():
        for key in point.keys() & {"model", "models", "empty"}:
            if isinstance(named := point[key], str):
                yield point, key
            else:
                yield from ((named, each) for each in (list(named) if key == "models" else range(len(named))))


def _copy_name(typed: str) -> str:
    return f"{OUTSIDE}/{hashlib.sha256(typed.encode()).hexdigest()[:8]}/{model_path(Path(), typed).name}"


def _outside(folder: Path, members: Container[str]) -> dict[str, Path]:
    """The files that the site needs, and that a restored site would not find among these members."""
    found = {}
    for table, key in _named_files(tomlkit.parse(read_text(folder))):
        typed = str(table[key])
        if not (path := model_path(folder, typed)).is_file():
            log.warning("%s is missing, so the backup does not hold it", path)
        elif model_path(Path(), typed).as_posix() not in members:
            found[_copy_name(typed)] = path
    return found


def _point_at_copies(site: Path, place: Path) -> None:
    """A file from outside the site is used where it was, if a site at `place` finds it there, and else its copy."""
    document = tomlkit.parse(text := read_text(site))
    for table, key in _named_files(document):
        typed = str(table[key])
        if (site / _copy_name(typed)).is_file() and not Path(os.path.normpath(model_path(place, typed))).is_file():
            table[key] = _copy_name(typed)
    if tomlkit.dumps(document) != text:
        with replacing(site / FILE_NAME) as file:
            file.write(tomlkit.dumps(document).encode())


def _check_database(site: Path, backup: Path) -> None:
    try:
        with step("Checking the database"), closing(Store(site)) as store:
            check_integrity(store)
    except DamageError as error:
        raise DamageError(f"{backup}: its database", error.damage, "Restore an earlier backup") from error


def _fill_database(site: Path, storage: Storage | None) -> None:
    """A backup's SQLite file is moved into the PostgreSQL database that the site is to use, if any."""
    if storage:
        name_database(site, storage)
    if database_url(storage := storage or read_settings(site).storage):
        with closing(Store(site, storage)) as new, closing(Store(site)) as old:
            copy_store(old, new)
        (site / DATA / DATABASE).unlink()


def _files(folder: Path, left_out: set[Path], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, except back to a folder on the way here. `left_out` holds resolved paths."""
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above):
        return
    try:
        with os.scandir(folder) as scan:
            entries = list(scan)
    except FileNotFoundError:  # retention has just deleted an empty day
        return
    except OSError as error:
        raise RoundsmanError(f"{folder}: cannot be read: {error.strerror}") from error
    for entry in entries:
        path = folder / entry.name
        if entry.name.endswith(".part") or (path.resolve() if entry.is_symlink() else real / entry.name) in left_out:
            continue
        if entry.is_dir():
            yield from () if entry.name.startswith(".") else _files(path, left_out, (*above, real))
        elif entry.is_file():
            yield path
        elif entry.is_symlink() and not path.exists():
            log.warning("%s links to %s, which is not there, so the backup does not hold it", path, path.readlink())
