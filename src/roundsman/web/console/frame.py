"""What surrounds every page: the menu, the alarm banner with its sound, and the signs that the page is alive."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from nicegui import ui
from nicegui.events import GenericEventArguments

from roundsman.records import State
from roundsman.site.site import Site
from roundsman.site.store import StoreError
from roundsman.site.users import Role
from roundsman.web.console import names
from roundsman.web.console.login import static_path
from roundsman.web.console.pages import Page
from roundsman.web.console.parts import ICONS
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import LANGUAGES

LOOK_EVERY_S = 0.2  # for a change among the alarms, which costs nothing while there is none
BEAT_EVERY_S = 1.0
SESSION_EVERY_S = 2.0
STALLS_EVERY_S = 2.0
MOST_CALLING = 200


class Frame(ui.element, component="elements/frame.js"):
    def __init__(self, visit: Visit, pages: Sequence[Page]) -> None:
        super().__init__()
        self._visit, self._beaten_at, t = visit, 0.0, visit.t
        self._alarms: object = None
        self._banner: dict[str, Any] = {}
        menu = [page for page in pages if page.icon and visit.can(page.role)]
        self.props["fixed"] = {
            "site": visit.site.settings.site.name,
            "zone": visit.site.settings.site.timezone,
            "mark": static_path("mark.svg"),
            "simulated": visit.simulated,
            "menu": [{"path": page.path, "title": t(page.title), "icon": page.icon} for page in menu],
            "who": visit.who.name,
            "role": t(names.ROLES[visit.who.role]),
            "mayAnswer": visit.can(Role.OPERATOR),
            "languages": {code: own for code, own in LANGUAGES.items() if code != visit.words.language},
        }
        self.props["words"] = {
            "menu": t("Menu"),
            "simulated": t("Simulated plant"),
            "signOut": t("Sign out"),
            "acknowledge": t("Acknowledge"),
            "silence": t("Silence"),
            "soundOn": t("Sound is on. Click to hear it."),
            "soundBlocked": t("Click to turn on the alarm sound"),
            "noSound": t("No sound"),
            "calm": t("No alarms"),
            "lost": t("No connection to Roundsman"),
            "lostSince": t("What you see is from {time}, and new alarms will not show. Trying again."),
        }
        self.props["first"] = self._state()
        self.on("acknowledge", self._acknowledge)
        visit.every(LOOK_EVERY_S, self._beat)
        visit.every(SESSION_EVERY_S, self._check_session)

    async def _beat(self) -> None:
        due = time.monotonic() - self._beaten_at >= BEAT_EVERY_S
        if due or self._visit.site.recorder.alarms is not self._alarms:
            self._beaten_at = time.monotonic()
            self.run_method("beat", self._state())

    def _state(self) -> dict[str, Any]:
        visit, site = self._visit, self._visit.site
        if site.recorder.alarms is not self._alarms:
            self._alarms, self._banner = site.recorder.alarms, self._worded_alarms()
        held = [
            visit.t("{area} until {time}", area=each.area, time=visit.clock(each.until))
            for each in site.alarms.suppressed()
        ]
        return self._banner | {
            "clock": visit.time(time.time()),
            "stalls": [visit.said(stall) for stall in _stalls(site, time.monotonic() // STALLS_EVERY_S)],
            "suppressed": held and visit.t("Alarms are suppressed: {areas}", areas="; ".join(held)),
        }

    def _worded_alarms(self) -> dict[str, Any]:
        visit = self._visit
        told = sorted((alarm for alarm in visit.site.alarms.open() if not alarm.quiet), key=names.attention)
        unseen = [alarm for alarm in told if alarm.acknowledged_at is None]
        # A key changes whenever its alarm calls anew, so that silencing it once does not silence it for good.
        calls = {f"{a.id}/{a.since}/{a.raised_at}/{a.what[-1:]}/{a.note}": a.active for a in unseen[:MOST_CALLING]}
        top = told[0] if told else None
        return {
            "count": len(told),
            "calls": calls,
            "more": visit.t("{n} more", n=len(told) - 1) if len(told) > 1 else "",
            "top": top
            and {
                "id": top.id,
                "priority": top.priority,
                "icon": ICONS[top.priority],
                "rank": visit.t(names.PRIORITIES[top.priority]),
                "where": names.place_of(top),
                "message": visit.said(top.message),
                "when": f"{visit.clock(top.raised_at)} · {visit.t(names.STATES[top.state])}",
                "seen": top.acknowledged_at is not None,
                "calling": top.state is State.UNACKNOWLEDGED,
            },
        }

    async def _acknowledge(self, event: GenericEventArguments) -> None:
        await self._visit.act(Role.OPERATOR, lambda who: self._visit.site.alarms.acknowledge(int(event.args), who))

    async def _check_session(self) -> None:
        """A page whose session has ended is emptied here, whatever its browser chooses to do."""
        with suppress(StoreError):
            if await self._visit.read(self._visit.present) != self._visit.who:
                self.client.run_javascript("location.reload()")
                self.client.content.clear()


@lru_cache(1)
def _stalls(site: Site, _period: float) -> list[str]:
    """It looks at every point, so browsers share the answer."""
    return site.stalls()
