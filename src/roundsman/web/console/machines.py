"""The machines that watch the cameras, how busy each is, and which points are late."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from nicegui import ui

from roundsman.records import PointStatus
from roundsman.site.machines import Fleet, Machine, late_points
from roundsman.site.site import Site
from roundsman.web.console import parts
from roundsman.web.console.pages import point_path
from roundsman.web.console.visit import Visit

MOST_LISTED = 50


@dataclass(frozen=True)
class _Line:
    point: str
    camera: str
    every_s: float | None
    where: str  # its machine, or why it has none


async def show(visit: Visit) -> None:
    t, site = visit.t, visit.site
    parts.heading(t("Machines"), t("Where the cameras are watched, and whether they keep up."))
    await visit.follow(partial(_machines, site), partial(_draw_machines, visit))
    await visit.follow(partial(_troubles, site), partial(_draw_troubles, visit))


def _machines(site: Site) -> tuple[Fleet, list[int]]:
    fleet, statuses = site.crew.fleet(), site.points.statuses()
    return fleet, [len(late_points(machine, statuses)) for machine in fleet.machines]


def _troubles(site: Site) -> tuple[list[_Line], list[_Line]]:
    def line(point: PointStatus, where: str) -> _Line:
        return _Line(point.name, point.camera, point.every_s, where)

    fleet, statuses = site.crew.fleet(), site.points.statuses()
    unwatched = [line(each, fleet.unwatched[each.camera]) for each in statuses if each.camera in fleet.unwatched]
    return unwatched, [line(each, own.name) for own in fleet.machines for each in late_points(own, statuses)]


def _draw_machines(visit: Visit, state: tuple[Fleet, list[int]]) -> None:
    t, (fleet, late) = visit.t, state
    if fleet.problem:
        parts.note(visit.said(fleet.problem), "fail")
        return

    def name(machine: Machine) -> None:
        with parts.box():
            parts.text(machine.name, "strong")
            details = [machine.address, *(f"{key}={value}" for key, value in machine.labels.items())]
            parts.text(" · ".join(filter(None, details)), "muted small")

    def badge(machine: Machine, count: int) -> None:
        if machine.lost:
            parts.badge(t("Lost"), "fail").classes("solid")
        elif count:
            parts.badge(t("Late points: {count}", count=count), "medium", "schedule")
        else:
            parts.badge(t("Keeping up")) if machine.cameras else parts.badge(t("No cameras"), icon="remove")

    with parts.panel():
        parts.table(
            [t("Machine"), t("State"), t("Cameras"), t("Cores"), t("Processor load"), t("Memory in use")],
            (
                [
                    *(partial(name, machine), partial(badge, machine, count)),
                    *(f"{len(machine.cameras):,}", "" if machine.lost else f"{machine.cores:g}"),
                    *(
                        (partial(_bar, machine.load.cpu), partial(_bar, machine.load.memory))
                        if machine.load
                        else ("", "")
                    ),
                ]
                for machine, count in zip(fleet.machines, late, strict=True)
            ),
        )


def _bar(share: float) -> None:
    with parts.box("line no-wrap"):
        ui.linear_progress(share, show_value=False, size="8px", color="blue-grey-6").style("width: 96px")
        parts.text(f"{share:.0%}", "nowrap")


def _draw_troubles(visit: Visit, state: tuple[list[_Line], list[_Line]]) -> None:
    t, (unwatched, late) = visit.t, state

    def listed(lines: Sequence[_Line], last_column: str) -> None:
        parts.table(
            [t("Point"), t("Camera"), t("Interval"), last_column],
            (
                [
                    partial(ui.link, line.point, point_path(line.point)),
                    line.camera,
                    visit.words.duration(line.every_s) if line.every_s else "",
                    line.where if lines is late else visit.said(line.where),
                ]
                for line in lines[:MOST_LISTED]
            ),
        )
        if len(lines) > MOST_LISTED:
            parts.text(t("The first {shown} of {count} are listed.", shown=MOST_LISTED, count=len(lines)), "muted")

    if unwatched:
        with parts.panel(t("Points with no machine")):
            parts.note(t("They are unknown until a machine takes their cameras."), "unknown")
            listed(unwatched, t("Reason"))
    with parts.panel(t("Late points")):
        if late:
            parts.note(t("These miss turns. Inspect them less often, or add cores or a machine."), "medium")
            listed(late, t("Machine"))
        else:
            parts.empty(t("No point is late."), "schedule")
