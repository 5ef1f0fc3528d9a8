"""The Modbus TCP server."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import time
from collections.abc import Sequence
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice
from pymodbus.simulator.simcore import SimCore

from roundsman.errors import RoundsmanError
from roundsman.outputs.connections import Address
from roundsman.outputs.modbus import layout
from roundsman.outputs.modbus.numbering import FILE_NAME, Numbering
from roundsman.outputs.modbus.registers import Registers
from roundsman.outputs.modbus.source import Master
from roundsman.outputs.service import Health, Heartbeat, Host, Output, check_port, wait_for
from roundsman.outputs.settings import ModbusSettings

log = logging.getLogger(__name__)

BIT_FUNCTIONS = (1, 2, 5, 15)
REGISTER_FUNCTIONS = (3, 4, 6, 16, 22, 23)
ADDRESSES = 2**16
SILENT_S = 600.0  # a PLC that was switched off never closes its connection
TEST_S = 10.0
NO_ROOM = f"no address is left for {{}}; delete what is no longer used from data/{FILE_NAME}"


class ModbusServer(Output[ModbusSettings]):
    def __init__(self, name: str, settings: ModbusSettings, host: Host) -> None:
        super().__init__(name, settings, host)
        self._registers, self._replanned = Registers(self), asyncio.Event()

    def replanned(self) -> None:
        self._replanned.set()

    async def run(self) -> None:
        check_port(self.settings)
        left = await self._follow_plan()
        server = _Server(self.settings, _Memory(self._registers, self.health))
        if not await server.listen():
            raise RoundsmanError(f"cannot listen on {self.settings.host}, port {self.settings.port}")
        try:
            while True:
                self.health.ill(NO_ROOM.format(left[0])) if left else self.health.well()
                self._registers.heartbeat.beat()
                await wait_for(self._replanned, Heartbeat.EVERY_S)
                if self._replanned.is_set():
                    left = await self._follow_plan()
        finally:
            await server.shutdown()

    async def test(self, who: str) -> str:
        await self.started(TEST_S)
        async with Master(Address("modbus", self.settings.own_host, self.settings.port), TEST_S) as master:
            words = await master.read("holding", range(len(layout.SITE)), device=1)
        state = f"its heartbeat is at {words[0]}" if words[1] else "its heartbeat has stopped"
        return f"{self.settings.target} was read from this machine; {state}."

    async def _follow_plan(self) -> list[str]:
        """Returns what has no address."""
        self._replanned.clear()
        statuses = self.statuses()
        numbering = await asyncio.to_thread(Numbering.extended, self.host.data, statuses)
        self._registers.signals = self.host.signals_written_to(self.name)
        return self._registers.follow(numbering, statuses)


class _Memory(SimCore):
    """Every unit identifier gets the same answers. A coil is its register, and is on unless that is 0."""

    def __init__(self, registers: Registers, health: Health) -> None:
        super().__init__(_any_device())
        self._registers, self._health = registers, health

    async def async_getValues(
        self, device_id: int, func_code: int, address: int, count: int = 1
    ) -> list[int] | list[bool] | ExcCodes:
        if address + count > ADDRESSES:
            return ExcCodes.ILLEGAL_ADDRESS
        words = self._registers.read(range(address, address + count))
        self._health.last_sent = time.time()
        return list(map(bool, words)) if func_code in BIT_FUNCTIONS else words

    async def async_setValues(
        self, device_id: int, func_code: int, address: int, values: Sequence[int] | Sequence[bool]
    ) -> ExcCodes | None:
        return None if self._registers.write(address, list(map(int, values))) else ExcCodes.ILLEGAL_ADDRESS


class _Server(ModbusTcpServer):
    def __init__(self, settings: ModbusSettings, memory: _Memory) -> None:
        super().__init__(_any_device(), address=(settings.host, settings.port), max_silence=SILENT_S)
        self.context, self._clients, self._turned_away = memory, settings.clients, ""

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)

    def admits(self, peer: str, own: str) -> bool:
        if self._clients is None or peer == own or any(ipaddress.ip_address(peer) in each for each in self._clients):
            return True
        if peer != self._turned_away:
            log.warning("Modbus: %s is not among the `clients`, and was turned away", peer)
        self._turned_away = peer
        return False


class _Connection(ServerRequestHandler):
    server: _Server

    def callback_connected(self) -> None:
        super().callback_connected()
        assert self.transport is not None
        if not self.server.admits(*(self.transport.get_extra_info(end)[0] for end in ("peername", "sockname"))):
            self.close()

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        """To other functions, such as those for files and queues, the library would answer with made-up data."""
        known = pdu.function_code in BIT_FUNCTIONS + REGISTER_FUNCTIONS or isinstance(pdu, PDUexception)
        await super().handle_request(pdu if known else pdu.respondExp(ExcCodes.ILLEGAL_FUNCTION), addr)


def _any_device() -> SimDevice:
    return SimDevice(0, SimData(0, datatype=DataType.REGISTERS))
