"""Moving a pan-tilt-zoom camera to a preset, and waiting until its picture has settled."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from roundsman.cameras.camera import CameraError, Shot
from roundsman.errors import UnreadableError
from roundsman.settings import format_duration
from roundsman.vision.signature import Glance

POLL_S = 0.1
START_S = 1.5  # a head may take this long to set off, and until then it shows the last preset, sharp and still
STILL_S = 0.4
STILL_FRAMES = 3
STILL_LIKENESS = 0.5  # the share of the view that must stand still: steam and people need not
STEADY_FOCUS = 1.06  # the most that the grain varies once the focus has stopped
FOCUS_S = 2.0  # the further wait for a picture that is still, but softer than last time, or of wavering sharpness
USUAL_FOCUS = 0.7  # of last time's sharpness
AIM_DEG = 1.0  # heads repeat to about 0.1°, but report more coarsely
AIM_ZOOM = 0.05
MOST_LISTED = 40

# Hikvision lists its commands among the presets, under these names.
_COMMAND = re.compile(
    r".*reboot.*|auto.?flip|back to origin|call (patrol|pattern) ?\d+|call osd menu|(day|night) mode"
    r"|(set|save) manual limits|(start|stop) \w+ scan",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Position:
    pan_deg: float
    tilt_deg: float
    zoom: float  # 0 to 1

    def distance(self, other: "Position") -> float:
        """1 is as far off as still counts as the same aim."""
        pan_deg = abs((self.pan_deg - other.pan_deg + 180) % 360 - 180)
        return max(
            pan_deg / AIM_DEG, abs(self.tilt_deg - other.tilt_deg) / AIM_DEG, abs(self.zoom - other.zoom) / AIM_ZOOM
        )


@dataclass(frozen=True)
class Preset:
    token: str  # its number, on most cameras
    name: str
    position: Position | None = None

    def __str__(self) -> str:
        return f'{self.token[:40]} "{self.name[:40]}"' if self.name else self.token[:40]


@dataclass(frozen=True)
class Status:
    """As much as the camera tells."""

    moving: bool = False
    position: Position | None = None


class Head(Protocol):
    def presets(self) -> list[Preset]: ...
    def go_to(self, preset: Preset) -> None: ...
    def status(self) -> Status: ...


def choose(wanted: str, presets: Sequence[Preset]) -> Preset:
    """By name, in any case; failing that, by number."""
    key = wanted.strip().casefold()
    found = [p for p in presets if p.name.casefold() == key] or [p for p in presets if p.token.casefold() == key]
    if len(found) == 1:
        if _COMMAND.fullmatch(found[0].name):
            raise CameraError(f"preset {found[0]} is a command to the camera, and not a view")
        return found[0]
    listed = ", ".join(map(str, (found or presets)[:MOST_LISTED])) + ", ..." * (len(found or presets) > MOST_LISTED)
    if found:
        raise CameraError(f'several presets are named "{wanted}"; give the number of one: {listed}')
    raise CameraError(f'the camera has no preset "{wanted}"; it has {listed or "none"}')


class Mover:
    """One camera's moves. It remembers how sharp each preset was."""

    def __init__(self, take: Callable[[], Shot], pause: Callable[[float], None], timeout_s: float) -> None:
        self._take, self._pause, self._timeout_s = take, pause, timeout_s
        self._sharpness: dict[str, float] = {}

    def take_at(self, wanted: str, head: Head) -> Shot:
        presets = head.presets()
        preset = choose(wanted, presets)
        # Some cameras list the same made-up position for every preset.
        placed = preset.position is not None and (len(presets) == 1 or len({p.position for p in presets}) > 1)
        head.go_to(preset)
        started = time.monotonic()
        arrived = self._await_rest(head, preset, presets if placed else None, started)
        shot = self._await_picture(preset, started, arrived)
        status = head.status()  # an operator or a patrol may have turned it meanwhile
        if placed and status.position and not _is_at(status.position, preset, presets):
            raise CameraError(f"the camera reports that it is not at preset {preset}")
        return shot

    def _await_rest(self, head: Head, preset: Preset, placed: Sequence[Preset] | None, started: float) -> bool:
        """Returns whether the camera has told of its arrival; otherwise it may not have set off yet."""
        last, moved, rested = head.status(), False, started
        if not last.moving and last.position is None:
            return False
        while True:
            self._pause(POLL_S)
            self._check_time(preset, started, "was still moving")
            status, now = head.status(), time.monotonic()
            shifted = status.position and last.position and status.position.distance(last.position) > 0.1
            moved |= last.moving or status.moving or bool(shifted)
            if status.moving or shifted:
                last, rested = status, now
            elif placed and status.position:
                if _is_at(status.position, preset, placed):
                    return True
                if now > rested + START_S:
                    raise CameraError(f"the camera reports that it is not at preset {preset}")
            else:
                return moved

    def _await_picture(self, preset: Preset, started: float, arrived: bool) -> Shot:
        still: list[tuple[float, Glance]] = []  # each frame since the picture last moved
        while True:
            shot, now = self._take(), time.monotonic()
            try:
                glance = Glance.at(shot.decode())
            except UnreadableError as error:
                raise CameraError(error.cause) from None
            if still and glance.likeness(still[0][1]) < STILL_LIKENESS:
                arrived, still = True, []
            still.append((now, glance))
            if (arrived or now > started + START_S + STILL_S) and self._in_focus(preset, still):
                self._sharpness[preset.token] = glance.sharpness
                return shot
            self._check_time(preset, started, "had no still, sharp picture")
            self._pause(POLL_S)

    def _in_focus(self, preset: Preset, still: Sequence[tuple[float, Glance]]) -> bool:
        """Within one view, the grain rises and falls with the focus, and with the exposure."""
        now, glance = still[-1]
        split = sum(then <= now - STILL_S for then, _ in still[: 1 - STILL_FRAMES])
        if not split:
            return False
        grains = [1 + each.grain for _, each in still]
        lately, best_before = grains[split - 1 :], max(grains[:split])
        as_usual = glance.sharpness >= USUAL_FOCUS * self._sharpness.get(preset.token, 0)
        if as_usual and max(lately) <= STEADY_FOCUS * min(lately):
            return True
        # It has had its time. Take a frame that is about as sharp as any before it, and no longer gaining.
        if now <= still[0][0] + FOCUS_S or all(before < after for before, after in pairwise(lately)):
            return False
        return max(grains) / STEADY_FOCUS <= grains[-1] <= best_before * STEADY_FOCUS

    def _check_time(self, preset: Preset, started: float, what: str) -> None:
        if time.monotonic() > started + self._timeout_s:
            raise CameraError(
                f"the camera {what} {format_duration(self._timeout_s)} after being sent to preset {preset}"
            )


def _is_at(position: Position, preset: Preset, presets: Sequence[Preset]) -> bool:
    """Near enough, and not plainly nearer to another: at full zoom, two dials may be under a degree apart."""
    distances = {each: position.distance(each.position) for each in presets if each.position}
    return distances[preset] <= min(1.0, min(distances.values()) + 0.25)
