"""Copying one store's tables into another, whichever kind each is."""

from sqlalchemy import Connection, Table, delete, func, insert, select, text

from roundsman.errors import RoundsmanError
from roundsman.progress import track
from roundsman.site.store.database import Store
from roundsman.site.store.postgresql import SERVED
from roundsman.site.store.tables import memory, metadata

ROWS_AT_ONCE = 5000


def copy_store(source: Store, target: Store) -> dict[str, int]:
    """The source as it is at one moment, whole or not at all, into an empty target. Returns each table's rows."""
    with source.read() as old, target.write() as new:
        if any(new.execute(select(table).limit(1)).first() for table in metadata.sorted_tables):
            raise RoundsmanError(f"{target.name}: holds a site already, and is left as it is; give an empty database")
        counts = {}
        for table in metadata.sorted_tables:
            counts[table.name] = wanted = _count(old, table)
            rows = old.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)).mappings()
            for part in track(rows.partitions(), f"Copying {table.name}", -(-wanted // ROWS_AT_ONCE)):
                new.execute(insert(table), [dict(row) for row in part])
            if (found := _count(new, table)) != wanted:
                raise RoundsmanError(
                    f"{target.name}: {found} of the {wanted} rows of {table.name} arrived; none is kept"
                )
            _go_on_numbering(old, new, table)
        new.execute(delete(memory).filter_by(**SERVED))
        if not target.is_sqlite:
            new.execute(insert(memory), SERVED | {"value": "copied"})
    return counts


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _go_on_numbering(old: Connection, new: Connection, table: Table) -> None:
    """From the last number that was given, even if its row has been deleted."""
    if (column := table.autoincrement_column) is None:
        return
    sequence = func.pg_get_serial_sequence(table.name, column.name)
    is_counted = table.dialect_options["sqlite"]["autoincrement"]  # SQLite then keeps a sequence too
    if old.dialect.name != "sqlite":
        given = old.scalar(select(func.pg_sequence_last_value(sequence)))
    else:
        query = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        given = old.scalar(query, {"name": table.name}) if is_counted else None
    if not (last := max(given or 0, old.scalar(select(func.max(column))) or 0)):
        return
    if new.dialect.name != "sqlite":
        new.execute(select(func.setval(sequence, last)))
    elif is_counted:
        new.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        new.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), {"name": table.name, "last": last})
