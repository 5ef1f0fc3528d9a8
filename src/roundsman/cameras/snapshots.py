"""Cameras that answer an HTTP request with a picture, an MJPEG stream, or Hikvision's temperatures."""

import time
from collections.abc import Collection, Iterator
from pathlib import Path

from roundsman.cameras.addresses import shown
from roundsman.cameras.camera import CameraError, Shot
from roundsman.cameras.isapi import IsapiHead
from roundsman.cameras.polled import PolledCamera
from roundsman.cameras.session import Answer, Session
from roundsman.cameras.settings import CameraSettings
from roundsman.frames.pictures import DecodeError
from roundsman.frames.thermal.hikvision import is_matrix, is_stale
from roundsman.limits import MAX_SNAPSHOT_BYTES

SHUTTER_POLL_S = 0.25  # a thermal camera freezes its readings for a second or two while it calibrates
JPEG_START = b"\xff\xd8\xff"


class SnapshotCamera(PolledCamera):
    def __init__(self, settings: CameraSettings, session: Session, url: str) -> None:
        super().__init__(settings)
        self._session, self._url, self._source = session, url, shown(url)

    def take(self, deadline: float, patience_s: float = 0.0) -> Shot:
        data = self._get(deadline)
        try:
            while is_matrix(data) and is_stale(data):
                if time.monotonic() + self.settings.timeout / 4 + SHUTTER_POLL_S > deadline:
                    raise CameraError("the camera marks its temperatures as frozen")
                self.pause(SHUTTER_POLL_S)
                data = self._get(deadline)
        except DecodeError as error:
            raise CameraError(str(error)) from None
        return Shot.of_file(data, time.monotonic(), self._source)

    def head(self) -> IsapiHead | None:
        return IsapiHead.beside(self._url, self._session, self.deadline)

    def close(self) -> None:
        super().close()
        self._session.close()

    def _get(self, deadline: float) -> bytes:
        with self._session.request("GET", self._url, deadline) as answer:
            answer.check()
            data = (
                _second_part(answer) if "x-mixed-replace" in answer.headers.get("content-type", "") else answer.read()
            )
        if data[:64].removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"<", b"{", b"[")):
            raise CameraError(
                "the camera answers with a web page, not a picture; use its snapshot address, "
                "such as /ISAPI/Streaming/channels/101/picture on a Hikvision, or onvif://HOST"
            )
        return data


def _second_part(answer: Answer) -> bytes:
    """An MJPEG stream opens with the picture that the camera had at hand, which may be old; the next is new."""
    pictures = _jpegs(answer.chunks)
    if next(pictures, None) and (picture := next(pictures, None)):
        return picture
    raise CameraError("the camera's MJPEG stream ended before a new picture came")


def _jpegs(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Found by their own markers, as cameras misstate their boundaries and lengths."""
    buffer, at = bytearray(), 0
    for chunk in chunks:
        buffer += chunk
        if len(buffer) > MAX_SNAPSHOT_BYTES:
            raise CameraError(f"the camera's stream holds no picture within {MAX_SNAPSHOT_BYTES // 2**20} MB")
        while (start := buffer.find(JPEG_START)) >= 0:
            scan = start + 2
            while scan + 4 <= len(buffer) and buffer[scan + 1] != 0xDA:  # past the headers, and any thumbnail in them
                scan += 2 + int.from_bytes(buffer[scan + 2 : scan + 4])
            if scan + 4 > len(buffer):
                break
            if (end := buffer.find(b"\xff\xd9", max(scan, at))) < 0:
                at = len(buffer) - 1
                break
            yield bytes(buffer[start : end + 2])
            del buffer[: end + 2]
            at = 0


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> SnapshotCamera:
    return SnapshotCamera(settings, Session(settings, folder), settings.url)
