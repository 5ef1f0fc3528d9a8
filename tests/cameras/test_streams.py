"""Against a real RTSP server. Each frame bears its number, so that a test knows when it was taken."""

import itertools
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
import numpy as np
import pytest

from roundsman.cameras import groups, usb
from roundsman.cameras.camera import CameraError, Fault
from roundsman.cameras.h264 import FrameCounter
from roundsman.cameras.streams import Timeline
from roundsman.clock import SYSTEM_CLOCK
from roundsman.demo.cameras.relay import rtsp_relay
from roundsman.errors import UnreadableError
from roundsman.frames.pictures import to_jpeg

needs_servers = pytest.mark.skipif(
    not all(map(shutil.which, ("mediamtx", "ffmpeg"))), reason="needs mediamtx and ffmpeg"
)
LOGIN = {"username": "viewer", "password": "s3@cret#+&!"}
CHALLENGE = '401 Unauthorized\r\nWWW-Authenticate: Digest realm="a", nonce="1"'
RATE = 25
PATHS = itertools.count()


def numbered(number):
    bits = np.array([40 + 170 * (number >> bit & 1) for bit in range(16)], np.uint8)
    return np.tile(bits.repeat(16)[None, :, None], (64, 1, 3))


def number_of(frame):
    return sum(int(level > 128) << bit for bit, level in enumerate(frame.grey[32, 8::16]))


def options(every, **others):
    x265 = f"log-level=none:scenecut=0:pools=none:frame-threads=1:keyint={every}"
    return {"g": str(every), "sc_threshold": "0", "tune": "zerolatency", "threads": "1", "x265-params": x265} | others


class Publisher:
    """Sends frames in real time. `taken` has each one's time; `spoil` may change or lose a packet."""

    def __init__(self, port, encoder="libx264", every=10, scheme="rtsp", path=None, **others):
        self.url = f"{scheme}://127.0.0.1:{port}/{path or next(PATHS)}"
        self.taken, self.spoil, self._stopped = [], lambda packet: packet, threading.Event()
        self._output = av.open(self.url, "w", "rtsp", options={"rtsp_transport": "tcp", "tls_verify": "0"}, timeout=30)
        self._stream = self._output.add_stream(encoder, RATE, options(every, **others), width=256, height=64)
        self._output.start_encoding()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def _run(self):
        started = time.monotonic()
        with suppress(av.FFmpegError), self._output:
            while not self._stopped.wait(max(0, started + len(self.taken) / RATE - time.monotonic())):
                frame = av.VideoFrame.from_ndarray(numbered(len(self.taken)))
                frame.pts, frame.time_base = len(self.taken), Fraction(1, RATE)
                self.taken.append(time.time())
                self._output.mux(list(filter(None, map(self.spoil, self._stream.encode(frame)))))


@pytest.fixture(scope="module")
def port():
    with rtsp_relay(**LOGIN) as port:
        yield port


@needs_servers
@pytest.mark.parametrize(
    ("encoder", "others"),
    [("libx264", {}), ("libx265", {}), ("libx264", {"tune": "psnr", "bf": "2", "rc-lookahead": "2"})],
)
def test_a_frame_is_taken_after_the_asking(port, connect, encoder, others):
    with Publisher(port, encoder, **others) as publisher:
        camera, shots = connect(publisher.url, latency=0.5 if others else 0.1, **LOGIN), []
        for _ in range(3):
            asked = time.time()
            shots.append(shot := camera.fetch())
            assert asked <= publisher.taken[number := number_of(shot.decode())]
            assert asked - 0.01 <= SYSTEM_CLOCK.wall_at(shot.time) <= time.time()
            assert np.abs(shot.decode().pixels - numbered(number).astype(int)).mean() < 5
    camera.close()
    assert number_of(shots[0].decode()) < number_of(shots[1].decode()) < number


@needs_servers
def test_with_patience_one_frame_is_decoded_for_each_look(port, connect, eventually, monkeypatch):
    decoded, sound = [], groups._sound
    monkeypatch.setattr(groups, "_sound", lambda pictures: decoded.extend(pictures) or sound(pictures))
    with Publisher(port, every=7) as publisher:
        camera = connect(publisher.url, latency=0, **LOGIN)
        first = number_of(camera.fetch().decode())
        eventually(lambda: number_of(camera.fetch().decode()) > first + 8)
        decoded.clear()
        assert [number_of(camera.fetch(patience_s=20).decode()) % 7 for _ in range(3)] == [0, 0, 0]
    assert len(decoded) == 3


@needs_servers
@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_after_a_lost_frame_there_is_no_smeared_one(port, connect, encoder):
    with Publisher(port, encoder) as publisher:
        publisher.spoil = lambda packet: None if packet.pts % 10 == 3 else packet
        camera, numbers = connect(publisher.url, latency=0, **LOGIN), []
        while len(numbers) < 4:
            with suppress(UnreadableError):
                frame = camera.fetch().decode()
                numbers.append(number_of(frame))
                assert np.abs(frame.pixels - numbered(numbers[-1]).astype(int)).mean() < 5
    assert numbers == sorted(set(numbers))
    assert all(number % 10 < 3 for number in numbers)


@needs_servers
def test_wrong_logins_and_paths_are_named(port, connect):
    with Publisher(port) as publisher:
        with pytest.raises(CameraError, match=r"refused the name or password.*waits 1m") as raised:
            connect(publisher.url.replace("//", "//viewer:wrong@")).fetch()
        assert raised.value.fault == Fault.REFUSED
        with pytest.raises(CameraError, match="none is set"):
            connect(publisher.url).fetch()
    with pytest.raises(CameraError, match="no stream at this path"):
        connect(f"rtsp://127.0.0.1:{port}/nothing", **LOGIN).fetch()


def test_a_dead_or_silent_camera_does_not_hang(connect, dead_port):
    with pytest.raises(CameraError, match="cannot be reached: connection refused") as raised:
        connect(f"rtsp://127.0.0.1:{dead_port}/a", **LOGIN).fetch()
    assert "cret" not in f"{raised.value} {raised.value.__context__}"
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(CameraError, match=r"within 0\.3s"):
        connect(f"rtsp://127.0.0.1:{silent.getsockname()[1]}/a", timeout=0.3).fetch()


@needs_servers
def test_it_recovers_when_the_server_is_back_and_leaves_no_thread(connect, eventually):
    with rtsp_relay(**LOGIN, auth="basic") as port, Publisher(port, path="a") as publisher:
        camera = connect(publisher.url, **LOGIN)
        camera.fetch()
    with pytest.raises(CameraError) as raised:
        camera.fetch()
    assert raised.value.fault == Fault.UNREACHABLE
    with rtsp_relay(**LOGIN, port=port), Publisher(port, "libx265", path="a"):
        assert eventually(camera.fetch).decode().size == (256, 64)
        camera.close()
        eventually(lambda: "roundsman-stream" not in {thread.name for thread in threading.enumerate()})


@needs_servers
def test_rtsps_is_verified(connect, certificates):
    with (
        rtsp_relay(**LOGIN, certificate=certificates / "named.pem") as port,
        Publisher(port, scheme="rtsps") as publisher,
    ):
        assert connect(publisher.url, certificate_file=str(certificates / "named.pem"), **LOGIN).fetch().decode()
        for keys in {}, {"certificate_file": str(certificates / "other.pem")}:
            with pytest.raises(CameraError, match="not trusted"):
                connect(publisher.url, **LOGIN | keys).fetch()


@needs_servers
def test_onvif_leads_to_a_stream_from_ffmpeg_with_sound(port, add, connect, eventually):
    sources = "-re -f lavfi -i sine -re -f lavfi -i testsrc=s=160x120:r=10 -g 3 -c:v libx264 -tune zerolatency -f rtsp"
    command = [
        "ffmpeg",
        "-nostdin",
        "-v",
        "error",
        *sources.split(),
        "-rtsp_transport",
        "tcp",
        f"rtsp://127.0.0.1:{port}/live",
    ]
    stream = {"stream_url": f"rtsp://camera.invalid:{port}/live", **LOGIN}
    older, newer = add(gives_snapshots=False, onvif_media=(1,), **stream), add(gives_snapshots="dead address", **stream)
    with subprocess.Popen(command) as ffmpeg:
        try:
            for simulated in older, newer:
                assert eventually(connect(simulated.onvif_url, simulated).fetch).decode().size == (160, 120)
        finally:
            ffmpeg.kill()


@contextmanager
def answering(*statuses, host="127.0.0.1"):
    """An RTSP server for one connection, which repeats its last status. Gives its address and the lines it got."""
    heard, left = [], itertools.chain(statuses, itertools.repeat(statuses[-1]))

    def serve():
        with suppress(OSError), listener.accept()[0] as connection, connection.makefile() as lines:
            for line in lines:
                heard.append(line)
                if line.startswith("CSeq"):
                    connection.sendall(f"RTSP/1.0 {next(left)}\r\n{line.strip()}\r\n\r\n".encode())

    with socket.create_server((host, 0)) as listener:
        listener.settimeout(60)
        (server := threading.Thread(target=serve)).start()
        yield f"rtsp://{host}:{listener.getsockname()[1]}/a", heard
        server.join()


@pytest.mark.parametrize(
    ("status", "cause", "signs_in"),
    [
        ("453 Not Enough Bandwidth", "too many viewers", False),
        ("404 Not Found", "no stream at this path", False),
        (f"{CHALLENGE}, algorithm=MD5", "refused the name or password", True),
        (f"{CHALLENGE}, algorithm=SHA-256", "must be MD5", False),  # once FFmpeg knows it, drop that advice
    ],
)
def test_a_stream_that_is_turned_down_is_explained(connect, status, cause, signs_in):
    with answering(status) as (url, heard), pytest.raises(CameraError, match=cause):
        connect(url, **LOGIN).fetch()
    assert any(line.startswith("Authorization") for line in heard) == signs_in


def test_the_login_does_not_follow_a_stream_to_another_host(connect):
    with (
        answering(CHALLENGE, host="127.0.0.2") as (elsewhere, heard),
        answering("200 OK", f"302 Moved\r\nLocation: {elsewhere}") as (url, _),
        pytest.raises(CameraError),
    ):
        connect(url, **LOGIN).fetch()
    assert heard
    assert not any(line.startswith("Authorization") for line in heard)


def test_a_backlog_is_seen_to_be_old_and_a_slow_clock_is_not():
    timeline = Timeline()
    for number in range(10000):  # a clock 0.1% slow
        taken = timeline.taken(number * 0.03996, 500 + number * 0.04)
    assert taken == pytest.approx(899.92, abs=0.01)
    backlog = [timeline.taken(399.6 + number * 0.04, 903.0) for number in range(76)]
    assert (backlog[0], backlog[-1]) == pytest.approx((899.96, 902.96), abs=0.03)
    assert not timeline.is_behind
    for number in range(100):  # a link that carries half of the stream
        timeline.taken(403 + number * 0.04, 903.4 + number * 0.1)
    assert timeline.is_behind


@pytest.mark.parametrize(
    "others",
    [
        {"profile": "baseline"},
        {"x264-params": "cqm=jvt"},
        {"tune": "psnr", "bf": "3", "b_strategy": "0"},
        {"x264-params": "slices=2:interlaced=1"},
    ],
)
def test_h264_frames_are_counted_in_every_profile(others):
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 256, 64, "yuv420p", Fraction(1, RATE)
    codec.options = options(50, **others)
    frames = [av.VideoFrame.from_ndarray(numbered(number)) for number in range(70)]
    packets = [bytes(packet) for frame in [*frames, None] for packet in codec.encode(frame)]
    assert all(map(FrameCounter().follows, packets))
    assert not all(map(FrameCounter().follows, packets[:1] + packets[2:]))


@contextmanager
def webcam(path, encode):
    """A pipe that stands in for the device. Gives each frame's time."""
    os.mkfifo(path)
    taken, stopped = [], threading.Event()

    def send():
        with suppress(OSError), path.open("wb", 0) as pipe:
            while not stopped.wait(1 / RATE):
                taken.append(time.time())
                pipe.write(encode(numbered(len(taken) - 1)))

    threading.Thread(target=send, daemon=True).start()
    yield taken
    stopped.set()


@pytest.mark.parametrize("driver", ["rawvideo", "mjpeg"])
def test_usb_gives_the_newest_frame(connect, tmp_path, monkeypatch, driver):
    monkeypatch.setattr(usb, "device_for", lambda name: (driver, str(tmp_path / name)))
    monkeypatch.setattr(usb, "WARM_UP_S", 0.1)
    raw = {"video_size": "256x64", "pixel_format": "yuyv422"} if driver == "rawvideo" else {}

    def encode(pixels):
        return (
            bytes(av.VideoFrame.from_ndarray(pixels).reformat(format="yuyv422").planes[0]) if raw else to_jpeg(pixels)
        )

    with webcam(tmp_path / "0", encode) as taken:
        camera = connect("usb://0", latency=0.5, features=raw | {"use_wallclock_as_timestamps": 1})
        for _ in range(2):
            asked = time.time()
            assert asked <= taken[number_of(camera.fetch().decode())]


def test_usb_names_a_missing_device(connect, tmp_path):
    with pytest.raises(CameraError, match="no such camera is plugged in"):
        connect(f"usb://{tmp_path}/video9").fetch()
    assert usb.device_for("2", "linux") == ("v4l2", "/dev/video2")
    assert usb.device_for("HD Webcam", "win32") == ("dshow", "video=HD Webcam")
