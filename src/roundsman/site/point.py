"""One point's way from a frame to a report: the picture's health, the judge, the rule and the evidence."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from roundsman.cameras.camera import Fault
from roundsman.cameras.health import ViewHealth
from roundsman.frames import Frame
from roundsman.inspections.model import Model
from roundsman.records import Cause, Record
from roundsman.result import Result, Verdict
from roundsman.site import pictures
from roundsman.site.judges import open_judge
from roundsman.site.judges.judge import Judged, Occasion
from roundsman.site.latch import Condition, Latch
from roundsman.site.plans import PointPlan
from roundsman.site.rounds import Job, MemoryKey, Report, View, of_point
from roundsman.site.rules import Rule
from roundsman.site.settings import Camera
from roundsman.site.unchanged import COSTLY_KINDS, Unchanged

log = logging.getLogger(__name__)

OWN_FAULT = "a fault in Roundsman itself; its log has the details"
KEEP_EVERY_S = 600.0  # a picture is kept this often, and for each part that did not pass
KEEP_CHANGE_EVERY_S = 10.0  # and when the verdict changes, though not for each flicker


@dataclass(frozen=True)
class Seen:
    """A frame and what was made of it."""

    occasion: Occasion
    record: Record


class PointWatcher:
    """One thread at a time hands it frames; any may call `picture`."""

    def __init__(
        self, plan: PointPlan, camera: Camera, models: Callable[[str], Model], memory: Mapping[str, Any]
    ) -> None:
        self.name, self.settings = plan.name, plan.settings
        self.job = Job(*memory.get("job", ()))
        self._camera, self._stored = camera, dict(memory)
        self._judge = open_judge(plan.settings, plan.models(models), memory.get("judge"))
        self._rule = Rule(plan.settings.alarm, self._judge, memory.get("rule"))
        self._blind = Latch(camera.alarm_after, 0.0, memory.get("blind"))
        # Another camera, preset or model makes the learnt view worthless.
        taught = repr((camera.shown_url, plan.settings.preset, sorted(plan.versions.values()), plan.layout))
        self._view_of = hashlib.sha256(taught.encode()).hexdigest()[:16]
        view = memory.get("view") or {}
        self._health = ViewHealth(
            0.0 if camera.url == "posted" else camera.frozen_after,
            view["state"] if view.get("of") == self._view_of else None,
            own_view_check=self._judge.own_view_check,
        )
        self._unchanged = Unchanged(self._judge.judge)
        self._latest: Seen | None = None
        self._good: Seen | None = None
        self._kept: Record | None = None
        self._fault: Fault | None = None
        self._reported = self._conditions()
        self.is_blind = False  # whether the latest result was unknown, and for a reason that needs repair

    def inspect(self, frame: Frame, occasion: Occasion, *, is_part: bool) -> Report:
        now = occasion.shot.time
        try:
            cause = self._health.check(occasion.shot, frame)
            judge = self._judge if is_part or self._judge.kind not in COSTLY_KINDS else self._unchanged
            judged = Judged(Result.unknown(cause)) if cause else judge.judge(frame, occasion)
            if judged.result.verdict is Verdict.PASS:
                self._health.learn(frame, now)
        except Exception:
            log.exception("%s: %s", self.name, OWN_FAULT)
            judged = Judged(Result.unknown(OWN_FAULT))
        if judged.counted:
            self._rule.step(judged.result, now)
        result = replace(self._rule.limited(judged.result), source=occasion.shot.name, frame=frame.index)
        record = Record(
            0, self.name, now, result, judged.model, occasion.part_type, occasion.serial, judged.counted, frame.size
        )
        self._note_sight(None, None if judged.excused or result.verdict is not Verdict.UNKNOWN else result.reason, now)
        self._latest = seen = Seen(occasion, record)
        report = self._report(record, lambda: self._evidence(seen, frame))
        if result.verdict is Verdict.PASS and not self._rule.standing:
            self._good = seen
        if report.evidence or not self._is_worth_keeping(record, is_part):
            return report
        self._kept = record
        return replace(report, picture=pictures.as_file(occasion.shot, frame))

    def fail(self, reason: str, fault: Fault, now: float, job: Job, *, counted: bool, source: str = "") -> Report:
        """There was no frame."""
        result = Result.unknown(reason, source=source)
        self._rule.step(result, now)
        self._note_sight(fault, reason, now)
        self._latest = None
        record = Record(0, self.name, now, result, None, job.part_type, job.serial, counted)
        return self._report(record, self._last_good)

    def idle(self, now: float, *, camera_sound: bool) -> Report:
        """Nothing was to be inspected."""
        if camera_sound and self._fault is not None:
            self._note_sight(None, None, now)
        return self._report(None, dict)

    def changes(self) -> dict[MemoryKey, Any]:
        """What it remembers that it has not yet handed over."""
        view = self._health.state
        parts = {
            "judge": self._judge.state,
            "rule": self._rule.state,
            "blind": self._blind.state,
            "view": {"of": self._view_of, "state": view} if view else None,
        }
        changed = {part: value for part, value in parts.items() if value != self._stored.get(part)}
        self._stored |= changed
        return {(of_point(self.name), part): value for part, value in changed.items()}

    def picture(self, view: View, longest: int | None) -> bytes | None:
        """The latest frame or the last good one: as a JPEG, or with no `longest` as a file to teach from."""
        if (seen := self._good if view == "good" else self._latest) is None:
            return None
        if longest is None:
            return pictures.as_file(seen.occasion.shot)
        frame = seen.occasion.shot.decode()
        return self._drawn(seen, frame, longest) if view == "drawn" else pictures.plain(frame, longest)

    def _note_sight(self, fault: Fault | None, reason: str | None, now: float) -> None:
        self._fault, self.is_blind = fault, reason is not None
        if reason is None:
            self._blind.right(now)
        else:
            what = (fault or Fault.UNUSABLE).value
            self._blind.wrong(Condition(reason, (what,), self._camera.priority), now)

    def _conditions(self) -> dict[Cause, Condition]:
        standing = {Cause.INSPECTION: self._rule.standing, Cause.CAMERA: self._blind.standing}
        return {cause: condition for cause, condition in standing.items() if condition}

    def _report(self, record: Record | None, evidence: Callable[[], dict[View, bytes]]) -> Report:
        before, self._reported = self._reported, self._conditions()
        risen = any(before.get(cause) != condition for cause, condition in self._reported.items())
        try:
            views = evidence() if risen else {}
        except Exception:  # an alarm without its picture is still an alarm
            log.exception("%s: the evidence could not be drawn", self.name)
            views = {}
        return Report(self.name, record, self._reported, self._fault, evidence=views)

    def _evidence(self, seen: Seen, frame: Frame) -> dict[View, bytes]:
        self._kept = seen.record
        raw = pictures.as_file(seen.occasion.shot, frame)
        return {"raw": raw, "drawn": self._drawn(seen, frame, pictures.LONGEST_SHOWN), **self._last_good()}

    def _last_good(self) -> dict[View, bytes]:
        return {"good": pictures.as_file(self._good.occasion.shot)} if self._good else {}

    def _drawn(self, seen: Seen, frame: Frame, longest: int) -> bytes:
        result, judged = seen.record.result, seen.record.result.findings or seen.record.result.score is not None
        result = replace(result, evidence=self._judge.explain(frame, seen.occasion) if judged else None)
        return pictures.drawn(frame, result, self._judge.layout(seen.occasion.part_type), longest)

    def _is_worth_keeping(self, record: Record, is_part: bool) -> bool:
        verdict = record.result.verdict
        if self._kept is None or (is_part and record.counted and verdict is not Verdict.PASS):
            return True
        changed = verdict is not self._kept.result.verdict
        return abs(record.time - self._kept.time) >= (KEEP_CHANGE_EVERY_S if changed else KEEP_EVERY_S)
