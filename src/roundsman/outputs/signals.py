"""Numbers that the plant gives the site, such as a line's current or that a wash-down is on."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from roundsman.outputs.connections import Address, Connection, Wait, address_of, with_login_apart
from roundsman.outputs.modbus.numbers import NumberType, width_of
from roundsman.outputs.outlets import Topic, WordOrder
from roundsman.outputs.settings import BROKERS
from roundsman.settings import AnyCase, Duration

MQTT_KEYS = ("topic", "field")
REGISTER_KEYS = ("address", "type", "word_order")
POLLING_KEYS = ("table", "device", "every")


class SignalSettings(Connection):
    """With neither `url` nor `output`, it is set through the API."""

    max_age: Duration = Field(60.0, gt=0)
    """A value older than this is not believed."""
    url: str | None = None
    """A broker, mqtt(s)://HOST:PORT, or a PLC to poll, modbus://HOST:PORT."""
    output: str | None = None
    """An MQTT output whose broker has it, or a Modbus output to which the PLC writes it."""
    scale: float = 1.0
    offset: float = 0.0
    """The value is the number that came, times `scale`, plus this."""

    topic: Topic | None = None
    field: str | None = None
    """Where the message is JSON: the key, with dots between nested ones."""

    address: int | None = Field(None, ge=0, le=65535)
    """Of the register or coil, counted from 0."""
    type: Annotated[NumberType, AnyCase] = "int16"
    word_order: WordOrder | None = None
    """Of a 32-bit number: high-first, or the output's own, if left out."""
    table: Annotated[Literal["holding", "input", "coil", "discrete"], AnyCase] = "holding"
    device: int = Field(1, ge=0, le=255)
    """Modbus's unit identifier."""
    every: Annotated[Wait, Field(ge=0.02)] = 1.0

    _login = model_validator(mode="before")(with_login_apart)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.url is not None and self.output is not None:
            raise ValueError("give `url` or `output`, not both")
        own = set(Connection.model_fields)
        if (place := self.place) is None and self.output is None:
            source, needed, allowed = "a signal with no `url` or `output`", "max_age", set[str]()
        elif place.scheme in BROKERS if place else self.topic is not None:
            source, needed, allowed = "this MQTT signal", "topic", {*MQTT_KEYS, *(own if place else ())}
        else:
            polled = (*POLLING_KEYS, "timeout") if place else ()
            source, needed, allowed = "this Modbus signal", "address", {*REGISTER_KEYS, *polled}
        if getattr(self, needed) is None:
            raise ValueError(f"it needs `{needed}`" if place else "it needs `topic` for MQTT, or `address` for Modbus")
        allowed |= {"max_age", "url", "output", *(("scale", "offset") if allowed else ())}
        if foreign := sorted(self.model_fields_set - allowed):
            raise ValueError(f"`{foreign[0]}` does not apply to {source}")
        if place:
            self.check_encrypted(place)
        if self.is_polled and self.every >= self.max_age:
            raise ValueError("`every` must be shorter than `max_age`")
        return self

    @property
    def place(self) -> Address | None:
        return None if self.url is None else address_of(self.url, (*BROKERS, "modbus"))

    @property
    def is_polled(self) -> bool:
        return self.url is not None and self.address is not None

    @property
    def addresses(self) -> range:
        start = self.address or 0
        return range(start, start + (1 if self.table in ("coil", "discrete") else width_of(self.type)))

    def scaled(self, number: float) -> float:
        return number * self.scale + self.offset
