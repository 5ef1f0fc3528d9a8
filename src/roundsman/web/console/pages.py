"""Every page of the console, and what may be added to a point's and an alarm's.

A function is given itself, or as "module:function" within this package, to be imported when it is first needed.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any
from urllib.parse import quote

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
    Page("/points/{name}", message("Point"), "point:show"),
)

# Each takes a Visit and the point's name, and draws a `parts.panel` or, where it does not apply, nothing.
POINT_PANELS: tuple[Builder, ...] = ()

# The same, for buttons beside the point's name.
POINT_ACTIONS: tuple[Builder, ...] = ()

# Each takes a Visit and a Record, and draws its controls under that result.
RESULT_ACTIONS: tuple[Builder, ...] = ()

# Each takes a Visit and an Alarm, and draws on that alarm's page. It is called again when the alarm changes.
ALARM_PANELS: tuple[Builder, ...] = ()


async def build(builder: Builder, *arguments: object) -> None:
    function = resolve_name(f"{__package__}.{builder}") if isinstance(builder, str) else builder
    if inspect.isawaitable(built := function(*arguments)):
        await built


def point_path(name: str) -> str:
    return f"/points/{quote(name)}"
