"""What a model is taught for, and all that teaching needs to know besides the pictures."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from roundsman.datasets.folders import MASK_FOLDERS, is_good
from roundsman.errors import RoundsmanError
from roundsman.geometry import Layout
from roundsman.inspections.model import Model
from roundsman.limits import MAX_CLASSES, MAX_ZONES
from roundsman.settings import Section
from roundsman.site.settings import checked_name
from roundsman.site.store.database import DATA

EXAMPLES = Path(DATA, "examples")
FOLDERED = ("classify", "anomaly", "leak")  # the kinds whose examples lie in a folder for each label
_TAKEN = MASK_FOLDERS | {"train", "test", "val", "valid", "validation"}  # teaching reads such folders another way

Place = tuple[float, float]


@dataclass(frozen=True)
class Subject:
    """One model's place: a point, or one of its part types."""

    point: str
    kind: str
    part_type: str | None = None

    def __str__(self) -> str:
        return f"{self.point} ({self.part_type})" if self.part_type else self.point

    @property
    def suffix(self) -> str:
        """For file names. No name holds an @."""
        return f"@{self.part_type}" if self.part_type else ""

    def folder(self, site: Path) -> Path:
        return site / EXAMPLES / self.point / f"{self.kind}{self.suffix}"

    @property
    def good_label(self) -> str:
        return "dry" if self.kind == "leak" else "good"


class Mark(Section):
    value: float
    at: Place


class Lesson(Section):
    """Places are fractions of the picture."""

    zones: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    ignore: tuple[tuple[float, ...], ...] = ()
    good: tuple[str, ...] = Field((), max_length=MAX_CLASSES)
    """Further labels that pass."""
    pivot: Place | None = None
    marks: tuple[Mark, ...] = Field((), max_length=MAX_ZONES)
    scale_range: tuple[float, float] | None = None
    unit: str | None = Field(None, max_length=32)

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        try:
            Layout.from_numbers(self.zones, self.ignore)
        except RoundsmanError as error:
            raise ValueError(str(error)) from None
        if len({mark.value for mark in self.marks}) < len(self.marks):
            raise ValueError("two marks have the same value")
        return self

    @classmethod
    def of_model(cls, model: Model) -> Lesson:
        """As much as a model that was taught elsewhere tells."""
        passing = zip(getattr(model, "classes", ()), getattr(model, "passing", ()), strict=True)
        good = [name for name, passes in passing if passes and not is_good(name)]
        return cls(**model.layout.to_numbers(), good=(*good, *getattr(model, "good_names", ())))

    @property
    def layout(self) -> Layout:
        return Layout.from_numbers(self.zones, self.ignore)

    def passes(self, label: str) -> bool:
        return is_good(label, self.good)

    def options(self, kind: str, labels: set[str]) -> dict[str, Any]:
        """For `roundsman.teach`, given the labels that the examples have."""
        given: dict[str, Any] = {"zones": self.zones, "ignore": self.ignore}
        if kind == "gauge":
            marks = {mark.value: mark.at for mark in self.marks}
            given |= {"pivot": self.pivot, "marks": marks, "unit": self.unit}
            given |= {"scale_range": None if marks else self.scale_range}
        elif kind != "leak":
            given["good"] = [label for label in sorted(labels) if self.passes(label)]
        return {name: value for name, value in given.items() if value}


def checked_word(typed: str, what: str) -> str:
    """A label or a part type, either of which becomes a folder's name."""
    try:
        word = checked_name(typed.strip())
    except ValueError as error:
        raise RoundsmanError(f'"{typed[:80]}" cannot be a {what}: {error}') from None
    if word.casefold() in _TAKEN or word.casefold() == "__macosx":
        raise RoundsmanError(f'"{word}" cannot be a {what}: teaching gives a folder of that name another meaning')
    return word
