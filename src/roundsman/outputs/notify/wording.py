"""What people are told, in the site's language."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from roundsman.outputs.messages import link_to
from roundsman.outputs.notify.services import Notice
from roundsman.outputs.service import General, Letter
from roundsman.settings import PRIORITIES, format_duration

MOST_LISTED = 15  # with a line each, a digest stays within what chat services take

ENGLISH = {
    "alarm": "{priority} alarm: {subject}",
    "worse": "{priority} alarm, now worse: {subject}",
    "escalated": "Not acknowledged for {time}: {subject}",
    "cleared": "Cleared: {subject}",
    "over": "It has since cleared.",
    "digest": "{calls} alarms, {cleared} cleared",
    "escalated digest": "{calls} alarms not acknowledged for {time}",
    "more": "and {count} more",
    "test": "Test from Roundsman",
    "tested": "{who} sent this test. Alarms will come the same way.",
    "location": "Location",
    "value": "Value",
    "time": "Time",
    "was": "cleared",
} | {priority: priority.capitalize() for priority in PRIORITIES}
CHINESE = {
    "alarm": "{priority}报警: {subject}",
    "worse": "{priority}报警加重: {subject}",
    "escalated": "{time} 未确认: {subject}",
    "cleared": "已恢复: {subject}",
    "over": "该报警现已恢复。",
    "digest": "{calls} 条报警, {cleared} 条已恢复",
    "escalated digest": "{calls} 条报警 {time} 未确认",
    "more": "另有 {count} 条",
    "test": "Roundsman 测试消息",
    "tested": "{who} 发送了这条测试消息。报警将以同样方式送达。",
    "location": "位置",
    "value": "数值",
    "time": "时间",
    "was": "已恢复",
} | dict(zip(PRIORITIES, ("低级", "中级", "高级", "紧急"), strict=True))


def is_cleared(letter: Letter) -> bool:
    return bool(letter.body["action"] == "cleared")


def rank_of(letter: Letter) -> int:
    """How much it matters: word that an alarm has cleared, least."""
    return -1 if is_cleared(letter) else PRIORITIES.index(letter.body["alarm"]["priority"])


class Wording:
    def __init__(self, site: General, waited_s: float | None = None) -> None:
        self._site, self._words = site, CHINESE if site.language == "zh" else ENGLISH
        self._waited = format_duration(waited_s) if waited_s else None

    def test(self, who: str) -> Notice:
        lines = [self._words["tested"].format(who=who), link_to(self._site, "")]
        return Notice(self._title("test"), "\n".join(filter(None, lines)))

    def single(self, letter: Letter, *, stands: bool) -> Notice:
        words, alarm, cleared = self._words, letter.body["alarm"], is_cleared(letter)
        worse = letter.body["action"] == "worsened"
        key = "cleared" if cleared else "escalated" if self._waited else "worse" if worse else "alarm"
        facts = {
            "location": alarm["location"],
            "value": None if cleared else _value(alarm),
            "time": self._clock(letter),
        }
        lines = [f"{alarm['message']} ({words['was']})" if cleared else alarm["message"]]
        lines += [f"{words[name]}: {fact}" for name, fact in facts.items() if fact]
        lines += [None if stands or cleared else words["over"], link_to(self._site, f"alarms/{alarm['id']}")]
        title = self._title(key, priority=words[alarm["priority"]], subject=_subject(letter))
        return Notice(title, "\n".join(filter(None, lines)), _tone(rank_of(letter)))

    def digest(self, letters: Sequence[Letter], standing: set[int]) -> Notice:
        """A line for each alarm, as it was last heard of: first those that stand, and the most urgent of them."""
        latest = {letter.body["alarm"]["id"]: letter for letter in letters}
        called = {letter.body["alarm"]["id"] for letter in letters if not is_cleared(letter)}
        ids = sorted(latest, key=lambda each: (each not in standing, -rank_of(latest[each])))
        lines: list[str | None] = [self._line(latest[each], each in standing) for each in ids[:MOST_LISTED]]
        lines += [self._words["more"].format(count=len(ids) - MOST_LISTED)] * (len(ids) > MOST_LISTED)
        counts = {"calls": len(called), "cleared": len(latest.keys() - standing)}
        title = self._title("escalated digest" if self._waited else "digest", **counts)
        body = "\n".join(filter(None, [*lines, link_to(self._site, "alarms")]))
        return Notice(title, body, _tone(max(map(rank_of, letters))))

    def _line(self, letter: Letter, stands: bool) -> str:
        alarm = letter.body["alarm"]
        where = ", ".join(filter(None, (_subject(letter), alarm["location"])))
        state = self._words[alarm["priority"] if stands else "was"]
        return f"{self._clock(letter)} [{state}] {where}: {alarm['message']}"

    def _title(self, key: str, **facts: object) -> str:
        """On one line, as it may become a mail's header."""
        return " ".join(f"[{self._site.name}] {self._words[key].format(time=self._waited, **facts)}".split())

    def _clock(self, letter: Letter) -> str:
        return datetime.fromtimestamp(letter.time, self._site.zone).strftime("%Y-%m-%d %H:%M:%S")


def _subject(letter: Letter) -> str:
    others = len(letter.body["alarm"]["points"]) - 1
    return f"{letter.body['subject']} +{others}" if others > 0 else str(letter.body["subject"])


def _value(alarm: dict[str, Any]) -> str | None:
    return (
        None
        if (value := alarm["value"]) is None
        else f"{value:.{max(4, len(f'{value:.0f}'))}g} {alarm['unit'] or ''}".strip()
    )


def _tone(rank: int) -> str:
    return "success" if rank < 0 else "failure" if rank >= PRIORITIES.index("high") else "warning"
