"""Keeping the map of the coil that is passing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from roundsman.limits import MAX_COIL_M
from roundsman.result import Finding
from roundsman.site.linesettings import Strip
from roundsman.site.strip.blocks import MOST_LOST, Block
from roundsman.site.strip.coil import Coil, CoilChange, Mark
from roundsman.site.strip.seams import Seams, shifted

STATE_VERSION = 1
MOST_AWAITED = 32  # lost blocks, whose defects are still put in their place should they turn up
LOST = "blocks were lost"
INTERRUPTED = "the inspection was interrupted"


@dataclass
class Progress:
    """How far along the coil it has come."""

    lines: int = 0
    block_lines: int = 0  # of the tallest block lately, which is what a lost one is taken to have held
    number: int | None = None  # of the last block
    counts_by_one: bool = False  # whether those numbers have shown themselves to be a count
    counts_each_coil: bool = False  # whether the count has been seen to begin again with a coil
    lost_at_head: int = 0  # blocks, whose height is not known yet
    awaited: list[list[int]] = field(default_factory=list)  # each lost block's number and first line
    ended: int = 0  # marks that will not change again


class Mapper:
    """For each block: `arrive`, then `add` or `skip`."""

    def __init__(self, strip: Strip, state: Any = None) -> None:
        self._scale = [strip.mm_per_px, strip.mm_per_line or strip.mm_per_px]
        state = state if state and (state["version"], state["scale"]) == (STATE_VERSION, self._scale) else {}
        self._coil = Coil(**state["coil"]) if state else None  # counting only the marks that have ended
        self._at = Progress(**state["at"]) if state else Progress()
        self._seams = Seams(state.get("seams"))
        self._gap = Mark(**state["gap"]) if state.get("gap") else None  # still growing
        self._newly_ended: list[Mark] = []
        self._changes: list[CoilChange] = []
        self._now = 0.0
        self.joins_on = False  # whether the block that has arrived follows on from the last that was inspected
        self.late_at: int | None = None  # its first line, if it is one that was given up for lost
        self.is_repeat = False

    @property
    def serial(self) -> str | None:
        return self._coil.serial if self._coil else None

    def arrive(self, block: Block, serial: str | None, part_type: str | None, now: float, *, broken: bool) -> None:
        """`broken` says that an unknown length may have gone by since the last block."""
        at, serial, self._now = self._at, block.coil or serial, now
        is_new = self._coil is None or serial not in (None, self._coil.serial)
        step = None if block.number is None or at.number is None else block.number - at.number
        at.counts_by_one |= step == 1
        counted = block.number is not None and (at.counts_by_one or not block.guessed)
        self.late_at = None if is_new else next((line for number, line in at.awaited if number == block.number), None)
        self.is_repeat = counted and step == 0 and not (is_new or broken)
        if self.late_at is not None or self.is_repeat:
            at.awaited = [each for each in at.awaited if each[0] != block.number]
            return
        step = step if counted else None
        if is_new:
            at.counts_each_coil |= step is not None and step <= 0 and not broken
            restarts = counted and (at.counts_each_coil or (step is None and block.coil is not None))
            doubt = INTERRUPTED if broken else LOST if step is not None and step > 1 and not restarts else None
            self._begin(serial, part_type, f"{doubt} about the change of coils" if doubt and self._coil else None)
            if restarts and block.number is not None and block.number <= MOST_LOST:
                self._at.lost_at_head = max(0, block.number - 1)
        elif broken:
            self._leave_out(None, INTERRUPTED)
        elif step is not None and not 0 < step <= MOST_LOST:
            self._leave_out(None, f"the blocks' numbers leapt from {at.number} to {block.number}")
        elif step is not None and step > 1 and at.number is not None:
            lost = range(step - 1)[-MOST_AWAITED:]
            at.awaited += [[at.number + 1 + each, at.lines + each * at.block_lines] for each in lost]
            del at.awaited[:-MOST_AWAITED]
            self._leave_out((step - 1) * at.block_lines or None, LOST)
        assert self._coil is not None
        if self._coil.length_m >= MAX_COIL_M:  # no coil is ever named, and old maps must be able to go
            self._begin(self._coil.serial, part_type, None)
        self._coil, self._at.number = replace(self._coil, numbered=counted), block.number

    def add(self, rows: Sequence[Sequence[Finding | None]], size: tuple[int, int], busy_s: float) -> None:
        """The tiles of the block that has arrived, with boxes in its own pixels."""
        width, height = size
        if self.late_at is not None:
            seams = Seams()
            self._end([shifted(each, 0, self.late_at) for each in [*seams.add(rows), *seams.close()]])
        elif not self.is_repeat:
            self._measure(height)
            self._end_gap()
            self._end(self._seams.add([tile and shifted(tile, 0, self._at.lines) for tile in row] for row in rows))
            assert self._coil is not None
            self._at.lines, self.joins_on = self._at.lines + height, True
            self._coil = replace(self._coil, width_mm=width * self._scale[0], busy_s=self._coil.busy_s + busy_s)
        self._note()

    def skip(self, height: int | None, reason: str) -> None:
        """The block that has arrived could not be inspected."""
        if self.late_at is None and not self.is_repeat:
            self._measure(height or self._at.block_lines)
            self._leave_out(height or self._at.block_lines or None, reason)
            self._note()

    def take_changes(self) -> tuple[CoilChange, ...]:
        changes, self._changes = tuple(self._changes), []
        return changes

    @property
    def state(self) -> Any:
        if self._coil is None:
            return None
        parts = {"coil": asdict(self._coil), "at": asdict(self._at), "gap": self._gap and asdict(self._gap)}
        return {"version": STATE_VERSION, "scale": self._scale, "seams": self._seams.state, **parts}

    def _begin(self, serial: str | None, part_type: str | None, doubt: str | None) -> None:
        """What went missing between two coils may have been of either."""
        if self._coil:
            self._leave_out(None, doubt) if doubt else self._end(self._seams.close())
            self._end_gap()
            self._note()
        number = max(round(self._now * 1000), self._coil.id + 1 if self._coil else 0)
        self._coil = Coil(number, serial, part_type, self._now, self._now)
        self._at = replace(self._at, lines=0, lost_at_head=0, awaited=[], ended=0)
        self.joins_on = False
        if doubt:
            self._leave_out(None, doubt)

    def _measure(self, height: int) -> None:
        at = self._at
        if height:  # a coil's last block is short
            at.block_lines = max(height, at.block_lines) if at.lines else height
        if lost := at.lost_at_head:
            at.lost_at_head = 0
            self._leave_out(lost * at.block_lines or None, LOST)

    def _leave_out(self, lines: int | None, reason: str) -> None:
        """None is a length that is not known."""
        assert self._coil is not None
        self._end(self._seams.close())
        if self._gap and (self._gap.reason, self._gap.measured) != (reason, lines is not None):
            self._end_gap()
        start_m = self._gap.start_m if self._gap else self._metres(self._at.lines)
        self._at.lines, self.joins_on = self._at.lines + (lines or 0), False
        self._coil = replace(self._coil, uninspected_m=self._coil.uninspected_m + self._metres(lines or 0))
        self._gap = Mark("gap", start_m, self._metres(self._at.lines), self._now, reason=reason, measured=bool(lines))

    def _end_gap(self) -> None:
        self._newly_ended += [self._gap] if self._gap else []
        self._gap = None

    def _end(self, defects: Sequence[Finding]) -> None:
        self._newly_ended += map(self._mark, defects)

    def _note(self) -> None:
        assert self._coil is not None
        ended, self._newly_ended = self._newly_ended, []
        growing = [*map(self._mark, self._seams.growing), *filter(None, [self._gap])]
        self._coil = replace(_counting(self._coil, ended), length_m=self._metres(self._at.lines), updated_at=self._now)
        self._changes.append(CoilChange(_counting(self._coil, growing), self._at.ended, (*ended, *growing)))
        self._at.ended += len(ended)

    def _mark(self, defect: Finding) -> Mark:
        along = self._metres(defect.box.y0), self._metres(defect.box.y1)
        across = round(defect.box.x0 * self._scale[0], 3), round(defect.box.x1 * self._scale[0], 3)
        kind = "defect" if defect.label else "unjudged"
        return Mark(kind, *along, self._now, *across, defect.label, defect.score, defect.reason)  # type: ignore[arg-type]

    def _metres(self, lines: int) -> float:
        return round(lines * self._scale[1] / 1000, 6)


def _counting(coil: Coil, marks: Sequence[Mark]) -> Coil:
    kinds = Counter(mark.kind for mark in marks)
    return replace(
        coil,
        defects=coil.defects + kinds["defect"],
        gaps=coil.gaps + kinds["gap"],
        unjudged=coil.unjudged + kinds["unjudged"],
        unmeasured_gaps=coil.unmeasured_gaps + sum(not mark.measured for mark in marks),
    )
