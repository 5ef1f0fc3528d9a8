"""The overview."""

from roundsman.web.console import parts
from roundsman.web.console.visit import Visit


def show(visit: Visit) -> None:
    parts.heading(visit.t("Overview"))
    with parts.panel():
        parts.facts((status.name, status.location) for status in visit.site.points.statuses())
