"""A condition that must hold for a while to stand, and be gone for a while to fall."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from roundsman.settings import Priority

Reading = tuple[str, float | None, str | None]  # a message, with its value and unit
WORSE = "much worse at "  # in `what`, with the time. Only the latest is kept


def joined(before: tuple[str, ...], now: tuple[str, ...]) -> tuple[str, ...]:
    """All that has been wrong, the newest last."""
    if any(each.startswith(WORSE) and each not in before for each in now):
        before = tuple(each for each in before if not each.startswith(WORSE))
    return tuple(dict.fromkeys(before + now))


@dataclass(frozen=True)
class Condition:
    """Something that is wrong."""

    message: str
    what: tuple[str, ...]  # each wrong thing, in words that stay the same from frame to frame
    priority: Priority = "medium"
    value: float | None = None
    unit: str | None = None
    since: float = 0.0  # on the wall clock
    present: Reading | None = field(default=None, compare=False)  # where it has moved on from the three above

    @property
    def reading(self) -> Reading:
        return self.present or (self.message, self.value, self.unit)


class Latch:
    """Its times are on a camera's timeline."""

    def __init__(self, on_s: float, off_s: float, state: Any = None) -> None:
        self._on_s, self._off_s = on_s, off_s
        stood = state and state["standing"]
        self.standing = Condition(**stood | {"what": tuple(stood["what"])}) if stood else None
        self._turning_since: float | None = state and state["since"]

    def wrong(self, condition: Condition, now: float) -> None:
        """A standing condition keeps the words that it rose with, until something more is wrong.

        The `since` of the one that is given is the wall clock's time at `now`.
        """
        if self.standing:
            self._turning_since = None
            if not set(condition.what) <= set(self.standing.what):
                what = joined(self.standing.what, condition.what)
                self.standing = replace(condition, what=what, since=self.standing.since)
        elif (since := self._lasted(self._on_s, now)) is not None:
            self.standing = replace(condition, since=condition.since - (now - since))

    def right(self, now: float) -> None:
        if not self.standing:
            self._turning_since = None
        elif self._lasted(self._off_s, now) is not None:
            self.standing = None

    def unsure(self) -> None:
        """Not knowing starts the off-delay again, and leaves the on-delay running."""
        if self.standing:
            self._turning_since = None

    def _lasted(self, delay_s: float, now: float) -> float | None:
        since = now if self._turning_since is None else min(now, self._turning_since)  # from before a restart
        self._turning_since = None if now - since >= delay_s else since
        return since if self._turning_since is None else None

    @property
    def state(self) -> Any:
        if self.standing is None and self._turning_since is None:
            return None
        return {"standing": self.standing and asdict(self.standing), "since": self._turning_since}
