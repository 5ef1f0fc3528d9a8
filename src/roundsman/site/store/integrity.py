"""Finding damage in a SQLite database before a query meets it. A PostgreSQL server checks its own pages."""

import sqlite3
from collections.abc import Callable

from sqlalchemy import JSON, Connection, Table

from roundsman.site.store.database import CORRUPT, DamageError, Store
from roundsman.site.store.tables import metadata

STEPS_BETWEEN_ASKING = 100_000  # of SQLite's virtual machine: a few milliseconds


def check_integrity(store: Store, is_stopped: Callable[[], bool] = bool) -> None:
    """Read every page, and raise DamageError with the tables that are harmed. Writers need not wait meanwhile."""
    if not store.is_sqlite:
        return
    with store.read() as connection:
        file = sqlite_connection(connection)
        file.execute("PRAGMA shrink_memory")  # so that pages come from the disk, and not from this connection's cache
        file.set_progress_handler(is_stopped, STEPS_BETWEEN_ASKING)
        try:
            store.damage = _damage_in(file)
        finally:
            file.set_progress_handler(None, 0)
    if store.damage:
        raise DamageError(store.name, store.damage)


def sqlite_connection(connection: Connection) -> sqlite3.Connection:
    file = connection.connection.driver_connection
    assert isinstance(file, sqlite3.Connection)
    return file


def _damage_in(file: sqlite3.Connection) -> str | None:
    is_sound = _answers(file, "PRAGMA quick_check(1)", "ok")

    def is_harmed(table: Table) -> bool:
        is_whole = is_sound or _answers(file, f"PRAGMA quick_check({table.name})", "ok")
        return not is_whole or _has_blanked_value(file, table)

    if harmed := [table.name for table in metadata.sorted_tables if is_harmed(table)]:
        return f"part of its {', '.join(harmed)} cannot be read"
    return None if is_sound else "its own structure is broken"


def _has_blanked_value(file: sqlite3.Connection, table: Table) -> bool:
    """A long value ends in a page of its own, which SQLite's check accepts as zeros. No JSON holds a zero byte."""
    tests = [f"instr(CAST({each.name} AS BLOB), x'00')" for each in table.c if isinstance(each.type, JSON)]
    return bool(tests) and not _answers(file, f"SELECT count(*) FROM {table.name} WHERE {' OR '.join(tests)}", 0)


def _answers(file: sqlite3.Connection, query: str, expected: object) -> bool:
    try:
        return file.execute(query).fetchall() == [(expected,)]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(CORRUPT):
            return False
        raise
