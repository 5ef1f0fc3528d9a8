"""What the API takes and gives, as its OpenAPI document describes it."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Path, Query
from pydantic import BaseModel, ConfigDict, Field

from roundsman.limits import MAX_NAME_LENGTH, MAX_PAGE_ITEMS
from roundsman.records import Cause, Held, Judgement, Quality, State
from roundsman.result import Verdict
from roundsman.settings import Priority
from roundsman.web.access import TheSite

Item = TypeVar("Item")

Id = Annotated[int, Path(ge=1, lt=2**62)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_ITEMS)]
Longest = Annotated[int, Query(ge=32, le=8192)]
Cursor = Annotated[str | None, Query(max_length=64, description="The `next` of the page before.")]
Word = Annotated[str | None, Query(max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f]*$")]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
PICTURE: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}
A_FILE = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}


class Span:
    """`start` is included and `end` is not. A time without an offset is in the site's zone."""

    def __init__(self, site: TheSite, start: datetime | None = None, end: datetime | None = None) -> None:
        zone = site.settings.site.zone
        self.start, self.end = (t.replace(tzinfo=t.tzinfo or zone).timestamp() if t else None for t in (start, end))


Between = Annotated[Span, Depends()]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Problem(BaseModel):
    detail: str


class Items(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = None


class Finding(BaseModel, extra="allow"):
    label: str | None
    score: float | None
    box: tuple[int, int, int, int]
    zone: str | None
    value: float | None
    unit: str | None


class Result(BaseModel, extra="allow"):
    id: int
    point: str
    time: Time = Field(description="When its frame came.")
    verdict: Verdict
    reason: str | None
    label: str | None
    score: float | None
    value: float | None
    unit: str | None
    findings: list[Finding]
    source: str
    frame: int
    elapsed_ms: float
    model: str | None
    part_type: str | None
    serial: str | None
    counted: bool
    size: tuple[int, int] | None


class StoredResult(Result):
    picture: bool = Field(description="Whether its frame was kept.")


class Point(BaseModel):
    name: str
    kind: str
    camera: str
    location: str
    area: str
    every_s: float | None
    zones: list[str]
    part_types: list[str]
    part_type: str | None
    serial: str | None
    quality: Quality
    verdict: Verdict = Field(description="Unknown unless the quality is good.")
    reason: str | None
    value: float | None
    unit: str | None
    late: bool
    held: Held | None
    alarms: list[int]
    latest: Result | None


class Alarm(BaseModel):
    id: int
    point: str | None
    points: list[str]
    camera: str | None
    location: str
    area: str
    state: State
    cause: Cause
    priority: Priority
    message: str
    value: float | None
    unit: str | None
    active: bool
    result_id: int | None
    raised_at: Time
    cleared_at: Time | None
    acknowledged_at: Time | None
    acknowledged_by: str | None
    judgement: Judgement | None
    note: str | None
    shelved_until: Time | None
    held: Held | None
    closed_at: Time | None


class Entry(BaseModel):
    time: Time
    action: str
    who: str | None
    note: str | None
    alarm_id: int | None
