"""The address space: the site's heartbeat, and an object for each point."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from asyncua import Node, Server, ua

from roundsman.outputs.readings import MEASURING, Reading
from roundsman.outputs.service import Heartbeat
from roundsman.records import Alarm, Quality
from roundsman.result import Verdict

NAMESPACE = "urn:roundsman"
INDEX = 2  # the first after the standard's and the server's own
CODES = {
    Quality.UNKNOWN: ua.StatusCodes.BadSensorFailure,
    Quality.OFFLINE: ua.StatusCodes.BadNoCommunication,
    Quality.STALE: ua.StatusCodes.BadTimeout,
    Quality.WAITING: ua.StatusCodes.BadWaitingForInitialData,
    Quality.OFF: ua.StatusCodes.BadOutOfService,
}
UNITS_NAMESPACE = "http://www.opcfoundation.org/UA/units/un/cefact"
UNITS = {  # the common codes of UNECE Recommendation 20
    "°C": "CEL",
    "°F": "FAH",
    "K": "KEL",
    "%": "P1",
    "V": "VLT",
    "A": "AMP",
    "bar": "BAR",
    "mbar": "MBR",
    "Pa": "PAL",
    "kPa": "KPA",
    "MPa": "MPA",
    "psi": "PS",
}
TEXT, NUMBER, FLAG, COUNT = ua.VariantType.String, ua.VariantType.Double, ua.VariantType.Boolean, ua.VariantType.UInt64


class Item(NamedTuple):
    path: tuple[str, ...]  # below its point
    type: ua.VariantType
    value: Any
    code: int = ua.StatusCodes.Good
    unit: str | None = None


def node_id(*path: str) -> ua.NodeId:
    return ua.NodeId("/".join(path), INDEX)


def items_of(reading: Reading, alarms: Sequence[Alarm]) -> Iterator[Item]:
    status, result, latest = reading.status, reading.result, reading.status.latest
    doubt = ua.StatusCodes.BadNoData if reading.empty else CODES.get(reading.quality)

    def judged(
        path: tuple[str, ...], kind: ua.VariantType, value: Any, unit: str | None = None, at_least: bool = False
    ) -> Item:
        if value is None or value is Verdict.UNKNOWN:
            return Item(path, kind, None, doubt or ua.StatusCodes.BadNoData)
        code = ua.StatusCodes.UncertainEngineeringUnitsExceeded if at_least else ua.StatusCodes.Good
        return Item(path, kind, str(value) if kind is TEXT else float(value), code, unit)

    if status.kind in MEASURING:
        yield judged(("Value",), NUMBER, result.value, result.unit, reading.at_least)
    yield judged(("Verdict",), TEXT, result.verdict)
    yield judged(("Label",), TEXT, result.label)
    yield judged(("Score",), NUMBER, reading.score)
    yield Item(("Quality",), TEXT, reading.quality.value)
    yield Item(("Reason",), TEXT, result.reason or "")
    yield Item(("InAlarm",), FLAG, bool(alarms))
    yield Item(("AlarmMessage",), TEXT, alarms[0].message if alarms else "")
    yield Item(("Held",), TEXT, status.held or "")
    yield Item(("Location",), TEXT, status.location)
    yield Item(("PartType",), TEXT, (latest and latest.part_type) or "")
    yield Item(("Serial",), TEXT, (latest and latest.serial) or "")
    yield Item(("ResultId",), COUNT, latest.id if latest else 0)
    for name, zone in reading.zones.items():
        if status.kind in MEASURING:
            yield judged(("Zones", name, "Value"), NUMBER, zone.value, zone.unit, zone.at_least)
        yield judged(("Zones", name, "Verdict"), TEXT, zone.verdict)
        yield judged(("Zones", name, "Score"), NUMBER, zone.score)


class Nodes:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._shapes: dict[str, tuple[tuple[str, ...], ...]] = {}  # the paths that each point has
        self._shown: dict[str, tuple[list[Item], float | None]] = {}
        self._units: dict[str, dict[tuple[str, ...], str]] = {}

    async def build(self) -> None:
        await self._server.register_namespace(NAMESPACE)
        root = await self._server.nodes.objects.add_object(node_id("Roundsman"), _name("Roundsman"))
        await root.add_variable(node_id("Heartbeat"), _name("Heartbeat"), 0, COUNT)
        await root.add_variable(node_id("Healthy"), _name("Healthy"), False, FLAG)
        self._points = await root.add_folder(node_id("Points"), _name("Points"))

    async def beat(self, heartbeat: Heartbeat) -> None:
        await self._write(node_id("Heartbeat"), ua.Variant(heartbeat.count, COUNT))
        await self._write(node_id("Healthy"), ua.Variant(heartbeat.healthy, FLAG))

    async def show(self, reading: Reading, alarms: Sequence[Alarm]) -> None:
        name, items, latest = reading.status.name, list(items_of(reading, alarms)), reading.status.latest
        # A result's source time is when its frame was taken; that of a bad status is when it was noticed.
        time = latest.time if latest and reading.quality in (Quality.GOOD, Quality.UNKNOWN) else None
        if self._shown.get(name) == (items, time):
            return
        if self._shapes.get(name) != tuple(item.path for item in items):
            await self._remove(name)
            await self._add(name, items)
        self._shown[name], units = (items, time), self._units[name]
        for item in items:
            if item.unit and units.get(item.path) != item.unit:
                units[item.path] = item.unit
                await self._write(node_id("Points", name, *item.path, "EngineeringUnits"), ua.Variant(_unit(item.unit)))
            value = ua.Variant() if item.value is None else ua.Variant(item.value, item.type)
            await self._write(node_id("Points", name, *item.path), value, item.code, time)

    async def keep_only(self, names: Iterable[str]) -> None:
        for name in self._shapes.keys() - set(names):
            await self._remove(name)

    async def _add(self, name: str, items: Sequence[Item]) -> None:
        parents: dict[tuple[str, ...], Node] = {(): await self._points.add_object(node_id("Points", name), _name(name))}
        for item in items:
            for path in (item.path[:depth] for depth in range(1, len(item.path))):
                if path not in parents:
                    parents[path] = await parents[path[:-1]].add_object(node_id("Points", name, *path), _name(path[-1]))
            own, declared = node_id("Points", name, *item.path), ua.NodeId(item.type.value)
            node = await parents[item.path[:-1]].add_variable(own, _name(item.path[-1]), None, datatype=declared)
            await self._write(own, ua.Variant(), ua.StatusCodes.BadWaitingForInitialData)
            if item.path[-1] == "Value":
                unit = node_id("Points", name, *item.path, "EngineeringUnits")
                declared = ua.NodeId(ua.ObjectIds.EUInformation)
                await node.add_property(unit, ua.QualifiedName("EngineeringUnits", 0), _unit(""), datatype=declared)
        self._shapes[name], self._units[name] = tuple(item.path for item in items), {}

    async def _remove(self, name: str) -> None:
        self._shown.pop(name, None)
        if self._shapes.pop(name, None):
            await self._server.delete_nodes([self._server.get_node(node_id("Points", name))], recursive=True)

    async def _write(self, node: ua.NodeId, value: ua.Variant, code: int = 0, time: float | None = None) -> None:
        now = datetime.now(UTC)
        source = datetime.fromtimestamp(time, UTC) if time else now
        data = ua.DataValue(value, StatusCode=ua.StatusCode(code), SourceTimestamp=source, ServerTimestamp=now)
        (await self._server.iserver.aspace.write_attribute_value(node, ua.AttributeIds.Value, data)).check()


def _name(text: str) -> ua.QualifiedName:
    return ua.QualifiedName(text, INDEX)


def _unit(unit: str) -> ua.EUInformation:
    """The standard's id of a unit is its common code, read as a number; -1 stands for none."""
    unit_id = int.from_bytes(UNITS[unit].encode()) if unit in UNITS else -1
    return ua.EUInformation(UNITS_NAMESPACE, unit_id, ua.LocalizedText(unit), ua.LocalizedText(unit))
