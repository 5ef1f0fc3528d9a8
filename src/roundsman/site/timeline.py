"""How long passed between one camera's frames. Delays, rates and a leak's growth are all measured by this."""

from dataclasses import replace
from datetime import UTC
from typing import NamedTuple

from roundsman.cameras.camera import Shot
from roundsman.clock import Clock
from roundsman.frames import Frame

# Files whose times advance at less than this share of the pace at which they come were all copied at once, and are
# being handed over one by one. Such times say nothing.
LEAST_PACE = 0.5
SAME_STEP_S = 5.0  # a leap in files' times that is this close to a step of the site's clock is that step


class Moment(NamedTuple):
    time: float  # on a camera's timeline
    wall: float


class Mark(NamedTuple):
    stamp: float  # the latest reading of some clock
    time: float  # on the timeline, of the first frame that bore it


class Timeline:
    """Seconds that never go back, and do not step with the wall clock.

    A frame that is fetched is as far from the last as the monotonic clock says. Files may have waited, so for them the
    first of these that has moved forward is believed: the capture time, the file's time of change, the arrival. Only
    differences count, so a camera's clock may be wrong. The timeline begins at the wall clock, or at the first file's
    own time, which lets a delay go on across a restart.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock, self._offset_s, self._step_s = clock, clock.offset_s(), 0.0
        self._arrival = self._last = Mark(clock.monotonic(), clock.now())
        self._marks: dict[str, Mark] = {}
        self._has_begun = False

    def now(self) -> Moment:
        """For a moment at which no frame came."""
        return Moment(self._last.time + self._clock.monotonic() - self._last.stamp, self._clock.now())

    def place(self, shot: Shot, frame: Frame | None) -> Shot:
        """The camera's next shot, with its `time` on this timeline and its `arrived_at` on the wall clock."""
        if (offset_s := self._clock.offset_s()) != self._offset_s:
            self._offset_s, self._step_s = offset_s, offset_s - self._offset_s
        stamps = _stamps(shot, frame)
        if self._has_begun:
            time = max(self._last.time, self._believed(shot.time, stamps))
        else:
            time = next(iter(stamps.values()), self._arrival.time + shot.time - self._arrival.stamp)
        for name, stamp in stamps.items():
            if name not in self._marks or self._marks[name].stamp != stamp:  # a coarse clock gives several the same
                self._marks[name] = Mark(stamp, time)
        if shot.time != self._arrival.stamp or not self._has_begun:  # files that are seen together share theirs
            self._arrival = Mark(shot.time, time)
        self._last, self._has_begun = Mark(shot.time, time), True
        return replace(shot, time=time, begun=shot.first_seen, arrived_at=shot.time + offset_s)

    def _believed(self, arrival: float, stamps: dict[str, float]) -> float:
        waited_s = arrival - self._arrival.stamp
        by_arrival = self._arrival.time + waited_s
        for name, stamp in stamps.items():
            if (mark := self._marks.get(name)) is None or stamp <= mark.stamp:
                continue
            time = mark.time + stamp - mark.stamp
            if self._step_s > 2 * SAME_STEP_S and abs(time - by_arrival - self._step_s) < SAME_STEP_S:
                self._step_s = 0.0
                break
            if name != "written" or time - self._arrival.time >= LEAST_PACE * waited_s:
                return time
        return by_arrival


def _stamps(shot: Shot, frame: Frame | None) -> dict[str, float]:
    """Each clock that tells when a file's frame was taken, the surest first."""
    if not shot.may_have_waited:
        return {}
    stamps = {}
    if taken_at := shot.taken_at or (frame and frame.taken_at):
        # One with no zone may be hours from one that has a zone, so the two are never compared.
        name = "taken" if taken_at.tzinfo else "taken, local"
        stamps[name] = taken_at.replace(tzinfo=taken_at.tzinfo or UTC).timestamp()
    if shot.written_at is not None:
        stamps["written"] = shot.written_at + ((frame and frame.time_s) or 0.0)
    return stamps
