"""When a value that is in alarm already has grown so much worse that somebody must be called again."""

from collections.abc import Mapping
from typing import NamedTuple

# Each call needs more than the last, so a value that runs away calls a few times, and noise never does.
MUCH_WORSE = 1.5


class Excess(NamedTuple):
    """How far a value is past its limit, and the least growth that matters, in the same unit."""

    amount: float
    least_step: float


class Worsening:
    """`called_at` is each wrong thing's excess at the last call, fit for JSON. `step` is the user's `worse_by`."""

    def __init__(self, step: float | None, called_at: Mapping[str, float]) -> None:
        self._step, self.called_at = step, dict(called_at)

    def is_much_worse(self, excesses: Mapping[str, Excess]) -> bool:
        return any(
            name in self.called_at and excess.amount >= self._next(self.called_at[name], excess)
            for name, excess in excesses.items()
        )

    def note(self, excesses: Mapping[str, Excess], *, called: bool) -> None:
        """A value that falls well back takes its mark with it, so that one spike does not hide a later rise."""
        for name, excess in excesses.items():
            before = None if called else self.called_at.get(name)
            self.called_at[name] = excess.amount if before is None else min(before, self._next(excess.amount, excess))

    def _next(self, amount: float, excess: Excess) -> float:
        return amount + self._step if self._step else max(MUCH_WORSE * amount, amount + excess.least_step)
