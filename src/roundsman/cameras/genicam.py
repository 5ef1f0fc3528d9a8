"""GigE Vision and USB3 Vision cameras, line-scan or area: `genicam://ADDRESS` or `genicam://VENDOR-SERIAL`."""

import threading
import time
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from roundsman.cameras.aravis import Acquisition, Block
from roundsman.cameras.camera import Camera, CameraError, Shot
from roundsman.cameras.polled import Retries
from roundsman.cameras.settings import CameraSettings
from roundsman.clock import SYSTEM_CLOCK
from roundsman.errors import UnreadableError
from roundsman.frames import Frame

WAIT_S = 0.2
QUIET_S = 2.0  # a line may stand still for hours, so a silent camera is asked this often whether it is there
LAST_SHORT_ID = 2**16 - 1  # GigE Vision 1 counts from 1 to this, and starts again

# By GenICam's code: the channels, the bits, and OpenCV's way to RGB.
PIXEL_FORMATS = {
    0x01080001: (1, 8, None),  # Mono8
    0x01100003: (1, 10, None),
    0x01100005: (1, 12, None),
    0x01100025: (1, 14, None),
    0x01100007: (1, 16, None),
    0x01080008: (1, 8, cv2.COLOR_BayerGRBG2RGB),
    0x01080009: (1, 8, cv2.COLOR_BayerRGGB2RGB),
    0x0108000A: (1, 8, cv2.COLOR_BayerGBRG2RGB),
    0x0108000B: (1, 8, cv2.COLOR_BayerBGGR2RGB),
    0x02180014: (3, 8, None),  # RGB8
    0x02180015: (3, 8, cv2.COLOR_BGR2RGB),
}


class Sequence:
    """Numbers that only go up, and skip one for each frame that was lost."""

    def __init__(self) -> None:
        self._number = -1
        self._last: tuple[int, int] | None = None  # the last id that the camera gave, and the number that it got

    def of(self, frame_id: int | None) -> int:
        """None for a frame whose id was lost with it."""
        self._number += 1
        if frame_id is not None:
            if self._last:
                step = frame_id - self._last[0]
                self._number = max(self._number, self._last[1] + (step if step > 0 else step % LAST_SHORT_ID))
            self._last = frame_id, self._number
        return self._number

    def break_off(self) -> None:
        """How many frames went by without a connection is not known, but it must not look like none."""
        self._number += self._last is not None
        self._last = None


class GenicamCamera(Camera):
    pushes = True

    def __init__(self, settings: CameraSettings) -> None:
        self._settings, self._retries = settings, Retries(settings.retry_refused_after)
        self._acquisition: Acquisition | None = None
        self._sequence = Sequence()
        self._heard = self._whole = self._stamp = 0.0
        self._in_use, self._closed, self._failed = threading.Lock(), False, False

    def fetch(self, *, preset: str | None = None, patience_s: float = 0.0) -> Shot | None:
        with self._in_use:
            if self._closed:
                return None
            self._retries.check()
            try:
                return self._next()
            except CameraError as error:
                self._failed = True  # letting go of a camera that is gone takes seconds, and the news should not wait
                raise self._retries.failed(error) from None

    def close(self) -> None:
        def finish() -> None:
            with self._in_use:
                self._let_go()

        self._closed = True
        threading.Thread(target=finish, name="roundsman-genicam").start()

    def _next(self) -> Shot | None:
        if self._failed:
            self._let_go()
        if self._acquisition is None:
            self._stamp = time.monotonic()
            self._acquisition = Acquisition(self._settings.url.partition("://")[2], self._settings.features)
            self._heard = self._whole = time.monotonic()
            self._retries.succeeded()
        block, now = self._acquisition.next(WAIT_S), time.monotonic()
        if block is None:
            if now > self._heard + QUIET_S:
                self._acquisition.check()
                self._heard = self._whole = now
            return None
        self._heard = now
        if block.data is not None:
            self._whole = now
        elif now > self._whole + self._settings.timeout:
            raise CameraError("every frame loses packets on the way; check the cable, the packet size and the rate")
        # A frame that lost its first packet bears the id and time of its buffer's last use.
        taken, stamp = now, block.time - SYSTEM_CLOCK.offset_s()
        if self._stamp < stamp <= now:
            taken = self._stamp = stamp
        number = self._sequence.of(None if block.data is None else block.frame_id)
        return Shot(taken, partial(decode_block, block, self._settings.url), sequence=number)

    def _let_go(self) -> None:
        self._failed = False
        if self._acquisition:
            self._acquisition.close()
            self._acquisition = None
            self._sequence.break_off()


def decode_block(block: Block, source: str) -> Frame:
    if block.data is None:
        raise UnreadableError(source, "part of the frame was lost on the way")
    if block.pixel_format not in PIXEL_FORMATS:
        raise UnreadableError(source, "set the camera's PixelFormat to an unpacked Mono, or to 8-bit Bayer, RGB or BGR")
    channels, bits, to_rgb = PIXEL_FORMATS[block.pixel_format]
    kind, count = np.dtype(np.uint8 if bits == 8 else "<u2"), block.height * block.width * channels
    if not 0 < count * kind.itemsize <= len(block.data):
        raise UnreadableError(source, "the frame is cut off")
    samples: Any = np.frombuffer(block.data, kind, count).reshape((block.height, block.width, 3)[: 2 + (channels > 1)])
    return Frame.from_array(samples if to_rgb is None else cv2.cvtColor(samples, to_rgb), source=source).at_depth(bits)


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> GenicamCamera:
    return GenicamCamera(settings)
