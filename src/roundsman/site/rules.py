"""Whether a point's results call for an alarm."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from roundsman.errors import RoundsmanError
from roundsman.inspections.anomaly.scoring import COLOUR, UNNAMED
from roundsman.inspections.gauge.model import GaugeModel
from roundsman.reports.wording import describe
from roundsman.result import Finding, Result, Verdict
from roundsman.settings import format_duration
from roundsman.site.judges.judge import Judge
from roundsman.site.latch import WORSE, Condition, Latch, Reading
from roundsman.site.settings import AlarmRule, suggestion
from roundsman.site.worsening import Excess, Worsening

MOST_WORDED = 3
RATE_SAMPLES = 32  # kept across one `per`
URGENT = "urgently"
# The least worsening that calls again: well over noise and a day's drift, and well under what does harm.
LEAST_K, LEAST_OF_SCALE, LEAST_OF_FLOOR = 10.0, 0.1, 0.05


class Wrong(NamedTuple):
    what: tuple[str, ...]
    words: str
    finding: Finding | None = None
    excess: Excess | None = None  # if it is a measurement


class Limit(NamedTuple):
    name: str
    sign: int  # 1 for an upper limit
    value: float

    def excess(self, finding: Finding) -> float:
        return -inf if finding.value is None else float(self.sign * (finding.value - self.value))

    def worded(self, finding: Finding) -> str:
        return f"{'above' if self.sign > 0 else 'below'} {_amount(self.value, finding)}"


def check_rule(rule: AlarmRule, judge: Judge) -> None:
    """Refuse a rule that could never alarm."""
    if rule.has_limits and not judge.has_values:
        raise RoundsmanError(f"above, below and rate need a gauge or thermal point; this one is {judge.kind}")
    if rule.zone is not None and rule.zone not in judge.zones:
        raise RoundsmanError(f'there is no zone "{rule.zone}"{suggestion(rule.zone, judge.zones)}')
    if rule.grade is not None and rule.grade not in judge.grades:
        raise RoundsmanError(f'this point has no grade "{rule.grade}"{suggestion(rule.grade, judge.grades)}')


class Rule:
    """`state` changes when something has happened. `recent` may change with every frame, and is stored in no hurry."""

    def __init__(self, rule: AlarmRule, judge: Judge, state: Any = None, recent: Any = None) -> None:
        self._rule, self._judge, self._grades = rule, judge, judge.grades
        # Only a thermal point's upper limit takes the place of the verdict. An off-scale needle has no value to limit.
        replaced = judge.kind == "thermal" and rule.above is not None and not judge.fails_by_request
        self._on_fail = rule.grade is None and not replaced
        self._latch = Latch(rule.after, rule.clear_after, state and state["latch"])
        self._parts: deque[bool] = deque(state["parts"] if state else (), rule.of or rule.fails)
        recent = recent or {}
        self._worsening = Worsening(rule.worse_by, recent.get("called_at", {}))
        self._present: Reading | None = tuple(recent["present"]) if recent.get("present") else None
        self._samples: dict[str, list[list[float]]] = deepcopy(recent.get("samples", {})) if rule.rate else {}
        self._limits = [
            Limit(name, sign, value)
            for name, sign, value in (
                (f"{URGENT} above", 1, rule.urgent_above),
                (f"{URGENT} below", -1, rule.urgent_below),
                ("above", 1, rule.above),
                ("below", -1, rule.below),
            )
            if value is not None
        ]

    @property
    def standing(self) -> Condition | None:
        """Once past an urgent limit it keeps that priority, so that whoever was called also hears that it cleared."""
        if (condition := self._latch.standing) is None:
            return None
        urgent = any(map(_is_urgent, condition.what))
        priority = self._rule.urgent_priority if urgent else self._rule.priority
        return replace(condition, priority=priority, present=self._present)

    @property
    def state(self) -> Any:
        parts = list(self._parts) if any(self._parts) and self._parts.maxlen != 1 else []
        return {"latch": self._latch.state, "parts": parts} if parts or self._latch.state else None

    @property
    def recent(self) -> Any:
        parts = {
            "called_at": dict(self._worsening.called_at),
            "present": self._present and list(self._present),
            "samples": {zone: list(samples) for zone, samples in self._samples.items()},
        }
        return {name: part for name, part in parts.items() if part} or None

    def limited(self, result: Result) -> Result:
        """The result, failed if a value lies past a limit."""
        past = {
            id(finding): limit.worded(finding)
            for finding in self._watched(result)
            for limit in reversed(self._limits)
            if limit.excess(finding) > 0
        }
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

    def step(self, result: Result, now: float, wall: float = 0.0, *, may_clear: bool = True) -> None:
        """Takes the result as the model gave it, with its time on the camera's timeline and on the wall clock."""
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

        if not (wrongs or (sure and may_clear)):
            self._latch.unsure()
            return
        self._parts.append(bool(wrongs))
        if sum(self._parts) < rule.fails:
            self._latch.right(now)
        elif wrongs:
            self._go_wrong(wrongs, now, wall)
        else:
            self._latch.unsure()
        if self._latch.standing is None:
            self._present, self._worsening.called_at = None, {}
        elif not wrongs and self._latch.standing.value is not None:
            self._present = _back_to_normal(findings, self._latch.standing.what) or self._present

    def _go_wrong(self, wrongs: Sequence[Wrong], now: float, wall: float) -> None:
        condition, before = replace(_condition(wrongs), since=wall), self._latch.standing
        if self._parts.maxlen != 1:
            words = f"{sum(self._parts)} of the last {self._parts.maxlen} failed; the latest: {condition.message}"
            condition = replace(condition, message=words, what=("run", *filter(_is_urgent, condition.what)))
        excesses = {each.what[0]: each.excess for each in sorted(wrongs, key=lambda w: w.excess or ()) if each.excess}
        if before and self._worsening.is_much_worse(excesses):
            condition = replace(condition, what=(*condition.what, f"{WORSE}{now:.3f}, {condition.value}"))
        self._latch.wrong(condition, now)
        if standing := self._latch.standing:
            self._worsening.note(excesses, called=standing is not before)
            # Words about a part belong with that part's picture. Only a measurement has a present.
            self._present = condition.reading if excesses and standing is before else None

    def _watched(self, result: Result) -> list[Finding]:
        return [each for each in result.findings if self._rule.zone in (None, each.zone)]

    def _over_limits(self, findings: Sequence[Finding]) -> Iterator[Wrong]:
        """The worst first. A value past an urgent limit is past the ordinary one too, and is measured from that."""
        stood = self._latch.standing.what if self._latch.standing else ()
        wrongs = []
        for finding in findings:
            past = [
                limit
                for limit in self._limits
                if limit.excess(finding) > -self._rule.deadband * (_in_zone(finding.zone, limit.name) in stood)
            ]
            if past:
                what = tuple(_in_zone(finding.zone, limit.name) for limit in reversed(past))
                amount = _amount(finding.value, finding)
                broken = [f"{amount} is {limit.worded(finding)}" for limit in past if limit.excess(finding) > 0]
                words = _in_zone(finding.zone, broken[0] if broken else f"back at {amount}")
                wrongs.append(Wrong(what, words, finding, Excess(past[-1].excess(finding), self._least_step(finding))))
        yield from sorted(wrongs, key=lambda wrong: wrong.excess or (), reverse=True)

    def _least_step(self, finding: Finding) -> float:
        """Of a dial, a share of its scale."""
        model = self._judge.model_for(None)
        dials = [dial for dial in model.dials if dial.zone == finding.zone] if isinstance(model, GaugeModel) else []
        if dials and not dials[0].scale.logarithmic:
            return LEAST_OF_SCALE * dials[0].scale.span
        return LEAST_K if self._judge.kind == "thermal" else LEAST_OF_SCALE * abs(finding.value or 1.0)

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
                    yield Wrong(self._ladder(finding), describe(finding), finding, _extent(finding))

    def _failed(self, findings: Sequence[Finding], result: Result) -> list[Wrong]:
        failed = [each for each in findings if (each.verdict or result.verdict) is Verdict.FAIL]
        if len(result.findings) == 1 and failed and not failed[0].zone:
            return [Wrong(self._ladder(failed[0]), _worded(result), failed[0], _extent(failed[0]))]
        wrongs = [Wrong(self._ladder(each), _worded(each), each, _extent(each)) for each in failed]
        return wrongs or [Wrong(("fail",), describe(result) or "failed")]

    def _too_quick(self, findings: Sequence[Finding], rate: float, now: float) -> Iterator[Wrong]:
        per_s = self._rule.per
        highest = {each.zone: each for each in sorted(findings, key=lambda f: f.value or 0.0) if each.value is not None}
        for zone, finding in highest.items():
            samples, value = self._samples.setdefault(zone or "", []), float(finding.value or 0.0)
            if samples and (back_s := samples[-1][0] - now) > 0:  # the clock was set back while the site was stopped
                samples[:] = [[then - back_s, before] for then, before in samples]
            while len(samples) > 1 and now - samples[0][0] > per_s:
                del samples[0]
            # The whole change within the period is what counts, so noise between close frames is not magnified.
            changes = [(value - before) / max(1.0, (now - then) / per_s) for then, before in samples]
            if not samples or now - samples[-1][0] >= per_s / RATE_SAMPLES:
                samples.append([now, value])
            if abs(change := max(changes, key=abs, default=0.0)) > rate:
                way = "rose" if change > 0 else "fell"
                words = f"{way} by {_amount(abs(change), finding)} within {format_duration(per_s)}"
                yield Wrong((_in_zone(zone, "rate"),), _in_zone(zone, words), finding, Excess(abs(change) - rate, rate))


def _is_urgent(what: str) -> bool:
    return what.endswith((f"{URGENT} above", f"{URGENT} below"))


def _extent(failed: Finding) -> Excess | None:
    """For what fails with no limit to measure from: a puddle's size, or a hot component's rise over the air."""
    if failed.area_share and failed.unit == "px":
        return Excess(float(failed.area_share), LEAST_OF_FLOOR)
    if failed.rise_over_ambient_k is not None:
        return Excess(float(failed.rise_over_ambient_k), LEAST_K)
    return None


def _back_to_normal(findings: Sequence[Finding], stood: Sequence[str]) -> Reading | None:
    """While `clear_after` runs."""
    read = [each for each in findings if each.value is not None]
    alarmed = [each for each in read if any(what.startswith(f"{each.zone}: ") for what in stood)]
    if (finding := next(iter(alarmed or read), None)) is None:
        return None
    return _in_zone(finding.zone, f"back at {_amount(finding.value, finding)}"), finding.value, finding.unit


def _worded(failed: Result | Finding) -> str:
    """An anomaly that has no name is only a score, which an operator cannot be expected to know."""
    if failed.label not in (UNNAMED, COLOUR):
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
