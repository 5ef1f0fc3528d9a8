"""Pictures that are sent to the site, not fetched by it."""

import threading
import time
from collections import deque
from collections.abc import Collection
from pathlib import Path

from roundsman.cameras.camera import Camera, CameraError, Shot
from roundsman.cameras.settings import CameraSettings

MOST_WAITING = 64
MOST_WAITING_BYTES = 2**28
WAIT_S = 0.5


class PostedCamera(Camera):
    pushes = True

    def __init__(self) -> None:
        self._waiting: deque[Shot] = deque()
        self._changed = threading.Condition()
        self._closed = False

    def post(self, data: bytes, name: str) -> Shot:
        """Queue a picture for `fetch`, which will give the very shot that is returned here. Any thread may call it."""
        shot = Shot.of_file(data, time.time(), name or "the posted picture", name=name)
        with self._changed:
            if self._closed:
                raise CameraError("the camera was closed; send the picture again")
            held_bytes = sum(len(waiting.data or b"") for waiting in self._waiting)
            if len(self._waiting) >= MOST_WAITING or held_bytes >= MOST_WAITING_BYTES:
                raise CameraError(
                    f"{len(self._waiting)} pictures are waiting to be inspected; send this one again later"
                )
            self._waiting.append(shot)
            self._changed.notify()
        return shot

    def fetch(self, *, preset: str | None = None) -> Shot | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed, WAIT_S)
            return self._waiting.popleft() if self._waiting else None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> PostedCamera:
    return PostedCamera()
