"""The readable frames of a set of labelled files."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames import Frame, read_frames, resize
from roundsman.frames.frame import to_grey
from roundsman.limits import MAX_TEACHING_PICTURES
from roundsman.progress import in_parallel, track

log = logging.getLogger(__name__)

Outcome = TypeVar("Outcome")
Label = TypeVar("Label", bound=str | None)

DIGESTED_SIDE = 256  # pixels a side that a digest samples: enough to tell any two real pictures apart
THUMBNAIL_SIDE = 32


@dataclass(frozen=True)
class Example:
    path: Path
    index: int
    label: str | None
    size: tuple[int, int]
    bits: int | None
    thermal: bool
    digest: str  # of the pixels: equal for copies of a picture, whatever their names
    filmed: bool  # whether it is a frame of a video, and so much like the next
    thumbnail: bytes = field(compare=False, repr=False)  # grey and square, for telling near twins

    @property
    def name(self) -> str:
        return f"{self.path} (frame {self.index})" if self.index else str(self.path)


def digest(frame: Frame) -> str:
    samples = frame.pixels if frame.counts is None else frame.counts
    sample = samples[:: max(1, frame.height // DIGESTED_SIDE), :: max(1, frame.width // DIGESTED_SIDE)]
    return hashlib.sha256(sample.tobytes()).hexdigest()[:16]


@dataclass(frozen=True)
class Examples:
    """Holds only thumbnails: frames are decoded again when needed, so memory hardly grows with the pictures."""

    items: tuple[Example, ...]
    skipped: tuple[str, ...]  # one line for each file that could not be used
    bits: int | None  # the depth that holds all of the 16-bit pictures, if there are any

    @classmethod
    def survey(
        cls, files: Mapping[Label, Sequence[Path]], *, reject: Callable[[Frame], str | None] | None = None
    ) -> Examples:
        """Decode every file once. Those that are broken, or that `reject` gives a reason for, are skipped and named."""
        labelled = [(label, path) for label, paths in files.items() for path in paths]
        too_many = f"there are over {MAX_TEACHING_PICTURES:,} pictures or frames, which is the limit"
        if len(labelled) > MAX_TEACHING_PICTURES:
            raise RoundsmanError(too_many)

        def look(file: tuple[str | None, Path]) -> tuple[list[Example], list[str]]:
            (label, path), found, causes = file, [], []
            try:
                for frame in islice(read_frames(path), MAX_TEACHING_PICTURES + 1):
                    facts = frame.size, frame.bits, bool(frame.thermal), digest(frame), frame.time_s is not None
                    thumbnail = to_grey(resize(frame.pixels, THUMBNAIL_SIDE, THUMBNAIL_SIDE)).tobytes()
                    example = Example(path, frame.index, label, *facts, thumbnail)
                    if reject and (cause := reject(frame)):
                        causes.append(f"{example.name}: {cause}")
                    else:
                        found.append(example)
            except UnreadableError as error:
                causes.append(str(error))
            return found, causes

        items: list[Example] = []
        skipped: list[str] = []
        for found, causes in track(in_parallel(look, labelled), "Checking pictures", len(labelled)):
            items += found
            skipped += causes
            if len(items) > MAX_TEACHING_PICTURES:
                raise RoundsmanError(too_many)
        for cause in skipped:
            log.warning("skipped %s", cause)
        return cls(tuple(items), tuple(skipped), max((item.bits for item in items if item.bits), default=None))

    def __len__(self) -> int:
        return len(self.items)

    def at_depth(self, bits: int | None) -> Examples:
        """The same examples, with 16-bit pictures read at a model's depth if it has one."""
        return replace(self, bits=bits or self.bits)

    def only(self, keep: Callable[[Example], bool]) -> Examples:
        return replace(self, items=tuple(filter(keep, self.items)))

    def evenly(self, most: int) -> Examples:
        """At most so many, spread from the first to the last."""
        chosen = np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int)
        return replace(self, items=tuple(self.items[number] for number in chosen))

    def frame_of(self, item: Example) -> Frame:
        return next(replace(self, items=(item,)).frames())

    def without(self, reject: Callable[[Example], str | None]) -> Examples:
        """Less those that `reject` gives a reason for, which are skipped and named."""
        causes = {item: f"{item.name}: {cause}" for item in self.items if (cause := reject(item))}
        for cause in causes.values():
            log.warning("skipped %s", cause)
        return replace(self.only(lambda item: item not in causes), skipped=(*self.skipped, *causes.values()))

    @property
    def usual_size(self) -> tuple[int, int]:
        """The width and height of the picture of median area."""
        return sorted((item.size for item in self.items), key=lambda size: size[0] * size[1])[len(self) // 2]

    def frames(self) -> Iterator[Frame]:
        """Each item's frame, in order, all at one depth."""
        for path, group in groupby(self.items, lambda item: item.path):
            wanted = {item.index for item in group}
            for frame in islice((each for each in read_frames(path) if each.index in wanted), len(wanted)):
                yield frame.at_depth(self.bits)

    def map(self, work: Callable[[Frame], Outcome], description: str) -> Iterator[Outcome]:
        """`work` done on each frame, on all cores, with a progress bar."""
        return track(in_parallel(work, self.frames()), description, len(self))
