"""One point's exchange with a PLC: Ready, Trigger, Busy, the result, Valid, Ack."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from roundsman.errors import RoundsmanError
from roundsman.outputs.modbus.layout import ASKED, ASKING, Error
from roundsman.outputs.modbus.numbers import from_registers, text_of
from roundsman.outputs.readings import believed, is_empty
from roundsman.outputs.service import Host
from roundsman.outputs.settings import ModbusSettings
from roundsman.records import Record
from roundsman.result import Verdict

log = logging.getLogger(__name__)

Values = dict[str, float | None]
_ASKING = {register.name: register.offsets for register in ASKING}


class Handshake:
    """It lives on the server's loop, so a read sees the whole of a result or none of it."""

    def __init__(
        self, point: str, who: str, settings: ModbusSettings, host: Host, part_type_of: Callable[[int], str | None]
    ) -> None:
        self._point, self._who, self._settings, self._host, self._part_type_of = (
            point,
            who,
            settings,
            host,
            part_type_of,
        )
        self.asked = dict.fromkeys(ASKED, 0)  # what the PLC has written, by offset
        self._answer: Values | None = None
        self._busy = self._overrun = False
        self._count = 0
        self._setting_workpiece = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    def values(self, *, switched_on: bool) -> Values:
        at_rest = not (self._busy or self._answer or self._word("trigger") or self._word("ack"))
        flags: Values = {
            "ready": switched_on and at_rest and not self._setting_workpiece.locked(),
            "busy": self._busy,
            "valid": self._answer is not None,
        }
        return flags | {"count": self._count} | (self._answer or {})

    def write(self, words: Mapping[int, int]) -> None:
        """All of one request takes effect together, so a trigger may come with its part type and serial."""
        low = [name for name in ("ack", "set_workpiece", "trigger") if not self._word(name)]
        self.asked |= words
        risen = {name for name in low if self._word(name)}
        if "ack" in risen:
            self._answer = None
        if "set_workpiece" in risen:
            self._begin(self._set_workpiece(dict(self.asked)))
        if "trigger" in risen:
            self._trigger()

    def _trigger(self) -> None:
        if self._busy:  # the PLC would take the result that is coming for that of this later part
            self._overrun = True
            return
        self._answer, self._overrun, self._count = None, False, self._count + 1
        number = self._word("part_type")
        try:
            coming = self._host.start_trigger(self._point, *self._workpiece(self.asked))
        except (RoundsmanError, ValueError) as error:
            self._answer = self._refused(error) | {"part_type_used": number}
        else:
            self._busy = True
            self._begin(self._wait(coming, number))

    async def _wait(self, coming: Future[list[Record]], number: int) -> None:
        answer: Values = {"error": Error.REFUSED}
        try:
            async with asyncio.timeout(self._settings.trigger_timeout):
                answer = self._of_record((await asyncio.wrap_future(coming))[0])
        except TimeoutError:
            answer = {"error": Error.TIMEOUT}
        except RoundsmanError as error:
            answer = self._refused(error)
        finally:
            self._answer = ({"error": Error.OVERRUN} if self._overrun else answer) | {"part_type_used": number}
            self._busy = False

    def _of_record(self, record: Record) -> Values:
        result = believed(record)
        if is_empty(record):
            return {"part_id": record.id, "empty": 1}
        if result.verdict is not Verdict.UNKNOWN:
            return {"part_id": record.id, result.verdict.value: 1, "part_value": result.value}
        status = self._host.status(self._point)
        taught = {name.casefold() for name in status.part_types} if status else set()
        untaught = taught and (record.part_type or "").casefold() not in taught
        return {"part_id": record.id, "error": Error.PART_TYPE if untaught else Error.NOT_JUDGED}

    async def _set_workpiece(self, asked: Mapping[int, int]) -> None:
        async with self._setting_workpiece:
            try:
                await asyncio.to_thread(self._host.set_workpiece, self._point, *self._workpiece(asked), self._who)
            except (RoundsmanError, ValueError) as error:  # the last workpiece's model and serial must not carry on
                self._refused(error)
                with suppress(RoundsmanError):
                    await asyncio.to_thread(self._host.set_workpiece, self._point, None, None, self._who)

    def _workpiece(self, asked: Mapping[int, int]) -> tuple[str | None, str | None]:
        names = "part_type", "serial_number", "serial"
        [number], serial_number, serial = ([asked[each] for each in _ASKING[name]] for name in names)
        counted = int(from_registers(serial_number, "uint32", self._settings.word_order))
        # No part type can be called "#7", so a number that is not known finds no model.
        part_type = (self._part_type_of(number) or f"#{number}") if number else None
        return part_type, text_of(serial) or (str(counted) if counted else None)

    def _refused(self, error: Exception) -> Values:
        cause = error if isinstance(error, RoundsmanError) else "the serial is not text"
        log.warning("%s: %s: refused: %s", self._who, self._point, cause)
        return {"error": Error.REFUSED}

    def _word(self, name: str) -> int:
        return self.asked[_ASKING[name][0]]

    def _begin(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
