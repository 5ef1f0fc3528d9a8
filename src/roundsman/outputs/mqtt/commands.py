"""What others may ask of the site through the broker, where its settings allow."""

from __future__ import annotations

import asyncio
from typing import Annotated, Any, TypeVar

import aiomqtt
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from roundsman.errors import BusyError, NotFoundError, RoundsmanError
from roundsman.limits import MAX_NAME_LENGTH, MAX_REQUEST_BYTES
from roundsman.outputs import messages
from roundsman.outputs.mqtt.broker import subscribe
from roundsman.outputs.service import Output
from roundsman.outputs.settings import MqttSettings

ANSWER_S = 90.0  # a camera may have to turn and focus first
AT_ONCE = 100

Word = Annotated[str | None, Field(max_length=MAX_NAME_LENGTH)]


class Request(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    request: Word = None  # comes back with the answer


class Workpiece(Request, extra="forbid"):
    part_type: str | None = None
    serial: str | None = None


class Acknowledgement(Request, extra="forbid"):
    who: Word = None
    note: str | None = None


Asked = TypeVar("Asked", bound=Request)


class Commands:
    def __init__(self, output: Output[MqttSettings], client: aiomqtt.Client) -> None:
        self._output, self._client, self._root = output, client, str(output.settings.topic)

    async def listen(self) -> None:
        settings = self._output.settings
        topics = ["points/+/trigger", "points/+/workpiece"] * settings.triggers
        topics += ["alarms/+/acknowledge"] * settings.acknowledgements
        await subscribe(self._client, (f"{self._root}/{topic}" for topic in topics))

    async def serve(self) -> None:
        """Until the connection is lost."""
        running: set[asyncio.Task[None]] = set()
        try:
            async for message in self._client.messages:
                if message.retain:  # it would be obeyed again at every connection
                    continue
                if message.topic.value.endswith("/workpiece"):  # it must be in force for the trigger that follows
                    await self._answer(message)
                else:
                    running.add(task := asyncio.create_task(self._answer(message)))
                    task.add_done_callback(running.discard)
                if len(running) >= AT_ONCE:
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in running:
                task.cancel()

    async def _answer(self, message: aiomqtt.Message) -> None:
        sort, subject, verb = message.topic.value.rsplit("/", 3)[-3:]
        answer: dict[str, Any] = {"command": verb, "request": None}
        try:
            answer["request"] = _parsed(Request, message.payload).request
            obey = {"trigger": self._trigger, "workpiece": self._set_workpiece, "acknowledge": self._acknowledge}[verb]
            answer |= {"ok": True, "error": None} | await obey(subject, message.payload)
        except RoundsmanError as error:
            answer |= {"ok": False, "error": str(error)}
        await self._client.publish(f"{self._root}/{sort}/{subject}/answer", messages.encoded(answer), qos=1)

    async def _trigger(self, point: str, payload: bytes) -> dict[str, Any]:
        workpiece = self._workpiece(point, payload)
        coming = self._output.host.start_trigger(point, workpiece.part_type, workpiece.serial)
        try:
            async with asyncio.timeout(ANSWER_S):
                return {"result": messages.shown((await asyncio.wrap_future(coming))[0])}
        except TimeoutError:
            raise BusyError("no result came in time") from None

    async def _set_workpiece(self, point: str, payload: bytes) -> dict[str, Any]:
        workpiece = self._workpiece(point, payload)
        await asyncio.to_thread(
            self._output.host.set_workpiece, point, workpiece.part_type, workpiece.serial, self._output.name
        )
        return {}

    async def _acknowledge(self, number: str, payload: bytes) -> dict[str, Any]:
        output, asked = self._output, _parsed(Acknowledgement, payload)
        alarm = next(
            (each for each in output.host.open_alarms() if str(each.id) == number and output.hears(each)), None
        )
        if alarm is None:
            raise NotFoundError("no such alarm is open")
        if asked.who and not asked.who.isprintable():
            raise RoundsmanError("who: it must be printable")
        who = f"{asked.who} through {output.name}" if asked.who else output.name  # the broker vouches for no name
        return {"alarm": (await asyncio.to_thread(output.host.acknowledge, alarm.id, who, asked.note)).to_dict()}

    def _workpiece(self, point: str, payload: bytes) -> Workpiece:
        if self._output.status(point) is None:
            raise NotFoundError("there is no such point")
        return _parsed(Workpiece, payload)


def _parsed(form: type[Asked], payload: bytes) -> Asked:
    if len(payload) > MAX_REQUEST_BYTES:
        raise RoundsmanError(f"the message is over the limit of {MAX_REQUEST_BYTES // 1024} kB")
    try:
        return form.model_validate_json(payload.strip() or b"{}")
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = f"{first['loc'][0]}: {first['msg']}" if first["loc"] else "the message must be empty, or a JSON object"
        raise RoundsmanError(cause) from None
