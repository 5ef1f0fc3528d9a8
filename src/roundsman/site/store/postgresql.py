"""What PostgreSQL needs that SQLite does not."""

from __future__ import annotations

import json
import secrets
import sys
import threading
from contextlib import suppress
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, insert, select, text
from sqlalchemy.exc import SQLAlchemyError

from roundsman.errors import RoundsmanError
from roundsman.site.store.tables import memory

# A database that is cut off, as against shut down, must be noticed within seconds.
TIMEOUTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
# And the database must notice a site that is, so as to let go of its locks.
SERVER_TIMEOUTS = {"tcp_keepalives_idle": 5, "tcp_keepalives_interval": 2, "tcp_keepalives_count": 3}
SERVING, MIGRATING = 0x526E6453, 0x526E644D  # the first keys of our advisory locks
SERVED = {"owner": "site", "part": "served"}  # in the memory: a word that differs each time the site starts


class HeldError(RoundsmanError):
    """Another Roundsman serves the database."""


def open_engine(url: URL, **options: Any) -> Engine:
    try:
        from psycopg.types.string import StrDumperUnknown
    except ImportError as error:
        raise RoundsmanError('PostgreSQL needs the cluster extra: pip install ".[cluster]"') from error

    class AnyText(StrDumperUnknown):
        """PostgreSQL's text cannot hold a NUL, and one result with it would block all that is stored with it."""

        def dump(self, obj: str) -> Any:
            return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))

    arguments = {key: value for key, value in TIMEOUTS.items() if key not in url.query}
    engine = create_engine(url, pool_pre_ping=True, connect_args=arguments, **options | {"json_serializer": _to_json})

    @event.listens_for(engine, "connect", insert=True)
    def set_up(connection: Any, _: Any) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise RoundsmanError(f"the database {url.database} is in {encoding}; make one with ENCODING 'UTF8'")
        connection.adapters.register_dumper(str, AnyText)
        connection.execute("; ".join(f"SET {name} = {value}" for name, value in SERVER_TIMEOUTS.items()))
        connection.commit()

    return engine


def _to_json(value: Any) -> str:
    """JSON has no NaN or infinity, and PostgreSQL holds to that."""
    try:
        return _STRICT.encode(value)
    except ValueError:
        nearest = {"NaN": None, "Infinity": sys.float_info.max, "-Infinity": -sys.float_info.max}
        return _STRICT.encode(json.loads(json.dumps(value), parse_constant=nearest.get))


_STRICT = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def migrate_alone(connection: Connection) -> None:
    connection.execute(text("SELECT pg_advisory_xact_lock(:key, 0)"), {"key": MIGRATING})


class Hold:
    """Keeps any other Roundsman, on whatever machine, from serving the database. It lets go if this process dies."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self._name, self._lock = engine, name, threading.Lock()
        self._connection: Connection | None = None
        self._word: str | None = None

    def take(self) -> None:
        """Also takes it again, after the database was away, unless another has served it meanwhile."""
        with self._lock:
            if self._connection is not None:
                with suppress(SQLAlchemyError):
                    self._connection.exec_driver_sql("SELECT 1")
                    return
                self._let_go()
            self._connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            try:
                self._lock_out(self._connection)
            except BaseException:
                self._let_go()
                raise

    def mark(self, connection: Connection) -> None:
        """Note that the database is a site's, and that this process serves it."""
        self._word = secrets.token_hex(8)
        connection.execute(memory.delete().filter_by(**SERVED))
        connection.execute(insert(memory), SERVED | {"value": self._word})

    def close(self) -> None:
        with self._lock:
            self._let_go()

    def _lock_out(self, connection: Connection) -> None:
        # The table's number tells apart sites that have a schema each in one database.
        query = text("SELECT pg_try_advisory_lock(:key, 'memory'::regclass::oid::int)")
        if not connection.scalar(query, {"key": SERVING}):
            raise HeldError(f"{self._name}: is already being served; stop the other Roundsman first")
        if self._word and served_word(connection) != self._word:
            raise HeldError(f"{self._name}: has been served from elsewhere, or replaced, meanwhile; restart Roundsman")

    def _let_go(self) -> None:
        if self._connection is not None:
            with suppress(SQLAlchemyError):  # the server may take a moment to see that a connection has closed
                self._connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
            self._connection.invalidate()
            self._connection.close()
            self._connection = None


def served_word(connection: Connection) -> str | None:
    """None for a database that has never been served, nor had a site moved into it."""
    word: str | None = connection.scalar(select(memory.c.value).filter_by(**SERVED))
    return word
