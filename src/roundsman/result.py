"""What an inspection says about one frame."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.geometry import Box, Point

CAPTURE_YEARS = range(1971, 3000)  # a camera whose clock was never set says 1970, and Windows can show no later time


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"

    @property
    def exit_status(self) -> int:
        return list(Verdict).index(self)

    @classmethod
    def of_whole(cls, parts: Iterable[Verdict]) -> Verdict:
        """One verdict for a thing judged in parts: a failed part fails it, and it passes only if all do."""
        seen = set(parts)
        return cls.FAIL if cls.FAIL in seen else cls.PASS if seen == {cls.PASS} else cls.UNKNOWN


@dataclass(frozen=True)
class Finding:
    """One thing seen. The fields after `unit` appear in JSON only when set."""

    label: str | None
    score: float | None
    box: Box
    zone: str | None = None
    value: float | None = None
    unit: str | None = None
    uncertainty: float | None = None  # of `value`, in its unit
    area_px: int | None = None
    area_share: float | None = None  # of its zone, or with none of all that is watched
    growth_px_per_min: float | None = None
    max_c: float | None = None
    mean_c: float | None = None
    min_c: float | None = None
    hottest_px: tuple[int, int] | None = None
    rise_over_ambient_k: float | None = None
    rise_over_like_k: float | None = None
    grade: str | None = None
    at_least: bool | None = None  # the true value may be higher
    outline: tuple[Point, ...] | None = None
    verdict: Verdict | None = None  # where it differs from the frame's: one unreadable dial among several
    reason: str | None = None


@dataclass(frozen=True)
class ZoneResult:
    """One zone's own verdict. It is given for passing zones too, so that a score can be trended."""

    name: str
    verdict: Verdict
    score: float | None = None
    threshold: float | None = None
    label: str | None = None


@dataclass(frozen=True)
class Line:
    points: tuple[Point, ...]
    closed: bool = False
    emphasis: bool = False  # drawn in the verdict's colour; other lines are drawn as guides


@dataclass(frozen=True)
class Evidence:
    """What a drawing shows besides the findings. Points are in the frame's pixels."""

    heat: NDArray[np.float32] | None = (
        None  # spans the frame at any resolution; drawn clear at 0 or less, and full at 1
    )
    lines: tuple[Line, ...] = ()
    captions: tuple[tuple[Point, str], ...] = ()
    reference: NDArray[np.uint8] | None = None  # an RGB picture to show beside the frame
    reference_title: str = ""
    temperature_c: NDArray[np.float32] | None = None  # drawn in a palette, in place of the frame


@dataclass(frozen=True)
class Result:
    """The top-level label, score, value and unit are those of the main finding."""

    verdict: Verdict
    reason: str | None = None
    label: str | None = None
    score: float | None = None
    value: float | None = None
    unit: str | None = None
    findings: tuple[Finding, ...] = ()
    zones: tuple[ZoneResult, ...] = ()
    ambient_c: float | None = None
    source: str = ""
    frame: int = 0
    time_s: float | None = None  # from the start of a video or animation
    taken_at: datetime | None = None  # where the file or the caller says; it has a time zone if they give one
    elapsed_ms: float = 0.0
    evidence: Evidence | None = field(default=None, repr=False, compare=False)  # only with `explain=True`

    def __post_init__(self) -> None:
        if self.verdict is Verdict.UNKNOWN and (not self.reason or self.label is not None or self.value is not None):
            raise ValueError("an unknown result has a reason, and neither label nor value")

    @classmethod
    def unknown(cls, reason: str, **others: Any) -> Result:
        return cls(Verdict.UNKNOWN, reason, **others)

    def to_dict(self) -> dict[str, Any]:
        """The result as `--json` prints it."""
        record = {name: _plain(getattr(self, name)) for name in _RESULT_KEYS}
        record["elapsed_ms"] = round(self.elapsed_ms, 2)
        record["findings"] = [_record(finding) for finding in self.findings]
        if self.zones:
            record["zones"] = [_record(zone) for zone in self.zones]
        if self.ambient_c is not None:
            record["ambient_c"] = _plain(self.ambient_c)
        if self.time_s is not None:
            record["time_s"] = round(self.time_s, 3)
        if self.taken_at is not None:
            record["taken_at"] = self.taken_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return record

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Result:
        """The reverse of `to_dict`. Keys that a result does not have are passed over."""
        plain = {each.name: record[each.name] for each in fields(cls) if each.name in record}
        findings = tuple(Finding(**_typed(each)) for each in record.get("findings") or ())
        zones = tuple(ZoneResult(**_typed(each)) for each in record.get("zones") or ())
        return cls(**_typed(plain | {"findings": findings, "zones": zones}))


def is_capture_time(moment: datetime) -> bool:
    return moment.year in CAPTURE_YEARS


_TYPES: dict[str, Any] = {
    "taken_at": lambda text: text and datetime.fromisoformat(text),
    "verdict": Verdict,
    "box": Box._make,
    "hottest_px": tuple,
    "outline": lambda points: tuple(map(tuple, points)),
}
_FLOATS = (float, np.floating)
_RESULT_KEYS = ("source", "frame", "verdict", "reason", "label", "score", "value", "unit")
_ALWAYS_SHOWN = frozenset({"label", "score", "box", "zone", "value", "unit", "threshold"})


def _typed(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _TYPES[name](value) if name in _TYPES else value for name, value in record.items()}


def _record(item: Finding | ZoneResult) -> dict[str, Any]:
    return {name: _plain(value) for name, value in vars(item).items() if value is not None or name in _ALWAYS_SHOWN}


def _plain(value: Any) -> Any:
    if isinstance(value, _FLOATS):
        return float(f"{value:.6g}")
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value
