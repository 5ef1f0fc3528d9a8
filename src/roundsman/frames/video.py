"""Video files to upright samples."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.frames.pictures import DecodeError, check_size

SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm"}
    | {".wmv", ".264", ".265", ".h264", ".h265", ".hevc"}
)

# Real containers only: FFmpeg would also take a playlist under a video's name, and open whatever that lists.
CONTAINERS = "asf,avi,flv,h264,hevc,matroska,mov,mpeg,mpegts,mpegvideo"
OPTIONS = {"format_whitelist": CONTAINERS}
SHORTEST_SHARE = 0.8  # a file that plays for less than this share of its stated length was cut off


def decode_video(path: Path) -> Iterator[tuple[NDArray[Any] | None, float]]:
    """Yield each frame's RGB samples and its time from the first frame.

    The decoder patches a damaged frame with older pixels, and builds on it until the next key frame. Such frames come
    as None, and are reported at the end.
    """
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", options=OPTIONS, metadata_errors="ignore") as container:
            if not container.streams.video:
                raise DecodeError("the file holds no video")
            stream = container.streams.video[0]
            step_s = 1 / float(stream.guessed_rate or 25)
            start_s, time_s, patched, spoilt_s = None, -step_s, False, []
            for frame in container.decode(stream):
                check_size(frame.width, frame.height)
                if start_s is None:
                    start_s = frame.time or 0.0
                time_s = time_s + step_s if frame.time is None else frame.time - start_s
                if patched := frame.is_corrupt or (patched and not frame.key_frame):
                    spoilt_s.append(time_s)
                    yield None, time_s
                    continue
                yield np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)), time_s
            stated_s = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
            if len(container.streams) == 1:
                stated_s = max(stated_s, (container.duration or 0) / av.time_base)
            if container.format.name == "avi":  # an MP4's count takes in the frames that trimming has hidden
                stated_s = max(stated_s, stream.frames * step_s)
            if start_s is not None and stream.start_time is not None and stream.time_base:
                stated_s -= max(
                    0.0, start_s - float(stream.start_time * stream.time_base)
                )  # before the first key frame
            if start_s is None or time_s + step_s < SHORTEST_SHARE * stated_s:
                raise DecodeError(f"the video is cut off after {time_s + step_s:.1f} s")
            if spoilt_s:
                raise DecodeError(
                    f"{len(spoilt_s)} frames are damaged and were left out, the first at {spoilt_s[0]:.1f} s"
                )
    except av.FFmpegError as error:
        raise DecodeError("not a video, or it is cut off or damaged") from error
