"""Events that wait to be delivered. An output's alarms and its results are two queues, each in order."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from roundsman.outputs.service import Letter
from roundsman.site.store.database import Store
from roundsman.site.store.tables import outbox

Queue = tuple[str, bool]  # an output, and whether it is that of its alarms


def add_letters(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(insert(outbox), rows)


def read_letters(store: Store, queues: Mapping[Queue, int], most: int) -> list[Letter]:
    """From the first of the queues that has any after the sequence given for it."""
    with store.read() as connection:
        for queue, after in queues.items():
            query = select(outbox.c.id, outbox.c.time, outbox.c.body).where(*_in(queue), outbox.c.id > after)
            if rows := connection.execute(query.order_by(outbox.c.id).limit(most)).all():
                return [Letter(*row) for row in rows]
    return []


def count_letters(store: Store) -> dict[Queue, int]:
    queue = outbox.c.output, outbox.c.is_alarm
    with store.read() as connection:
        rows = connection.execute(select(*queue, func.count()).group_by(*queue))
        return {(output, is_alarm): count for output, is_alarm, count in rows}


def delete_through(store: Store, sequences: Mapping[Queue, int]) -> None:
    with store.write() as connection:
        for queue, last in sequences.items():
            connection.execute(delete(outbox).where(*_in(queue), outbox.c.id <= last))


def drop_oldest_results(store: Store, output: str, count: int) -> None:
    oldest = select(outbox.c.id).where(*_in((output, False))).order_by(outbox.c.id).limit(count)
    with store.write() as connection:
        connection.execute(delete(outbox).where(outbox.c.id.in_(oldest)))


def delete_abandoned(store: Store, outputs: Collection[str], before: float) -> None:
    """The old letters of outputs other than these."""
    with store.write() as connection:
        connection.execute(delete(outbox).where(outbox.c.output.not_in(outputs), outbox.c.time < before))


def _in(queue: Queue) -> tuple[ColumnElement[bool], ...]:
    return outbox.c.output == queue[0], outbox.c.is_alarm == queue[1]
