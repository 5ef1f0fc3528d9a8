"""Keeping the map of the coil that is passing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from roundsman.limits import MAX_COIL_M
from roundsman.result import Finding
from roundsman.site.linesettings import Strip
from roundsman.site.strip.blocks import MOST_LOST, STEADY_WAITS, Block, is_overdue
from roundsman.site.strip.coil import Coil, CoilChange, Mark
from roundsman.site.strip.seams import Seams, shifted

STATE_VERSION = 1
MOST_AWAITED = 32  # lost blocks, whose defects are still put in their place should they turn up
LOST = "blocks were lost"
INTERRUPTED = "the inspection was interrupted"
PAUSED = "no block came for a while; the line slowed, or blocks were lost"


@dataclass
class Progress:
    """How far along the coil it has come."""

    lines: int = 0
    block_lines: int = 0  # of the tallest block lately, which is what a lost one is taken to have held
    number: int | None = None  # of the last block
    counts_by_one: bool = False  # whether those numbers have shown themselves to be a count
    counts_each_coil: bool = False  # whether the count has been seen to begin again with a coil
    counts_from: int = 1  # or 0, once a coil has been seen to
    uncounted: bool = False  # whether some block of this coil came with no number to trust
    waits_s: list[float] = field(default_factory=list)  # between its latest blocks
    kept_waiting: bool = True  # whether its blocks are files, which wait while the site is stopped
    broken: bool = False  # whether blocks may have gone by unseen since the last
    lost_at_head: int = 0  # blocks, whose height is not known yet
    awaited: list[list[int]] = field(default_factory=list)  # each lost block's number and first line
    ended: int = 0  # marks that will not change again


class Mapper:
    """For each block: `arrive`, then `add` or `skip`."""

    def __init__(self, strip: Strip, state: Any = None) -> None:
        state = state if state and state["version"] == STATE_VERSION else {}
        self._set_scale = [strip.mm_per_px, strip.mm_per_line or strip.mm_per_px]
        self._scale: list[float] = state.get("scale", self._set_scale)  # of the coil that is open
        self._coil = Coil(**state["coil"]) if state else None  # counting only the marks that have ended
        self._at = Progress(**state["at"]) if state else Progress()
        self._seams = Seams(state.get("seams"))
        self._gap = Mark(**state["gap"]) if state.get("gap") else None  # still growing
        self._newly_ended: list[Mark] = []
        self._changes: list[CoilChange] = []
        self._now = self._coil.updated_at if self._coil else 0.0
        self._arrived: float | None = None
        self.joins_on = False  # whether the block that has arrived follows on from the last that was inspected
        self.late_at: int | None = None  # its first line, if it is one that was given up for lost
        self.is_repeat = False
        if not self._at.kept_waiting:
            self.interrupt()

    @property
    def serial(self) -> str | None:
        return self._coil.serial if self._coil else None

    def interrupt(self) -> None:
        """Blocks may be going by unseen. The map shows a gap, until the next block's number rules it out."""
        if self._coil and not self._at.broken:
            self._at.broken = True
            self._note()

    def arrive(
        self,
        block: Block,
        serial: str | None,
        part_type: str | None,
        now: float,
        *,
        waited: bool,
        wall: float | None = None,
    ) -> None:
        """`now` is on the camera's timeline. `waited` says that it is a file, which waits for a stopped site."""
        at, serial = self._at, block.coil or serial
        is_new = self._coil is None or serial not in (None, self._coil.serial)
        step = None if block.number is None or at.number is None else block.number - at.number
        at.counts_by_one |= step == 1
        counted = block.number is not None and (at.counts_by_one or not block.guessed)
        step = step if counted and not (at.broken and block.from_camera) else None
        wall = now if wall is None else wall
        wait_s = wall - self._now if self._arrived is None else now - self._arrived
        rescaled, self._now, self._arrived = self._scale != self._set_scale, wall, now
        same_map = not (is_new or rescaled or block.from_camera)
        self.late_at = next((line for number, line in at.awaited if same_map and number == block.number), None)
        self.is_repeat = same_map and step == 0
        if self.late_at is not None or self.is_repeat:
            at.awaited = [each for each in at.awaited if each[0] != block.number]
            return
        broken, at.broken, at.kept_waiting = at.broken, False, waited
        if is_new:
            self._change_coil(block, serial, part_type, step, counted=counted, broken=broken)
        elif rescaled:
            self._begin(self.serial, part_type, INTERRUPTED, INTERRUPTED)
        else:
            self._follow_on(block, step, wait_s, broken=broken)
        assert self._coil is not None
        if self._coil.length_m >= MAX_COIL_M:  # no coil is ever named, and old maps must be able to go
            self._begin(self._coil.serial, part_type)
        self._at.uncounted |= not (counted or is_new)
        self._coil, self._at.number = replace(self._coil, numbered=counted and not self._at.uncounted), block.number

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

    def _follow_on(self, block: Block, step: int | None, wait_s: float, *, broken: bool) -> None:
        """Mark what is missing before a block of the same coil. `step` is None if the numbers cannot tell."""
        at = self._at
        if step is None:
            if broken or is_overdue(wait_s, at.waits_s):
                self._leave_out(None, INTERRUPTED if broken else PAUSED)
            at.waits_s = [*at.waits_s, wait_s][-STEADY_WAITS:]
        elif not 0 < step <= MOST_LOST:
            at.awaited = []
            self._leave_out(None, f"the blocks' numbers leapt from {at.number} to {block.number}")
        elif step > 1 and at.number is not None:
            lost = range(step - 1)[-MOST_AWAITED:]
            at.awaited += [[at.number + 1 + each, at.lines + each * at.block_lines] for each in lost]
            del at.awaited[:-MOST_AWAITED]
            self._leave_out((step - 1) * at.block_lines or None, LOST)

    def _change_coil(
        self, block: Block, serial: str | None, part_type: str | None, step: int | None, *, counted: bool, broken: bool
    ) -> None:
        at = self._at
        at.counts_each_coil |= step is not None and step <= 0
        restarts = at.counts_each_coil or (step is None and block.coil is not None)
        if counted and restarts and block.number is not None and block.number <= MOST_LOST and not block.from_camera:
            at.counts_from = min(at.counts_from, block.number)
            self._begin(serial, part_type, INTERRUPTED if broken else None)
            self._at.lost_at_head = block.number - at.counts_from
            return
        if self._coil and step == 1:
            self._coil = replace(self._coil, end_checked=True)
        cause = (INTERRUPTED if broken else None) if step is None else None if step == 1 else LOST
        doubt = cause and f"{cause} about the change of coils"  # what went missing may have been of either
        self._begin(serial, part_type, doubt, doubt)

    def _begin(
        self, serial: str | None, part_type: str | None, tail_doubt: str | None = None, head_doubt: str | None = None
    ) -> None:
        """Each doubt is the reason for a gap of unknown length: at the end of the last coil, and at this one's head."""
        if self._coil:
            self._leave_out(None, tail_doubt) if tail_doubt else self._end(self._seams.close())
            self._end_gap()
            self._note()
        number = max(round(self._now * 1000), self._coil.id + 1 if self._coil else 0)
        self._coil, self._scale = Coil(number, serial, part_type, self._now, self._now), self._set_scale
        self._at = replace(self._at, lines=0, uncounted=False, waits_s=[], lost_at_head=0, awaited=[], ended=0)
        self.joins_on = False
        if head_doubt:
            self._leave_out(None, head_doubt)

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
        end_m = self._metres(self._at.lines)
        growing += [Mark("gap", end_m, end_m, self._now, reason=INTERRUPTED, measured=False)] * self._at.broken
        self._coil = replace(_counting(self._coil, ended), length_m=end_m, updated_at=self._now)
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
