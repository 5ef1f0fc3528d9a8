"""Polling a PLC for signals."""

from __future__ import annotations

import asyncio
import time
from typing import Self

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import PDUexception

from roundsman.errors import RoundsmanError
from roundsman.outputs.connections import Address
from roundsman.outputs.modbus.numbers import from_registers
from roundsman.outputs.sources import Source, UnusableError

_REFUSALS = {code.value: code.name.lower().replace("_", " ") for code in ExcCodes}


class Master:
    def __init__(self, place: Address, timeout_s: float) -> None:
        self._place = place
        self._client = AsyncModbusTcpClient(
            place.host, port=place.port, timeout=timeout_s, retries=0, reconnect_delay=0
        )

    async def __aenter__(self) -> Self:
        if not await self._client.connect():
            self._client.close()
            raise RoundsmanError(f"{self._place}: cannot be reached")
        return self

    async def __aexit__(self, *_: object) -> None:
        self._client.close()

    async def read(self, table: str, addresses: range, device: int) -> list[int]:
        client = self._client
        read = {
            "holding": client.read_holding_registers,
            "input": client.read_input_registers,
            "coil": client.read_coils,
            "discrete": client.read_discrete_inputs,
        }[table]
        try:
            answer = await read(addresses.start, count=len(addresses), device_id=device)
        except ModbusException as error:
            if client.connected:  # one device behind a gateway may be silent while the others answer
                raise SilentError(f"device {device} does not answer") from error
            raise RoundsmanError(f"{self._place}: the connection was lost") from error
        if isinstance(answer, PDUexception):
            cause = _REFUSALS.get(answer.exception_code, f"exception {answer.exception_code}")
            raise UnusableError(f"the PLC refuses address {addresses.start}: {cause}")
        words = list(map(int, answer.bits if table in ("coil", "discrete") else answer.registers))[: len(addresses)]
        if len(words) < len(addresses):
            raise UnusableError("the PLC's answer is too short")
        return words


class SilentError(UnusableError):
    """A request got no answer on a connection that seems sound."""


class Poller(Source):
    async def run(self) -> None:
        due, silent = dict.fromkeys(self.signals, 0.0), set[str]()
        async with Master(self.place, self.connection.timeout) as master:
            while len(silent) < len(due):
                name = min(due, key=due.__getitem__)
                await asyncio.sleep(due[name] - time.monotonic())
                signal = self.signals[name]
                silent.discard(name)
                try:
                    words = await master.read(signal.table, signal.addresses, signal.device)
                    is_bit = signal.table in ("coil", "discrete")
                    self.take(name, words[0] if is_bit else from_registers(words, signal.type, signal.word_order))
                except UnusableError as error:
                    silent |= {name} if isinstance(error, SilentError) else set()
                    self.refuse(name, error)
                if (task := asyncio.current_task()) and task.cancelling():  # pymodbus turns that into its own error
                    return
                due[name] = time.monotonic() + signal.every
        raise RoundsmanError(f"{self.place}: no answer came in time")
