"""The OPC UA server."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from asyncua import Client, Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.crypto.uacrypto import der_from_x509
from asyncua.server.event_generator import EventGenerator

from roundsman.errors import RoundsmanError
from roundsman.outputs import messages
from roundsman.outputs.connections import Address
from roundsman.outputs.opcua.nodes import COUNT, FLAG, INDEX, NAMESPACE, TEXT, Nodes, node_id
from roundsman.outputs.opcua.trust import Doorkeeper, Identity, Sessions
from roundsman.outputs.readings import Reading
from roundsman.outputs.service import Heartbeat, Host, Output, Touched, cause_of, check_port, together
from roundsman.outputs.settings import OpcUaSettings
from roundsman.records import AlarmEvent, Record

ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
SEVERITIES = {"low": 250, "medium": 500, "high": 750, "critical": 1000}
EVENT_FIELDS = {"AlarmId": COUNT, "Active": FLAG, "Acknowledged": FLAG} | dict.fromkeys(
    ("StableId", "Action", "State", "Cause", "Priority", "Location", "Who"), TEXT
)
MOST_WAITING_EVENTS = 10_000
TEST_S = 30.0  # the standard's own nodes take seconds to load on a small machine


class OpcUaServer(Output[OpcUaSettings]):
    def __init__(self, name: str, settings: OpcUaSettings, host: Host) -> None:
        super().__init__(name, settings, host)
        self._touched, self._events = Touched(self), deque[AlarmEvent](maxlen=MOST_WAITING_EVENTS)
        self._identity: Identity | None = None

    def hear(self, event: Record | AlarmEvent) -> None:
        self._touched.hear(event)
        if isinstance(event, AlarmEvent):
            self._events.append(event)
            self.news.set()

    async def run(self) -> None:
        check_port(self.settings)
        server = await self._server()
        await (nodes := Nodes(server)).build()
        sort = await server.create_custom_event_type(
            node_id("AlarmEventType"), ua.QualifiedName("AlarmEventType", INDEX), properties=None
        )
        for name, kind in EVENT_FIELDS.items():
            await sort.add_property(
                node_id("AlarmEventType", name), f"{INDEX}:{name}", ua.get_default_value(kind), kind
            )
        generator = await server.get_event_generator(sort)
        for status in self.statuses():
            await nodes.show(Reading.of(status), self.standing(status))
        try:
            await server.start()
        except OSError as error:
            raise RoundsmanError(f"cannot listen on {self.settings.target}: {cause_of(error)}") from error
        try:
            self.health.well()
            await together(self._keep(nodes), self._announce(generator), self._beat(nodes))
        finally:
            await server.stop()

    async def test(self, who: str) -> str:
        await self.started(TEST_S)
        settings, identity = self.settings, self._identity
        client = Client(str(Address("opc.tcp", settings.own_host, settings.port)), timeout=TEST_S)
        try:
            if identity:
                client.application_uri, own = identity.uri, der_from_x509(identity.certificate)
                await client.set_security(SecurityPolicyBasic256Sha256, own, identity.key_file, server_certificate=own)
            if settings.username:
                client.set_user(settings.username)
                client.set_password(settings.secret() or "")
            async with client:
                count = len(await client.get_node(node_id("Points")).get_children())
        except (OSError, ua.UaError) as error:
            raise RoundsmanError(f"{settings.target}: {cause_of(error)}") from error
        how = "signed and encrypted" if identity else "without encryption"
        return f"{settings.target} was read from this machine, {how}; it shows {count} point{'s' * (count != 1)}."

    async def _server(self) -> Server:
        settings = self.settings
        if settings.security == "encrypted":
            self._identity = await asyncio.to_thread(Identity, self.own_folder, settings, self.host.general.name)
        identity = self._identity
        server = Server(Sessions(Doorkeeper(self.own_folder, settings, identity)))
        server.set_server_name("Roundsman")
        server.application_type, server.product_uri = ua.ApplicationType.Server, NAMESPACE
        await server.init()
        await server.set_application_uri(identity.uri if identity else f"{NAMESPACE}:server")
        await server.set_build_info(NAMESPACE, "Roundsman", "Roundsman", version("roundsman"), "0", datetime.now(UTC))
        server.set_endpoint(settings.target)
        server.set_security_policy(ENCRYPTED if identity else [ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.UserNameIdentityToken if settings.username else ua.AnonymousIdentityToken])
        if identity:
            server.iserver.certificate, server.iserver.private_key = identity.certificate, identity.key
        server.subscribe_server_callback(CallbackType.PostRead, self._was_read)
        return server

    def _was_read(self, event: Any, _: Any) -> None:
        if event.is_external:
            self.health.last_sent = time.time()

    async def _keep(self, nodes: Nodes) -> None:
        while True:
            statuses, whole = await self._touched.next()
            for status in statuses:
                await nodes.show(Reading.of(status), self.standing(status))
            if whole:
                await nodes.keep_only(status.name for status in statuses)

    async def _beat(self, nodes: Nodes) -> None:
        heartbeat = Heartbeat(self.host)
        while True:
            heartbeat.beat()
            await nodes.beat(heartbeat)
            await asyncio.sleep(Heartbeat.EVERY_S)

    async def _announce(self, generator: EventGenerator) -> None:
        while True:
            await self.news.wait()
            self.news.clear()
            while self._events:
                event = self._events.popleft()
                alarm = event.alarm
                fields = {
                    "SourceName": alarm.subjects[0],
                    "SourceNode": node_id("Points", alarm.point) if alarm.point else node_id("Roundsman"),
                    "Severity": SEVERITIES[alarm.priority],
                    "AlarmId": alarm.id,
                    "Active": alarm.active,
                    "Acknowledged": alarm.acknowledged_at is not None,
                    "StableId": messages.of_alarm(event, self.host.general)["id"],
                    "Action": event.action.value,
                    "State": alarm.state.value,
                    "Cause": alarm.cause.value,
                    "Priority": alarm.priority,
                    "Location": alarm.location,
                    "Who": event.who or "",
                }
                for name, value in fields.items():
                    setattr(generator.event, name, value)
                await generator.trigger(datetime.fromtimestamp(event.time, UTC), alarm.message)
