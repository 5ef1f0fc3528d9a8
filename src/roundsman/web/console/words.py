"""The console's languages, and times as the site's clocks show them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

LANGUAGES = {"en": "English", "zh": "中文"}
TAGS = {"en": "en-US", "zh": "zh-CN"}
LOCALES = Path(__file__).parent / "locales"
PLACEHOLDER = re.compile(r"\{(\w+)\}")
LONGEST_SAID = 400  # matching a longer text against every pattern would be slow
NUMBER = r"-?\d[\d.,e+-]*"
SAID_TOO = ("cause", "what")  # these are translated in their turn
# In a pattern, what a placeholder of this name stands for. Any other is a text, such as a name, that is kept as it is.
STANDS_FOR = {
    **dict.fromkeys(("n", "m", "k"), NUMBER),
    **dict.fromkeys(("amount", "limit"), rf"{NUMBER}(?: ± {NUMBER})?(?: [^ ;]+)?"),
    "cause": "[^;]+?|[^()]+?",  # several clauses, but not across brackets
}


def message(text: str) -> str:
    """Marks a text for the catalogues, where it is translated later."""
    return text


@dataclass(frozen=True)
class Words:
    language: str
    zone: ZoneInfo

    def t(self, text: str, /, **values: object) -> str:
        found = catalogue(self.language, said=False).get(text, text)
        return found.format(**values) if values else found

    def said(self, text: str | None) -> str:
        """A reason, an alarm's message or an error from the site, which speaks English. What is not known stays so."""
        return _said(self.language, text) if text and self.language != "en" else text or ""

    def time(self, moment: float | None, *, seconds: bool = True) -> str:
        return self._format(moment, "%Y-%m-%d %H:%M:%S" if seconds else "%Y-%m-%d %H:%M")

    def clock(self, moment: float | None) -> str:
        """The time of day, with the date if that is not today's."""
        today = moment and datetime.fromtimestamp(moment, self.zone).date() == datetime.now(self.zone).date()
        return self._format(moment, "%H:%M:%S") if today else self.time(moment, seconds=False)

    def duration(self, seconds: float) -> str:
        minutes, hours = round(seconds / 60), round(seconds / 3600)
        if seconds < 99.5:
            return self.t("{n} s", n=f"{seconds:.2g}" if 0 < seconds < 1 else round(max(seconds, 0)))
        if minutes < 60:
            return self.t("{n} min", n=minutes)
        if hours >= 48:
            return self.t("{n} d", n=round(hours / 24))
        return self.t("{n} h", n=minutes // 60) + (f" {self.t('{n} min', n=minutes % 60)}" if minutes % 60 else "")

    def _format(self, moment: float | None, form: str) -> str:
        return "" if moment is None else datetime.fromtimestamp(moment, self.zone).strftime(form)


def number(value: float | None) -> str:
    """Four figures, with no exponent for any size that a plant measures."""
    return "" if value is None else f"{value:.0f}" if abs(value) >= 1000 else f"{float(f'{value:.4g}') + 0:.10g}"


@cache
def catalogue(language: str, *, said: bool) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in sorted((LOCALES / language).glob("*.po")):
        if path.name.startswith("said") == said:
            from babel.messages.pofile import read_po

            with path.open("rb") as file:
                found |= {str(each.id): str(each.string) for each in read_po(file) if each.id and each.string}
    return found


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], str]]:
    """Those with the most fixed words come first."""
    pairs = sorted(catalogue(language, said=True).items(), key=lambda pair: -len(PLACEHOLDER.sub("", pair[0])))
    return [(_compiled(pattern), translated) for pattern, translated in pairs]


def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = PLACEHOLDER.split(pattern)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = (f"(?P<{name}>{STANDS_FOR.get(name, '[^;]+?')})" for name in pieces[1::2])
    return re.compile("".join(pieces))


@lru_cache(4096)
def _said(language: str, text: str) -> str:
    for pattern, translated in _patterns(language) if len(text) <= LONGEST_SAID else ():
        if found := pattern.fullmatch(text):
            parts = found.groupdict().items()
            return translated.format(**{k: _said(language, part) if k in SAID_TOO else part for k, part in parts})
    first, more, rest = text.partition("; ")
    return f"{_said(language, first)}; {_said(language, rest)}" if more and len(text) <= LONGEST_SAID else text
