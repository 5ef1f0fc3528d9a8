"""What may be shown of a point. Every output takes it from here, so that on none can a doubt look like a result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from roundsman.records import EMPTY, PointStatus, Quality, Record
from roundsman.result import Result, Verdict

MEASURING = ("gauge", "thermal")  # the kinds whose results have values


class ZoneReading(NamedTuple):
    verdict: Verdict = Verdict.UNKNOWN
    value: float | None = None
    unit: str | None = None
    score: float | None = None
    at_least: bool = False


def is_empty(record: Record) -> bool:
    """Whether its frame had no part in it. A camera's fault between parts is not counted either."""
    return not record.counted and believed(record).reason == EMPTY


def believed(record: Record) -> Result:
    """An empty fixture neither passes nor fails."""
    return record.result if record.counted or record.result.verdict is Verdict.UNKNOWN else Result.unknown(EMPTY)


@dataclass(frozen=True)
class Reading:
    status: PointStatus
    quality: Quality
    result: Result  # unknown unless the quality is good
    zones: dict[str, ZoneReading]
    empty: bool

    @classmethod
    def of(cls, status: PointStatus) -> Reading:
        quality, result = status.quality, Result.unknown(status.reason or status.quality)
        current = status.latest if quality in (Quality.GOOD, Quality.UNKNOWN) else None
        if current:  # a frame that is unknown as a whole may still have zones that were read
            result = believed(current)
            quality = Quality.UNKNOWN if result.verdict is Verdict.UNKNOWN else quality
        empty = bool(current and is_empty(current))
        zones = dict.fromkeys(status.zones, ZoneReading()) | ({} if empty else _zones(result, status.zones))
        return cls(status, quality, result, zones, empty)

    @property
    def score(self) -> float | None:
        return self.result.score if self.quality is Quality.GOOD else None

    @property
    def at_least(self) -> bool:
        """Whether the true value may be higher."""
        return any(finding.at_least and finding.value == self.result.value for finding in self.result.findings)


def _zones(result: Result, names: tuple[str, ...]) -> dict[str, ZoneReading]:
    """A zone's value is its highest."""
    found = {}
    for zone in result.zones:
        if zone.name in names and zone.verdict is not Verdict.UNKNOWN:
            valued = (each for each in result.findings if each.zone == zone.name and each.value is not None)
            top = max(valued, key=lambda each: each.value or 0.0, default=None)
            value, unit = (top.value, top.unit) if top else (None, None)
            found[zone.name] = ZoneReading(zone.verdict, value, unit, zone.score, bool(top and top.at_least))
    return found
