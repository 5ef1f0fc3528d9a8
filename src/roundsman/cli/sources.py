"""A command's inputs, which are files, folders and cameras, inspected in the order given."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from roundsman.cameras import open_camera
from roundsman.cameras.addresses import is_camera
from roundsman.cameras.camera import Camera, CameraError, Shot
from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import Frame
from roundsman.frames.sources import SUFFIXES
from roundsman.inspections.batch import Inspect, Inspected, inspect_files, list_inputs, watch_files
from roundsman.inspections.model import Watcher
from roundsman.result import Result

log = logging.getLogger(__name__)

USERNAME_VARIABLE = "ROUNDSMAN_CAMERA_USERNAME"
PASSWORD_VARIABLE = "ROUNDSMAN_CAMERA_PASSWORD"


@dataclass(frozen=True, eq=False)
class _Live:
    name: str  # without the password
    look: Callable[[], Iterator[Frame | Result]]


class Sources:
    def __init__(
        self,
        inputs: Sequence[str],
        frames: int = 1,
        interval_s: float = 1.0,
        camera_keys: Iterable[str] | None = None,
        suffixes: frozenset[str] = SUFFIXES,
    ) -> None:
        self._frames, self._interval_s = frames, interval_s
        self._keys = {key.strip(): value for key, _, value in (text.partition("=") for text in camera_keys or ())}
        self._items: list[Path | _Live] = []
        for number, text in enumerate(inputs, 1):
            if is_camera(text) and not os.path.lexists(text):
                self._items.append(self._camera(text, number))
            else:
                self._items += list_inputs([Path(text)], suffixes)
        if (frames > 1 or self._keys) and all(isinstance(item, Path) for item in self._items):
            raise RoundsmanError("--frames and --camera are for cameras, and no input is a camera's address")

    @property
    def names(self) -> list[Path]:
        """One for each input, to lay the table out by. A camera's is as wide as its address."""
        return [item if isinstance(item, Path) else Path(item.name.replace("/", "_")) for item in self._items]

    def inspect(
        self,
        inspect: Inspect,
        *,
        watch: Callable[[], Watcher] | None = None,
        sequence: bool = False,
        explain: bool = False,
        one_at_a_time: bool = False,
    ) -> Iterator[Inspected]:
        """Several frames from a camera are a sequence, like a video's. With `sequence`, so are the files together."""
        if self._interval_s != 1 and not sequence and self._frames == 1:
            log.warning("warning: --interval has no effect without a camera's --frames, or inspect's --sequence")
        for _, run in groupby(self._items, lambda item: isinstance(item, Path) or item):
            items = list(run)
            files = [item for item in items if isinstance(item, Path)]
            if isinstance(items[0], _Live):
                watcher = watch() if watch and (sequence or self._frames > 1) else None
                for frame in items[0].look():
                    if isinstance(frame, Result):
                        yield None, frame
                    elif watcher:
                        yield frame if explain else None, watcher.inspect(frame, frame.time_s or 0.0, explain=explain)
                    else:
                        yield frame if explain else None, inspect(frame, explain=explain)
            elif sequence and watch:
                yield from watch_files(files, watch(), interval_s=self._interval_s, explain=explain)
            else:
                yield from inspect_files(files, inspect, watch=watch, explain=explain, one_at_a_time=one_at_a_time)

    def _camera(self, url: str, number: int) -> _Live:
        from pydantic import ValidationError

        from roundsman.cameras.settings import CameraSettings

        keys: dict[str, object] = {key: value for key, value in self._keys.items() if "." not in key}
        keys["features"] = {key.partition(".")[2]: value for key, value in self._keys.items() if "." in key}
        preset = self._keys.get("preset")
        known = sorted({*CameraSettings.model_fields, "preset"} - {"url", "features", "password", "password_env"})
        if any(key not in known and not key.startswith("features.") for key in self._keys):
            raise RoundsmanError(f"--camera takes KEY=VALUE, where KEY is {', '.join(known)} or features.NAME")
        keys.pop("preset", None)
        try:
            settings = CameraSettings.model_validate(keys | {"url": url})
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            cause = first["msg"].removeprefix("Value error, ")
            if first["loc"] != ("url",):
                raise RoundsmanError(" ".join(("--camera", *map(str, first["loc"]))) + f": {cause}") from None
            return _Live(name := f"input {number}", lambda: iter([Result.unknown(cause, source=name)]))
        login = {"username": settings.username or os.environ.get(USERNAME_VARIABLE) or None}
        if settings.password is None and PASSWORD_VARIABLE in os.environ:
            login["password_env"] = PASSWORD_VARIABLE
        settings = settings.model_copy(update=login)
        name = settings.shown_url
        return _Live(name, lambda: self._look(open_camera(settings, Path()), name, preset, settings.timeout))

    def _look(self, camera: Camera, name: str, preset: str | None, timeout_s: float) -> Iterator[Frame | Result]:
        started = due = time.monotonic()
        with closing(camera):
            for index in range(self._frames):
                time.sleep(0 if camera.pushes else max(0.0, due - time.monotonic()))
                due = time.monotonic() + self._interval_s
                try:
                    shot = _fetched(camera, preset, timeout_s)
                    started = started if index else shot.time
                    time_s = shot.time - started if self._frames > 1 else None
                    yield replace(shot.decode(), source=name, index=index, time_s=time_s)
                except (CameraError, UnreadableError) as error:
                    cause = error.cause if isinstance(error, UnreadableError) else str(error)
                    yield Result.unknown(cause, source=name, frame=index)


def _fetched(camera: Camera, preset: str | None, timeout_s: float) -> Shot:
    deadline = time.monotonic() + timeout_s
    while (shot := camera.fetch(preset=preset)) is None:
        if time.monotonic() > deadline:
            raise CameraError(f"the camera sent no frame within {timeout_s:g} s")
    return shot
