"""The models that a subject has had, so that any of them can be put back."""

from __future__ import annotations

import shutil
import threading
import time
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.files import replacing
from roundsman.site.plans import version_of
from roundsman.site.teaching.lesson import Subject

MOST_KEPT = 20  # a model is up to 100 MB


class Version(BaseModel, frozen=True):
    number: int
    version: str  # as each result records it
    path: str  # from the site's folder
    time: float
    by: str | None = None  # None for a model that was taught elsewhere
    summary: tuple[str, ...] = ()
    good: tuple[str, ...] = ()  # digests of the pictures that it was taught as good


_FILE = TypeAdapter(list[Version])


class Versions:
    def __init__(self, site: Path, subject: Subject, lock: threading.RLock) -> None:
        self._site, self._subject, self._lock = site, subject, lock
        self._file = subject.folder(site) / "versions.json"

    def listed(self) -> list[Version]:
        """The newest first."""
        return [each for each in self._read() if (self._site / each.path).is_file()]

    def get(self, number: int) -> Version:
        if found := next((each for each in self.listed() if each.number == number), None):
            return found
        raise NotFoundError(f"{self._subject} has no version {number}")

    def add(self, model: Path, by: str | None, summary: tuple[str, ...], good: Collection[str] = ()) -> Version:
        """Keep a copy of a model file, unless the very same one is kept already."""
        with self._lock:
            known, version = self._read(), version_of(model)
            if same := next((each for each in self.listed() if each.version == version), None):
                return same
            number = max((each.number for each in known), default=0) + 1
            while (self._site / (path := self._path(number))).exists():  # never over another's file
                number += 1
            with replacing(self._site / path) as file, model.open("rb") as source:
                shutil.copyfileobj(source, file)
            made = time.time() if by else model.stat().st_mtime
            new = Version(
                number=number, version=version, path=path, time=made, by=by, summary=summary, good=tuple(sorted(good))
            )
            self._write([new, *known])
        return new

    def prune(self, in_use: Collection[str]) -> None:
        """Delete the oldest. One that is in use stays, and so does one that could not be taught again from here."""
        with self._lock:
            known = self._read()
            old = [each for each in known[MOST_KEPT:] if each.by and each.version not in in_use]
            if old:
                self._write([each for each in known if each not in old])
            for each in old:
                (self._site / each.path).unlink(missing_ok=True)

    def _path(self, number: int) -> str:
        return f"models/{self._subject.point}{self._subject.suffix}-v{number}.rmodel"

    def _read(self) -> list[Version]:
        try:
            return _FILE.validate_json(self._file.read_bytes())
        except FileNotFoundError:
            return []
        except (OSError, ValidationError) as error:
            raise RoundsmanError(f"{self._file}: cannot be read; delete it to start the list afresh") from error

    def _write(self, versions: list[Version]) -> None:
        with replacing(self._file) as file:
            file.write(_FILE.dump_json(versions, indent=1))
