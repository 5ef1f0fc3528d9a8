"""From settings to plans: all that a camera's watcher needs, checked against the models, and fit to be sent away."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from roundsman.errors import RoundsmanError
from roundsman.geometry import Layout
from roundsman.inspections import load
from roundsman.inspections.gauge.units import standard
from roundsman.inspections.model import Model
from roundsman.site.fixture import EmptyPicture
from roundsman.site.judges import open_judge
from roundsman.site.judges.judge import Judge
from roundsman.site.judges.unloaded import UnloadedJudge
from roundsman.site.known_kinds import UNKNOWN_KIND, read_known_kinds
from roundsman.site.linechecks import valueless_sources
from roundsman.site.output_checks import unready_outputs
from roundsman.site.rules import check_rule
from roundsman.site.settings import Camera, Point, Problem, Settings
from roundsman.site.sitefile import FILE_NAME, SettingsError, parse_settings, unset_variables

VERSION_LENGTH = 12
# What only the site uses is kept from watchers, so that changing it does not reconnect a camera.
UNWATCHED = {"location": "", "area": None, "pin": None, "trial": False}

Stamp = tuple[int, int, int] | None


def stamp_of(path: Path) -> Stamp:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def version_of(path: Path) -> str:
    """A model's version is a digest of its file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:VERSION_LENGTH]


@dataclass(frozen=True)
class PointPlan:
    name: str
    settings: Point
    kind: str
    versions: Mapping[str | None, str]  # of its models, by part type
    layout: Layout
    zones: tuple[str, ...]  # of all its models
    empty: tuple[EmptyPicture, ...] = ()
    problem: str | None = None  # why its models cannot be used. It then has none, and is unknown

    def open_judge(self, by_version: Callable[[str], Model], state: Any = None) -> Judge:
        if self.problem:
            return UnloadedJudge(self.settings, self.kind, self.problem)
        return open_judge(self.settings, self.models(by_version), state)

    def models(self, by_version: Callable[[str], Model]) -> dict[str | None, tuple[str, Model]]:
        return {part_type: (version, by_version(version)) for part_type, version in self.versions.items()}


@dataclass(frozen=True)
class CameraPlan:
    name: str
    settings: Camera
    folder: Path  # the site's
    points: tuple[PointPlan, ...]  # those switched on

    @property
    def versions(self) -> set[str]:
        """Of its points' models."""
        return {version for point in self.points for version in point.versions.values()}


@dataclass(frozen=True)
class ModelFile:
    path: Path
    stamp: Stamp
    version: str
    model: Model


@dataclass(frozen=True)
class SitePlan:
    text: str
    settings: Settings
    points: Mapping[str, PointPlan]
    cameras: Mapping[str, CameraPlan]  # those with a point switched on
    models: Mapping[str, ModelFile]  # by version

    def advice_for(self, point: str) -> dict[str | None, tuple[str, ...]]:
        """What a user should know of a point's models, by part type; only of those with something to know."""
        versions = self.points[point].versions.items()
        return {part_type: advice for part_type, each in versions if (advice := self.models[each].model.advice)}


class ModelShelf:
    """Loads each model file once, and again when it changes."""

    def __init__(self) -> None:
        self._files: dict[Path, ModelFile] = {}
        self.stamps: dict[Path, Stamp] = {}  # of every file asked for, loadable or not
        self.excused: set[Path] = set()  # files that were unusable when the site started, and have been ever since

    def open(self, path: Path) -> ModelFile:
        stamp = self.stamps[path] = stamp_of(path)
        if path not in self._files or self._files[path].stamp != stamp:
            model, version = load(path), version_of(path)
            if stamp_of(path) != stamp:
                raise RoundsmanError(f"{path}: is still being written")
            twin = next((each.model for each in self._files.values() if each.version == version), model)
            self._files[path] = ModelFile(path, stamp, version, twin)
        return self._files[path]

    @contextmanager
    def excusing(self, path: Path, failures: list[str], *, starting: bool) -> Iterator[None]:
        """If the file is excused, the block's error is added to `failures`; otherwise it is raised."""
        stamp = stamp_of(path)
        try:
            yield
        except RoundsmanError as error:
            if not (starting or path in self.excused):
                raise
            self.excused.add(path)
            self.stamps[path] = stamp
            failures.append(str(error))
        else:
            self.excused.discard(path)

    def keep_only(self, paths: set[Path]) -> None:
        self._files = {path: file for path, file in self._files.items() if path in paths}
        self.stamps = {path: stamp for path, stamp in self.stamps.items() if path in paths or path in self.excused}


def model_path(folder: Path, typed: str) -> Path:
    return folder / typed.replace("\\", "/")


def units_read(models: Iterable[Model], zone: str | None = None) -> set[str]:
    """Of the gauges among these models, where a dial names one."""
    dials = (dial for model in models for dial in getattr(model, "dials", ()) if zone in (None, dial.zone))
    return {standard(dial.scale.unit) for dial in dials if dial.scale.unit}


def _check_unit(point: Point, models: Iterable[Model]) -> None:
    read = {"°C"} if point.kind == "thermal" else units_read(models, point.alarm.zone)
    if point.alarm.unit and (others := read - {standard(point.alarm.unit)}):
        raise RoundsmanError(
            f"its limits are in {point.alarm.unit}, and it reads {' and '.join(sorted(others))}; "
            "change `unit` and the limits to match"
        )


def plan_site(folder: Path, text: str, shelf: ModelShelf | None = None, *, starting: bool = False) -> SitePlan:
    """Raises, with every problem and its place, unless the whole site can run.

    A site that is `starting` has no earlier plan to run on with, so a missing or damaged file stops only its own point.
    """
    settings, shelf = parse_settings(folder, text), shelf or ModelShelf()
    problems: list[Problem] = list(unset_variables(settings)) or list(unready_outputs(folder, settings))
    points: dict[str, PointPlan] = {}
    models: dict[str, ModelFile] = {}
    failures: dict[str, list[str]] = defaultdict(list)
    for name, point in settings.points.items():
        key: tuple[str, ...] = ("model" if point.model else "models",)
        files, empty = dict[str | None, ModelFile](), list[EmptyPicture]()
        try:
            for part, typed in point.model_paths.items():
                with shelf.excusing(path := model_path(folder, typed), failures[name], starting=starting):
                    files[part] = shelf.open(path)
            if failures[name]:
                continue
            key = ()
            judge = open_judge(point, {part: (file.version, file.model) for part, file in files.items()})
            key = ("alarm",)
            check_rule(point.alarm, judge)
            _check_unit(point, [file.model for file in files.values()])
            key = ("empty",)
            for typed in point.empty:
                with shelf.excusing(path := model_path(folder, typed), failures[name], starting=starting):
                    empty.append(EmptyPicture.read(path, [file.model for file in files.values()]))
        except RoundsmanError as error:
            problems.append((("points", name, *key), str(error)))
            continue
        if not failures[name]:
            versions = {part: file.version for part, file in files.items()}
            points[name] = PointPlan(name, point, judge.kind, versions, judge.layout(None), judge.zones, tuple(empty))
            models |= {file.version: file for file in files.values()}
    problems += valueless_sources(settings, {name: plan.kind for name, plan in points.items()})
    if problems:
        raise SettingsError(folder / FILE_NAME, text, problems)
    if len(points) < len(settings.points):
        known = read_known_kinds(folder)
        for name in settings.points.keys() - points.keys():
            point, (kind, zones) = settings.points[name], known.get(name, (UNKNOWN_KIND, ()))
            problem = failures[name][0].removeprefix(f"{folder}{os.sep}")
            points[name] = PointPlan(name, point, point.kind or kind, {}, Layout(), zones, problem=problem)
        points = {name: points[name] for name in settings.points}
    watched = defaultdict(list)
    for plan in points.values():
        if plan.settings.enabled:
            watched[plan.settings.camera].append(replace(plan, settings=plan.settings.model_copy(update=UNWATCHED)))
    cameras = {name: CameraPlan(name, settings.cameras[name], folder, tuple(own)) for name, own in watched.items()}
    return SitePlan(text, settings, points, cameras, models)
