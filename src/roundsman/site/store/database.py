"""Opening the database, and its transactions."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, Row, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from roundsman.errors import BusyError, RoundsmanError
from roundsman.site.settings import Storage
from roundsman.site.store.postgresql import HeldError, Hold, migrate_alone, open_engine, served_word

AnyRow = Row[*tuple[Any, ...]]

DATA, FILE_NAME = "data", "site.db"
LOCK_WAIT_S = 10
CONNECTIONS = 8
# A commit is on the disk before it returns, and deleting gives space back.
SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", f"journal_size_limit={2**24}")


class StoreError(BusyError):
    """The database cannot be read or written now."""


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
        self.engine = _engine(url)
        self._one_writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        self._hold: Hold | None = None
        self._migrate()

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
        with self._explained(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            yield connection if self.is_sqlite else connection.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._explained(), self._one_writer, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif self._hold:
                self._hold.take()
            yield connection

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
            with self._explained(), self._one_writer, self.engine.connect() as connection:
                connection.connection.driver_connection.executescript(f"PRAGMA incremental_vacuum({pages})")  # type: ignore[union-attr]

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
            raise StoreError(f"{self.name}: {cause}") from error
        except HeldError as error:
            raise StoreError(str(error)) from error

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        try:
            with self.write() as connection:
                if not self.is_sqlite:
                    migrate_alone(connection)
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise RoundsmanError(f"{self.name}: was written by a newer Roundsman. Upgrade Roundsman") from error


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


def _engine(url: URL) -> Engine:
    to_json = partial(json.dumps, separators=(",", ":"))
    shared: dict[str, Any] = {"pool_size": CONNECTIONS, "json_serializer": to_json, "hide_parameters": True}
    if url.get_backend_name() != "sqlite":
        return open_engine(url, **shared)
    engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_S, "isolation_level": None}, **shared)

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _: Any) -> None:
        if connection.execute("PRAGMA page_count").fetchone() == (0,):  # it writes, even where it changes nothing
            connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
        for pragma in SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def insert_into(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that knows `on_conflict_do_update`, which the two databases spell alike."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def put(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows, in place of any with the same key."""
    if rows:
        insert = insert_into(connection, table)
        others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others), rows)
