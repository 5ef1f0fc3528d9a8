"""The HTTP API. Each route is a thin call to what the console calls too."""

from typing import Any

from fastapi import APIRouter, Depends, FastAPI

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
ROUTERS: tuple[APIRouter, ...] = (
    points.router,
    results.router,
    alarms.router,
    plant.router,
    report.router,
    events.router,
)
ROUTERS += (outputs.router, teaching.router, importing.router)
ROUTERS += (machines.router,)
ROUTERS += (lines.router,)
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem} for status in (400, 401, 403, 404, 413, 422, 503)
}


def add_routes(app: FastAPI) -> None:
    """Whatever is added to `ROUTERS` needs at least the viewer's role."""
    for router in ROUTERS:
        app.include_router(router, prefix=PREFIX, dependencies=[Depends(viewer)], responses=REFUSALS)
    app.include_router(watchdog.router)
