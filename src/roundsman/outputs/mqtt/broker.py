"""One connection to a broker."""

import hashlib
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiomqtt

from roundsman.errors import RoundsmanError
from roundsman.outputs.connections import Address, Connection
from roundsman.outputs.service import cause_of

IN_FLIGHT = 20  # messages sent before the first is acknowledged; brokers take this many by default
MOST_WAITING = 1000  # messages that have come in
REFUSED_LOGIN = (134, 135)
HUNG_UP = "it hung up, as it does when it stops, forbids a topic, or has another client with the same id"


def client_id(folder: Path, name: str) -> str:
    """The same each time, so that the broker ends a dead connection, and gives its will, before the new one speaks."""
    digest = hashlib.sha256(ascii((socket.gethostname(), str(folder), name)).encode()).hexdigest()
    return f"roundsman{digest[:14]}"  # every broker must take 23 letters and digits


@asynccontextmanager
async def connected(
    place: Address, settings: Connection, folder: Path, **options: Any
) -> AsyncIterator[aiomqtt.Client]:
    """Whatever goes wrong with it leaves as a RoundsmanError."""
    client = aiomqtt.Client(
        place.host,
        place.port,
        username=settings.username,
        password=settings.secret(),
        tls_context=settings.tls_context(folder) if place.scheme == "mqtts" else None,
        timeout=settings.timeout,
        max_queued_incoming_messages=MOST_WAITING,
        max_inflight_messages=3 * IN_FLIGHT,  # events do not wait behind states
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        **options,
    )
    client.pending_calls_threshold = MOST_WAITING
    try:
        async with client:
            yield client
    except aiomqtt.MqttError as error:
        if isinstance(error, aiomqtt.exceptions.MqttConnectError):
            is_login = getattr(error.rc, "value", error.rc) in REFUSED_LOGIN
            cause = "it refuses the name and password" if is_login else f"it refuses the connection: {error.rc}"
        else:
            cause = cause_of(error, otherwise=HUNG_UP)
        raise RoundsmanError(f"{place}: {cause}") from None


async def subscribe(client: aiomqtt.Client, topics: Iterable[str]) -> None:
    for topic in topics:
        if any(getattr(code, "is_failure", False) for code in await client.subscribe(topic, qos=1)):
            raise RoundsmanError(f"the broker refuses a subscription to {topic}")
