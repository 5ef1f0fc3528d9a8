"""Opening the database, and its transactions."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, Row, Table, create_engine, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from roundsman.errors import BusyError, RoundsmanError
from roundsman.site.settings import Storage
from roundsman.site.store.postgresql import HeldError, Hold, migrate_alone, open_engine, served_word

AnyRow = Row[*tuple[Any, ...]]

DATA, FILE_NAME = "data", "site.db"
RESERVE = "reserve"  # a file that holds some of the disk back for alarms
LOCK_WAIT_S = 10
CONNECTIONS = 8
# A commit is on the disk before it returns, and deleting gives space back.
SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", f"journal_size_limit={2**24}")
# What SQLite says when the disk has no room for the index that processes share beside the database.
NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_SHMOPEN", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMMAP")
CORRUPT = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class StoreError(BusyError):
    """The database cannot be read or written now."""


class DamageError(StoreError):
    """The database has lost some of what it held."""

    def __init__(self, name: str, damage: str, advice: str = "Restore a backup") -> None:
        super().__init__(f"{name}: is damaged: {damage}. {advice}")
        self.damage = damage


class Store:
    """Opens a site's database, and brings it up to this version."""

    def __init__(self, folder: Path, storage: Storage | None = None) -> None:
        self.data = folder / DATA
        self.pictures = self.data / "pictures"
        try:
            self.data.mkdir(mode=0o700, exist_ok=True)  # it holds pictures of the plant, and password hashes
        except OSError as error:
            raise RoundsmanError(f"{self.data}: cannot be made: {error.strerror}") from error
        url = database_url(storage or Storage()) or URL.create("sqlite", database=str(self.data / FILE_NAME))
        self.is_sqlite = url.get_backend_name() == "sqlite"
        host = url.host or "this machine"
        self.name = str(self.data / FILE_NAME) if self.is_sqlite else f"the database {url.database} on {host}"
        self.damage: str | None = None  # the latest that was met
        self._is_unshared, self._sharing = False, threading.Lock()
        self.engine = _engine(url, self._open_file)
        self._one_writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        self._hold: Hold | None = None
        self._guards = threading.local()
        try:
            if self.is_sqlite:
                self._find_file()
                self._open_on_any_disk()
            self._migrate()
        except BaseException:
            self.close()
            raise

    def hold(self) -> None:
        """Be the only one that serves a PostgreSQL database, until closed. A SQLite file is held with its folder."""
        if self.is_sqlite:
            return
        self._hold = Hold(self.engine, self.name)
        with self.write() as connection:
            if (left := self.data / FILE_NAME).exists() and not served_word(connection):
                raise RoundsmanError(
                    f"{left}: holds the site's alarms and results, and {self.name} does not. "
                    "Run `roundsman move` on the site, or take that file away to start afresh"
                )
            self._hold.mark(connection)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """All that is read within it is of one moment."""
        with self._explained(), self._connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            yield connection if self.is_sqlite else connection.execution_options(isolation_level="REPEATABLE READ")
            self._check_guard()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._explained(), self._one_writer, self._connect() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif self._hold:
                self._hold.take()
            yield connection
            self._check_guard()

    @contextmanager
    def guarded(self, check: Callable[[], None]) -> Iterator[None]:
        """Each of this thread's transactions within it ends with `check`, and is undone if that raises."""
        self._guards.check = check
        try:
            yield
        finally:
            del self._guards.check

    def size_bytes(self) -> int:
        """What SQLite's pages hold. A PostgreSQL server has its own disk, which the quota does not cover."""
        if not self.is_sqlite:
            return 0
        with self.read() as connection:
            pages, free, size = (
                int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
                for name in ("page_count", "freelist_count", "page_size")
            )
        return (pages - free) * size

    def give_back_space(self, pages: int = 5000) -> None:
        if self.is_sqlite:
            with self._explained(), self._one_writer, self._connect() as connection:
                connection.connection.driver_connection.executescript(f"PRAGMA incremental_vacuum({pages})")  # type: ignore[union-attr]

    def share(self) -> None:
        """Let other processes open a database that was opened on a full disk. It does nothing while that is in use."""
        with self._sharing:
            if self._is_unshared and not self.engine.pool.checkedout():  # type: ignore[attr-defined]
                self.engine.dispose()
                self._is_unshared = False

    def close(self) -> None:
        if self._hold:
            self._hold.close()
        self.engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            if _sqlite_code(error).startswith(CORRUPT):
                self.damage = self.damage or cause
                raise DamageError(self.name, cause) from error
            raise StoreError(f"{self.name}: {cause}") from error
        except json.JSONDecodeError as error:
            self.damage = self.damage or "a stored value is cut off"
            raise DamageError(self.name, "a stored value is cut off") from error
        except HeldError as error:
            raise StoreError(str(error)) from error

    def _check_guard(self) -> None:
        if check := getattr(self._guards, "check", None):
            check()

    def _connect(self) -> Connection:
        with self._sharing if self._is_unshared else nullcontext():
            return self.engine.connect()

    def _open_file(self) -> sqlite3.Connection:
        # With unix-excl, SQLite keeps its index in this process's memory, and locks other processes out.
        place = f"{Path(self.name).absolute().as_uri()}?vfs=unix-excl" if self._is_unshared else self.name
        connection = sqlite3.connect(
            place, LOCK_WAIT_S, isolation_level=None, check_same_thread=False, uri=self._is_unshared
        )
        try:
            for pragma in SQLITE_PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _find_file(self) -> None:
        """SQLite takes an empty or missing file for a new database. So a new one is made here, and is never empty."""
        path = Path(self.name)
        afresh = "Restore a backup, or move {} away to start with no users and no history"
        try:
            if path.exists():
                if not path.stat().st_size:
                    raise DamageError(self.name, "the file is empty", afresh.format(self.data))
            elif any(self.pictures.glob("*/*")) or path.with_name(f"{FILE_NAME}-wal").exists():
                raise DamageError(self.name, "the file is missing from a site that has run", afresh.format(self.data))
            else:
                _create_file(path)
        except OSError as error:
            raise RoundsmanError(f"{path}: cannot be written: {error.strerror}") from error

    def _open_on_any_disk(self) -> None:
        """Even reading needs a little room. The reserve gives it; with that spent, the file is opened unshared."""
        if self._lacks_room():
            with suppress(OSError):
                (self.data / RESERVE).unlink()
            self._is_unshared = self._lacks_room() and os.name == "posix"

    def _lacks_room(self) -> bool:
        try:
            with self.read() as connection:
                connection.exec_driver_sql("SELECT count(*) FROM sqlite_master")
        except StoreError as error:
            if _sqlite_code(error.__cause__) not in NO_ROOM:
                raise
            self.engine.dispose()
            return True
        return False

    def _migrate(self) -> None:
        """A database that is up to date is only read."""
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.read() as connection:
            revision = MigrationContext.configure(connection).get_current_revision()
        if revision == ScriptDirectory.from_config(config).get_current_head():
            return
        try:
            with self.write() as connection:
                if not self.is_sqlite:
                    migrate_alone(connection)
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise RoundsmanError(f"{self.name}: was written by a newer Roundsman. Upgrade Roundsman") from error


def _create_file(path: Path) -> None:
    with closing(sqlite3.connect(":memory:")) as blank:
        blank.execute("PRAGMA auto_vacuum=INCREMENTAL")
        first_page = blank.serialize()
    try:
        with suppress(FileExistsError), path.open("xb") as file:  # another process may have been quicker
            file.write(first_page)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.unlink(missing_ok=True)
        raise


def _sqlite_code(error: BaseException | None) -> str:
    return str(getattr(error.orig if isinstance(error, DBAPIError) else error, "sqlite_errorname", ""))


def database_url(storage: Storage) -> URL | None:
    """None for the site's own SQLite file."""
    if storage.database_env and storage.database_env not in os.environ:
        raise RoundsmanError(f"storage.database_env: the environment variable {storage.database_env} is not set")
    written = storage.database.get_secret_value() if storage.database else None
    if not (typed := os.environ[storage.database_env] if storage.database_env else written):
        return None
    try:
        url = make_url(typed)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise RoundsmanError("storage.database: it must be a URL like postgresql://USER:PASSWORD@HOST/NAME")
    return url.set(drivername="postgresql+psycopg")


def _engine(url: URL, open_file: Callable[[], sqlite3.Connection]) -> Engine:
    to_json = partial(json.dumps, separators=(",", ":"))
    shared: dict[str, Any] = {"pool_size": CONNECTIONS, "json_serializer": to_json, "hide_parameters": True}
    if url.get_backend_name() != "sqlite":
        return open_engine(url, **shared)
    return create_engine(url, creator=open_file, **shared)


def insert_into(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that knows `on_conflict_do_update`, which the two databases spell alike."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def put(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows, in place of any with the same key."""
    if rows:
        insert = insert_into(connection, table)
        others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others), rows)
