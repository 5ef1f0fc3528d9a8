"""A point that reads dials, and now and then makes sure that they are still the taught ones."""

import math
from dataclasses import replace

from roundsman.frames import Frame
from roundsman.inspections.gauge import findings
from roundsman.inspections.gauge.model import GaugeModel
from roundsman.inspections.gauge.reprint import REPRINTED
from roundsman.result import Verdict
from roundsman.site.judges.judge import Judged, Occasion
from roundsman.site.judges.taught import TaughtJudge

CHECK_EVERY_S = 20.0  # nobody changes a gauge in less


class GaugeJudge(TaughtJudge):
    _checked_at = -math.inf

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        judged, model, now = super().judge(frame, occasion), self.model_for(occasion.part_type), occasion.shot.time
        result = judged.result
        read = [each for each in result.findings if (each.verdict or result.verdict) is not Verdict.UNKNOWN]
        if not (read and isinstance(model, GaugeModel)) or 0 <= now - self._checked_at < CHECK_EVERY_S:
            return judged
        if not (strange := model.reprinted(frame.at_depth(model.teaching.bits))):
            self._checked_at = now
            return judged
        found = [findings.unread(f.box, REPRINTED, f.zone) if f.zone in strange else f for f in result.findings]
        checked = findings.result_of(found, Verdict.of_whole(f.verdict or result.verdict for f in found), None)
        return replace(judged, result=replace(checked, elapsed_ms=result.elapsed_ms))
