"""Alarm steps that the database will not take now, kept in a file until it does.

The file is given its size while the disk has room, and is then only written over, which a full disk still allows.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from roundsman.records import AlarmEvent

FILE_NAME = "unstored-alarms"
SIZE_BYTES = 2**21  # about 2,000 steps. It grows past this if the disk allows


@dataclass(frozen=True)
class Spilled:
    """Steps that belong in one transaction."""

    after: int  # how many steps the site had taken before these, which tells whether the database has them by now
    events: list[AlarmEvent]
    memory: list[tuple[str, str, Any]]  # each with its owner and part
    picture_rows: list[dict[str, Any]]


_LINE = TypeAdapter(Spilled)


class SpillFile:
    """Lines of JSON, followed by zeros."""

    def __init__(self, data: Path) -> None:
        self.path, self._end = data / FILE_NAME, 0

    def read(self) -> list[Spilled]:
        """What an earlier run left. Further lines go after these."""
        found: list[Spilled] = []
        self._end = 0
        with suppress(OSError, ValidationError):  # a kill may have cut the last line short
            for line in self.path.read_bytes().partition(b"\0")[0].split(b"\n")[:-1]:
                found.append(_LINE.validate_json(line))
                self._end += len(line) + 1
        return found

    def allocate(self) -> None:
        with suppress(OSError), self.path.open("ab") as file:
            file.write(bytes(max(0, SIZE_BYTES - file.tell())))

    def append(self, lines: Sequence[Spilled]) -> bool:
        """Returns whether they are on the disk."""
        data = b"".join(_LINE.dump_json(each) + b"\n" for each in lines)
        if written := self._write(self._end, data + b"\0"):
            self._end += len(data)
        return written

    def clear(self) -> None:
        if self._end and self._write(0, bytes(self._end)):
            self._end = 0

    def _write(self, at: int, data: bytes) -> bool:
        try:
            self.path.touch()
            with self.path.open("r+b") as file:
                file.seek(at)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            return False
        return True
