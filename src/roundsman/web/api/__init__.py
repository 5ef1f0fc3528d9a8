"""The HTTP API. Each route is a thin call to what the console calls too."""

from typing import Any

from fastapi import Depends, FastAPI

from roundsman.web.access import viewer
from roundsman.web.api import (
    alarms,
    events,
    importing,
    lines,
    machines,
    outputs,
    plant,
    points,
    report,
    results,
    teaching,
    watchdog,
)
from roundsman.web.api.schemas import Problem

PREFIX = "/api/v1"
GUARDED = (points, results, alarms, plant, report, events, outputs, teaching, importing, machines, lines)
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem} for status in (400, 401, 403, 404, 413, 422, 503)
}


def add_routes(app: FastAPI) -> None:
    """Whatever is added to `GUARDED` needs at least the viewer's role."""
    for module in GUARDED:
        app.include_router(module.router, prefix=PREFIX, dependencies=[Depends(viewer)], responses=REFUSALS)
    app.include_router(watchdog.router)
