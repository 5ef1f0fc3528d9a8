"""The messages by which Home Assistant finds each point, as a device with its entities."""

import hashlib
import json
import re
from typing import Any

from roundsman.outputs.readings import MEASURING, Reading
from roundsman.outputs.settings import MqttSettings


def discovery(reading: Reading, settings: MqttSettings) -> dict[str, dict[str, Any] | None]:
    """By topic. None stands for a sensor whose unit is not known just now, and which is to be left as it is."""
    status, root = reading.status, f"{settings.topic}/points/{reading.status.name}"
    device_id, online = _word(status.name, str(settings.topic)), {"topic": f"{settings.topic}/status"}
    device = {"identifiers": [device_id], "name": status.name, "manufacturer": "Roundsman", "model": status.kind}
    shared = {"device": device | ({"suggested_area": status.area} if status.area else {}), "availability": [online]}

    def entity(component: str, name: str, config: dict[str, Any] | None) -> dict[str, dict[str, Any] | None]:
        own = {"name": name, "unique_id": f"{device_id}_{_word(name)}", "origin": {"name": "Roundsman"}}
        topic = f"{settings.discovery_topic}/{component}/{device_id}/{_word(name)}/config"
        return {topic: config and shared | own | config}

    def state(expression: str, **others: Any) -> dict[str, Any]:
        """A template that gives None makes the entity unknown."""
        return {"state_topic": f"{root}/state", "value_template": f"{{{{ {expression} }}}}"} | others

    def measured(path: str, value: float | None, unit: str | None) -> dict[str, Any] | None:
        config = state(f"value_json{path}.value", state_class="measurement")
        return None if value is None else config | ({"unit_of_measurement": unit} if unit else {})

    verdict = "value_json.verdict if value_json.quality == 'good' else None"
    alarm = "'ON' if value_json.alarm else 'OFF' if value_json.quality == 'good' else None"
    found = entity("sensor", "Verdict", state(verdict, device_class="enum", options=["pass", "fail"]))
    found |= entity("sensor", "Quality", state("value_json.quality", entity_category="diagnostic"))
    found |= entity("binary_sensor", "Alarm", state(alarm, device_class="problem"))
    if status.kind in MEASURING:
        found |= entity("sensor", "Value", measured("", reading.result.value, reading.result.unit))
        for name, zone in reading.zones.items():
            path = f".zones[{json.dumps(name, ensure_ascii=False)}]"
            found |= entity("sensor", f"Zone {name}", measured(path, zone.value, zone.unit))
    if settings.triggers:
        found |= entity("button", "Inspect", {"command_topic": f"{root}/trigger", "payload_press": "{}"})
    return found


def _word(name: str, scope: str = "") -> str:
    """Home Assistant takes only ASCII in these, so a digest keeps apart the names that differ elsewhere."""
    digest = hashlib.sha256(f"{scope}/{name}".encode()).hexdigest()[:8]
    return f"{re.sub(r'[^a-z0-9]+', '_', name.lower()).strip('_')}_{digest}".lstrip("_")
