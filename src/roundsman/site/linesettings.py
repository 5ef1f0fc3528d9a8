"""The keys of a point on a paint line, a strip mill or a railway."""

from __future__ import annotations

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from roundsman.limits import MAX_EMPTY_PICTURES
from roundsman.settings import Section

POINT_SIGNAL = "point/"  # another point's value is the signal of this name and the point's
LINE_THERMAL_KEYS = ("ambient", "load", "sway", "emissivities", "camera_emissivity")

_NAME_PARTS = {"{coil}": r"(?P<coil>.+)", "{block}": r"(?P<block>[0-9]{1,18})", "*": r".*?"}
_NAME_PART = re.compile(r"(\{[^{}]*\}|\*)")

Emissivity = Annotated[float, Field(ge=0.01, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Millimetres = Annotated[float, Field(ge=0.001, le=1000)]


def _listed(typed: Any) -> Any:
    return [typed] if isinstance(typed, str) else typed


class Strip(Section):
    mm_per_px: Millimetres
    """Across the strip."""
    mm_per_line: Millimetres | None = None
    """Along the strip; the same as across if left out."""
    names: str | None = Field(None, max_length=100)
    """How blocks' files are named, without the ending, such as "{coil}_{block}". `*` stands for anything."""
    across: tuple[Share, Share] = (0.0, 1.0)
    """Where the strip's edges lie in the picture."""

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if self.across[0] >= self.across[1]:
            raise ValueError("`across` is the left edge and then the right, as fractions of the picture's width")
        if self.names is not None:
            parts = _NAME_PART.findall(self.names)
            named = [part for part in parts if part != "*"]
            if not named or len(set(named)) < len(named) or set(parts) - _NAME_PARTS.keys() or parts.count("*") > 2:
                raise ValueError('`names` holds {coil}, {block} or both, and up to two *, like "{coil}_{block}"')
            if not all(_NAME_PART.split(self.names)[2:-1:2]):
                raise ValueError("the parts of `names` need something between them, such as _")
        return self

    @property
    def pattern(self) -> re.Pattern[str] | None:
        """For a file's name without its ending."""
        parts = _NAME_PART.split(self.names or "")
        written = "".join(_NAME_PARTS.get(part) or re.escape(part.replace("\\", "/")) for part in parts)
        return re.compile(written, re.IGNORECASE) if self.names else None


class Source(Section):
    """Where a number comes from."""

    zone: str | None = None
    """One of the point's own `zones`, which is then not a component."""
    point: str | None = None
    signal: str | None = None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if [self.zone, self.point, self.signal].count(None) != 2:
            raise ValueError("give one of `zone`, `point` and `signal`")
        return self

    @property
    def signal_name(self) -> str | None:
        return self.signal if self.point is None else POINT_SIGNAL + self.point

    def __str__(self) -> str:
        return next(
            f'{key} "{name}"' for key in ("zone", "point", "signal") if (name := getattr(self, key)) is not None
        )


class Load(Source):
    least: float = Field(gt=0)
    """Below this a cool connector proves nothing. It is in the source's unit; for a zone, in kelvin over ambient."""


class LineKeys(Section):
    """A part of a point's section."""

    empty: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(max_length=MAX_EMPTY_PICTURES)] = ()
    """Pictures of the empty fixture."""
    drift: bool | None = None
    """Whether zones' scores have control charts; if left out, for an anomaly point that sees each part once."""
    strip: Strip | None = None
    """Its frames are consecutive blocks of a line-scan camera."""
    ambient: Source | None = None
    load: Load | None = None
    sway: float | None = Field(None, gt=0, le=0.5)
    """How far the line may move from rest, as a share of the picture's width."""
    emissivities: dict[str, Emissivity] = Field(default_factory=dict)
    """Of each connector that differs from the rest."""
    camera_emissivity: Emissivity | None = None
    """What the camera was set to, if it sends temperatures that are already worked out."""

    @property
    def sources(self) -> dict[str, Source]:
        return {key: source for key in ("ambient", "load") if (source := getattr(self, key))}

    @property
    def signals(self) -> frozenset[str]:
        """The signals that its watcher must be told of. Another point's value is the signal `point/NAME`."""
        return frozenset(name for source in self.sources.values() if (name := source.signal_name))
