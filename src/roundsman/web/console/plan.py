"""The points, pinned on a picture of the plant."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from nicegui import ui
from nicegui.events import GenericEventArguments
from PIL import Image

from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.files import replacing
from roundsman.frames import read_frame
from roundsman.frames.frame import fit
from roundsman.site import editing
from roundsman.site.site import Site
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.overview import MOST_TILES, Tiles
from roundsman.web.console.pictures import LONGEST_PLAN, plan_picture
from roundsman.web.console.setup import pieces
from roundsman.web.console.tiles import Seen
from roundsman.web.console.visit import Visit


class Plan(Tiles, component="elements/plan.js"):
    def arrange(self, points: Sequence[Seen]) -> tuple[Sequence[Seen], dict[str, Any]]:
        """A point that needs attention is shown even if it has no pin."""
        pins = {name: point.pin for name, point in self._visit.site.settings.points.items()}
        shown = [seen for seen in points if seen.rank or pins.get(seen.status.name)]
        shown = sorted(shown, key=lambda seen: -seen.rank)[:MOST_TILES]
        return shown, {"pins": [(seen.status.name, pins.get(seen.status.name)) for seen in reversed(shown)]}


async def show(visit: Visit) -> None:
    t, site = visit.t, visit.site
    with parts.heading(t("Plan")):
        parts.button(t("Tiles"), icon="grid_view", to="/")
    plan = None
    try:
        if site.settings.site.plan:
            await visit.read(plan_picture, site.folder / site.settings.site.plan)
            plan = Plan(visit)
            plan.props["unpinned"] = t("Not on the plan:")
            await plan.start()
        else:
            parts.empty(t("There is no plan yet. An admin can upload a drawing or a photograph of the plant."), "map")
    except UnreadableError as error:
        parts.note(t("The plan cannot be shown: {cause}", cause=visit.said(error.cause)), "unknown")
    if visit.can(Role.ADMIN):
        with parts.box("columns"):
            if plan:
                _pinning(visit, plan)
            _uploading(visit)


def store_plan(site: Site, name: str, data: bytes, who: str) -> None:
    """Under a name of its own, so that no other file is written over."""
    try:
        pixels = fit(read_frame(data).pixels, LONGEST_PLAN)
    except UnreadableError as error:
        raise RoundsmanError(f"{name}: {error.cause}") from None
    path = site.folder / f"plan-{sha256(data).hexdigest()[:12]}.png"
    with replacing(path) as file:
        Image.fromarray(pixels).save(file, "PNG")
    site.edit(
        lambda document: editing.update(document.setdefault("site", {}), {"plan": path.name}), who, "plan changed"
    )


def _pinning(visit: Visit, plan: Plan) -> None:
    t = visit.t

    async def pin(place: list[float] | None) -> None:
        if name := chosen.value:
            await visit.act(Role.ADMIN, lambda who: editing.put(visit.site, "points", name, {"pin": place}, who))
            chosen.value = None

    async def place(event: GenericEventArguments) -> None:
        await pin([round(float(each), 4) for each in event.args])

    with parts.panel(t("Place a pin")):
        parts.text(t("Choose a point, then click its place on the plan."), "muted")
        with parts.box("line"):
            chosen = ui.select(list(visit.site.settings.points), label=t("Point"), with_input=True).classes("grow")
            chosen.on_value_change(lambda: plan.run_method("aim", bool(chosen.value)))
            parts.button(t("Remove its pin"), lambda: pin(None)).bind_enabled_from(chosen, "value", bool)
    plan.on("place", place)


def _uploading(visit: Visit) -> None:
    async def take(data: bytes, name: str) -> None:
        if await visit.act(Role.ADMIN, lambda who: store_plan(visit.site, name, data, who)):
            ui.navigate.reload()

    pieces.add_style()
    with parts.panel(visit.t("Upload a plan")):
        pieces.drop(visit, visit.t("Drop a PNG, JPEG or other picture here, or click to choose one."), take)
