"""A coil's map, as it is stored and shown."""

from dataclasses import dataclass
from typing import Literal

from roundsman.result import Verdict

# A gap is a length that was not inspected at all; an unjudged area was seen, and is like nothing that was taught.
MarkKind = Literal["defect", "gap", "unjudged"]


@dataclass(frozen=True)
class Mark:
    """Metres from the coil's head, and millimetres from the strip's left edge in the picture."""

    kind: MarkKind
    start_m: float
    end_m: float
    time: float
    left_mm: float | None = None
    right_mm: float | None = None
    label: str | None = None
    score: float | None = None
    reason: str | None = None
    measured: bool = True  # False for a gap of unknown length: all that follows lies further on than is stated


@dataclass(frozen=True)
class Coil:
    id: int
    serial: str | None
    part_type: str | None
    started_at: float
    updated_at: float
    length_m: float = 0.0
    width_mm: float = 0.0
    uninspected_m: float = 0.0  # in gaps of known length
    busy_s: float = 0.0  # spent on decoding and inspecting the rest
    numbered: bool = False  # whether all its blocks were counted, without which a lost one goes unnoticed
    end_checked: bool = False  # whether the count ran straight on into the next coil, so that none was lost at the end
    defects: int = 0
    gaps: int = 0
    unmeasured_gaps: int = 0
    unjudged: int = 0

    @property
    def verdict(self) -> Verdict:
        """Of its `length_m`."""
        doubtful = self.gaps or self.unjudged or not self.numbered
        return Verdict.FAIL if self.defects else Verdict.UNKNOWN if doubtful else Verdict.PASS

    @property
    def caveat(self) -> str | None:
        """What the map cannot tell."""
        if not self.numbered:
            return "its blocks carry no numbers, so a lost one would go unnoticed"
        if not self.end_checked:
            return "the map ends with the last block that came; compare its length with the coil's"
        return None

    @property
    def sustained_m_per_min(self) -> float | None:
        """The line speed that the machine could have kept up with, as busy as it was."""
        inspected_m = self.length_m - self.uninspected_m
        return 60 * inspected_m / self.busy_s if self.busy_s and inspected_m > 0 else None


@dataclass(frozen=True)
class CoilChange:
    """A coil as it now is. `marks` take the place of all from number `first` on, which may still have been growing."""

    coil: Coil
    first: int
    marks: tuple[Mark, ...]
