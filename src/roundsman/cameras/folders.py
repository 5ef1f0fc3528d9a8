"""A watched folder: each file is given once, when it is fully written, oldest first. Files are only ever read."""

import heapq
import os
import threading
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from math import inf, nextafter
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from roundsman.cameras.camera import Camera, CameraError, Fault, Shot
from roundsman.cameras.listing import Listing, Version
from roundsman.cameras.settings import CameraSettings
from roundsman.cameras.table_shapes import TableShapes
from roundsman.clock import SYSTEM_CLOCK, Clock
from roundsman.errors import UnreadableError
from roundsman.frames import Frame, read_frames
from roundsman.frames.sources import name_order
from roundsman.frames.thermal.files import TABLE_SUFFIXES
from roundsman.limits import MAX_SNAPSHOT_BYTES

POLL_S = 0.2
TRIGGER_LOOK_S = 0.25  # the longest that a slow share may hold up whoever gives a trigger
PATIENCE = 30  # times `written_after`: how long a file that looks cut off may rest before it counts as damaged
STILL_SUFFIXES = (".jpg", ".jpeg", ".png")


class FolderCamera(Camera):
    """A receipt is `PATH|TIME|SIZE`. Each frame but the last of a longer file adds `|INDEX`."""

    pushes = True

    def __init__(
        self, root: Path, written_after_s: float, receipts: Collection[str] = (), clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self._root, self._written_after_s, self._clock = root, written_after_s, clock
        self._listing, self._shapes = Listing(root, clock), TableShapes()
        self._looking = threading.Lock()  # for the listing, and the two below
        self._changed: set[str] = set()  # since the last poll
        self._begun: dict[str, float] = {}  # when each file that has yet to be given was first there
        self._triggers: deque[float] = deque()  # since the last look
        self._looker: threading.Thread | None = None
        self._receipts: dict[str, set[str]] = {}
        for receipt in receipts:
            self._receipts.setdefault(unquote(receipt.partition("|")[0], errors="surrogateescape"), set()).add(receipt)
        self._doubtful = set(self._receipts)  # paths whose receipts may be spent
        self._spent: deque[str] = deque()
        self._resting: dict[str, tuple[float, float]] = {}  # since when a file is unchanged, and when to try it
        self._ready: list[tuple[int, list[str | int], str, Version, float]] = []
        self._shots: Iterator[Shot] = iter(())
        self._polled = self._latest = -inf
        self._device: int | None = None
        self._closed = threading.Event()

    def fetch(self, *, preset: str | None = None, patience_s: float = 0.0) -> Shot | None:
        if shot := self._next():
            return shot
        return None if self._clock.wait(self._closed, self._polled + POLL_S - self._clock.monotonic()) else self._next()

    def note_trigger(self, monotonic_s: float) -> None:
        """Look now. A share's clock may be wrong, so only looking can tell which files were there already."""
        self._triggers.append(monotonic_s)
        if not (self._looker and self._looker.is_alive()):  # if one hangs, the look after it serves
            self._looker = looker = threading.Thread(target=self._try_look, name="roundsman-folder", daemon=True)
            looker.start()
            looker.join(TRIGGER_LOOK_S)

    def spent_receipts(self) -> list[str]:
        return [self._spent.popleft() for _ in range(len(self._spent))]

    def close(self) -> None:
        self._closed.set()

    def _next(self) -> Shot | None:
        try:
            if self._clock.monotonic() >= self._polled + POLL_S:
                self._look()
                with self._looking:
                    self._poll()
            while not (shot := next(self._shots, None)) and self._ready:
                *_, path, version, since = heapq.heappop(self._ready)
                self._shots = self._read(path, version, since)
            refusals = list(self._listing.refusals.values())
            if refusals and not (shot or self._resting):  # once all that can be read has been
                raise refusals[0]
        except OSError as error:
            self._clock.wait(self._closed, POLL_S)
            place = os.path.normpath(error.filename or self._root)
            raise CameraError(f"{place}: cannot be read as a folder: {error.strerror}", Fault.UNREACHABLE) from None
        return shot

    def _try_look(self) -> None:
        with suppress(OSError):  # which the next fetch reports
            self._look()

    def _look(self) -> None:
        """Date what is new. After a trigger it is dated before that trigger, unless its own time shows otherwise."""
        with self._looking:
            started, triggers = self._clock.monotonic(), list(self._triggers)
            changed = self._listing.poll(at_once=bool(triggers))
            for _ in triggers:  # they are kept if the share is away
                self._triggers.popleft()
            earliest, now = nextafter(triggers[0] if triggers else started, -inf), self._clock.monotonic()
            for path in changed:
                if (version := self._listing.files.get(path)) is None:
                    self._begun.pop(path, None)
                elif _receipt(path, version) not in self._receipts.get(path, ()):
                    own = version[0] / 1e9 - self._clock.offset_s()
                    believed = own <= now and (own > earliest or path in self._listing.found_late)
                    self._begun.setdefault(path, own if believed else earliest)
            self._changed |= changed

    def _poll(self) -> None:
        changed, self._changed = self._changed, set()
        now = self._polled = self._clock.monotonic()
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
        file, whole, now = self._root / path, _receipt(path, version), self._clock.monotonic()
        patient_until = since + PATIENCE * self._written_after_s
        name = path.encode(errors="replace").decode()
        data, first = None, None
        if path.lower().endswith(STILL_SUFFIXES) and version[1] <= MAX_SNAPSHOT_BYTES:
            data = _still(file)
        frames = _frames(file, name)
        if data is None:
            first = next(frames)
        with self._looking:
            self._listing.look_at(path)
            if self._listing.files.get(path) != version or whole in self._receipts.get(path, ()):
                return  # the next poll tells of the change
            if now < patient_until and (isinstance(first, UnreadableError) if data is None else not _has_ending(data)):
                self._resting[path] = since, now + self._written_after_s
                return
            if isinstance(first, Frame) and file.suffix.lower() in TABLE_SUFFIXES:
                if now < patient_until and not self._shapes.is_usual(first.size):
                    self._resting[path] = since, patient_until
                    return
                if cause := self._shapes.admit(first.size):
                    first, frames = UnreadableError(name, cause), iter(())
            begun = self._begun.pop(path, -inf)
            earlier = sorted(each for other in self._resting if (each := self._begun.get(other, inf)) < begun)
        self._latest = came = max(self._latest, since)
        known: dict[str, Any] = {"name": name, "may_have_waited": True, "written_at": version[0] / 1e9}
        known |= {"begun": begun, "overtakes": tuple(earlier)}
        if data is not None:
            self._receipts.setdefault(path, set()).add(whole)
            yield Shot.of_file(data, came, name, receipt=whole, **known)
        index, current = 0, first
        while current:
            following = next(frames, None)
            receipt = f"{whole}|{index}" if following else whole
            if receipt not in (held := self._receipts.setdefault(path, set())):
                held.add(receipt)
                if index and not following:
                    self._doubtful.add(path)  # this one stands for all of the file's
                known["is_one_of_several"] = bool(index or following)
                yield Shot(came, partial(_given, current), receipt=receipt, **known)
            index, current = index + 1, following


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
