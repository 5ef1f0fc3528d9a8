"""What two models make of the pictures that operators have judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roundsman.errors import UnreadableError
from roundsman.frames import read_frame
from roundsman.inspections import load
from roundsman.inspections.model import Model
from roundsman.progress import track
from roundsman.reports.wording import describe
from roundsman.result import Verdict
from roundsman.site.settings import Point
from roundsman.site.teaching.examples import Example
from roundsman.site.teaching.trying import Tryout


@dataclass(frozen=True)
class Answer:
    verdict: Verdict  # fail if the picture calls for an alarm
    words: str
    taught_from: bool  # the model has seen this very picture, so its being right here proves little


@dataclass(frozen=True)
class Replayed:
    example: Example
    old: Answer | None  # None if there is no model in use
    new: Answer
    missed: bool  # a confirmed fault that the new model would let through


@dataclass(frozen=True)
class Replay:
    old: str | None  # the models' versions
    new: str
    cases: tuple[Replayed, ...]
    lost_classes: tuple[str, ...]  # that the old model fails and the new one does not know

    @property
    def missed(self) -> list[Replayed]:
        return [case for case in self.cases if case.missed]

    @property
    def objections(self) -> list[str]:
        """Why the new model should not be put in use."""
        faults, lost = sum(case.example.is_fault for case in self.cases), ", ".join(self.lost_classes)
        return [
            *[f"it would miss {len(self.missed)} of {faults} confirmed faults"] * bool(self.missed),
            *[f"it does not know {lost}, as the model in use does"] * bool(lost),
        ]


def replay(point: Point, old: tuple[str, Path] | None, new: tuple[str, Path], history: Sequence[Example]) -> Replay:
    """Each picture is judged alone, by the point's limits, with no delay."""
    before, after = load(old[1]) if old else None, load(new[1])
    old_try, new_try = Tryout(point, before) if before else None, Tryout(point, after)
    cases = []
    for example in track(history, "Replaying what operators judged", len(history)):
        was, now = _answer(old_try, example) if old_try else None, _answer(new_try, example)
        missed = example.is_fault and now.verdict is not Verdict.FAIL
        if after.kind == "gauge" and was and was.verdict is now.verdict is Verdict.PASS:
            missed = False  # both read it: it alarmed by its rate, or under other limits
        cases.append(Replayed(example, was, now, missed))
    lost = _failing(before) - _failing(after)
    return Replay(old[0] if old else None, new[0], tuple(cases), tuple(sorted(lost)))


def _answer(tryout: Tryout, example: Example) -> Answer:
    seen = tryout.model is not None and example.digest in tryout.model.teaching.digests
    try:
        result, verdict = tryout.judge(read_frame(example.path))
    except UnreadableError as error:
        return Answer(Verdict.UNKNOWN, error.cause, seen)
    return Answer(verdict, describe(result), seen)


def _failing(model: Model | None) -> set[str]:
    classes = zip(getattr(model, "classes", ()), getattr(model, "passing", ()), strict=True)
    return {name.casefold() for name, passes in classes if not passes}
