"""Telling those who listen of each result and alarm step, once it is stored, and of each new plan."""

import logging
from collections.abc import Callable, Iterable

from roundsman.records import AlarmEvent, Record
from roundsman.site.plans import SitePlan

log = logging.getLogger(__name__)

Event = Record | AlarmEvent | SitePlan
Listener = Callable[[Event], None]


class Events:
    def __init__(self) -> None:
        self._listeners: dict[object, Listener] = {}

    def subscribe(self, listener: Listener) -> Callable[[], object]:
        """A listener is called on the thread that records, and must return at once. Returns what unsubscribes it."""
        key = object()
        self._listeners[key] = listener
        return lambda: self._listeners.pop(key, None)

    def publish(self, events: Iterable[Event]) -> None:
        listeners = list(self._listeners.values())
        for event in events:
            for listener in listeners:
                try:
                    listener(event)
                except Exception:
                    log.exception("a listener failed")
