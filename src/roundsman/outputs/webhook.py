"""Posting events to a web server, signed as Standard Webhooks lays down."""

import asyncio
import base64
import hmac
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Protocol

import httpx2 as httpx

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.outputs import messages
from roundsman.outputs.connections import revealed
from roundsman.outputs.service import Host, NotNowError, Output, cause_of
from roundsman.outputs.settings import KEY_PREFIX, WebhookSettings, signing_key
from roundsman.records import AlarmEvent, Record

AT_ONCE = 100  # letters read from the outbox
LONGEST_ANSWER_BYTES = 2**16  # an answer is read only so that its connection can be used again


class Post(Protocol):
    async def __call__(self, event_id: str, body: bytes) -> str: ...


def signature(key: bytes, event_id: str, timestamp: str, body: bytes) -> str:
    return "v1," + base64.b64encode(hmac.digest(key, f"{event_id}.{timestamp}.".encode() + body, "sha256")).decode()


def asked_wait_s(headers: httpx.Headers) -> float:
    """Retry-After gives seconds, or a date by the receiver's own clock."""
    asked = headers.get("retry-after", "").strip()
    with suppress(ValueError, TypeError, OverflowError):
        if asked.isdecimal():
            return float(asked)
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time.time()
        return parsedate_to_datetime(asked).timestamp() - now
    return 0.0


class Webhook(Output[WebhookSettings]):
    def __init__(self, name: str, settings: WebhookSettings, host: Host) -> None:
        super().__init__(name, settings, host)
        self._alarm_came, self._key = False, signing_key(self._secret())

    def hear(self, event: Record | AlarmEvent) -> None:
        self._alarm_came |= isinstance(event, AlarmEvent)
        super().hear(event)

    async def run(self) -> None:
        async with self._connection() as post:
            while True:
                self._alarm_came = False
                for letter in await self.letters(AT_ONCE):
                    await post(letter.body["id"], messages.payload_of(letter))
                    self.sent([letter])
                    if self._alarm_came and not letter.is_alarm:
                        break

    async def test(self, who: str) -> str:
        body = messages.of_test(who, self.host.general)
        async with self._connection() as post:
            return f"{self.settings.target} answered {await post(body['id'], messages.encoded(body))}."

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Post]:
        settings, headers = self.settings, {"content-type": "application/json", "user-agent": "Roundsman"}
        if token := revealed(settings.token, settings.token_env):
            headers["authorization"] = f"Bearer {token}"
        async with httpx.AsyncClient(
            auth=(settings.username, settings.secret() or "") if settings.username else None,
            headers=headers,
            verify=settings.place.scheme == "https" and settings.tls_context(self.host.folder),
            timeout=None,  # its own timeouts start anew with each byte
            trust_env=False,
        ) as client:
            yield partial(self._post, client)

    async def _post(self, client: httpx.AsyncClient, event_id: str, body: bytes) -> str:
        timestamp = str(int(time.time()))
        signed = signature(self._key, event_id, timestamp, body)
        headers = {"webhook-id": event_id, "webhook-timestamp": timestamp, "webhook-signature": signed}
        try:
            async with (
                asyncio.timeout(self.settings.timeout),
                client.stream("POST", self.settings.address(), content=body, headers=headers) as answer,
            ):
                async for _ in answer.aiter_raw():
                    if answer.num_bytes_downloaded > LONGEST_ANSWER_BYTES:
                        break
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = "it does not speak HTTP, or hung up" if isinstance(error, httpx.ProtocolError) else cause_of(error)
            raise RoundsmanError(f"{self.settings.target}: {cause}") from None
        status = f"{answer.status_code} {httpx.codes.get_reason_phrase(answer.status_code)}".strip()
        if not answer.is_success:
            hint = "; redirections are not followed, so give the final address" if answer.is_redirect else ""
            raise NotNowError(f"{self.settings.target} answered {status}{hint}", asked_wait_s(answer.headers))
        return status

    def _secret(self) -> str:
        if (given := revealed(self.settings.signing_secret, self.settings.secret_env)) is not None:
            return given
        if not (path := self.own_folder / "secret").exists():
            made = KEY_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
            # On a full disk it serves for this run alone: no receiver can have been given it, and alarms must go out.
            with suppress(RoundsmanError), replacing(path, private=True) as file:
                file.write(f"{made}\n".encode())
            return made
        try:
            return path.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise RoundsmanError(f"{path}: cannot be read: {error.strerror}") from error
