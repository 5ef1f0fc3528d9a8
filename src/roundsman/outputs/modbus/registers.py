"""What each register holds now. Nothing is kept ready, so nothing can be out of date when it is read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial

from roundsman.outputs.modbus import layout
from roundsman.outputs.modbus.handshake import Handshake, Values
from roundsman.outputs.modbus.layout import ASKED, POINTS, SIGNALS, ZONES, packed
from roundsman.outputs.modbus.numbering import Numbering
from roundsman.outputs.modbus.numbers import from_registers
from roundsman.outputs.readings import Reading, ZoneReading
from roundsman.outputs.service import Heartbeat, Output
from roundsman.outputs.settings import ModbusSettings
from roundsman.outputs.signals import SignalSettings
from roundsman.records import PointStatus, Quality, State

LARGEST = 2**16 - 1


class Registers:
    def __init__(self, output: Output[ModbusSettings]) -> None:
        self._output, self._order = output, output.settings.word_order
        self.heartbeat = Heartbeat(output.host)
        self.signals: Mapping[str, SignalSettings] = {}
        self._points: dict[int, str] = {}
        self._zones: dict[int, tuple[str, str]] = {}
        self._part_types: dict[int, str] = {}
        self._handshakes: dict[int, Handshake] = {}
        self._written: dict[int, int] = {}  # among the signals

    def follow(self, numbering: Numbering, statuses: Sequence[PointStatus]) -> list[str]:
        """Returns the points and zones that have no address."""
        output = self._output
        zones = {f"{status.name}/{zone}": (status.name, zone) for status in statuses for zone in status.zones}
        self._points = {numbering.points[each.name]: each.name for each in statuses if each.name in numbering.points}
        self._zones = {numbering.zones[key]: place for key, place in zones.items() if key in numbering.zones}
        self._part_types = numbering.part_numbers(statuses, output.settings.part_types)
        new = partial(Handshake, who=output.name, settings=output.settings, host=output.host)
        self._handshakes = {
            start: self._handshakes.get(start) or new(name, part_type_of=lambda number: self._part_types.get(number))
            for start, name in self._points.items()
            if output.settings.triggers
        }
        points = [status.name for status in statuses if status.name not in numbering.points]
        return points + [key for key in zones if key not in numbering.zones]

    def read(self, addresses: range) -> list[int]:
        """An address with nothing at it reads as 0, so that a PLC may read across gaps."""
        words: dict[int, int] = {}
        readings: dict[str, Reading | None] = {}

        def reading_of(point: str) -> Reading | None:
            if point not in readings:
                readings[point] = Reading.of(status) if (status := self._output.status(point)) else None
            return readings[point]

        if addresses.start < SIGNALS.stop:
            words |= packed(layout.SITE, self._site(), self._order) | self._written
        for start in _blocks(POINTS, addresses):
            words |= _at(start, self._point(start, reading_of(self._points.get(start, ""))))
        for start in _blocks(ZONES, addresses):
            point, name = self._zones.get(start, ("", ""))
            zone = reading.zones.get(name, ZoneReading()) if (reading := reading_of(point)) else ZoneReading()
            values = {"verdict": layout.VERDICTS[zone.verdict], "value": zone.value, "score": zone.score}
            words |= _at(start, packed(layout.ZONE, values, self._order))
        return [words.get(address, 0) for address in addresses]

    def write(self, start: int, values: Sequence[int]) -> bool:
        """Whether all of those addresses may be written. If not, nothing changes."""
        words = dict(enumerate(values, start))
        block = start - (start - POINTS.start) % POINTS.step
        if block in self._handshakes and all(address - block in ASKED for address in words):
            self._handshakes[block].write(_at(-block, words))
            return True
        whole = {name: each for name, each in self.signals.items() if words.keys() >= set(each.addresses)}
        if words.keys() != {address for each in whole.values() for address in each.addresses}:
            return False  # half of a 32-bit number would be a wild value
        self._written |= words
        for name, signal in whole.items():
            own = [words[address] for address in signal.addresses]
            if math.isfinite(
                value := signal.scaled(from_registers(own, signal.type, signal.word_order or self._order))
            ):
                self._output.host.set_signal(name, value)
        return True

    def _site(self) -> Values:
        alarms = [alarm for alarm in self._output.host.open_alarms() if not alarm.quiet and self._output.hears(alarm)]
        return {
            "heartbeat": self.heartbeat.count,
            "healthy": self.heartbeat.healthy,
            "alarms": sum(alarm.active for alarm in alarms),
            "unacknowledged": sum(alarm.acknowledged_at is None for alarm in alarms),
            "test_value": layout.TEST_VALUE,
        }

    def _point(self, start: int, reading: Reading | None) -> dict[int, int]:
        values: Values = self._state(reading) if reading else {"age": LARGEST}
        if handshake := self._handshakes.get(start):
            values |= handshake.values(switched_on=reading is not None and reading.quality is not Quality.OFF)
        return packed(layout.STATE + layout.ANSWER, values, self._order) | (handshake.asked if handshake else {})

    def _state(self, reading: Reading) -> Values:
        status, latest = reading.status, reading.status.latest
        states = {alarm.state for alarm in self._output.standing(status)}
        return {
            "quality": layout.QUALITIES[reading.quality],
            "verdict": layout.EMPTY if reading.empty else layout.VERDICTS[reading.result.verdict],
            "value": reading.result.value,
            "score": reading.score,
            "age": LARGEST if status.age_s is None else min(status.age_s, LARGEST),
            "alarm": 1 if State.UNACKNOWLEDGED in states else 2 if states else 0,
            "result_id": latest.id if latest else None,
            "held": (None, "suppressed", "trial").index(status.held),
            "identity": layout.identity_of(status.name),
        }


def _blocks(starts: range, addresses: range) -> range:
    """Those that the addresses touch."""
    first, last = ((address - starts.start) // starts.step for address in (addresses[0], addresses[-1]))
    return starts[max(first, 0) : max(last + 1, 0)]


def _at(start: int, words: Mapping[int, int]) -> dict[int, int]:
    return {start + offset: word for offset, word in words.items()}
