"""What getting frames in costs, and how well camera health tells faults from ordinary life."""

import multiprocessing
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import av
import cv2
import psutil

from benchmarks import cameras_health
from benchmarks.harness import accuracy_or_timing, heading, median_ms, row
from roundsman.cameras import open_camera
from roundsman.cameras.camera import CameraError, Shot
from roundsman.cameras.health import ViewHealth
from roundsman.cameras.settings import CameraSettings
from roundsman.demo.cameras import CameraServer
from roundsman.demo.cameras.relay import rtsp_relay
from roundsman.frames import Frame
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes.floor import FloorScene

LOGIN = {"username": "viewer", "password": "benchmark"}
CAMERAS, EVERY_S, LOOKS = 100, 2.0, 5
OLD_FILES = 100_000
ENCODERS = {"H.264": "libx264 -bf 0", "H.265": "libx265 -x265-params log-level=none:bframes=0:open-gop=0"}


class Load:
    """The share of one core that this process has used since this was made."""

    def __init__(self) -> None:
        self._started = time.process_time(), time.monotonic()

    def __str__(self) -> str:
        return f"{(time.process_time() - self._started[0]) / (time.monotonic() - self._started[1]):.1%}"


def connect(url: str, receipts=(), **keys):
    return closing(open_camera(CameraSettings(url=url, **keys), Path(), receipts))


def simulate(jpegs, pipe) -> None:
    with CameraServer() as server:
        pipe.send([server.add(str(number), jpegs, **LOGIN).url for number in range(CAMERAS)])
        pipe.recv()


def snapshots(pictures) -> None:
    jpegs, (ours, theirs) = [to_jpeg(picture) for picture in pictures], multiprocessing.Pipe()
    simulator = multiprocessing.get_context("spawn").Process(target=simulate, args=(jpegs, theirs), daemon=True)
    simulator.start()
    settings = [CameraSettings(url=url, **LOGIN) for url in ours.recv()]
    open_camera(settings[0], Path())  # imports
    started = time.perf_counter()
    cameras = [open_camera(each, Path()) for each in settings]
    for camera in cameras:
        camera.fetch()
    row(f"Open {CAMERAS} snapshot cameras, and sign in to each", f"{time.perf_counter() - started:.2f} s")
    other, load = psutil.Process(simulator.pid), Load()
    other.cpu_percent()
    for camera in cameras * 3:
        camera.fetch()
        time.sleep(EVERY_S / CAMERAS - time.monotonic() % (EVERY_S / CAMERAS))
    row(f"Fetch {len(jpegs[0]) // 1000} kB from each every 2 s, with Digest", f"{load} of a core")
    row("The simulator, serving those", f"{other.cpu_percent():.1f}% of a core")
    ours.send(None)
    for camera in cameras:
        camera.close()


def health(pictures) -> None:
    view = ViewHealth(60, own_view_check=False)
    for picture in pictures:
        view.learn(Frame(picture), 0)
    for name, shown in ("the usual view", pictures), ("a moved view", [p[::-1].copy() for p in pictures]):
        spent_ms = median_ms(lambda each: view.check(Shot(0, lambda: Frame(each)), Frame(each)), shown * 40)
        row(f"Health check of a 1080p frame: {name}", f"{spent_ms:.2f} ms")


def folder(jpeg: bytes) -> None:
    with tempfile.TemporaryDirectory() as name:
        receipts = []
        for number in range(OLD_FILES):
            (path := Path(name, f"{number}.jpg")).touch()
            receipts.append(f"{path.name}|{path.stat().st_mtime_ns}|0")
        started = time.perf_counter()
        with connect(name, receipts) as camera:
            assert camera.fetch() is None
            row(f"Start on a folder of {OLD_FILES:,} inspected files", f"{time.perf_counter() - started:.1f} s")
            for seconds in 4, 4:  # the first lets the folder's own time settle
                load, until = Load(), time.monotonic() + seconds
                while time.monotonic() < until:
                    camera.fetch()
            row("Watch it while nothing comes", f"{load} of a core")
            load, waits = Load(), []
            for number in range(5):
                Path(name, f"new{number}.jpg").write_bytes(jpeg)
                started = time.monotonic()
                while not camera.fetch():
                    pass
                waits.append(time.monotonic() - started)
            row("Watch it while files come", f"{load} of a core; each is given after {statistics.median(waits):.1f} s")


def looks(camera, patience_s: float) -> tuple[str, str]:
    """At intervals that do not keep step with the keyframes."""
    load, waits, due = Load(), [], time.monotonic()
    for _ in range(LOOKS):
        started = time.monotonic()
        camera.fetch(patience_s=patience_s).decode()
        waits.append(time.monotonic() - started)
        due += EVERY_S * (1 + 1 / LOOKS)
        time.sleep(max(0, due - time.monotonic()))
    return str(load), f"{statistics.mean(waits):.2f} s"


def full_rate(url: str) -> str:
    with av.open(
        url.replace("//", "//{username}:{password}@".format(**LOGIN)), options={"rtsp_transport": "tcp"}
    ) as video:
        video.streams.video[0].thread_count = 1
        frames = video.decode(video=0)
        for _ in range(50):  # those that were held while it studied the stream
            next(frames)
        load = Load()
        for _ in range(100):
            next(frames)
        return str(load)


def streams(picture) -> None:
    heading("A 1080p stream at 25 frames a second", "Codec", "Way", "Share of a core", "Asking to pixels")
    with tempfile.TemporaryDirectory() as name, rtsp_relay(**LOGIN) as port:
        Path(name, "still.jpg").write_bytes(to_jpeg(picture))
        for codec, encoder in ENCODERS.items():
            url, ffmpeg = f"rtsp://127.0.0.1:{port}/{codec[2:]}", ["ffmpeg", "-nostdin", "-v", "error", "-y"]
            clip = f"-loop 1 -i still.jpg -t 2 -vf noise=alls=6:allf=t,format=yuv420p -c:v {encoder} -preset superfast"
            subprocess.run([*ffmpeg, *clip.split(), "-b:v", "4M", "-g", "50", "clip.mp4"], cwd=name, check=True)
            play = f"-re -stream_loop -1 -i clip.mp4 -c copy -f rtsp -rtsp_transport tcp {url}"
            with subprocess.Popen([*ffmpeg, *play.split()], cwd=name) as publisher, connect(url, **LOGIN) as camera:
                try:
                    for _ in range(12):
                        with suppress(CameraError):
                            camera.fetch()
                        time.sleep(0.2)
                    row(codec, "A look every 2.4 s, waiting for a keyframe", *looks(camera, 2.4))
                    row(codec, "A look every 2.4 s, at once, as for a trigger", *looks(camera, 0))
                    camera.close()
                    row(codec, "Decoding every frame, without turning any to RGB", full_rate(url), "")
                finally:
                    publisher.kill()


def main() -> None:
    arguments = accuracy_or_timing(__doc__)
    cv2.setNumThreads(1)
    if not arguments.timing:
        cameras_health.measure("Health on renders", cameras_health.rendered([10, 11, 12]))
        cameras_health.measure("Health on real pictures", cameras_health.real(arguments.data))
    if not arguments.accuracy:
        pictures = [FloorScene(0, (1920, 1080)).frame(number).pixels for number in range(5)]
        heading("Costs", "Work", "Cost")
        snapshots(pictures)
        health(pictures)
        folder(to_jpeg(pictures[0]))
        streams(pictures[0])


if __name__ == "__main__":
    main()
