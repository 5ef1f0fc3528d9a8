"""One camera's watch over its floor."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame
from roundsman.inspections.leak import stillness, tracks
from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.doubts import EVEN_DARKENING
from roundsman.inspections.leak.findings import Spot, conclude
from roundsman.inspections.leak.floor import AS_TAUGHT, Sighting
from roundsman.inspections.leak.lately import Lately
from roundsman.inspections.leak.puddles import THRESHOLD
from roundsman.inspections.leak.tracks import Track
from roundsman.inspections.model import Watcher
from roundsman.result import Result

if TYPE_CHECKING:
    from roundsman.inspections.leak.model import LeakModel

# Even a still floor is inspected afresh this often, for changes too faint or too restless for the quick comparison.
MOST_SKIPPED_FRAMES, MOST_SKIPPED_S = 60, 900.0


def _spot(track: Track) -> Spot:
    if track.showing is None:
        if track.dry_frames:
            return Spot(track.mask, 0.0, "the leak seems to be gone; waiting to be sure", showing=False)
        return Spot(track.mask, 0.0, "the place of the leak cannot be seen", showing=False)
    if not track.leak:
        return Spot(track.showing, track.score, "a patch looks wet; waiting to see whether it stays")
    return Spot(track.showing, max(track.score, THRESHOLD), None, track.growth_cells_per_s)


class LeakWatcher(Watcher):
    """Fails once a puddle has stayed in one place, and passes again only after seeing that place dry."""

    model: LeakModel

    def __init__(self, model: LeakModel, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(model, state)
        self.frames_inspected = 0  # in full, as against skipped
        self._tracks: list[Track] = []
        self._last: tuple[Floats, tuple[int, int], float, Sighting] | None = None
        self._skipped = 0
        self._lately = Lately(model.floor)
        # Daylight fades in small steps, and a flood comes in one. To tell them apart, each small step is looked at.
        self._dusk = AS_TAUGHT
        self._most_drift = EVEN_DARKENING / 3 if model.floor.fills_view else stillness.MOST_EXPOSURE_DRIFT
        # Teaching again says anew what is dry, so another model's leaks do not carry over.
        if state is not None and state.get("floor") == model.fingerprint:
            try:
                shape = model.floor.view.watched.shape
                self._tracks = [Track.from_dict(record, shape) for record in copy.deepcopy(state["tracks"])]
            except (KeyError, TypeError, ValueError, zlib.error) as error:
                raise RoundsmanError("the leak watcher's state is damaged") from error

    @property
    def state(self) -> dict[str, Any]:
        records = copy.deepcopy([track.to_dict() for track in self._tracks])
        return {**super().state, "floor": self.model.fingerprint, "tracks": records}

    def judge(self, frame: Frame, time_s: float, *, explain: bool = False) -> Result:
        sighting = self._sight(frame, float(time_s))
        if isinstance(sighting, str):
            return Result.unknown(sighting)
        self._tracks = tracks.advance(self._tracks, sighting, float(time_s))
        spots = [_spot(track) for track in self._tracks if track.leak or track.showing is not None]
        return conclude(self.model.floor, sighting, spots, frame.size, explain=explain)

    def _sight(self, frame: Frame, time_s: float) -> Sighting | str:
        floor = self.model.floor
        cut = floor.view.cut(frame.pixels)
        thumbnail = stillness.thumbnail(cut)
        # A verdict that is about to change is settled by looking again, never by repeating one frame's answer.
        settled = all(track.leak and not track.dry_frames for track in self._tracks if track.in_sight)
        if self._last is not None and settled and self._skipped < MOST_SKIPPED_FRAMES:
            before, size, then_s, last = self._last
            recent = size == frame.size and 0 <= time_s - then_s < MOST_SKIPPED_S
            if recent and stillness.is_unchanged(thumbnail, before, self.model.tolerance, self._most_drift):
                self._skipped += 1
                return last
        sighting = floor.sight(frame, cut, dusk=self._dusk)
        if not isinstance(sighting, str):
            sighting = self._lately.review(sighting, all_clear=not self._tracks)
            if not (sighting.doubts or self._tracks):
                self._dusk = sighting.light
        self.frames_inspected, self._skipped = self.frames_inspected + 1, 0
        self._last = None if isinstance(sighting, str) else (thumbnail, frame.size, time_s, sighting)
        return sighting
