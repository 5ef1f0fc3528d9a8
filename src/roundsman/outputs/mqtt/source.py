"""Taking signals from a broker's topics."""

import json
from contextlib import suppress
from typing import Any

from roundsman.limits import MAX_REQUEST_BYTES
from roundsman.outputs.mqtt.broker import client_id, connected, subscribe
from roundsman.outputs.sources import Source, UnusableError

KEEPALIVE_S = 30
WORDS = dict.fromkeys(("on", "true", "yes"), 1.0) | dict.fromkeys(("off", "false", "no"), 0.0)


class Subscriber(Source):
    async def run(self) -> None:
        identifier = client_id(self.host.folder, self.name)
        async with connected(
            self.place, self.connection, self.host.folder, identifier=identifier, keepalive=KEEPALIVE_S
        ) as client:
            await subscribe(client, {str(signal.topic) for signal in self.signals.values()})
            self.review()
            async for message in client.messages:
                # A broker marks as retained only what it had before the subscription, which may be of any age.
                for name, signal in () if message.retain else self.signals.items():
                    if signal.topic == message.topic.value:
                        try:
                            self.take(name, number_in(message.payload, signal.field))
                        except UnusableError as error:
                            self.refuse(name, error)


def number_in(payload: bytes, field: str | None) -> float:
    """A plain number, a word for on or off, or either at a place in JSON."""
    if len(payload) > MAX_REQUEST_BYTES:
        raise UnusableError(f"its message is over the limit of {MAX_REQUEST_BYTES // 1024} kB")
    found: Any = payload.decode("utf-8-sig", errors="replace").strip("\0 \t\r\n")
    if field is not None:
        try:
            found = json.loads(found)
            for key in [field] if isinstance(found, dict) and field in found else field.split("."):
                found = found[int(key) if isinstance(found, list) else key]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise UnusableError(f'its message is not JSON with a field "{field}"') from None
    word = str(found).strip('" ').lower()
    with suppress(ValueError):
        return WORDS[word] if word in WORDS else float(word)
    hint = "; for JSON, name the `field`" if word.startswith("{") else ""
    raise UnusableError(f"its message is neither a number nor on or off{hint}")
