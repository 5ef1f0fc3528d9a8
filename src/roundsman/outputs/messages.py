"""Events as JSON, the same for every output."""

import json
import time
import uuid
from dataclasses import replace
from typing import Any

from roundsman.outputs.readings import believed, is_empty
from roundsman.outputs.service import General, Letter
from roundsman.records import AlarmEvent, Held, Record, iso


def link_to(site: General, path: str) -> str | None:
    return f"{site.url.rstrip('/')}/{path}" if site.url else None


def of_alarm(event: AlarmEvent, site: General) -> dict[str, Any]:
    head = _head(f"alarm.{event.action}", site, repr(event))
    subject = {"subject": event.alarm.subjects[0], "link": link_to(site, f"alarms/{event.alarm.id}")}
    return head | subject | event.to_dict()


def of_result(record: Record, site: General, held: Held | None) -> dict[str, Any]:
    head = _head("result", site, repr((record.point, record.id, record.time)))
    return head | {"subject": record.point, "time": iso(record.time), "held": held, "result": shown(record)}


def of_test(who: str, site: General) -> dict[str, Any]:
    return _head("test", site, uuid.uuid4().hex) | {"time": iso(time.time()), "who": who}


def shown(record: Record) -> dict[str, Any]:
    return replace(record, result=believed(record)).to_dict() | {"empty": is_empty(record)}


def encoded(body: Any) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def payload_of(letter: Letter) -> bytes:
    return encoded(letter.body | {"sequence": letter.sequence})


def _head(sort: str, site: General, identity: str) -> dict[str, Any]:
    """The id follows from the event, so it is the same on every output and when a transaction is tried again."""
    return {"id": str(uuid.uuid5(uuid.NAMESPACE_OID, ascii((site.name, identity)))), "type": sort, "site": site.name}
