"""Cameras that send video all the time. A thread takes the packets as they come, and decodes none of them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import av
from av.container import InputContainer

from roundsman.cameras.camera import CameraError, Fault, Shot
from roundsman.cameras.groups import Coding, Decoder, Group
from roundsman.cameras.h264 import FrameCounter
from roundsman.cameras.polled import PolledCamera
from roundsman.cameras.settings import CameraSettings
from roundsman.settings import format_duration

# Start without studying the stream, and hold no packet back.
PROMPT = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0", "fflags": "-genpts"}
LONGEST_GROUP_BYTES = 2**26  # a minute at 8 Mbit/s
CLOCK_DRIFT = 0.005  # a camera's clock may run this much slow before its frames seem to be late
MOST_LAG_S = 2.0  # a stream that stays further behind than this is opened anew
KEYFRAME_JITTER_S = 0.15


@dataclass(frozen=True)
class Mark:
    """A frame that can be decoded."""

    group: Group
    index: int
    taken: float  # on the monotonic clock, the camera's own latency aside


class Timeline:
    """When frames were taken, by their timestamps, so that a backlog that comes all at once is seen to be old."""

    def __init__(self) -> None:
        self._offset_s: float | None = None  # from timestamp to arrival, at the least
        self._stamp_s = self._arrived = self._on_time = 0.0

    def taken(self, stamp_s: float | None, now: float) -> float | None:
        """None for a frame that is shown before one that has already come."""
        if stamp_s is None:
            return now if self._offset_s is None else None
        if self._offset_s is None or stamp_s < self._stamp_s - MOST_LAG_S:
            self._offset_s, self._stamp_s = now - stamp_s, stamp_s
        elif stamp_s <= self._stamp_s:
            return None
        self._offset_s = min(now - stamp_s, self._offset_s + CLOCK_DRIFT * (now - self._arrived))
        # A frame is handed on only once the next begins, so it is one step older than its arrival says.
        step_s, self._stamp_s, self._arrived = stamp_s - self._stamp_s, stamp_s, now
        if now - stamp_s - self._offset_s < MOST_LAG_S:
            self._on_time = now
        return stamp_s + self._offset_s - step_s

    @property
    def is_behind(self) -> bool:
        return self._arrived > self._on_time + MOST_LAG_S


class Reader:
    """One connection, from opening to its end."""

    def __init__(self, connect: Callable[[], InputContainer], explain: Callable[[Exception], CameraError]) -> None:
        self.changed = threading.Condition()
        self.opened: float | None = None
        self.heard = time.monotonic()
        self.newest: Mark | None = None
        self.keyframe: Mark | None = None
        self.keyframes_every_s: float | None = None
        self.error: CameraError | None = None  # set at the end
        self._stopped = False
        threading.Thread(target=self._run, args=(connect, explain), name="roundsman-stream", daemon=True).start()

    def stop(self) -> None:
        with self.changed:
            self._stopped = True
            self.changed.notify_all()

    def _run(self, connect: Callable[[], InputContainer], explain: Callable[[Exception], CameraError]) -> None:
        error = CameraError("the stream broke off", Fault.UNREACHABLE)
        try:
            with connect() as container:
                self._read(container)
        except CameraError as cause:
            error = CameraError(str(cause), cause.fault)
        except (av.FFmpegError, OSError, ValueError) as cause:  # whose own text holds the password
            error = explain(cause)
        finally:
            with self.changed:
                self.error = error
                self.changed.notify_all()

    def _read(self, container: InputContainer) -> None:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise CameraError("the stream holds no video that can be decoded")
        stream = container.streams.video[0]
        codec = stream.codec_context
        raw = (codec.width, codec.height, codec.pix_fmt or "") if codec.name == "rawvideo" else None
        coding, timeline = Coding(codec.name, codec.extradata, raw), Timeline()
        counter = FrameCounter() if codec.name == "h264" else None
        if counter:
            counter.follows(coding.header or b"")
        group: Group | None = None
        self.opened = time.monotonic()
        for packet in container.demux(stream):
            if self._stopped or not packet.size:
                return
            data, self.heard = bytes(packet), time.monotonic()
            stamp_s = None if packet.pts is None else float(packet.pts * packet.time_base)
            taken = timeline.taken(stamp_s, self.heard)
            if timeline.is_behind:
                raise CameraError("the stream falls ever further behind; lower its bit rate", Fault.UNREACHABLE)
            whole = not counter or counter.follows(data)
            group = Group(coding) if packet.is_keyframe else group if whole else None
            if group is None or packet.is_corrupt or group.size > LONGEST_GROUP_BYTES:
                group = None  # until the next keyframe
                continue
            if taken is None and self.keyframe and group is self.keyframe.group and len(group.packets) == 1:
                continue  # shown before its keyframe, it leans on the group before
            group.packets.append(data)
            group.size += len(data)
            if taken is not None:
                self._publish(Mark(group, len(group.packets) - 1, taken))

    def _publish(self, mark: Mark) -> None:
        with self.changed:
            self.newest = mark
            if mark.index == 0:
                self.keyframes_every_s = mark.taken - self.keyframe.taken if self.keyframe else None
                self.keyframe = mark
            self.changed.notify_all()


class StreamCamera(PolledCamera):
    """Connects at the first fetch, and stays connected. `warm_up_s` of each connection's frames are passed over."""

    def __init__(
        self,
        settings: CameraSettings,
        source: str,
        connect: Callable[[], InputContainer],
        explain: Callable[[Exception], CameraError],
        warm_up_s: float = 0.0,
    ) -> None:
        super().__init__(settings)
        self._start, self._warm_up_s = partial(Reader, connect, explain), warm_up_s
        self._decoder = Decoder(source)
        self._reader: Reader | None = None

    def take(self, deadline: float, patience_s: float = 0.0) -> Shot:
        asked = time.monotonic()
        patient_until = asked + min(patience_s, (deadline - asked) * 0.8)
        earlier = self._reader
        mark = self._await(earlier, asked, patient_until, deadline) if earlier else None
        if mark is None:
            if earlier and earlier.error and earlier.error.fault == Fault.REFUSED:  # after an earlier fetch gave up
                self._reader = None
                raise earlier.error
            self._reader = reader = self._start()
            if self.closed.is_set():
                reader.stop()
            if (mark := self._await(reader, asked, patient_until, deadline)) is None:
                self._reader = None
                raise reader.error or CameraError("the stream broke off", Fault.UNREACHABLE)
        return Shot(mark.taken - self.settings.latency, partial(self._decoder.decode, mark.group, mark.index))

    def close(self) -> None:
        super().close()
        if reader := self._reader:
            reader.stop()

    def _await(self, reader: Reader, asked: float, patient_until: float, deadline: float) -> Mark | None:
        """A frame taken after `asked`, or None if the connection ends first."""
        with reader.changed:
            while reader.error is None:
                self.pause(0)
                now = time.monotonic()
                fresh = max(asked, (reader.opened or now) + self._warm_up_s) + self.settings.latency
                key, every_s = reader.keyframe, reader.keyframes_every_s
                if key and key.taken >= fresh and key.taken > now - MOST_LAG_S:
                    return key
                key_due = key.taken + every_s + KEYFRAME_JITTER_S if key and every_s else float("inf")
                worth_waiting = max(now, key_due) < patient_until
                if reader.newest and reader.newest.taken >= fresh and not worth_waiting:
                    return reader.newest
                if now >= deadline:
                    raise self._late(reader, asked)
                reader.changed.wait((patient_until if worth_waiting else deadline) - now)
        return None

    def _late(self, reader: Reader, asked: float) -> CameraError:
        within = format_duration(self.settings.timeout)
        if reader.opened and reader.heard > max(asked, reader.opened) and time.monotonic() - reader.heard < MOST_LAG_S:
            return CameraError(
                f"the stream gave no new, whole frame within {within}; "
                "set the camera to send a keyframe (I-frame) every second or two, or raise timeout"
            )
        return CameraError(f"the stream gave no frame within {within}", Fault.UNREACHABLE)
