"""Trying a camera or a point once, outside the running site. Nothing is stored and nobody is told."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from roundsman.cameras import open_camera
from roundsman.cameras.camera import CameraError, Shot
from roundsman.cameras.settings import CameraSettings
from roundsman.errors import RoundsmanError
from roundsman.result import Result
from roundsman.site.judges.judge import Occasion
from roundsman.site.plans import CameraPlan, SitePlan
from roundsman.site.point import PointWatcher
from roundsman.site.tour import Tour

CAMERAS_AT_ONCE = 16


def take_shot(settings: CameraSettings, folder: Path, preset: str | None = None) -> Shot:
    """One frame, or CameraError."""
    if settings.url == "posted":
        raise CameraError("its pictures are posted to the API, so there is none to fetch")
    deadline = time.monotonic() + settings.timeout + settings.written_after
    with closing(open_camera(settings, folder)) as camera:
        while (shot := camera.fetch(preset=preset)) is None:
            if time.monotonic() > deadline:
                raise CameraError("it has no picture yet")
    return shot


def try_points(plan: SitePlan) -> Iterator[tuple[str, Result]]:
    """A result for each point that is switched on and has a camera to ask."""

    def try_camera(camera: CameraPlan) -> list[tuple[str, Result]]:
        shots: dict[str | None, Shot] = {}
        found: list[tuple[str, Result]] = []
        tour = Tour(learns=False)
        models = {version: plan.models[version].model for version in camera.versions}
        watchers = [PointWatcher(point, camera.settings, models.__getitem__, {}, tour) for point in camera.points]
        for point, watcher in zip(camera.points, watchers, strict=True):
            preset = point.settings.preset
            try:
                shots[preset] = shots.get(preset) or take_shot(camera.settings, camera.folder, preset)
                occasion = Occasion(shots[preset], next(iter(point.settings.models), None))
                record = watcher.inspect(shots[preset].decode(), occasion, is_part=False).record
            except RoundsmanError as error:  # and a refused password is not tried again for each point
                return found + [(each.name, Result.unknown(str(error))) for each in camera.points[len(found) :]]
            assert record is not None
            found.append((point.name, record.result))
        return found

    with ThreadPoolExecutor(CAMERAS_AT_ONCE) as pool:
        for results in pool.map(try_camera, [each for each in plan.cameras.values() if each.settings.url != "posted"]):
            yield from results
