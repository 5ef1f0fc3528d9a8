"""What a point makes of its camera's picture now."""

from __future__ import annotations

from contextlib import suppress

from roundsman.errors import RoundsmanError
from roundsman.records import Quality
from roundsman.reports.wording import describe
from roundsman.site.users import Role
from roundsman.web.console import names, parts
from roundsman.web.console.setup import pieces
from roundsman.web.console.visit import Visit

EVERY_S, LONGEST = 1.5, 800


async def panel(visit: Visit, name: str, part_type: str | None = None, *, plain: bool = False) -> None:
    """With `plain`, the picture alone."""
    t, points = visit.t, visit.site.points

    def read() -> tuple[str, parts.Tone, str, str, bytes | None]:
        status, picture = points.status(name), None
        with suppress(RoundsmanError):  # switched off, or being set up anew
            picture = points.picture(name, "raw" if plain else "drawn", LONGEST)
        when = visit.clock(status.latest.time if status.latest else None)
        if status.current is None:
            tone: parts.Tone = "plain" if status.quality in (Quality.OFF, Quality.WAITING) else "unknown"
            return t(names.QUALITIES[status.quality]), tone, visit.said(status.reason), when, picture
        words = visit.said(describe(status.current))
        return t(names.VERDICTS[status.verdict]), names.VERDICT_TONES[status.verdict], words, when, picture

    def show(seen: tuple[str, parts.Tone, str, str, bytes | None]) -> None:
        verdict, tone, words, when, picture = seen
        if not (plain and picture):
            parts.badge(verdict, tone, None if picture or tone != "plain" else "hourglass_empty")
            parts.text(words, "grow strong")
        parts.text(when, "muted small")
        image.visible = picture is not None  # it stays in place, so that a new picture does not flicker
        image.props["src"] = pieces.data_url(picture) if picture else None

    async def inspect() -> None:
        await visit.act(Role.ADMIN, lambda _: points.trigger(name, part_type))

    with parts.panel(t("What the camera sees") if plain else t("Live trial"), "trial") as beside:
        if not (plain or visit.site.settings.cameras[points.plan(name).settings.camera].pushes):
            with beside:
                pieces.slow_button(t("Inspect now"), inspect, "play_arrow")
        image = parts.picture("", t("What the camera sees"))
        await visit.follow(read, show, EVERY_S, "line")
