"""The site, as its outputs see it."""

from __future__ import annotations

from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.outputs.signals import SignalSettings
from roundsman.records import Alarm, PointStatus, Record
from roundsman.site import history
from roundsman.site.outbox import Outbox
from roundsman.site.settings import General

if TYPE_CHECKING:
    from roundsman.site.site import Site

LONGEST_SENT = 1280  # pixels; a phone shows no more


class SiteHost:
    def __init__(self, site: Site, outbox: Outbox) -> None:
        self._site, self.folder, self.data = site, site.folder, site.store.data
        self.area_of, self.waiting, self.delivered = outbox.area_of, outbox.waiting, outbox.delivered

    @property
    def general(self) -> General:
        return self._site.settings.site

    def statuses(self) -> list[PointStatus]:
        return self._site.points.statuses()

    def status(self, point: str) -> PointStatus | None:
        with suppress(NotFoundError, LookupError):  # it has just been removed
            return self._site.points.status(point) if point in self._site.plan.points else None
        return None

    def open_alarms(self) -> list[Alarm]:
        return list(self._site.recorder.alarms.values())

    def pulse(self) -> float | None:
        return None if self._site.stalls() else self._site.recorder.ticked_at

    def start_trigger(self, point: str, part_type: str | None, serial: str | None) -> Future[list[Record]]:
        return self._site.points.start_trigger(point, part_type, serial)

    def set_workpiece(self, point: str, part_type: str | None, serial: str | None, who: str) -> None:
        self._site.points.set_workpiece(point, part_type, serial, who)

    def set_signal(self, name: str, value: float) -> None:
        with suppress(NotFoundError):  # it has just been removed
            self._site.points.set_signal(name, value)

    def signals_written_to(self, output: str) -> dict[str, SignalSettings]:
        return {name: signal for name, signal in self._site.settings.signals.items() if signal.output == output}

    def acknowledge(self, alarm_id: int, who: str, note: str | None) -> Alarm:
        return self._site.alarms.acknowledge(alarm_id, who, note)

    def picture(self, alarm_id: int) -> bytes | None:
        with suppress(RoundsmanError, OSError):  # a message without its picture is still a message
            return history.evidence_picture(self._site.store, alarm_id, "drawn", LONGEST_SENT)
        return None
