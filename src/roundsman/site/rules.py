"""Whether a point's results call for an alarm."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from roundsman.errors import RoundsmanError
from roundsman.inspections.anomaly.scoring import UNNAMED
from roundsman.reports.wording import describe
from roundsman.result import Finding, Result, Verdict
from roundsman.settings import format_duration
from roundsman.site.judges.judge import Judge
from roundsman.site.latch import Condition, Latch
from roundsman.site.settings import AlarmRule, suggestion

MOST_WORDED = 3
RATE_SAMPLES = 32  # kept across one `per`


class Wrong(NamedTuple):
    what: tuple[str, ...]
    words: str
    finding: Finding | None = None


def check_rule(rule: AlarmRule, judge: Judge) -> None:
    """Refuse a rule that could never alarm."""
    if rule.has_limits and not judge.has_values:
        raise RoundsmanError(f"above, below and rate need a gauge or thermal point; this one is {judge.kind}")
    if rule.zone is not None and rule.zone not in judge.zones:
        raise RoundsmanError(f'there is no zone "{rule.zone}"{suggestion(rule.zone, judge.zones)}')
    if rule.grade is not None and rule.grade not in judge.grades:
        raise RoundsmanError(f'this point has no grade "{rule.grade}"{suggestion(rule.grade, judge.grades)}')


class Rule:
    def __init__(self, rule: AlarmRule, judge: Judge, state: Any = None) -> None:
        self._rule, self._grades = rule, judge.grades
        # An off-scale needle has no value to set against limits, so a gauge's failed verdict always counts.
        self._on_fail = rule.grade is None and (not rule.has_limits or judge.fails_by_request or judge.kind == "gauge")
        self._latch = Latch(rule.after, rule.clear_after, state and state["latch"])
        self._parts: deque[bool] = deque(state["parts"] if state else (), rule.of or rule.fails)
        self._samples: dict[str | None, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=2 * RATE_SAMPLES)
        )

    @property
    def standing(self) -> Condition | None:
        return replace(self._latch.standing, priority=self._rule.priority) if self._latch.standing else None

    @property
    def state(self) -> Any:
        parts = list(self._parts) if any(self._parts) else []
        return {"latch": self._latch.state, "parts": parts} if parts or self._latch.state else None

    def limited(self, result: Result) -> Result:
        """The result, failed if a value lies past a limit."""
        past = {id(finding): words for finding in self._watched(result) if (words := self._past(finding, 0.0))}
        if not past or result.verdict is Verdict.FAIL:
            return result
        findings = tuple(
            replace(each, verdict=Verdict.FAIL if id(each) in past else each.verdict or result.verdict)
            for each in result.findings
        )
        failed = [each for each in result.findings if id(each) in past]
        names = {each.zone for each in failed}
        zones = tuple(replace(zone, verdict=Verdict.FAIL) if zone.name in names else zone for zone in result.zones)
        main = findings[0] if findings[0].value is not None else failed[0]
        reason = _in_zone(failed[0].zone, past[id(failed[0])])
        others: dict[str, Any] = {"findings": findings, "zones": zones, "value": main.value, "unit": main.unit}
        return replace(result, verdict=Verdict.FAIL, reason=reason, **others)

    def step(self, result: Result, now: float) -> None:
        """Takes the result as the model gave it."""
        rule, findings = self._rule, self._watched(result)
        zones = [zone.verdict for zone in result.zones if rule.zone in (None, zone.name)]
        verdict = result.verdict if rule.zone is None else Verdict.of_whole(zones)
        sure = Verdict.UNKNOWN not in (verdict, *zones, *(each.verdict for each in findings))
        wrongs = [*self._over_limits(findings), *self._graded(findings)]
        if rule.rate is not None:
            sure &= bool(self._samples)  # one value has no rate
            wrongs += self._too_quick(findings, rule.rate, now)
        if self._on_fail and verdict is Verdict.FAIL:
            wrongs += self._failed(findings, result)

        if not (wrongs or sure):
            self._latch.unsure()
        elif (self._parts.maxlen or 1) > 1:
            self._count(wrongs, now)
        elif wrongs:
            self._latch.wrong(_condition(wrongs), now)
        else:
            self._latch.right(now)

    def _count(self, wrongs: Sequence[Wrong], now: float) -> None:
        self._parts.append(bool(wrongs))
        if (failed := sum(self._parts)) < self._rule.fails:
            self._latch.right(now)
        elif wrongs:
            words = f"{failed} of the last {self._parts.maxlen} failed; the latest: {_condition(wrongs).message}"
            self._latch.wrong(replace(_condition(wrongs), message=words, what=("run",)), now)
        else:
            self._latch.unsure()

    def _watched(self, result: Result) -> list[Finding]:
        return [each for each in result.findings if self._rule.zone in (None, each.zone)]

    def _past(self, finding: Finding, margin: float) -> str | None:
        above, below, value = self._rule.above, self._rule.below, finding.value
        if value is not None and above is not None and value > above - margin:
            return f"above {_amount(above, finding)}"
        if value is not None and below is not None and value < below + margin:
            return f"below {_amount(below, finding)}"
        return None

    def _over_limits(self, findings: Sequence[Finding]) -> Iterator[Wrong]:
        stood = self._latch.standing.what if self._latch.standing else ()
        for finding in findings:
            if words := self._past(finding, self._rule.deadband):
                what = _in_zone(finding.zone, words.partition(" ")[0])
                if what in stood or self._past(finding, 0.0):
                    yield Wrong(
                        (what,), _in_zone(finding.zone, f"{_amount(finding.value, finding)} is {words}"), finding
                    )

    def _ladder(self, finding: Finding) -> tuple[str, ...]:
        """Its grade and those below it, so that only a worse one is something new."""
        if finding.grade in self._grades:
            return tuple(_in_zone(finding.zone, g) for g in self._grades[: self._grades.index(finding.grade) + 1])
        return (_in_zone(finding.zone, finding.grade or finding.label or "fail"),)

    def _graded(self, findings: Sequence[Finding]) -> Iterator[Wrong]:
        if self._rule.grade is not None:
            milder = self._grades[: self._grades.index(self._rule.grade)]
            for finding in findings:
                if finding.grade not in milder and (finding.grade in self._grades or finding.verdict is Verdict.FAIL):
                    yield Wrong(self._ladder(finding), describe(finding), finding)

    def _failed(self, findings: Sequence[Finding], result: Result) -> list[Wrong]:
        failed = [each for each in findings if (each.verdict or result.verdict) is Verdict.FAIL]
        if len(result.findings) == 1 and failed and not failed[0].zone:
            return [Wrong(self._ladder(failed[0]), _worded(result), failed[0])]
        wrongs = [Wrong(self._ladder(each), _worded(each), each) for each in failed]
        return wrongs or [Wrong(("fail",), describe(result) or "failed")]

    def _too_quick(self, findings: Sequence[Finding], rate: float, now: float) -> Iterator[Wrong]:
        per_s = self._rule.per
        highest = {each.zone: each for each in sorted(findings, key=lambda f: f.value or 0.0) if each.value is not None}
        for zone, finding in highest.items():
            samples, value = self._samples[zone], finding.value or 0.0
            while len(samples) > 1 and now - samples[0][0] > per_s:
                samples.popleft()
            # The whole change within the period is what counts, so noise between close frames is not magnified.
            changes = [(value - before) / max(1.0, (now - then) / per_s) for then, before in samples]
            if not samples or not 0 <= now - samples[-1][0] < per_s / RATE_SAMPLES:
                samples.append((now, value))
            if abs(change := max(changes, key=abs, default=0.0)) > rate:
                way = "rose" if change > 0 else "fell"
                words = f"{way} by {_amount(abs(change), finding)} within {format_duration(per_s)}"
                yield Wrong((_in_zone(zone, "rate"),), _in_zone(zone, words), finding)


def _worded(failed: Result | Finding) -> str:
    """An anomaly that has no name is only a score, which an operator cannot be expected to know."""
    if failed.label != UNNAMED:
        return describe(failed)
    zone, bare = (failed.zone, replace(failed, zone=None)) if isinstance(failed, Finding) else (None, failed)
    return _in_zone(zone, f"unlike the good parts ({describe(bare)})")


def _amount(number: float | None, finding: Finding) -> str:
    return f"{float(f'{number:.4g}'):.10g} {finding.unit or ''}".strip()


def _in_zone(zone: str | None, words: str) -> str:
    return f"{zone}: {words}" if zone else words


def _condition(wrongs: Sequence[Wrong]) -> Condition:
    firsts = {wrong.what: wrong for wrong in reversed(wrongs)}  # the worst of each kind in each zone
    words = list(dict.fromkeys(firsts[wrong.what].words for wrong in wrongs))
    more = [f"and {len(words) - MOST_WORDED} more"] * (len(words) > MOST_WORDED)
    what = tuple(dict.fromkeys(each for wrong in wrongs for each in wrong.what))
    first = wrongs[0].finding
    first = None if first and first.area_share else first  # a leak's message has its size, and pixels would add nothing
    message = "; ".join(words[:MOST_WORDED] + more)
    return Condition(message, what, value=first.value if first else None, unit=first.unit if first else None)
