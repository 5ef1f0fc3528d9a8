"""One point's way from a frame to a report: the picture's health, the judge, the rule and the evidence."""

from __future__ import annotations

import hashlib
import logging
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from roundsman.cameras.camera import Fault, Shot
from roundsman.cameras.health import ViewHealth
from roundsman.errors import OWN_FAULT
from roundsman.frames import Frame
from roundsman.inspections.anomaly.model import AnomalyModel
from roundsman.inspections.model import Model
from roundsman.limits import MAX_WAITING_TRIGGERS
from roundsman.records import EMPTY, Cause, Record
from roundsman.reports.wording import printable, storable
from roundsman.result import Result, Verdict
from roundsman.site import pictures
from roundsman.site.drift import Drift
from roundsman.site.fixture import Fixture, shows_a_part
from roundsman.site.judges.judge import Judged, Occasion
from roundsman.site.latch import Condition, Latch
from roundsman.site.plans import PointPlan
from roundsman.site.rounds import MemoryKey, Report, View, Workpiece, of_point
from roundsman.site.rules import Rule
from roundsman.site.settings import Camera
from roundsman.site.timeline import Moment
from roundsman.site.tour import Sight, Tour
from roundsman.site.unchanged import COSTLY_KINDS, Unchanged
from roundsman.vision.view_change import Change

log = logging.getLogger(__name__)

PART_KINDS = ("anomaly", "classify", "detect")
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
        self,
        plan: PointPlan,
        camera: Camera,
        models: Callable[[str], Model],
        memory: Mapping[str, Any],
        tour: Tour,
    ) -> None:
        """All the points of one camera are given the same `tour`, and join it if they have a preset."""
        self.name, self.settings, self.judges_parts = plan.name, plan.settings, plan.kind in PART_KINDS
        self.workpiece = Workpiece(*memory.get("workpiece", ()))
        self._earlier_workpieces: deque[tuple[float, Workpiece]] = deque(maxlen=MAX_WAITING_TRIGGERS)  # and until when
        self._camera, self._stored = camera, dict(memory)
        self._judge = plan.open_judge(models, memory.get("judge"))
        self._problem = plan.problem  # with its model, which no waiting will mend
        self._rule = Rule(plan.settings.alarm, self._judge, memory.get("rule"), memory.get("recent"))
        self._failed_at: float = memory.get("failed_at", -inf)  # the latest that a caller gave a frame that failed
        self._blind = Latch(0.0 if plan.problem else camera.alarm_after, 0.0, memory.get("blind"))
        # Another camera, preset or model makes the learnt view worthless.
        taught = repr((camera.shown_url, plan.settings.preset, sorted(plan.versions.values()), plan.layout))
        self._view_of = hashlib.sha256(taught.encode()).hexdigest()[:16]
        view = memory.get("view") or {}
        self._health = ViewHealth(
            0.0 if camera.url == "posted" else camera.frozen_after,
            view["state"] if view.get("of") == self._view_of else None,
            own_view_check=self._judge.own_view_check,
        )
        self._sight: Sight | None = None
        if plan.settings.preset and plan.settings.is_taught and not plan.problem:
            self._sight_of = f"{camera.shown_url} {plan.settings.preset}"
            learnt = sight["state"] if (sight := memory.get("sight")) and sight["of"] == self._sight_of else None
            taught_by = [model for _, model in plan.models(models).values()]
            self._sight = Sight(plan.settings.preset, taught_by, plan.layout, tour, learnt)
        self._fixture = Fixture(plan.empty)
        self._drift = Drift({} if plan.settings.drift is False else plan.versions, memory.get("drift"))
        self._judged: Judged | None = None
        self._workpiece_moved_on = False
        self._unchanged = Unchanged(self._judge.judge)
        self._latest: Seen | None = None
        self._good: Seen | None = None
        self._kept: Record | None = None
        self._fault: Fault | None = None
        # Whether its blindness ends once the camera answers. One that answers may still send rubbish, or darkness.
        self._awaits_camera = bool(memory.get("awaits_camera"))
        self._reported = self._conditions()
        self.is_blind = False  # whether the latest result was unknown, and for a reason that needs repair

    def inspect(self, frame: Frame, occasion: Occasion, *, is_part: bool) -> Report:
        shot = occasion.shot
        now = Moment(shot.time, shot.arrived_at)
        try:
            judged = self._look(frame, occasion, is_part)
            if judged.result.verdict is not Verdict.UNKNOWN:
                self._health.learn(frame, shot.time, failed=judged.result.verdict is Verdict.FAIL)
        except Exception:
            log.exception("%s: %s", self.name, OWN_FAULT)
            judged = self._judge.pass_over(occasion, frame, OWN_FAULT)
        result = storable(judged.result)
        if judged.counted:
            self._rule.step(result, *now, may_clear=not self._is_overtaken(shot))
        result = self._rule.limited(result)
        result = replace(result, source=shot.name, frame=frame.index, taken_at=shot.capture_time(frame))
        if result.verdict is Verdict.FAIL and shot.taken_at:
            self._failed_at = max(self._failed_at, min(shot.taken_at.timestamp(), now.wall))
        serial = judged.serial or occasion.serial
        record = Record(
            0, self.name, now.wall, result, judged.model, occasion.part_type, serial, judged.counted, frame.size
        )
        if judged is not self._judged:  # a repeated result is nothing new
            self._chart(record, is_part)
        self._judged = judged
        self._note_sight(None, None if judged.excused or result.verdict is not Verdict.UNKNOWN else result.reason, now)
        self.is_blind |= self._sight is not None and self._sight.scene is None
        self._latest = seen = Seen(occasion, record)
        report = self._report(record, lambda: self._evidence(seen, frame))
        if result.verdict is Verdict.PASS and not self._rule.standing:
            self._good = seen
        if report.evidence or not self._is_worth_keeping(record, is_part):
            return report
        self._kept = record
        return replace(report, picture=pictures.as_file(occasion.shot, frame))

    def is_astray(self, frame: Frame) -> bool:
        """Whether the camera has missed this point's preset."""
        return bool(self._sight and (doubt := self._sight.doubt(frame)) and doubt.missed)

    def set_workpiece(self, workpiece: Workpiece, now: float) -> None:
        """For the frames that come from `now` on, by the monotonic clock. Any thread may call it."""
        self._earlier_workpieces.append((now, self.workpiece))
        self.workpiece = workpiece

    def workpiece_for(self, asked: Workpiece, came: float) -> Workpiece:
        """What a trigger leaves unsaid is what the point was set to when the frame came, which may since have waited.

        A coil stays until another is named.
        """
        latest = self.workpiece
        then = next((each for until, each in self._earlier_workpieces.copy() if came < until), latest)
        workpiece = Workpiece(asked.part_type or then.part_type, asked.serial or then.serial)
        if self.settings.strip and any(asked):
            self.workpiece, self._workpiece_moved_on = workpiece, True
        return workpiece

    def interrupt(self) -> None:
        self._judge.interrupt()

    def fail(
        self, reason: str, fault: Fault, now: Moment, workpiece: Workpiece, *, counted: bool, shot: Shot | None = None
    ) -> Report:
        """There was no frame: no shot came, or this one could not be decoded."""
        result = Result.unknown(reason := printable(reason), source=shot.name if shot else "")
        if shot:
            result = replace(result, taken_at=shot.capture_time(None))
            workpiece = workpiece._replace(
                serial=self._judge.pass_over(Occasion(shot, *workpiece), None, reason).serial or workpiece.serial
            )
        self._rule.step(result, *now)
        self._note_sight(fault, reason, now)
        self._awaits_camera = not (counted and fault is Fault.UNUSABLE)
        self._latest = None
        record = Record(0, self.name, now.wall, result, None, workpiece.part_type, workpiece.serial, counted)
        return self._report(record, self._last_good)

    def idle(self, now: Moment) -> Report:
        """Nothing was to be inspected, and the camera answers."""
        if self._problem and (self._fault or not self.is_blind):
            self._note_sight(None, self._problem, now)
            return self._report(Record(0, self.name, now.wall, Result.unknown(self._problem), counted=False), dict)
        if self._awaits_camera and not self._problem:
            self._note_sight(None, None, now)
        return self._report(None, dict)

    def changes(self) -> dict[MemoryKey, Any]:
        """What it remembers that it has not yet handed over."""
        view = self._health.state
        parts = {
            "judge": self._judge.state,
            "rule": self._rule.state,
            "recent": self._rule.recent,
            "failed_at": self._failed_at if self._failed_at > -inf else None,
            "blind": self._blind.state,
            "awaits_camera": self._awaits_camera or None,
            "view": {"of": self._view_of, "state": view} if view else None,
            "sight": {"of": self._sight_of, "state": self._sight.state} if self._sight and self._sight.state else None,
            "drift": self._drift.state,
        }
        if self._problem:  # what it has learnt is kept for its model's return, which then ends the blindness
            parts = {"blind": self._blind.state, "awaits_camera": True}
        changed = {part: value for part, value in parts.items() if value != self._stored.get(part)}
        if self._workpiece_moved_on:  # otherwise it is the site that keeps the workpiece
            changed["workpiece"], self._workpiece_moved_on = list(self.workpiece), False
        self._stored |= changed
        return {(of_point(self.name), part): value for part, value in changed.items()}

    def picture(self, view: View, longest: int | None) -> bytes | None:
        """The latest frame or the last good one: as a JPEG, or with no `longest` as a file to teach from."""
        if (seen := self._good if view == "good" else self._latest) is None:
            return None
        if longest is None:
            return pictures.as_file(seen.occasion.shot)
        frame = seen.occasion.shot.decode()
        if view == "marked":
            return pictures.marked(frame, seen.record.result, self._judge.layout(seen.occasion.part_type), longest)
        return self._drawn(seen, frame, longest) if view == "drawn" else pictures.plain(frame, longest)

    def _look(self, frame: Frame, occasion: Occasion, is_part: bool) -> Judged:
        cause = self._health.check(occasion.shot, frame)
        if cause is None or cause in tuple(Change):  # a sound picture, if not of the usual view
            if self._sight and (doubt := self._sight.visit(frame)):
                unclear = cause in (Change.COVERED, Change.BLURRED)
                return Judged(Result.unknown(str(cause) if unclear else doubt.reason), excused=doubt.learning)
            if self._fixture.looks_empty(frame):
                model = self._judge.model_for(occasion.part_type)
                if not (model and shows_a_part(model, frame)):
                    return Judged(Result.unknown(EMPTY), counted=False, excused=True)
        if cause:
            return self._judge.pass_over(occasion, frame, cause)
        judge = self._judge if is_part or self._judge.kind not in COSTLY_KINDS else self._unchanged
        judged = judge.judge(frame, occasion)
        found_nothing = self._judge.kind == "detect" and judged.result.verdict is Verdict.PASS
        if found_nothing and (cause := self._health.doubt(frame)):
            return self._judge.pass_over(occasion, frame, cause)
        return judged

    def _is_overtaken(self, shot: Shot) -> bool:
        """Whether it was posted late, and taken before a frame that failed. It then says nothing of the present."""
        if self._rule.state is None:  # nothing is wrong
            self._failed_at = -inf
        return shot.taken_at is not None and shot.taken_at.timestamp() < self._failed_at

    def _chart(self, record: Record, is_part: bool) -> None:
        """Unless asked, only parts: scheduled frames may all be of one thing, and then they say nothing of a spread."""
        asked, model = self.settings.drift, self._judge.model_for(record.part_type)
        if model and (asked or (asked is None and is_part and self._judge.kind == "anomaly")):
            self._drift.step(record, model.threshold if isinstance(model, AnomalyModel) else None)

    def _note_sight(self, fault: Fault | None, reason: str | None, now: Moment) -> None:
        self._fault, self.is_blind, self._awaits_camera = fault, reason is not None, False
        if reason is None:
            self._blind.right(now.time)
        else:
            what = (fault or Fault.UNUSABLE).value
            self._blind.wrong(Condition(reason, (what,), self._camera.priority, since=now.wall), now.time)

    def _conditions(self) -> dict[Cause, Condition]:
        standing = {Cause.INSPECTION: self._rule.standing, Cause.CAMERA: self._blind.standing}
        standing[Cause.DRIFT] = self._drift.standing
        return {cause: condition for cause, condition in standing.items() if condition}

    def _report(self, record: Record | None, evidence: Callable[[], dict[View, bytes]]) -> Report:
        before, self._reported = self._reported, self._conditions()
        risen = any(before.get(cause) != condition for cause, condition in self._reported.items())
        try:
            views = evidence() if risen else {}
        except Exception:  # an alarm without its picture is still an alarm
            log.exception("%s: the evidence could not be drawn", self.name)
            views = {}
        return Report(
            self.name, record, self._reported, self._fault, evidence=views, coils=self._judge.take_coil_changes()
        )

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
