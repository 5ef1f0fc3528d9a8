"""What can go wrong in the demo plant, and when it does so by itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from roundsman.web.console.words import message


@dataclass(frozen=True)
class Fault:
    title: str
    point: str
    grows_s: float  # from its start to its full size
    starts_s: float | None = None  # unasked, after the demo starts
    lasts_s: float = 180.0


FAULTS = {
    "leak": Fault(message("A pump's seal leaks"), "pump-103-floor", 40, starts_s=4),
    "pressure": Fault(message("A pressure climbs"), "pump-103-pressure", 25, starts_s=8),
    "heat": Fault(message("A connector heats"), "mast-12-clamps", 30, starts_s=20),
    "panel": Fault(message("Flawed panels pass by"), "door-trim", 0, starts_s=32, lasts_s=10),
    "steel": Fault(message("The strip is scratched"), "hot-strip", 0, starts_s=44, lasts_s=6),
    "outage": Fault(message("A camera drops out"), "pump-104-floor", 0),
}


class Faults:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._since: dict[str, float] = {}

    def begin_script(self) -> None:
        self._since = {key: self._clock() + f.starts_s for key, f in FAULTS.items() if f.starts_s is not None}

    def cause(self, key: str) -> None:
        self._since[key] = self._clock()

    def mend(self, key: str) -> None:
        self._since.pop(key, None)

    def is_on(self, key: str) -> bool:
        return 0 <= self._age_s(key) < FAULTS[key].lasts_s

    def size(self, key: str) -> float:
        """From 0 to 1."""
        return min(1.0, self._age_s(key) / (FAULTS[key].grows_s or 1e-9)) if self.is_on(key) else 0.0

    def _age_s(self, key: str) -> float:
        return self._clock() - self._since.get(key, float("inf"))
