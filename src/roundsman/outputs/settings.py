"""The `[outputs]` sections of `site.toml`."""

from __future__ import annotations

import base64
import binascii
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, model_validator

from roundsman.errors import RoundsmanError
from roundsman.outputs import KINDS
from roundsman.outputs.connections import (
    Address,
    Wait,
    address_of,
    check_one_way,
    revealed,
    with_login_apart,
)
from roundsman.outputs.outlets import Many, Port, Reporting, SecretlyAddressed, Sending, Serving, TopicRoot, WordOrder
from roundsman.records import AlarmEvent, Cause
from roundsman.settings import AnyCase, Duration, Login

BROKERS = ("mqtt", "mqtts")
KEY_PREFIX = "whsec_"


class WebhookSettings(Reporting, SecretlyAddressed):
    kind: Literal["webhook"]
    signing_secret: SecretStr | None = Field(None, alias="secret")
    secret_env: str | None = None
    """The environment variable that holds the secret to sign with. With no secret, the site makes one."""
    token: SecretStr | None = None
    token_env: str | None = None
    """The environment variable that holds a bearer token for the receiver."""
    timeout: Wait = 15.0
    """The longest wait for an answer."""

    @model_validator(mode="after")
    def _has_each_secret_once(self) -> Self:
        check_one_way(self, "token")
        if self.signing_secret is not None and self.secret_env:
            raise ValueError("give secret or secret_env, not both")
        if self.username and (self.token or self.token_env):
            raise ValueError("give a username or a token, not both")
        return self

    @property
    def place(self) -> Address:
        return address_of(self.address(), ("http", "https"))

    @property
    def target(self) -> str:
        return str(self.place)

    def check(self, folder: Path) -> None:
        self.check_encrypted(self.place)
        if self.place.scheme == "https":
            self.tls_context(folder)
        if (secret := revealed(self.signing_secret, self.secret_env)) is not None:
            signing_key(secret)
        if not re.fullmatch(r"[!-~]*", revealed(self.token, self.token_env) or ""):
            raise ValueError("a token has only ASCII letters, digits and signs")


def signing_key(secret: str) -> bytes:
    """As Standard Webhooks has it, a secret that begins with whsec_ goes on in base64. Any other is the key itself."""
    if secret.startswith(("whsk_", "whpk_")):
        raise RoundsmanError(
            f"a key pair is not taken; give a shared secret, such as one that begins with {KEY_PREFIX}"
        )
    coded = secret.removeprefix(KEY_PREFIX).rstrip("=")
    try:
        padded = coded + "=" * (-len(coded) % 4)
        key = base64.b64decode(padded, validate=True) if secret.startswith(KEY_PREFIX) else secret.encode()
    except (binascii.Error, ValueError):
        raise RoundsmanError(f"what follows {KEY_PREFIX} in the secret must be base64") from None
    if not key:
        raise RoundsmanError("the secret is empty")
    return key


class NotifySettings(Sending, SecretlyAddressed):
    kind: Literal["notify"]
    unacknowledged_for: Annotated[Duration, Field(gt=0)] | None = None
    """Escalation: tell only of alarms that nobody has acknowledged in this time."""
    picture: bool = True
    cleared: bool = True
    """Tell when an alarm has cleared, too."""
    flood: int = Field(5, ge=1, le=1000)
    """More messages than this in ten minutes are gathered into digests."""
    digest_every: Wait = 300.0
    timeout: Wait = 30.0

    @property
    def target(self) -> str:
        from roundsman.outputs.notify.services import open_service

        return str(open_service(self.address()).service_name)

    def check(self, folder: Path) -> None:
        _ = self.target

    def queues(self, event: AlarmEvent, name: str) -> bool:
        if event.alarm.cause is Cause.OUTPUT and name in event.alarm.subjects:
            return False  # it could be told only when it was over
        if event.action == "joined":  # by a point that may be the first of this output's
            return not event.alarm.quiet
        if self.unacknowledged_for:
            return event.calls or event.who is not None  # a person's step calls an escalation off
        return event.calls or (self.cleared and event.action == "cleared" and not event.alarm.quiet)


class MqttSettings(Reporting):
    kind: Literal["mqtt"]
    url: str
    """mqtt://HOST:1883, or mqtts://HOST:8883 for TLS."""
    topic: TopicRoot | None = None
    """What every topic begins with; roundsman/ and the site's name if left out."""
    client_id: str | None = Field(None, pattern=r"^[ -~]{1,128}$")
    keepalive: Annotated[Duration, Field(ge=5, le=3600)] = 30.0
    """The broker gives the last will after one and a half times this long without a word."""
    results: bool = True
    """Send every result as an event, besides keeping each point's state."""
    state_every: Annotated[Duration, Field(le=30)] = 0.0
    """The least time between new values in a point's state. A change of verdict, quality or alarm never waits."""
    home_assistant: bool = False
    discovery_topic: TopicRoot = "homeassistant"
    triggers: bool = False
    """Let whoever can publish on the broker trigger points and set their workpieces."""
    acknowledgements: bool = False
    """Let them acknowledge alarms."""

    _login = model_validator(mode="before")(with_login_apart)

    @model_validator(mode="after")
    def _is_a_broker(self) -> Self:
        self.check_encrypted(self.place)
        return self

    @property
    def place(self) -> Address:
        return address_of(self.url, BROKERS)

    @property
    def target(self) -> str:
        return str(self.place)

    def at_site(self, site_name: str) -> Self:
        word = re.sub(r"\W+", "-", site_name.casefold()).strip("-")[:100] or "site"
        return self if self.topic else self.model_copy(update={"topic": f"roundsman/{word}"})

    def check(self, folder: Path) -> None:
        if self.place.scheme == "mqtts":
            self.tls_context(folder)


class ModbusSettings(Serving):
    kind: Literal["modbus"]
    port: Port = 5020
    """Modbus's own port, 502, needs a privilege on Linux."""
    word_order: WordOrder = "high-first"
    """Of the two registers of a 32-bit number."""
    clients: Annotated[tuple[IPvAnyNetwork, ...], Many, Field(min_length=1)] | None = None
    """Only these addresses or networks may connect, besides this machine."""
    triggers: bool = False
    """Let whoever can connect trigger points and set their workpieces."""
    trigger_timeout: Wait = 30.0
    part_types: dict[str, Port] = {}
    """The PLC's own number for each part type. If left out, the site gives each a number."""

    @model_validator(mode="after")
    def _numbers_differ(self) -> Self:
        if len(set(self.part_types.values())) < len(self.part_types):
            raise ValueError("two part types have the same number")
        return self

    @property
    def target(self) -> str:
        return str(Address("modbus", self.host, self.port))


class OpcUaSettings(Serving, Login):
    kind: Literal["opcua"]
    port: Port = 4840
    security: Annotated[Literal["encrypted", "none"], AnyCase] = "encrypted"

    @model_validator(mode="after")
    def _has_a_whole_login(self) -> Self:
        if bool(self.username) != bool(self.password or self.password_env):
            raise ValueError("give both a username and a password, or neither")
        if self.username and self.security == "none":
            raise ValueError('a login needs security = "encrypted"')
        return self

    @property
    def target(self) -> str:
        return str(Address("opc.tcp", self.host, self.port))

    def check(self, folder: Path) -> None:
        if self.username and not self.secret():
            raise ValueError("the password is empty")


def _with_known_kind(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    if (kind := re.sub(r"[\s_-]", "", str(typed.get("kind")).lower())) not in KINDS:
        raise ValueError(f"its `kind` must be one of {', '.join(KINDS)}")
    return typed | {"kind": kind}


OutputSettings = Annotated[
    WebhookSettings | NotifySettings | MqttSettings | ModbusSettings | OpcUaSettings,
    Field(discriminator="kind"),
    BeforeValidator(_with_known_kind),
]
