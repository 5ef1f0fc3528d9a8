"""What the broker retains: each point's state, and its discovery messages."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import aiomqtt

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.outputs.messages import encoded
from roundsman.outputs.mqtt.broker import IN_FLIGHT
from roundsman.outputs.mqtt.home_assistant import discovery
from roundsman.outputs.readings import Reading
from roundsman.outputs.service import Output, Touched, together
from roundsman.outputs.settings import MqttSettings
from roundsman.records import PointStatus, Quality, iso

REFRESH_S = 60.0  # a state that has not changed is sent again this often
VALID_S = 90.0
AT_ONCE_KEYS = ("quality", "verdict", "alarm", "acknowledged", "held")  # `state_every` never delays these


class States:
    """For one connection: a broker that has restarted may have forgotten everything."""

    def __init__(self, output: Output[MqttSettings], client: aiomqtt.Client) -> None:
        self._output, self._settings, self._client = output, output.settings, client
        self._states: dict[str, tuple[dict[str, Any], float]] = {}  # as last sent, and when
        self._configs: dict[str, dict[str, Any] | None] = {}
        self._list = output.own_folder / "retained.json"
        self._retained: set[str] = set()
        with suppress(OSError, ValueError, TypeError):
            self._retained = set(json.loads(self._list.read_bytes()))

    async def keep(self, touched: Touched) -> None:
        await self._review(self._output.statuses(), whole=True)
        # Only now may what is retained be believed.
        await self._client.publish(f"{self._settings.topic}/status", "online", qos=1, retain=True)
        if not await asyncio.to_thread(self._output.host.waiting, self._output.name, 1):
            self._output.health.well()  # otherwise their delivery decides, as the broker may forbid only those
        while True:
            await self._review(*await touched.next())

    async def leave(self) -> None:
        """A broker gives no last will for a client that says goodbye.

        QoS 0 passes whatever still waits to be sent. Only QoS 1 reaches a slow subscriber after what went before.
        """
        last = {(own := f"{self._settings.topic}/status"): b"offline"}
        await self._client.publish(own, last[own], retain=True)
        for status in self._output.statuses():
            stopped = replace(status, quality=Quality.STALE, reason="the site has stopped reporting")
            last[self._topic(status)] = encoded(self._state(Reading.of(stopped)) | {"valid_until": None})
        await together(*(self._client.publish(topic, payload, qos=1, retain=True) for topic, payload in last.items()))

    async def _review(self, statuses: Iterable[PointStatus], whole: bool) -> None:
        due: dict[str, bytes] = {}
        topics, now = set(), time.monotonic()
        for status in statuses:
            reading, topic = Reading.of(status), self._topic(status)
            configs = discovery(reading, self._settings) if whole and self._settings.home_assistant else {}
            changed = {key: config for key, config in configs.items() if config and config != self._configs.get(key)}
            self._configs |= changed
            due |= {key: encoded(config) for key, config in changed.items()}
            topics |= {topic, *configs}
            if self._is_due(topic, state := self._state(reading), now):
                self._states[topic] = state, now
                due[topic] = encoded(state | {"valid_until": iso(time.time() + VALID_S)})
        if whole and topics != self._retained:
            gone = self._retained - topics
            await self._publish(dict.fromkeys(gone, b""))  # an empty message deletes the retained one
            for topic in gone:
                self._states.pop(topic, None)
                self._configs.pop(topic, None)
            self._retained = topics
            await asyncio.to_thread(self._write_list)
        await self._publish(due)

    def _is_due(self, topic: str, state: dict[str, Any], now: float) -> bool:
        if topic not in self._states:
            return True
        sent, at = self._states[topic]
        if any(state[key] != sent[key] for key in AT_ONCE_KEYS):
            return True
        return now - at >= (REFRESH_S if state == sent else self._settings.state_every)

    def _state(self, reading: Reading) -> dict[str, Any]:
        status, result, latest = reading.status, reading.result, reading.status.latest
        alarms = self._output.standing(status)
        return {
            "point": status.name,
            "location": status.location,
            "quality": reading.quality,
            "verdict": result.verdict,
            "reason": result.reason,
            "label": result.label,
            "score": _rounded(reading.score),
            "value": _rounded(result.value),
            "unit": result.unit,
            "at_least": reading.at_least,
            "empty": reading.empty,
            "zones": {
                name: zone._asdict() | {"value": _rounded(zone.value), "score": _rounded(zone.score)}
                for name, zone in reading.zones.items()
            },
            "part_type": latest and latest.part_type,
            "serial": latest and latest.serial,
            "result_id": latest and latest.id,
            "time": iso(latest.time) if latest else None,
            "alarm": alarms[0].id if alarms else None,
            "acknowledged": alarms[0].acknowledged_at is not None if alarms else None,
            "held": status.held,
        }

    def _topic(self, status: PointStatus) -> str:
        return f"{self._settings.topic}/points/{status.name}/state"

    async def _publish(self, payloads: Mapping[str, bytes]) -> None:
        items = list(payloads.items())
        for start in range(0, len(items), IN_FLIGHT):
            some = items[start : start + IN_FLIGHT]
            await together(*(self._client.publish(topic, payload, qos=1, retain=True) for topic, payload in some))

    def _write_list(self) -> None:
        """So that what a point leaves behind is deleted even if it is removed while the site is stopped."""
        with suppress(RoundsmanError), replacing(self._list) as file:  # a full disk must not stop the alarms
            file.write(encoded(sorted(self._retained)))


def _rounded(number: float | None) -> float | None:
    return None if number is None else float(f"{number:.6g}")
