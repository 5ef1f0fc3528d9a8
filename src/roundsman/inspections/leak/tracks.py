"""Follows puddles from frame to frame: when one becomes a leak, how it grows, and when it is gone.

Frames are only ever compared with the taught floor, so nothing here can come to take a leak for normal.
"""

import base64
import zlib
from dataclasses import dataclass, field, fields
from typing import Any

import cv2
import numpy as np

from roundsman.inspections.leak.floor import Sighting
from roundsman.inspections.leak.puddles import MOST_PUDDLES, SMALLEST_CELLS, Puddle, grown, patches
from roundsman.inspections.leak.view import Mask

# A change must last this many frames, and for video this long. The last bound serves a clock that has stopped.
FRAMES, SECONDS, FRAMES_AT_MOST = 4, 2.0, 60
FRAMES_TO_FORGET = 2  # a puddle that is not yet a leak may be missed once
PATIENCE_S = 3600.0  # and may be out of sight this long without losing its count
STAYS = 0.3  # the share of a new puddle that must be wet in every frame: a passing shadow leaves its place
HIDDEN = 0.25  # with this share of a leak out of sight, nobody can say that it is gone
REMAINS = 0.55  # with this share of its contrast left, a leak is still there, whatever the network says
SAME_CHANGE = 0.3  # of its contrast: floor that has changed so nearly as the leak did is under the same liquid
FAINT = 0.06  # log brightness: a leak that showed only by its colour cannot be seen in night mode
SAMPLES = 12  # of the area, spread over about the later half of the leak's life


@dataclass
class Track:
    mask: Mask
    first_s: float
    last_s: float = 0.0  # when it was last seen wet
    score: float = 0.0
    wet_frames: int = 0
    dry_frames: int = 0
    leak: bool = False  # it has lasted
    change: list[float] = field(default_factory=list)  # against the dry floor
    contrast: list[float] = field(default_factory=list)  # against the floor around it
    areas: list[list[float]] = field(default_factory=list)  # time in seconds, cells
    showing: Mask | None = None  # its wet cells in the latest frame

    @property
    def in_sight(self) -> bool:
        return self.showing is not None or self.dry_frames > 0

    @property
    def growth_cells_per_s(self) -> float | None:
        """The median slope between samples, which one bad outline does not move."""
        if len(self.areas) < 2:
            return None
        times, areas = np.transpose(self.areas)
        first, second = np.triu_indices(len(times), 1)
        return float(np.median((areas[second] - areas[first]) / (times[second] - times[first])))

    def to_dict(self) -> dict[str, Any]:
        record = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "showing"}
        packed = base64.b64encode(zlib.compress(np.packbits(self.mask).tobytes())).decode()
        return {**record, "mask": packed}

    @classmethod
    def from_dict(cls, record: dict[str, Any], shape: tuple[int, ...]) -> "Track":
        cells = shape[0] * shape[1]
        packed = zlib.decompressobj().decompress(base64.b64decode(record["mask"]), cells)
        mask = np.unpackbits(np.frombuffer(packed, np.uint8))[:cells].reshape(shape).view(np.bool_)
        return cls(**{**record, "mask": mask})


def lasted(frames: int, seconds: float) -> bool:
    return frames >= FRAMES_AT_MOST or (frames >= FRAMES and abs(seconds) >= SECONDS)


def _appearance(sighting: Sighting, mask: Mask) -> tuple[list[float], list[float]]:
    """The change under a mask, and its contrast with the floor around."""
    reading, around = sighting.reading, grown(mask, 5) & ~grown(mask, 2) & ~sighting.unseen
    contrast = np.median(reading.contrast[mask], axis=0)
    if around.any():
        contrast -= np.median(reading.contrast[around], axis=0)
    return np.median(sighting.change[mask], axis=0).tolist(), contrast.tolist()


def _seen_wet(track: Track, puddle: Puddle, sighting: Sighting, time_s: float) -> None:
    wet, stayed, hidden = puddle.mask, track.mask & puddle.mask, track.mask & sighting.unseen
    if track.leak:
        dropped = track.mask & ~grown(wet, 2) & ~hidden
        if dropped.sum() >= max(SMALLEST_CELLS, 0.1 * wet.sum()) and _remains(track, dropped, sighting):
            wet = wet | _spread(track, sighting)  # the middle of a wide pool is too far from its edge for the network
    elif stayed.sum() < STAYS * min(track.mask.sum(), wet.sum()):
        track.first_s, track.wet_frames, track.areas, stayed = time_s, 0, [], wet
    track.wet_frames, track.dry_frames, track.last_s = track.wet_frames + 1, 0, time_s
    track.showing, track.score = wet, puddle.score
    track.leak = track.leak or lasted(track.wet_frames, time_s - track.first_s)
    track.mask = wet | hidden if track.leak else stayed
    # Its looks are best remembered from a sure sighting by day.
    if not track.contrast or (puddle in sighting.puddles and wet is puddle.mask and not sighting.grey):
        track.change, track.contrast = _appearance(sighting, wet)
    if hidden.sum() < 0.1 * wet.sum():
        _note_area(track, wet, time_s)


def _note_area(track: Track, wet: Mask, time_s: float) -> None:
    if track.areas and time_s < track.areas[-1][0]:  # the clock was set back
        track.first_s, track.areas = time_s, []
    if not track.areas or time_s - track.areas[-1][0] > max(0, time_s - track.first_s) / (2 * SAMPLES):
        track.areas = [*track.areas[1 - SAMPLES :], [time_s, float(wet.sum())]]


def _remains(track: Track, place: Mask, sighting: Sighting, *, exactly: bool = False) -> bool:
    """Whether part of a leak's place still looks as it did when wet, though the network no longer says so."""
    channels = 1 if sighting.grey else 3
    change, contrast = (np.array(each[:channels]) for each in _appearance(sighting, place))
    wet_change, wet_contrast = np.array(track.change[:channels]), np.array(track.contrast[:channels])
    strength = float(np.linalg.norm(wet_contrast))
    if strength < FAINT:
        return False
    # A flood that has reached the edges of the view has no dry floor left to stand out from, but has not changed back.
    if np.linalg.norm(change - wet_change) < (SAME_CHANGE if exactly else 1 - REMAINS) * strength:
        return True
    return not exactly and bool(contrast @ wet_contrast > REMAINS * strength**2)


def _spread(track: Track, sighting: Sighting) -> Mask:
    """A leak's place, and all of the floor that joins it and has changed in the same way."""
    change = np.asarray(cv2.blur(sighting.change, (3, 3)), np.float32)
    distance = np.linalg.norm(change - np.median(change[track.mask], axis=0), axis=2)
    alike = (distance < SAME_CHANGE * np.linalg.norm(track.contrast)) & sighting.watched
    joined = [patch for patch in patches(alike) if (patch & track.mask).any()]
    return np.asarray(np.any([track.mask, *joined], axis=0))


def _not_seen(track: Track, sighting: Sighting, time_s: float) -> bool:
    """Update a track that no puddle matches, and say whether to keep it."""
    track.showing = None
    colour_blind = sighting.grey and abs(track.contrast[0]) < FAINT <= np.linalg.norm(track.contrast)
    hidden = sighting.moved or colour_blind or sighting.unseen[track.mask].mean() > HIDDEN
    remains = _remains(track, track.mask, sighting, exactly=bool(hidden))
    if track.leak and remains:
        track.showing, track.dry_frames, track.last_s = _spread(track, sighting), 0, time_s
        _note_area(track, track.showing, time_s)
        return True
    if hidden and not remains:  # a patch that is called wet and covered by turns, looking the same, is not hidden
        track.dry_frames = 0
        return track.leak or abs(time_s - track.last_s) < PATIENCE_S
    track.dry_frames += 1
    if track.leak:
        return not lasted(track.dry_frames, time_s - track.last_s)
    return track.dry_frames < FRAMES_TO_FORGET


def advance(tracks: list[Track], sighting: Sighting, time_s: float) -> list[Track]:
    """The tracks after one more frame."""
    waiting = sorted(tracks, key=lambda track: (not track.leak, track.first_s))
    kept: list[Track] = []
    for candidate in sighting.candidates:
        touching = [track for track in waiting if (track.mask & candidate.mask).any()]
        on_leak = any(track.leak for track in touching)
        if candidate not in sighting.puddles and not on_leak:  # a known leak needs less proof than a new one
            continue
        waiting = [track for track in waiting if not any(track is other for other in touching)]
        track = touching[0] if touching else Track(candidate.mask, time_s)
        for other in touching[1:]:  # puddles that have run together go on as the oldest
            track.mask = track.mask | other.mask
        _seen_wet(track, candidate, sighting, time_s)
        kept.append(track)
    kept += [track for track in waiting if _not_seen(track, sighting, time_s)]
    return sorted(kept, key=lambda track: not track.leak)[: 2 * MOST_PUDDLES]
