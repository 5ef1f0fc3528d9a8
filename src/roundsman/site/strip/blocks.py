"""Which coil a block belongs to, and whether any went missing before it."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from roundsman.cameras.camera import Shot
from roundsman.limits import MAX_NAME_LENGTH
from roundsman.site.linesettings import Strip

MOST_LOST = 100_000  # a longer leap in the numbers is another count, and not so many blocks

_LAST_NUMBER = re.compile(r"(?<![0-9])([0-9]{1,18})[^0-9]*$")


@dataclass(frozen=True)
class Block:
    """What a shot says of itself."""

    coil: str | None = None
    number: int | None = None
    guessed: bool = False  # the number is the last in its file's name, and may be a time of day
    misnamed: bool = False

    @classmethod
    def of(cls, shot: Shot, strip: Strip) -> "Block":
        if shot.sequence is not None:
            return cls(number=shot.sequence)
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
