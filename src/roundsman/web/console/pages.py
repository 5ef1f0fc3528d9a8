"""Every page of the console, and what may be added to a point's and an alarm's.

A function is given itself, or as "module:function" within this package, to be imported when it is first needed.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any
from urllib.parse import quote, urlencode

from roundsman.site.users import Role
from roundsman.web.console.words import message

Builder = str | Callable[..., Any]


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    build: Builder  # takes a Visit
    role: Role = Role.VIEWER
    icon: str | None = None  # a Material icon's name, which puts the page in the menu of those who have its role


PAGES = (
    Page("/", message("Overview"), "overview:show", icon="grid_view"),
    Page("/plan", message("Plan"), "plan:show"),
    Page("/points/{name}", message("Point"), "point:show"),
    Page("/results/{id}", message("Result"), "results:show"),
    Page("/alarms", message("Alarms"), "alarms:show", icon="notifications"),
    Page("/alarms/{id}", message("Alarm"), "alarm:show"),
    Page("/report", message("Round report"), "report:show", icon="description"),
    Page("/search", message("Find a serial"), "results:search", icon="search"),
    Page("/journal", message("Journal"), "journal:show", icon="history"),
    Page("/outputs", message("Outputs"), "outputs:show", icon="outbound"),
    Page("/try", message("Try a picture"), "setup.trying:show", Role.OPERATOR, icon="image_search"),
    Page("/setup", message("Set-up"), "setup.home:show", Role.ADMIN, icon="build"),
    Page("/setup/import", message("Import a table"), "setup.importing:show", Role.ADMIN),
    Page("/setup/camera", message("Add a camera"), "setup.camera:show", Role.ADMIN),
    Page("/setup/camera/{name}", message("Camera"), "setup.camera:show", Role.ADMIN),
    Page("/setup/point", message("Add a point"), "setup.job:show", Role.ADMIN),
    Page("/setup/point/{name}/job", message("Job"), "setup.job:show", Role.ADMIN),
    Page("/setup/point/{name}/examples", message("Examples"), "setup.examples:show", Role.ADMIN),
    Page("/setup/point/{name}/zones", message("Zones"), "setup.zones:show", Role.ADMIN),
    Page("/setup/point/{name}/teach", message("Teach"), "setup.teach:show", Role.ADMIN),
    Page("/setup/point/{name}/alarm", message("Alarm"), "setup.limits:show", Role.ADMIN),
    Page("/machines", message("Machines"), "machines:show", icon="dns"),
    Page("/users", message("Users"), "setup.users:show", Role.ADMIN, icon="group"),
)

# Each takes a Visit and the point's name, and draws a `parts.panel` or, where it does not apply, nothing.
POINT_PANELS: tuple[Builder, ...] = ("lines.coils:show", "lines.drift:show", "lines.fixture:show")

# The same, for buttons beside the point's name.
POINT_ACTIONS: tuple[Builder, ...] = ("setup.learning:point_actions",)

# Each takes a Visit and a Record, and draws its controls under that result.
RESULT_ACTIONS: tuple[Builder, ...] = ("setup.learning:result_actions",)

# Each takes a Visit and an Alarm, and draws on that alarm's page. It is called again when the alarm changes.
ALARM_PANELS: tuple[Builder, ...] = ("setup.learning:alarm_panel",)


async def build(builder: Builder, *arguments: object) -> None:
    function = resolve_name(f"{__package__}.{builder}") if isinstance(builder, str) else builder
    if inspect.isawaitable(built := function(*arguments)):
        await built


def with_query(path: str, **query: object) -> str:
    """What is None or empty is left out."""
    return f"{path}?{urlencode({key: value for key, value in query.items() if value})}".removesuffix("?")


def point_path(name: str) -> str:
    return f"/points/{quote(name)}"
