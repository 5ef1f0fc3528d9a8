"""Telling people: at once, in digests during a flood, or only when nobody else has answered."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from roundsman.outputs.notify.flood import Flood
from roundsman.outputs.notify.services import Notice, send
from roundsman.outputs.notify.wording import Wording, is_cleared, rank_of
from roundsman.outputs.service import LOOK_AGAIN_S, Host, Letter, Output, wait_for
from roundsman.outputs.settings import NotifySettings
from roundsman.records import Action, State

AT_ONCE = 5000  # letters in one digest
REST_S = 0.2  # between looks at the outbox while a digest waits
CALLS = (Action.RAISED, Action.WORSENED, Action.UNSHELVED)


class Notifier(Output[NotifySettings]):
    def __init__(self, name: str, settings: NotifySettings, host: Host) -> None:
        super().__init__(name, settings, host)
        self._flood = Flood(settings.flood, settings.digest_every)
        self._told: deque[int] = deque(maxlen=AT_ONCE)  # the ids of the latest alarms
        self._ripe_at: dict[int | None, float] = {}  # for each waiting letter, on the monotonic clock

    async def run(self) -> None:
        while True:
            if (wait_s := await self._tell(await self.letters(AT_ONCE))) > 0:
                await asyncio.sleep(min(wait_s, REST_S))
                await wait_for(self.news, min(wait_s - REST_S, LOOK_AGAIN_S))

    async def test(self, who: str) -> str:
        await self._send(Wording(self.host.general).test(who))
        return f"{self.settings.target} took a test message."

    async def _tell(self, letters: Sequence[Letter]) -> float:
        """Send what can go now. Returns how long it is until more can."""
        delay_s, now = self.settings.unacknowledged_for or 0.0, time.monotonic()
        # A letter's age is read from the wall clock once, so that setting that clock moves no escalation.
        self._ripe_at = {
            each.sequence: self._ripe_at.get(each.sequence, now + delay_s - max(0.0, time.time() - each.time))
            for each in letters
        }
        ripe = next((index for index, each in enumerate(letters) if self._ripe_at[each.sequence] > now), len(letters))
        if not ripe:
            return self._ripe_at[letters[0].sequence] - now
        if not (due := self._due(letters, ripe)):
            self.passed(letters[:ripe])
            return 0.0
        standing = {alarm.id for alarm in self.host.open_alarms() if alarm.active}
        wording, ranks = Wording(self.host.general, delay_s), list(map(rank_of, due))
        flooding = not self._flood.has_room(len(due), now)
        if flooding and (wait_s := self._flood.wait_s(ranks, now)) > 0:
            return wait_s
        if flooding and len(due) > 1:
            notice, last = wording.digest(due, standing), letters[ripe - 1]
        else:
            due, ranks, last = due[:1], ranks[:1], due[0]
            notice = wording.single(last, stands=_id(last) in standing)
        if self.settings.picture and not is_cleared(gravest := max(due, key=rank_of)):
            picture = await asyncio.to_thread(self.host.picture, _id(gravest))
            notice = notice._replace(pictures=[picture] if picture else [])
        await self._send(notice)
        self._flood.told(ranks, time.monotonic(), as_digest=flooding)
        self._told.extend(map(_id, due))
        self.sent(letters[: letters.index(last) + 1])
        return 0.0

    def _due(self, letters: Sequence[Letter], ripe: int) -> list[Letter]:
        """Those of the first `ripe` that somebody must be told of."""
        steps = [(index, each) for index, each in enumerate(letters) if each.is_alarm]  # it may have been a webhook
        unanswered = {alarm.id for alarm in self.host.open_alarms() if alarm.state is State.UNACKNOWLEDGED}
        answered_at = {_id(each): index for index, each in steps if each.body["who"]}
        due, told = [], set(self._told)
        for index, letter in steps:
            calls = _calls(letter) or (letter.body["action"] == Action.JOINED and _id(letter) not in told)
            if self.settings.unacknowledged_for:
                calls &= index < ripe and _id(letter) in unanswered and answered_at.get(_id(letter), -1) <= index
            if calls or (is_cleared(letter) and not self.settings.unacknowledged_for):
                due.append(letter)
                told.add(_id(letter))
        return due

    async def _send(self, notice: Notice) -> None:
        await asyncio.to_thread(send, self.settings.address(), notice, self.settings.timeout)


def _id(letter: Letter) -> int:
    return int(letter.body["alarm"]["id"])


def _calls(letter: Letter) -> bool:
    return letter.body["action"] in CALLS and letter.body["alarm"]["state"] == State.UNACKNOWLEDGED
