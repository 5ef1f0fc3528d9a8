"""What the sources of signals share. Signals from one broker or PLC share one connection."""

import logging
import math
from collections.abc import Mapping

from roundsman.errors import RoundsmanError
from roundsman.outputs.connections import Address, Connection
from roundsman.outputs.service import Host, Service
from roundsman.outputs.signals import SignalSettings

log = logging.getLogger(__name__)


class UnusableError(RoundsmanError):
    """What came for one signal gives no number. The others carry on."""


class Source(Service):
    def __init__(
        self, name: str, host: Host, place: Address, connection: Connection, signals: Mapping[str, SignalSettings]
    ) -> None:
        super().__init__(name, host)
        self.place, self.connection, self.signals = place, connection, signals
        self._problems: dict[str, str] = {}

    def take(self, name: str, number: float) -> None:
        if not math.isfinite(value := self.signals[name].scaled(number)):
            raise UnusableError("what came is not a finite number")
        self.host.set_signal(name, value)
        self._problems.pop(name, None)
        self.review()

    def refuse(self, name: str, error: UnusableError) -> None:
        """The signal keeps its last value, which grows stale."""
        if name not in self._problems:
            log.warning('The signal "%s": %s', name, error)
        self._problems[name] = f'the signal "{name}": {error}'
        self.review()

    def review(self) -> None:
        self.health.ill("; ".join(self._problems.values())) if self._problems else self.health.well()
