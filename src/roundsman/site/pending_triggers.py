"""The triggers that wait for a camera's frames, and which frame of a pushing camera answers which."""

from collections import deque
from typing import NamedTuple

from roundsman.cameras.camera import Shot
from roundsman.frames.sources import SEVERAL_FRAMES
from roundsman.site.rounds import Trigger

# A picture is overdue after this many times the longest that one has lately taken, and the time to notice a file.
OVERDUE, NOTICING_S, LATELY = 2.0, 0.5, 20
UNCLEAR = "a picture is missing or late, so it is unclear which part this one shows"


class Pending(NamedTuple):
    trigger: Trigger
    came: float  # on the monotonic clock


class Refusal(NamedTuple):
    trigger: Trigger
    reason: str


class PendingTriggers:
    """Any thread may add one. The camera's own thread does the rest."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s, self._waiting = timeout_s, deque[Pending]()
        self._delays_s: deque[float] = deque(maxlen=LATELY)  # from a lone trigger to its picture

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, trigger: Trigger, now: float) -> None:
        self._waiting.append(Pending(trigger, now))

    def take(self) -> Trigger:
        return self._waiting.popleft().trigger

    def expire(self, now: float) -> list[Refusal]:
        refusals = []
        while self._waiting and now - self._waiting[0].came > self._timeout_s:
            refusals.append(Refusal(self.take(), f"no picture came within {self._timeout_s:g} s of the trigger"))
        return refusals

    def claim(self, shot: Shot) -> tuple[Trigger | None, list[Refusal]]:
        """The trigger that this frame answers, if any, and those that it shows can have no answer.

        Frames answer the triggers that came before them, in order. One missed picture would shift every later answer
        by a part, so when the first trigger is overdue and another has come, all are refused and pairing starts afresh.
        """
        refusals = self.expire(shot.first_seen)
        before = deque(each for each in self._waiting.copy() if each.came <= shot.first_seen)
        for earlier in shot.overtakes:  # those files will answer theirs
            if before and before[0].came <= earlier:
                before.popleft()
        if not before:
            return None, refusals
        delay_s = shot.first_seen - before[0].came
        if len(before) == 1:
            self._delays_s.append(delay_s)
        elif self._delays_s and delay_s > OVERDUE * max(self._delays_s) + NOTICING_S:
            return None, refusals + [Refusal(self._remove(each), UNCLEAR) for each in before]
        if shot.is_one_of_several:  # each is inspected, but no one of them is the verdict on the part
            return None, [*refusals, Refusal(self._remove(before[0]), SEVERAL_FRAMES)]
        return self._remove(before[0]), refusals

    def _remove(self, pending: Pending) -> Trigger:
        self._waiting.remove(pending)
        return pending.trigger
