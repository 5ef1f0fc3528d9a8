"""What every kind of camera can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import ClassVar

from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import Frame, read_only_frame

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

    time: float  # when it was taken, or else fetched; seconds since 1970
    decode: Callable[[], Frame]  # raises UnreadableError; may be called again, and keeps no pixels
    data: bytes | None = None  # the file as the camera sent it, if `read_frame(data)` gives the same frame
    name: str = ""  # a watched folder's or a posted file's name
    receipt: str | None = None  # stored with the result; a camera opened with it does not give this shot again
    sequence: int | None = None  # the camera's own count of frames, so that a lost one can be told

    @classmethod
    def of_file(cls, data: bytes, time: float, source: str, *, name: str = "", receipt: str | None = None) -> Shot:
        """`source` is what the frame, and any error in decoding it, are named after."""
        return cls(time, partial(_decode, data, source), data, name, receipt)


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

    def spent_receipts(self) -> list[str]:
        """Receipts that need be kept no longer, as their files are gone. Each is given once."""
        return []

    def close(self) -> None:  # noqa: B027 - not every camera holds something
        """Let go of the connection, and end a `fetch` that is waiting. Returns at once."""
