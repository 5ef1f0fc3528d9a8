"""A point's page."""

from roundsman.web.console import pages, parts
from roundsman.web.console.visit import Visit


async def show(visit: Visit) -> None:
    status = visit.site.points.status(visit.params["name"])
    with parts.heading(status.name, status.location):
        for action in pages.POINT_ACTIONS:
            await pages.build(action, visit, status.name)
    for panel in pages.POINT_PANELS:
        await pages.build(panel, visit, status.name)
