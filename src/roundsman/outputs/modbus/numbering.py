"""Addresses and part type numbers. Each is given once and never again, so a PLC's program stays right."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.outputs.modbus.layout import POINTS, ZONES

FILE_NAME = "registers.json"
PART_TYPES = range(1, 2**16)


class Numbered(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def zones(self) -> Sequence[str]: ...
    @property
    def part_types(self) -> Sequence[str]: ...


class Numbering(BaseModel, extra="forbid"):
    """One for the whole site, so that it outlasts a change to an output, or to its name."""

    points: dict[str, int] = {}
    zones: dict[str, int] = {}  # by "POINT/ZONE"
    part_types: dict[str, int] = {}  # by their names in lower case

    @classmethod
    def extended(cls, data: Path, points: Iterable[Numbered]) -> Numbering:
        """What is on file in a site's data folder, with numbers for all that is new. What finds no room gets none."""
        path, points = data / FILE_NAME, list(points)
        try:
            data.mkdir(mode=0o700, exist_ok=True)
            with FileLock(path.with_suffix(".lock"), timeout=10):  # `roundsman registers` may run beside the site
                known = cls.model_validate_json(path.read_text("utf-8-sig")) if path.exists() else cls()
                if (numbering := known._checked()._with(points)) != known:
                    with replacing(path) as file:
                        file.write(numbering.model_dump_json(indent=1).encode())
        except (ValidationError, ValueError):
            raise RoundsmanError(f"{path}: is damaged; restore it, or delete it and check every address") from None
        except OSError as error:
            raise RoundsmanError(f"{path}: cannot be used: {error.strerror or 'it is locked'}") from error
        return numbering

    def part_numbers(self, points: Iterable[Numbered], given: Mapping[str, int]) -> dict[int, str]:
        """The part types of these points, by the numbers that the PLC sends."""
        numbers = {name.casefold(): number for name, number in given.items()} or self.part_types
        names = {name.casefold(): name for point in points for name in point.part_types}
        return dict(sorted((numbers[key], name) for key, name in names.items() if key in numbers))

    def _checked(self) -> Numbering:
        for given, room in ((self.points, POINTS), (self.zones, ZONES), (self.part_types, PART_TYPES)):
            if len(set(given.values())) < len(given) or any(number not in room for number in given.values()):
                raise ValueError
        return self

    def _with(self, points: Sequence[Numbered]) -> Numbering:
        part_types = [name.casefold() for point in points for name in point.part_types]
        numbered = dict(self.part_types)
        for name in part_types:  # a type that is called 4711 gets that number
            if name.isdecimal() and int(name) in PART_TYPES and int(name) not in numbered.values():
                numbered.setdefault(name, int(name))
        return Numbering(
            points=_given(self.points, (point.name for point in points), POINTS),
            zones=_given(self.zones, (f"{point.name}/{zone}" for point in points for zone in point.zones), ZONES),
            part_types=_given(numbered, part_types, PART_TYPES),
        )


def _given(known: dict[str, int], names: Iterable[str], room: range) -> dict[str, int]:
    taken, new = set(known.values()), dict.fromkeys(name for name in names if name not in known)
    return known | dict(zip(new, (number for number in room if number not in taken), strict=False))
