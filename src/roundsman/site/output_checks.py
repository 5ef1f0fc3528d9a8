"""What can be wrong with outputs and signals, beyond each section's own keys."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_MODBUS_POINTS
from roundsman.outputs import LIBRARIES
from roundsman.outputs.modbus.layout import SIGNALS
from roundsman.outputs.outlets import Serving
from roundsman.outputs.settings import ModbusSettings, MqttSettings
from roundsman.site.settings import Problem, Settings, suggestion


def loose_outputs(settings: Settings) -> Iterator[Problem]:
    """Names that lead nowhere, and sections that get in each other's way."""
    areas = {point.in_area.casefold() for point in settings.points.values()}
    part_types = {name.casefold() for point in settings.points.values() for name in point.models}
    places: dict[object, str] = {}
    served = set()
    for name, output in settings.outputs.items():
        for point in output.points or ():
            if point not in settings.points:
                yield ("outputs", name, "points"), f'there is no point "{point}"{suggestion(point, settings.points)}'
        for area in output.areas or ():
            if area.strip().casefold() not in areas:
                yield ("outputs", name, "areas"), f'no point is in the area "{area}"{suggestion(area, areas)}'
        if isinstance(output, ModbusSettings):
            served |= {key for key, point in settings.points.items() if output.covers(key, point.in_area)}
            if len(served) > MAX_MODBUS_POINTS:
                cause = f"Modbus has addresses for {MAX_MODBUS_POINTS} points; choose some with `points` or `areas`"
                yield ("outputs", name), cause
            for part in output.part_types:
                if part.casefold() not in part_types:
                    cause = f'no point has the part type "{part}"{suggestion(part, part_types)}'
                    yield ("outputs", name, "part_types"), cause
        if output.enabled and isinstance(output, Serving | MqttSettings):
            key, own = "port" if isinstance(output, Serving) else "topic", output.at_site(settings.site.name)
            place = (own.host, own.port) if isinstance(own, Serving) else (own.place, own.topic)
            if places.setdefault(place, name) != name:
                yield ("outputs", name, key), f'the output "{places[place]}" has the same {key}'
    yield from _loose_signals(settings)


def _loose_signals(settings: Settings) -> Iterator[Problem]:
    taken: dict[tuple[str, int], str] = {}
    for name, signal in settings.signals.items():
        if signal.output is None:
            continue
        kind = "mqtt" if signal.topic else "modbus"
        fitting = [key for key, output in settings.outputs.items() if output.kind == kind]
        if signal.output not in fitting:
            cause = f'there is no {kind} output "{signal.output}"{suggestion(signal.output, fitting)}'
            yield ("signals", name, "output"), cause
        elif kind == "modbus":
            others = {taken.setdefault((signal.output, address), name) for address in signal.addresses} - {name}
            if any(address not in SIGNALS for address in signal.addresses):
                yield ("signals", name, "address"), f"a PLC writes signals from {SIGNALS[0]} to {SIGNALS[-1]}"
            elif others:
                yield ("signals", name, "address"), f'the signal "{min(others)}" is there already'


def unready_outputs(folder: Path, settings: Settings) -> Iterator[Problem]:
    """What this machine lacks for them: a library, a file, or a sound address in an environment variable."""
    for name, output in settings.outputs.items():
        try:
            if output.enabled:
                _need_library(output.kind)
                output.check(folder)
        except (RoundsmanError, ValueError) as error:
            yield ("outputs", name), str(error)
    for name, signal in settings.signals.items():
        try:
            if signal.url or signal.topic:
                _need_library("mqtt" if signal.topic else "modbus")
            if signal.place and signal.place.scheme == "mqtts":
                signal.tls_context(folder)
        except RoundsmanError as error:
            yield ("signals", name), str(error)


def _need_library(kind: str) -> None:
    if kind in LIBRARIES and find_spec(LIBRARIES[kind]) is None:
        raise RoundsmanError(f'{kind} needs the plant extra: pip install ".[plant]"')
