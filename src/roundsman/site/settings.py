"""The sections of `site.toml`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Sequence
from datetime import time
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

import tzlocal
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, field_validator, model_validator

from roundsman.cameras.settings import CameraSettings
from roundsman.outputs.settings import OutputSettings
from roundsman.outputs.signals import SignalSettings
from roundsman.settings import PRIORITIES, SECONDS, AnyCase, Duration, Priority, Section
from roundsman.site.linesettings import LINE_THERMAL_KEYS, LineKeys

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
LABEL = r"[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,61}[a-zA-Z0-9])?"  # of a machine, as Ray allows it
THERMAL_KEYS = (
    *("grade", "limit_c", "grade_limits", "ambient_c", "expect"),
    *("emissivity", "reflected_c", "distance_m", "humidity_percent", "scale", "offset"),
)


Place = Sequence[str | int]  # the keys that lead to something in the file
Problem = tuple[Place, str]


def suggestion(typed: str, known: Collection[str]) -> str:
    """The end of a message about a name that is not among `known`."""
    if close := difflib.get_close_matches(typed.lower(), known, 1):
        return f'; did you mean "{close[0]}"?'
    return f"; choose among {', '.join(known)}" if 0 < len(known) <= 12 else ""


def checked_name(name: str) -> str:
    """Names go into addresses, topics and file names."""
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", name):
        raise ValueError("a name is up to 64 letters and digits, with - _ . or spaces between them")
    return name


def _checked_label(word: str) -> str:
    if not re.fullmatch(LABEL, word):
        raise ValueError("a label's key and value are each up to 63 letters and digits, with - _ or . between them")
    return word


def _day(typed: Any) -> str:
    if len(days := [day for day in DAYS if day.startswith(str(typed).strip().lower())]) != 1:
        raise ValueError(f'"{typed}" is not a day of the week{suggestion(str(typed), DAYS)}')
    return days[0]


def _clock(typed: Any) -> Any:
    if isinstance(typed, time):
        return typed
    if not (found := re.fullmatch(r"([01]?\d|2[0-4])[:.]([0-5]\d)(?::([0-5]\d))?", str(typed).strip())):
        raise ValueError(f'"{typed}" is not a time of day; write it like "06:00" or "18:30"')
    return time(int(found[1]) % 24, int(found[2]), int(found[3] or 0))


Name = Annotated[str, AfterValidator(checked_name)]
Label = Annotated[str, AfterValidator(_checked_label)]
Words = Annotated[str, Field(max_length=200), AfterValidator(lambda typed: typed.replace("\0", ""))]
Clock = Annotated[time, BeforeValidator(_clock)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class General(Section):
    name: Words = "Roundsman"
    timezone: str = Field(default_factory=lambda: tzlocal.get_localzone_name() or "UTC")
    """Such as "Europe/Berlin"; this machine's if left out."""
    language: Annotated[Literal["en", "zh"], AnyCase] = "en"
    url: str | None = Field(None, pattern=r"^https?://\S+$")
    """Where people reach the console, for the links in notifications."""
    shifts: tuple[Clock, ...] = (time(6), time(14), time(22))
    """When each shift begins."""
    plan: str | None = None
    """A picture of the plant, on which points can be pinned."""

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, typed: str) -> str:
        zones = {zone.lower(): zone for zone in available_timezones()}
        if typed.lower() not in zones:
            near = [zone for key, zone in zones.items() if typed.lower().replace(" ", "_") in key]
            raise ValueError(f'"{typed}" is not a time zone{suggestion(typed, sorted(near)[:5] or zones.values())}')
        return zones[typed.lower()]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class Storage(Section):
    keep_results: Duration = Field(90 * SECONDS["d"], gt=0)
    keep_pictures: Duration = Field(30 * SECONDS["d"], gt=0)
    """Of results. An alarm's evidence is kept as long as the alarm."""
    keep_alarms: Duration = Field(2 * SECONDS["y"], gt=0)
    """Closed alarms, the journal and hourly trends."""
    quota: ByteSize = Field(ByteSize(20 * 10**9), ge=10**6)
    """For the database and the pictures together."""
    min_free: ByteSize = ByteSize(10**9)
    """Old pictures are deleted to keep this much of the disk free."""
    database: SecretStr | None = None
    """A PostgreSQL URL, in place of the SQLite file."""
    database_env: str | None = None
    """The environment variable that holds that URL."""


class Camera(CameraSettings):
    alarm_after: Duration = 30.0
    """How long its results may be unknown before that is an alarm."""
    priority: Priority = "medium"
    runs_on: dict[Label, Label] = {}
    """On a cluster: the labels that its machine must have, such as { network = "yard" }."""


class AlarmRule(Section):
    above: float | None = None
    below: float | None = None
    urgent_above: float | None = None
    """A second, higher limit ("high-high"), past which the alarm calls again at `urgent_priority`."""
    urgent_below: float | None = None
    urgent_priority: Priority = "critical"
    worse_by: float | None = Field(None, gt=0)
    """It calls again each time the value is this much further past its limit."""
    deadband: float = Field(0.0, ge=0)
    """How far back inside a limit a value must come."""
    unit: Words | None = None
    """What the limits are in. A model that reads another unit is refused."""
    rate: float | None = Field(None, gt=0)
    """The most that a value may change, up or down, within `per`."""
    per: Duration = Field(60.0, gt=0)
    grade: Annotated[str | None, AnyCase] = None
    """The lowest thermal grade that alarms."""
    fails: int = Field(1, ge=1, le=1000)
    """With `of`: this many of the last parts must fail."""
    of: int | None = Field(None, ge=1, le=1000)
    zone: str | None = None
    after: Duration = 0.0
    clear_after: Duration = 0.0
    priority: Priority = "medium"

    @property
    def has_limits(self) -> bool:
        return any(
            limit is not None for limit in (self.above, self.below, self.urgent_above, self.urgent_below, self.rate)
        )

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.above is not None and self.urgent_above is not None and self.urgent_above <= self.above:
            raise ValueError("`urgent_above` must be more than `above`")
        if self.below is not None and self.urgent_below is not None and self.urgent_below >= self.below:
            raise ValueError("`urgent_below` must be less than `below`")
        is_urgent = self.urgent_above is not None or self.urgent_below is not None
        if is_urgent and PRIORITIES.index(self.urgent_priority) < PRIORITIES.index(self.priority):
            raise ValueError("`urgent_priority` cannot be lower than `priority`")
        above = self.urgent_above if self.above is None else self.above
        below = self.urgent_below if self.below is None else self.below
        if above is not None and below is not None and below + 2 * self.deadband >= above:
            raise ValueError("no value is normal: `below` must be less than `above`, by more than twice the deadband")
        if self.of is not None and self.of < self.fails:
            raise ValueError("`fails` cannot be more than `of`")
        return self


class Point(LineKeys):
    camera: str
    model: str | None = None
    models: dict[Name, str] = {}
    """A model for each part type."""
    kind: Annotated[Literal["classify", "anomaly", "gauge", "leak", "detect", "thermal"] | None, AnyCase] = None
    location: Words = ""
    area: Words | None = None
    """For routing and suppressing alarms; the location up to its first comma if left out."""
    every: Annotated[Duration, Field(ge=0.02)] | None = None
    preset: Annotated[str, BeforeValidator(str)] | None = None
    """A pan-tilt-zoom camera's preset, by name or number."""
    alarm: AlarmRule = AlarmRule()
    enabled: bool = True
    trial: bool = False
    """Record what would have alarmed, and tell nobody."""
    gather: Annotated[Duration, Field(ge=1)] | None = None
    """Keep frames to teach from, spread evenly over this long: "24h" for a day and a night."""
    pin: tuple[Fraction, Fraction] | None = None
    """Its place on the plan."""
    tile: bool = False
    sensitivity: float | None = None
    zones: dict[str, tuple[float, ...]] = {}
    ignore: tuple[tuple[float, ...], ...] = ()
    grade: str | None = None
    limit_c: float | None = None
    grade_limits: dict[str, float] | None = None
    ambient_c: float | None = None
    expect: int | None = Field(None, ge=1)
    emissivity: float | None = None
    reflected_c: float | None = None
    distance_m: float | None = None
    humidity_percent: float | None = None
    scale: float | None = None
    offset: float | None = None

    @model_validator(mode="after")
    def _has_a_job(self) -> Self:
        if self.model and self.models:
            raise ValueError("give `model` or `models`, not both")
        if self.kind == "thermal":
            if self.models:
                raise ValueError("a thermal point takes one `model`, or none")
            if self.strip:
                raise ValueError("`strip` needs a classify model")
        elif not (self.model or self.models or self.kind):
            raise ValueError('it needs a `model`, or a `kind` such as "thermal" or "leak"')
        elif foreign := [
            key
            for key in (*("zones", "ignore") * self.is_taught, *THERMAL_KEYS, *LINE_THERMAL_KEYS)
            if key in self.model_fields_set
        ]:
            raise ValueError(f'`{foreign[0]}` belongs to kind = "thermal"; other points take theirs from the model')
        return self

    @property
    def is_taught(self) -> bool:
        """If not, it is unknown and tells nobody, and its `zones` and `ignore` are those to teach it with."""
        return bool(self.model or self.models or self.kind == "thermal")

    @property
    def model_paths(self) -> dict[str | None, str]:
        """By part type; a point's only model is under None."""
        return {None: self.model} if self.model else {**self.models}  # type: ignore[dict-item]

    @property
    def in_area(self) -> str:
        return (
            self.location.replace("\N{FULLWIDTH COMMA}", ",").partition(",")[0] if self.area is None else self.area
        ).strip()


class Suppression(Section):
    area: str
    days: tuple[Annotated[str, BeforeValidator(_day)], ...] = DAYS
    """On which it begins."""
    start: Clock | None = Field(None, alias="from")
    end: Clock | None = Field(None, alias="to")
    signal: str | None = None
    """Suppress while this signal is fresh and not zero."""
    longest: Duration = Field(4 * SECONDS["h"], gt=0)
    """A signal that stays on for longer is taken to be stuck."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if [self.start is not None, self.end is not None] != [self.signal is None] * 2:
            raise ValueError("give `from` and `to`, or `signal`")
        if self.signal is None and self.start == self.end:
            raise ValueError("`from` and `to` are the same time")
        return self


class Settings(Section):
    site: General = Field(default_factory=General)
    storage: Storage = Storage()
    cameras: dict[Name, Camera] = {}
    points: dict[Name, Point] = {}
    outputs: dict[Name, OutputSettings] = {}
    signals: dict[Name, SignalSettings] = {}
    suppress: dict[Name, Suppression] = {}
