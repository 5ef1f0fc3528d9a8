"""Reporting to an MQTT broker."""

from __future__ import annotations

import asyncio
from contextlib import suppress

import aiomqtt

from roundsman.errors import RoundsmanError
from roundsman.outputs import messages
from roundsman.outputs.mqtt.broker import IN_FLIGHT, client_id, connected
from roundsman.outputs.mqtt.commands import Commands
from roundsman.outputs.mqtt.states import States
from roundsman.outputs.service import Host, Letter, Output, Touched, together
from roundsman.outputs.settings import MqttSettings
from roundsman.records import AlarmEvent, Record

GOODBYE_S = 1.0


class Publisher(Output[MqttSettings]):
    def __init__(self, name: str, settings: MqttSettings, host: Host) -> None:
        super().__init__(name, settings, host)
        self._touched = Touched(self)

    def hear(self, event: Record | AlarmEvent) -> None:
        if self.settings.results or isinstance(event, AlarmEvent):
            super().hear(event)
        self._touched.hear(event)

    async def run(self) -> None:
        settings, folder = self.settings, self.host.folder
        async with connected(
            settings.place,
            settings,
            folder,
            identifier=settings.client_id or client_id(folder, self.name),
            keepalive=round(settings.keepalive),
            will=aiomqtt.Will(f"{settings.topic}/status", "offline", qos=1, retain=True),
        ) as client:
            states, commands = States(self, client), Commands(self, client)
            try:
                await commands.listen()
                await together(self._deliver(client), states.keep(self._touched), commands.serve())
            finally:
                client.timeout = GOODBYE_S
                with suppress(aiomqtt.MqttError):
                    await states.leave()

    async def test(self, who: str) -> str:
        """Under MQTT 3.1.1 a broker may acknowledge what its access list forbids, so the message is read back."""
        settings, topic = self.settings, f"{self.settings.topic}/test"
        payload = messages.encoded(messages.of_test(who, self.host.general))
        identifier = f"{settings.client_id}-test" if settings.client_id else client_id(self.host.folder, topic)
        async with connected(settings.place, settings, self.host.folder, identifier=identifier) as client:
            await client.subscribe(topic, qos=1)
            await client.publish(topic, payload, qos=1)
            with suppress(TimeoutError):
                async with asyncio.timeout(settings.timeout):
                    async for message in client.messages:
                        if message.payload == payload:
                            return f"{settings.target} took a message on {topic}, and passed it on."
        raise RoundsmanError(
            f"{settings.target} took a message on {topic}, but it did not come back; "
            "check that the broker lets this user write and read there"
        )

    async def _deliver(self, client: aiomqtt.Client) -> None:
        while True:
            letters = await self.letters(IN_FLIGHT)
            await together(*(client.publish(self._topic(each), messages.payload_of(each), qos=1) for each in letters))
            self.sent(letters)

    def _topic(self, letter: Letter) -> str:
        return f"{self.settings.topic}/" + ("alarms" if letter.is_alarm else f"points/{letter.body['subject']}/result")
