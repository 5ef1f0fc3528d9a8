"""A stream's packets from one keyframe on, which are decoded only if a frame among them is wanted."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any, cast

import av

from roundsman.errors import UnreadableError
from roundsman.frames import Frame
from roundsman.frames.pictures import DecodeError, check_size
from roundsman.limits import MAX_PIXELS

# Fail on damage. FFmpeg's habit is to paint over it, which gives the grey smears that pass for frames.
STRICT = {"err_detect": "explode+bitstream+buffer+crccheck", "max_pixels": str(MAX_PIXELS)}


@dataclass(frozen=True)
class Coding:
    name: str
    header: bytes | None
    raw: tuple[int, int, str] | None = None  # width, height and pixel format, which raw video does not itself state


@dataclass(eq=False)
class Group:
    coding: Coding
    packets: list[bytes] = field(default_factory=list)  # only ever added to
    size: int = 0


class Decoder:
    """Goes on from where it stopped if it can, so frequent looks cost no more than playing the stream would."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._place: tuple[Group, int, av.VideoCodecContext] | None = None

    def decode(self, group: Group, index: int) -> Frame:
        started = time.perf_counter()
        with self._lock:
            try:
                picture = self._picture(group, index)
                check_size(picture.width, picture.height)
                pixels = picture.to_ndarray(format="rgb24", threads=1)
            except (av.FFmpegError, DecodeError):
                raise UnreadableError(self._source, "the stream's frame is damaged") from None
        return Frame.from_array(pixels, source=self._source, decode_ms=(time.perf_counter() - started) * 1000)

    def _picture(self, group: Group, index: int) -> av.VideoFrame:
        place, self._place = self._place, None
        _, start, codec = (
            place if place and place[0] is group and place[1] <= index else (group, 0, _open(group.coding))
        )
        for at in range(start, index + 1):
            packet = av.Packet(group.packets[at])
            packet.pts = at
            pictures = _sound(codec.decode(packet))
        if not any(picture.pts == index for picture in pictures):  # held back, in case later ones are shown first
            pictures = _sound(codec.decode(None))
        elif index:  # a decoder holds tens of megabytes, so none is kept for those who take only keyframes
            self._place = group, index + 1, codec
        for picture in pictures:
            if picture.pts == index:
                return picture
        raise DecodeError


def _sound(pictures: list[av.VideoFrame]) -> list[av.VideoFrame]:
    if any(picture.is_corrupt for picture in pictures):
        raise DecodeError
    return pictures


def _open(coding: Coding) -> av.VideoCodecContext:
    codec = cast(av.VideoCodecContext, av.CodecContext.create(cast(Any, coding.name), "r"))
    codec.options, codec.thread_count, codec.extradata = dict(STRICT), 1, coding.header
    if coding.raw:
        codec.width, codec.height, codec.pix_fmt = coding.raw
    return codec
