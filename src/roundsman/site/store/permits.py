"""Stored permits: a person's word that an area's alarms are to be held back until a time."""

from sqlalchemy import Connection, insert, select, update

from roundsman.site.store.database import Store
from roundsman.site.store.tables import permits
from roundsman.site.suppression import Suppressed


def current_permits(connection: Connection, now: float) -> list[Suppressed]:
    rows = connection.execute(select(permits).where(permits.c.end > now))
    return [Suppressed(row.area, "permit", row.reason, row.end, row.who, row.id) for row in rows]


def add_permit(store: Store, area: str, reason: str, who: str, start: float, end: float) -> Suppressed:
    adding = insert(permits).values(area=area, reason=reason, who=who, start=start, end=end)
    with store.write() as connection:
        return Suppressed(area, "permit", reason, end, who, connection.scalar(adding.returning(permits.c.id)))


def end_permit(store: Store, permit_id: int, now: float) -> None:
    with store.write() as connection:
        connection.execute(update(permits).where(permits.c.id == permit_id).values(end=now))
