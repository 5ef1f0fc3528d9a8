"""A watched folder: each file is given once, when it is fully written, oldest first. Files are only ever read."""

import heapq
import os
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from roundsman.cameras.camera import Camera, CameraError, Fault, Shot
from roundsman.cameras.listing import Listing, Version
from roundsman.cameras.settings import CameraSettings
from roundsman.errors import UnreadableError
from roundsman.frames import Frame, read_frames
from roundsman.frames.sources import name_order
from roundsman.limits import MAX_SNAPSHOT_BYTES

POLL_S = 0.2
TICK_S = 1e-5  # between files that were seen together, so that their times keep them in order
PATIENCE = 30  # times `written_after`: how long a file that looks cut off may rest before it counts as damaged
STILL_SUFFIXES = (".jpg", ".jpeg", ".png")


class FolderCamera(Camera):
    """A receipt is `PATH|TIME|SIZE`. Each frame but the last of a longer file adds `|INDEX`."""

    pushes = True

    def __init__(self, root: Path, written_after_s: float, receipts: Collection[str] = ()) -> None:
        self._root, self._written_after_s = root, written_after_s
        self._listing = Listing(root)
        self._receipts: dict[str, set[str]] = {}
        for receipt in receipts:
            self._receipts.setdefault(unquote(receipt.partition("|")[0], errors="surrogateescape"), set()).add(receipt)
        self._doubtful = set(self._receipts)  # paths whose receipts may be spent
        self._spent: deque[str] = deque()
        self._resting: dict[str, tuple[float, float]] = {}  # since when a file is unchanged, and when to try it
        self._ready: list[tuple[int, list[str | int], str, Version, float]] = []
        self._shots: Iterator[Shot] = iter(())
        self._polled = -POLL_S
        self._latest = -float("inf")
        self._device: int | None = None
        self._closed = threading.Event()

    def fetch(self, *, preset: str | None = None, patience_s: float = 0.0) -> Shot | None:
        if shot := self._next():
            return shot
        return None if self._closed.wait(max(0.0, self._polled + POLL_S - time.monotonic())) else self._next()

    def spent_receipts(self) -> list[str]:
        return [self._spent.popleft() for _ in range(len(self._spent))]

    def close(self) -> None:
        self._closed.set()

    def _next(self) -> Shot | None:
        try:
            if time.monotonic() >= self._polled + POLL_S:
                self._poll()
            while not (shot := next(self._shots, None)) and self._ready:
                *_, path, version, since = heapq.heappop(self._ready)
                self._shots = self._read(path, version, since)
            if self._listing.refusals and not (shot or self._resting):  # once all that can be read has been
                raise next(iter(self._listing.refusals.values()))
        except OSError as error:
            self._closed.wait(POLL_S)
            place = os.path.normpath(error.filename or self._root)
            raise CameraError(f"{place}: cannot be read as a folder: {error.strerror}", Fault.UNREACHABLE) from None
        return shot

    def _poll(self) -> None:
        changed = self._listing.poll()
        now = self._polled = time.monotonic()
        for path in changed:
            self._resting.pop(path, None)
            version = self._listing.files.get(path)
            if version and _receipt(path, version) not in self._receipts.get(path, ()):
                self._resting[path] = now, now + self._written_after_s
        for path in [path for path, (_, due) in self._resting.items() if due <= now]:
            version = self._listing.files[path]
            heapq.heappush(self._ready, (version[0], name_order(path), path, version, self._resting.pop(path)[0]))
        self._doubtful |= changed & self._receipts.keys()
        device = self._root.stat().st_dev
        if not self._listing.is_empty:  # a share that has dropped out leaves an empty folder, and will be back
            self._device = device
            if not self._listing.refusals:
                self._spend()
        elif self._device not in (None, device):
            raise CameraError(f"{self._root}: its disk or share is no longer mounted", Fault.UNREACHABLE)

    def _spend(self) -> None:
        while self._doubtful:
            path = self._doubtful.pop()
            held, version = self._receipts.pop(path, set()), self._listing.files.get(path)
            whole = _receipt(path, version) if version else None
            kept = {whole} & held or {receipt for receipt in held if receipt.rpartition("|")[0] == whole}
            self._spent += held - kept
            if kept:
                self._receipts[path] = {receipt for receipt in kept if receipt}

    def _read(self, path: str, version: Version, since: float) -> Iterator[Shot]:
        file, whole, now = self._root / path, _receipt(path, version), time.monotonic()
        patient = now < since + PATIENCE * self._written_after_s
        name = path.encode(errors="replace").decode()
        data, first = None, None
        if path.lower().endswith(STILL_SUFFIXES) and version[1] <= MAX_SNAPSHOT_BYTES:
            data = _still(file)
        frames = _frames(file, name)
        if data is None:
            first = next(frames)
        self._listing.look_at(path)
        if self._listing.files.get(path) != version or whole in self._receipts.get(path, ()):
            return  # the next poll tells of the change
        if patient and (isinstance(first, UnreadableError) if data is None else not _has_ending(data)):
            self._resting[path] = since, now + self._written_after_s
        elif data is not None:
            self._receipts.setdefault(path, set()).add(whole)
            yield Shot.of_file(data, self._time_of(since), name, name=name, receipt=whole)
        index, current = 0, first
        while current and path not in self._resting:
            following = next(frames, None)
            receipt = f"{whole}|{index}" if following else whole
            if receipt not in (held := self._receipts.setdefault(path, set())):
                held.add(receipt)
                if index and not following:
                    self._doubtful.add(path)  # this one stands for all of the file's
                yield Shot(
                    self._time_of(time.monotonic() if index else since),
                    partial(_given, current),
                    name=name,
                    receipt=receipt,
                )
            index, current = index + 1, following

    def _time_of(self, seen: float) -> float:
        """When a file was first seen as it is, though always after the shot given last. Its own time may be any."""
        self._latest = max(self._latest + TICK_S, time.time() - (time.monotonic() - seen))
        return self._latest


def _receipt(path: str, version: Version) -> str:
    return f"{quote(path, errors='surrogateescape')}|{version[0]}|{version[1]}"


def _still(file: Path) -> bytes | None:
    """The bytes of a file that holds one picture, which can be decoded later."""
    try:
        data = file.read_bytes()
    except OSError:
        return None  # decoding it says why
    return data if data.startswith((b"\xff\xd8", b"\x89PNG")) and b"acTL" not in data[:256] else None


def _has_ending(data: bytes) -> bool:
    """A copy over a share may have its full size from the start, with zeros where the rest will be."""
    return data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda") > 0 if data[0] == 0xFF else b"IEND" in data[-4096:]


def _frames(file: Path, name: str) -> Iterator[Frame | UnreadableError]:
    try:
        yield from read_frames(file)
    except UnreadableError as error:
        yield UnreadableError(name, error.cause, error.frame)


def _given(frame: Frame | UnreadableError) -> Frame:
    if isinstance(frame, UnreadableError):
        raise UnreadableError(frame.source, frame.cause, frame.frame)
    return frame


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> FolderCamera:
    return FolderCamera(folder / os.path.expanduser(settings.url), settings.written_after, receipts)  # noqa: PTH111
