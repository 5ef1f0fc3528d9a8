"""Which coil a block belongs to, and whether any went missing before it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from roundsman.cameras.camera import Shot
from roundsman.limits import MAX_NAME_LENGTH
from roundsman.site.linesettings import Strip

MOST_LOST = 100_000  # a longer leap in the numbers is another count, and not so many blocks
# Blocks with no numbers have only their rhythm. After this many waits within a fifth of each other, a loss shows.
STEADY_WAITS, STEADY_SPREAD, OVERDUE = 5, 1.2, 1.6

_LAST_NUMBER = re.compile(r"(?<![0-9])([0-9]{1,18})[^0-9]*$")


@dataclass(frozen=True)
class Block:
    """What a shot says of itself."""

    coil: str | None = None
    number: int | None = None
    guessed: bool = False  # the number is the last in its file's name, and may be a time of day
    misnamed: bool = False
    from_camera: bool = False  # the number is of one connection, and says nothing of the time between two

    @classmethod
    def of(cls, shot: Shot, strip: Strip) -> "Block":
        if shot.sequence is not None:
            return cls(number=shot.sequence, from_camera=True)
        path = PurePosixPath(shot.name.replace("\\", "/") or "_")
        if (pattern := strip.pattern) is None:
            last = _LAST_NUMBER.search(path.stem)
            return cls(None, int(last[1]) if last else None, guessed=True)
        depth = pattern.pattern.count("/") + 1
        if not (found := pattern.fullmatch("/".join([*path.parts[-depth:-1], path.stem]))):
            return cls(misnamed=True)
        coil, number = (found.groupdict().get(key) for key in ("coil", "block"))
        coil = coil and "".join(filter(str.isprintable, coil)).strip()[:MAX_NAME_LENGTH]
        return cls(coil or None, int(number) if number else None)


def is_overdue(wait_s: float, earlier_s: Sequence[float]) -> bool:
    """Whether another block should have come meanwhile, to judge by the waits before."""
    steady = len(earlier_s) >= STEADY_WAITS and 0 < max(earlier_s) <= STEADY_SPREAD * min(earlier_s)
    return steady and wait_s > OVERDUE * max(earlier_s)
