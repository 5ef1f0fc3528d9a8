"""What every kind of camera can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from typing import Any, ClassVar

from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import Frame, read_only_frame
from roundsman.result import is_capture_time

NO_LOGIN = "the camera asks for a name and password, and none is set"
WRONG_LOGIN = "the camera refused the name or password"


class Fault(StrEnum):
    UNREACHABLE = "unreachable"  # no connection, or no answer in time
    REFUSED = "refused"  # the name or password
    UNUSABLE = "unusable"  # it answers, but not with a frame that can be judged


class CameraError(RoundsmanError):
    """Why there is no frame, in plain words, with no password in them."""

    def __init__(self, reason: str, fault: Fault = Fault.UNUSABLE) -> None:
        super().__init__(reason)
        self.fault = fault


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame as it came. Fetching waits and decoding works, so the two are done on different threads."""

    time: float  # when it came, on the monotonic clock; a site moves it onto the camera's timeline. It is no date
    decode: Callable[[], Frame]  # raises UnreadableError; may be called again, and keeps no pixels
    data: bytes | None = None  # the file as the camera sent it, if `read_frame(data)` gives the same frame
    name: str = ""  # a watched folder's or a posted file's name
    receipt: str | None = None  # stored with the result; a camera opened with it does not give this shot again
    sequence: int | None = None  # the camera's own count of frames, so that a lost one can be told
    may_have_waited: bool = False  # a watched or posted file, which may have been taken long before it came
    taken_at: datetime | None = None  # as whoever posted it says
    written_at: float | None = None  # a watched file's time of change, on the clock of whatever wrote it
    begun: float | None = None  # when that file was first there, whole or not, on the monotonic clock
    overtakes: tuple[float, ...] = ()  # the same for each earlier file that is still being written, in order
    is_one_of_several: bool = False  # frames in that file
    arrived_at: float = 0.0  # on the wall clock; a site sets it

    @property
    def first_seen(self) -> float:
        """On the monotonic clock. It is not of a part that was announced after this."""
        return self.time if self.begun is None else self.begun

    def capture_time(self, frame: Frame | None) -> datetime | None:
        """The caller's word, or else the picture's own, or else its file's."""
        if stated := self.taken_at or (frame and frame.taken_at):
            return stated
        with suppress(OverflowError, OSError, ValueError):  # a file's time may be any number
            if self.written_at is not None and is_capture_time(written := datetime.fromtimestamp(self.written_at, UTC)):
                return written
        return None

    @classmethod
    def of_file(cls, data: bytes, time: float, source: str, **others: Any) -> Shot:
        """`source` is what the frame, and any error in decoding it, are named after."""
        return cls(time, partial(_decode, data, source), data, **others)


def _decode(data: bytes, source: str) -> Frame:
    try:
        return replace(read_only_frame(data), source=source)
    except UnreadableError as error:
        raise UnreadableError(source, error.cause) from None


class Camera(ABC):
    """Opening one does no I/O. One thread calls `fetch`; any may call `close`."""

    # A camera that pushes (a folder, a line scanner) has each of its frames inspected once.
    pushes: ClassVar[bool] = False

    @abstractmethod
    def fetch(self, *, preset: str | None = None, patience_s: float = 0.0) -> Shot | None:
        """A frame taken after this call began, or raises CameraError, within the camera's timeout.

        A camera that pushes gives its next frame, or None after a short wait. With `preset`, the camera is
        first moved there and left to settle, which may take its `move_timeout`. A stream may wait up to `patience_s`
        for a keyframe, which is far less work to decode than the frames between.
        """

    def note_trigger(self, monotonic_s: float) -> None:  # noqa: B027 - only files are found later than they come
        """Any thread may say that a part was announced just now, so that no earlier frame is dated after it."""

    def spent_receipts(self) -> list[str]:
        """Receipts that need be kept no longer, as their files are gone. Each is given once."""
        return []

    def close(self) -> None:  # noqa: B027 - not every camera holds something
        """Let go of the connection, and end a `fetch` that is waiting. Returns at once."""
