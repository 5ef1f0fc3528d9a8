"""The overview: one element in all, which is sent only the tiles that have changed."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from nicegui import ui
from nicegui.events import GenericEventArguments

from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.tiles import RECENT, STANDINGS, Seen, spark_of, survey_of, tile_of
from roundsman.web.console.visit import Visit

LOOK_EVERY_S = 0.15  # for a change among the alarms
UPDATE_EVERY_S = 0.7
PAGE_TILES, MOST_TILES = 120, 600


class Tiles(ui.element):
    """Subclasses say in `arrange` which points are shown, and how."""

    def __init__(self, visit: Visit) -> None:
        super().__init__()
        self._visit, self._survey = visit, survey_of(visit.site)
        self._sent: dict[str, object] = {}
        self._looked: object = None
        self._layout: dict[str, Any] = {}

    def arrange(self, points: Sequence[Seen]) -> tuple[Sequence[Seen], dict[str, Any]]:
        raise NotImplementedError

    async def start(self) -> None:
        self.props["first"] = await self._visit.read(self._changes)
        self._visit.every(LOOK_EVERY_S, self._send)

    async def _send(self) -> None:
        if (now := (self._visit.site.recorder.alarm_steps, time.monotonic() // UPDATE_EVERY_S)) != self._looked:
            self._looked = now
            if changes := await self._visit.read(self._changes):
                self.run_method("take", changes)

    def _changes(self) -> dict[str, Any]:
        shown, layout = self.arrange(self._survey.points())
        today = datetime.now(self._visit.words.zone).date()  # at midnight, times gain their dates
        before, self._sent = self._sent, {seen.status.name: (seen.status, today) for seen in shown}
        tiles = [self._tile(seen) for seen in shown if before.get(seen.status.name) != (seen.status, today)]
        changes: dict[str, Any] = {"tiles": tiles} if tiles else {}
        if layout != self._layout:
            self._layout = changes["layout"] = layout
        return changes

    def _tile(self, seen: Seen) -> dict[str, Any]:
        return tile_of(seen.status, self._visit.words)


class Overview(Tiles, component="elements/overview.js", dependencies=["elements/live-picture.js"]):
    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        t = visit.t
        self._wanted = {key: visit.query.get(key, "") for key in ("text", "area", "standing")}
        self._most = PAGE_TILES
        self.props.update(wanted=self._wanted, recent=RECENT)
        self.props["words"] = {
            "find": t("Find a point"),
            "areas": t("All areas"),
            "area": t("Area"),
            "none": t("No point matches."),
            "more": t("Show more"),
        }
        self.on("want", self._want, throttle=0.2)
        self.on("more", self._show_more)

    def arrange(self, points: Sequence[Seen]) -> tuple[Sequence[Seen], dict[str, Any]]:
        t, text, area = self._visit.t, self._wanted["text"].strip().casefold(), self._wanted["area"]
        areas = dict.fromkeys(seen.status.area for seen in points)
        points = [
            seen
            for seen in points
            if area in ("", seen.status.area) and text in f"{seen.status.name} {seen.status.location}".casefold()
        ]
        counts, wanted = Counter(seen.standing for seen in points), self._wanted["standing"]
        places = {name: place for place, name in enumerate(areas)}
        points = [seen for seen in points if wanted in ("", seen.standing)]
        points.sort(key=lambda seen: (-seen.rank, places[seen.status.area]))
        shown = points[: self._most]
        groups: dict[str | None, list[str]] = {}
        for seen in shown:
            groups.setdefault(seen.group, []).append(seen.status.name)
        sizes = Counter(seen.group for seen in points)
        titles = {None: t("Needs attention"), "": t("No area")}
        return shown, {
            "groups": [
                {"key": key, "title": titles.get(key, key), "names": each, "size": sizes[key]}
                for key, each in groups.items()
            ],
            "counts": [(key, t(name), counts[key]) for key, name in STANDINGS.items() if counts[key] or key == wanted],
            "areas": sorted(filter(None, areas)),
            "rest": t("Showing {n} of {m} points.", n=len(shown), m=len(points)) if len(points) > len(shown) else "",
            "mayGrow": self._most < MOST_TILES,
        }

    def _tile(self, seen: Seen) -> dict[str, Any]:
        name, tile = seen.status.name, super()._tile(seen)
        point = self._visit.site.settings.points.get(name)
        return tile | {"spark": spark_of(self._survey.recent(name), point.alarm) if point else {}}

    def _want(self, event: GenericEventArguments) -> None:
        self._wanted, self._most = {key: str(event.args[key]) for key in self._wanted}, PAGE_TILES

    def _show_more(self) -> None:
        self._most = min(self._most + PAGE_TILES, MOST_TILES)


async def show(visit: Visit) -> None:
    t, settings = visit.t, visit.site.settings
    with parts.heading(t("Overview")):
        if settings.points and (settings.site.plan or visit.can(Role.ADMIN)):
            parts.button(t("Plan"), icon="map", to="/plan")
    if not settings.points:
        with parts.panel(classes="items-center"):
            parts.empty(t("This site watches nothing yet. An admin can add its first camera."), "videocam")
            if visit.can(Role.ADMIN):
                parts.button(t("Set up a camera"), icon="add", main=True, to="/setup").classes("self-center")
    await Overview(visit).start()
