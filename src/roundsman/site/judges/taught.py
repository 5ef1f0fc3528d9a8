"""A point that is judged by a taught model, or by one for each part type."""

import logging
from typing import Any

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame
from roundsman.geometry import Layout
from roundsman.inspections.model import Model, Watcher
from roundsman.result import Evidence, Result
from roundsman.site.drift import CHARTED_KINDS
from roundsman.site.judges.judge import Judge, Judged, Models, Occasion
from roundsman.site.settings import Point

log = logging.getLogger(__name__)

ONLY = ""  # the key of a point's only model


class TaughtJudge(Judge):
    def __init__(self, point: Point, models: Models, state: Any = None) -> None:
        kinds = sorted({model.kind for _, model in models.values()} | {point.kind} - {None})  # type: ignore[type-var]
        if len(kinds) > 1:
            raise RoundsmanError(f"its kind and its models must agree; they are {' and '.join(map(str, kinds))}")
        if len({str(part).casefold() for part in models}) < len(models):
            raise RoundsmanError("two of its part types differ only in letter case")
        self.kind = str(kinds[0])
        self.zones = tuple(dict.fromkeys(zone.name for _, model in models.values() for zone in model.layout.zones))
        if point.drift and (self.kind not in CHARTED_KINDS or point.tile or point.strip):
            raise RoundsmanError("`drift` needs an anomaly or classify model that judges whole parts")
        if point.drift and self.kind == "classify" and not all(model.layout.zones for _, model in models.values()):
            raise RoundsmanError("`drift` needs a classify model to have zones, as only they have a score of failing")
        self.has_values = self.kind == "gauge"
        self.own_view_check = self.kind in ("gauge", "leak")
        self._watchers: dict[str, tuple[str, Watcher]] = {}
        for part_type, (version, model) in models.items():
            key = (part_type or ONLY).casefold()
            self._watchers[key] = version, _watch(adjusted(model, point), (state or {}).get(key))

    def _chosen(self, part_type: str | None) -> tuple[str, Watcher] | None:
        return self._watchers.get(ONLY) or self._watchers.get((part_type or ONLY).strip().casefold())

    @staticmethod
    def _untaught(part_type: str | None) -> str:
        return f'the part type "{part_type}" is not taught' if part_type else "no part type was given"

    def model_for(self, part_type: str | None) -> Model | None:
        chosen = self._chosen(part_type)
        return chosen[1].model if chosen else None

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        if (chosen := self._chosen(occasion.part_type)) is None:
            return Judged(Result.unknown(self._untaught(occasion.part_type)))
        version, watcher = chosen
        return Judged(watcher.inspect(frame, occasion.shot.time), version)

    def explain(self, frame: Frame, occasion: Occasion) -> Evidence | None:
        model = self.model_for(occasion.part_type)
        return model.inspect(frame, explain=True).evidence if model else None

    def layout(self, part_type: str | None) -> Layout:
        model = self.model_for(part_type)
        return model.layout if model else Layout()

    @property
    def state(self) -> Any:
        return {key: watcher.state for key, (_, watcher) in self._watchers.items()}


def adjusted(model: Model, point: Point) -> Model:
    try:
        model = model.tiled() if point.tile else model
        return model if point.sensitivity is None else model.with_sensitivity(point.sensitivity)
    except RoundsmanError as error:
        raise RoundsmanError(str(error).removeprefix("--")) from error


def _watch(model: Model, state: Any) -> Watcher:
    try:
        return model.watch(state)
    except RoundsmanError as error:  # the point has been given another kind of model
        log.info("A watcher starts afresh: %s", error)
        return model.watch()
