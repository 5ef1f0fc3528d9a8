"""A leak model that is a classifier of wet against dry, as `teach --method` makes."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from numpy.typing import NDArray

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame
from roundsman.inspections.classify.model import Classifier
from roundsman.inspections.classify.trained import TrainedClassifier
from roundsman.inspections.leak.tracks import lasted
from roundsman.inspections.model import Model, Watcher
from roundsman.inspections.modelfile import Contents, Stored
from roundsman.result import Result, Verdict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainedLeakModel(Model):
    """It says which zones are wet, but gives no outline or area. The score is the chance of wet."""

    kind: ClassVar[str] = "leak"
    threshold: ClassVar[float] = 0.5

    classifier: Classifier

    @classmethod
    def of(cls, classifier: Classifier) -> Self:
        return cls(layout=classifier.layout, teaching=classifier.teaching, classifier=classifier)

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        result = self.classifier.judge(frame, explain=explain)
        passed = result.verdict is Verdict.PASS
        return replace(result, score=1 - result.score) if passed and result.score is not None else result

    def tiled(self) -> TrainedLeakModel:
        return self.of(self.classifier.tiled())

    def watch(self, state: Mapping[str, Any] | None = None) -> Watcher:
        return _Watcher(self, state)

    @cached_property
    def fingerprint(self) -> str:
        """Tells a watcher whether a stored state is from this model."""
        return hashlib.sha256(repr((self.teaching.digests, self.layout)).encode()).hexdigest()[:16]

    def self_check(self) -> NDArray[Any]:
        return self.classifier.self_check()

    def contents(self) -> Contents:
        return self.classifier.contents()

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        return cls.of(TrainedClassifier.restore(stored))


class _Watcher(Watcher):
    """The verdict turns, either way, only once the other answer has lasted. Until then it is unknown."""

    model: TrainedLeakModel

    def __init__(self, model: TrainedLeakModel, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(model, state)
        self._wet, self._frames, self._since_s = False, 0, 0.0
        if state is not None and state.get("floor") == model.fingerprint:
            try:
                self._wet, self._frames, self._since_s = (
                    bool(state["wet"]),
                    int(state["frames"]),
                    float(state["since_s"]),
                )
            except (KeyError, TypeError, ValueError) as error:
                raise RoundsmanError("the leak watcher's state is damaged") from error

    @property
    def state(self) -> dict[str, Any]:
        own = {"floor": self.model.fingerprint, "wet": self._wet, "frames": self._frames, "since_s": self._since_s}
        return super().state | own

    def judge(self, frame: Frame, time_s: float, *, explain: bool = False) -> Result:
        result = self.model.judge(frame, explain=explain)
        if result.verdict is Verdict.UNKNOWN:
            return result
        wet = result.verdict is Verdict.FAIL
        if wet != self._wet:
            self._frames, self._since_s = self._frames + 1, self._since_s if self._frames else float(time_s)
            if not lasted(self._frames, time_s - self._since_s):
                return _waiting(result)
        self._wet, self._frames = wet, 0
        return result


def _waiting(result: Result) -> Result:
    wet = result.verdict is Verdict.FAIL
    reason = (
        "the floor looks wet; waiting to see whether it stays"
        if wet
        else "the leak seems to be gone; waiting to be sure"
    )
    zones = (
        replace(z, verdict=Verdict.UNKNOWN, label=None) if z.verdict is result.verdict else z for z in result.zones
    )
    findings = tuple(replace(finding, verdict=Verdict.UNKNOWN, reason=reason) for finding in result.findings)
    return Result.unknown(reason, score=result.score, findings=findings, zones=tuple(zones))
