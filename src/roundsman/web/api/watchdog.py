"""For the programs that watch Roundsman itself."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, Depends, Response
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from pydantic import BaseModel

from roundsman.records import Quality, State
from roundsman.result import Verdict
from roundsman.site.site import Site
from roundsman.site.store.retention import free_bytes
from roundsman.web.access import TheSite, viewer
from roundsman.web.api.schemas import Problem

router = APIRouter(tags=["watchdog"])


class Health(BaseModel):
    status: Literal["ok", "stalled"]
    stalls: list[str]


@router.get("/healthz", responses={503: {"model": Health}})
def get_health(site: TheSite, response: Response) -> Health:
    """Open to all, so it names no point."""
    stalls = site.stalls() + ["the database is damaged"] * bool(site.store.damage)
    response.status_code = 503 if stalls else 200
    return Health(status="stalled" if stalls else "ok", stalls=stalls)


@router.get(
    "/metrics",
    dependencies=[Depends(viewer)],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, 401: {"model": Problem}},
)
def get_metrics(site: TheSite) -> Response:
    """For Prometheus. A point's value is left out unless its quality is good."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Present(site))
    text = generate_latest(site.recorder.meters.registry) + generate_latest(registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Present(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[GaugeMetricFamily]:
        statuses = self._site.points.statuses()
        for name, words, numbers in (
            ("value", "The point's reading.", [each.value for each in statuses]),
            ("good", "1 if its result can be believed.", [each.quality is Quality.GOOD for each in statuses]),
            ("failed", "1 if it fails.", [each.verdict is Verdict.FAIL if each.current else None for each in statuses]),
            ("late", "1 if its last round was late.", [each.late for each in statuses]),
            ("age_seconds", "Of its latest result.", [each.age_s for each in statuses]),
        ):
            family = GaugeMetricFamily(f"roundsman_point_{name}", words, labels=["point"])
            for status, number in zip(statuses, numbers, strict=True):
                if number is not None:
                    family.add_metric([status.name], float(number))
            yield family
        counts = Counter(alarm.state for alarm in self._site.alarms.open())
        family = GaugeMetricFamily("roundsman_open_alarms", "Open alarms.", labels=["state"])
        for state in set(State) - {State.NORMAL}:
            family.add_metric([state], counts[state])
        yield family
        yield GaugeMetricFamily("roundsman_disk_free_bytes", "On the site's disk.", free_bytes(self._site.store))
