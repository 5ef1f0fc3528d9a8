"""The register map. It has one set of addresses, which every function code reads alike."""

from binascii import crc_hqx
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from roundsman.outputs.modbus.numbers import to_registers, width_of
from roundsman.records import Quality
from roundsman.result import Verdict

SIGNALS = range(100, 1000)
POINTS = range(1000, 50_000, 50)  # where each point's block begins
ZONES = range(50_000, 65_500, 5)
SERIAL_REGISTERS = 16
TEST_VALUE = 1234.5678  # neither of its words is zero, so a wrong order cannot give nearly the same

# Zero never means that all is well: a PLC's registers are zero before its first read.
QUALITIES = dict(zip(Quality, range(1, 7), strict=True))
VERDICTS = {Verdict.UNKNOWN: 0, Verdict.PASS: 1, Verdict.FAIL: 2}
EMPTY = 3


class Error(IntEnum):
    NOT_JUDGED = 1
    PART_TYPE = 2
    OVERRUN = 3
    TIMEOUT = 4
    REFUSED = 5


class Register(NamedTuple):
    offset: int
    name: str
    type: str
    meaning: str

    @property
    def offsets(self) -> range:
        return range(self.offset, self.offset + (SERIAL_REGISTERS if self.type == "text" else width_of(self.type)))


SITE = (
    Register(0, "heartbeat", "uint16", "counts up twice a second while the site inspects; stops if it stalls"),
    Register(1, "healthy", "uint16", "0 once the site knows that it has stalled"),
    Register(2, "alarms", "uint16", "how many stand"),
    Register(3, "unacknowledged", "uint16", "how many nobody has seen"),
    Register(4, "test_value", "float32", f"always {TEST_VALUE}, to check the word order"),
)
STATE = (
    Register(0, "quality", "uint16", "0 no such point, " + ", ".join(f"{n} {word}" for word, n in QUALITIES.items())),
    Register(1, "verdict", "uint16", "0 unknown, 1 pass, 2 fail, 3 no part"),
    Register(2, "value", "float32", "NaN unless it was measured and the quality is good"),
    Register(4, "score", "float32", "NaN likewise"),
    Register(6, "age", "uint16", "seconds since the frame was taken; 65535 for longer, or never"),
    Register(7, "alarm", "uint16", "0 none, 1 unacknowledged, 2 acknowledged"),
    Register(8, "result_id", "uint32", "of the latest result"),
    Register(10, "held", "uint16", "0 no, 1 suppressed, 2 on trial"),
    Register(11, "identity", "uint16", "a checksum of the point's name"),
)
ANSWER = (
    Register(12, "ready", "uint16", "1 when a trigger may be given"),
    Register(13, "busy", "uint16", "1 from the trigger to its result"),
    Register(14, "valid", "uint16", "1 from the result to its ack"),
    Register(15, "pass", "uint16", "1 only while valid"),
    Register(16, "fail", "uint16", "1 only while valid"),
    Register(17, "empty", "uint16", "1 if no part was there"),
    Register(18, "error", "uint16", "0 none, " + ", ".join(f"{e} {e.name.lower().replace('_', ' ')}" for e in Error)),
    Register(19, "count", "uint16", "triggers taken"),
    Register(20, "part_id", "uint32", "the id of the part's result"),
    Register(22, "part_value", "float32", "its value, or NaN"),
    Register(24, "part_type_used", "uint16", "the part type that came with its trigger"),
)
ASKING = (
    Register(28, "ack", "uint16", "from 0 to 1: the result has been read"),
    Register(29, "set_workpiece", "uint16", "from 0 to 1: take part type and serial for the frames to come"),
    Register(30, "trigger", "uint16", "from 0 to 1: inspect a fresh frame"),
    Register(31, "part_type", "uint16", "its number; 0 for the point's present workpiece"),
    Register(32, "serial_number", "uint32", "used if `serial` is empty; 0 for none"),
    Register(34, "serial", "text", f"{2 * SERIAL_REGISTERS} characters, the high byte first, ended by a zero"),
)
ZONE = (
    Register(0, "verdict", "uint16", "0 unknown, 1 pass, 2 fail"),
    Register(1, "value", "float32", "the zone's highest, or NaN"),
    Register(3, "score", "float32", "or NaN"),
)
ASKED = range(ASKING[0].offset, POINTS.step)


def packed(table: Sequence[Register], values: Mapping[str, float | None], order: str) -> dict[int, int]:
    """Registers by offset."""
    return {
        offset: word
        for register in table
        for offset, word in zip(
            register.offsets, to_registers(values.get(register.name), register.type, order), strict=True
        )
    }


def identity_of(point: str) -> int:
    return crc_hqx(point.encode(), 0xFFFF)
