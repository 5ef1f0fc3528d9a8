"""What changes in a tree of folders, at a cost that hardly grows with the old files in it.

It polls, as a network share sends no word of what other machines write. A folder is listed again only when its own
time has changed. A file that is written over changes no folder's time, so files are also looked at in turn.
"""

import os
import stat
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from roundsman.clock import Clock
from roundsman.frames.sources import SUFFIXES, is_visible
from roundsman.frames.thermal.files import TABLE_SUFFIXES

Version = tuple[int, int]  # a file's time of change in nanoseconds, and its size

WATCHED_SUFFIXES = tuple(SUFFIXES | TABLE_SUFFIXES - {".txt"})
COARSEST_TIME_S = 2.5  # FAT keeps times to 2 s, so a second change within that may leave no mark
RELIST_S = 60.0  # for shares that do not keep folders' times
LISTING_SHARE = 0.05  # of the time, at most, goes on listing any one folder
LATELY_CHANGED = 32  # so many files and folders are looked at in every poll
IN_TURN = 200  # and so many of the rest


@dataclass
class _Folder:
    identity: tuple[int, int]
    changed_ns: int = -1
    names: set[str] = field(default_factory=set)
    noticed: float = 0.0  # when `changed_ns` was first seen
    listed: float = -float("inf")
    cost_s: float = 0.0


class Listing:
    """Paths are relative to the root, with forward slashes."""

    def __init__(self, root: Path, clock: Clock) -> None:
        self.files: dict[str, Version] = {}
        self.refusals: dict[str, OSError] = {}  # what is there, but may not be looked at
        self.found_late: set[str] = set()  # of the last poll's changes, those that may have waited for their turn
        self._root, self._clock, self._at_once = os.fspath(root), clock, False
        self._folders: dict[str, _Folder] = {}
        self._lately: dict[str, None] = {}
        self._turns: deque[str] = deque()
        self._changed: set[str] = set()

    @property
    def is_empty(self) -> bool:
        return not self.files and len(self._folders) <= 1

    def poll(self, *, at_once: bool = False) -> set[str]:
        """The files that came, changed or went since the last poll. Raises OSError for the root.

        With `at_once`, a large folder that has changed is listed whatever that costs.
        """
        self._at_once = at_once
        status = os.stat(self._root)  # noqa: PTH116 - pathlib would be most of the cost, here and below
        self._visit("", status)
        if not self._turns:
            self._turns.extend([*filter(None, self._folders), *self.files])
        turns = [self._turns.popleft() for _ in range(min(IN_TURN, len(self._turns)))]
        for path in (lately := {*self._lately, *self.refusals}):
            self.look_at(path)
        prompt = set(self._changed)
        for path in set(turns) - lately:
            self.look_at(path)
        changed, self._changed = self._changed, set()
        self.found_late = changed - prompt if len(self._folders) + len(self.files) > IN_TURN else set()
        return changed

    def look_at(self, path: str) -> None:
        self.refusals.pop(path, None)
        try:
            status = os.stat(f"{self._root}/{path}")  # noqa: PTH116
            if stat.S_ISDIR(status.st_mode):
                self._visit(path, status)
            elif stat.S_ISREG(status.st_mode) and path.lower().endswith(WATCHED_SUFFIXES):
                version = status.st_mtime_ns, status.st_size
                if self.files.get(path) != version:
                    self.files[path] = version
                    self._changed.add(path)
                    self._note(path)
        except (FileNotFoundError, NotADirectoryError):
            self._forget(path)
        except OSError as error:
            self.refusals[path] = error

    def _visit(self, path: str, status: os.stat_result) -> None:
        identity, now = (status.st_dev, status.st_ino), self._clock.monotonic()
        if path not in self._folders:
            above = [path[:at] for at, character in enumerate(path) if character == "/"] + [""]
            if status.st_ino and any(self._folders[up].identity == identity for up in above if up in self._folders):
                return  # a link back to a folder on the way here
            self._folders[path] = _Folder(identity)
        folder = self._folders[path]
        if folder.changed_ns != status.st_mtime_ns:
            folder.changed_ns, folder.noticed = status.st_mtime_ns, now
        due = folder.listed < folder.noticed + COARSEST_TIME_S or now > folder.listed + RELIST_S
        if not due or (now < folder.listed + folder.cost_s / LISTING_SHARE and not self._at_once):
            return
        started_s = time.thread_time()
        names = set(os.listdir(f"{self._root}/{path}"))  # noqa: PTH208
        new, gone = names - folder.names, folder.names - names
        folder.listed, folder.cost_s = now, time.thread_time() - started_s
        prefix = f"{path}/" if path else ""
        for name in gone:
            self._forget(prefix + name)
        for name in filter(is_visible, new):
            self.look_at(prefix + name)
        folder.names = names
        if path and (new or gone):
            self._note(path)

    def _note(self, path: str) -> None:
        self._lately.pop(path, None)
        self._lately[path] = None
        if len(self._lately) > LATELY_CHANGED:
            del self._lately[next(iter(self._lately))]

    def _forget(self, path: str) -> None:
        self._lately.pop(path, None)
        above, _, name = path.rpartition("/")
        if above in self._folders:
            self._folders[above].names.discard(name)
        if self.files.pop(path, None):
            self._changed.add(path)
        if folder := self._folders.pop(path, None):
            for name in folder.names:
                self._forget(f"{path}/{name}")
