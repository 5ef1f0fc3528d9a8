"""The register map, for whoever programs the PLC."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from roundsman.outputs.modbus import layout
from roundsman.outputs.modbus.numbering import Numbered, Numbering
from roundsman.outputs.settings import ModbusSettings
from roundsman.outputs.signals import SignalSettings


class Row(NamedTuple):
    address: int
    point: str  # empty for the site's own registers
    name: str
    type: str
    access: str
    meaning: str


def rows_of(
    settings: ModbusSettings, numbering: Numbering, points: Sequence[Numbered], signals: Mapping[str, SignalSettings]
) -> list[Row]:
    rows = list(_block(0, "", layout.SITE))
    for name, signal in signals.items():
        scale = f", times {signal.scale:g} plus {signal.offset:g}" if (signal.scale, signal.offset) != (1, 0) else ""
        meaning = f"a signal{scale}; write it at least every {signal.max_age:g} s"
        rows.append(Row(signal.addresses[0], "", name, signal.type, "write", meaning))
    for point in points:
        if (start := numbering.points.get(point.name)) is not None:
            types = numbering.part_numbers([point], settings.part_types)
            more = {
                "identity": f": {layout.identity_of(point.name)}",
                "part_type": "".join(f", {number} {name}" for number, name in types.items()),
            }
            own = [*_block(start, point.name, layout.STATE)]
            if settings.triggers:
                own += [*_block(start, point.name, layout.ANSWER), *_block(start, point.name, layout.ASKING, "write")]
            rows += [row._replace(meaning=row.meaning + more.get(row.name, "")) for row in own]
        for zone in point.zones:
            if (start := numbering.zones.get(f"{point.name}/{zone}")) is not None:
                rows += [row._replace(name=f"zone {zone} {row.name}") for row in _block(start, point.name, layout.ZONE)]
    return sorted(rows)


def _block(start: int, point: str, table: Sequence[layout.Register], access: str = "read") -> Iterator[Row]:
    return (Row(start + each.offset, point, each.name, each.type, access, each.meaning) for each in table)
