"""The pictures that a classifier learns from, by whichever method."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.examples import Example, Examples
from roundsman.datasets.folders import class_folders, is_good, without_files
from roundsman.datasets.takes import find_takes, in_runs
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels
from roundsman.geometry import Box, Layout
from roundsman.inspections.classify.head import Indices
from roundsman.inspections.classify.model import far_larger, for_detail
from roundsman.inspections.classify.tiles import tile_grid
from roundsman.vision.quality import unusable
from roundsman.vision.visibility import DetailLimit

LEAST_PICTURES = 2
SHARP_PICTURES = 32  # that the limit on blur and fog is learnt from
RUNS = 5  # of frames in a row, into which a class's only take is cut
CLEAN_TILES = 1200  # cut from large pictures of clean strip, in all


@dataclass(frozen=True, eq=False)
class Lesson:
    """A large picture of a passing class stands for several pieces, one for each of its tiles."""

    examples: Examples
    classes: tuple[str, ...]
    passing: NDArray[np.bool_]
    size: tuple[int, int]
    cuts: dict[tuple[int, int], list[Box]]  # the tiles to take from a large passing picture, by its size

    def pieces(self, frame: Frame) -> list[Pixels]:
        return [frame.pixels[box.slices] for box in self.cuts.get(frame.size, [Box(0, 0, *frame.size)])]

    def good_pieces(self, most: int) -> tuple[Indices, Iterator[Pixels]]:
        """The numbers of some pieces of the passing classes, spread from the first to the last; and those pieces."""
        good = np.flatnonzero(self.passing[self.labels])
        numbers = good[np.linspace(0, len(good) - 1, min(most, len(good))).round().astype(np.intp)]
        boxes: dict[Example, list[Box | None]] = {}
        for _, item, box in (self._sources[number] for number in numbers):
            boxes.setdefault(item, []).append(box)
        frames = zip(replace(self.examples, items=tuple(boxes)).frames(), boxes.values(), strict=True)
        return numbers, (frame.pixels[box.slices] if box else frame.pixels for frame, own in frames for box in own)

    def detail_limit(self, layout: Layout) -> DetailLimit:
        return DetailLimit.learn((for_detail(each, self.size) for each in self.good_pieces(SHARP_PICTURES)[1]), layout)

    @cached_property
    def _sources(self) -> list[tuple[int, Example, Box | None]]:
        items = enumerate(self.examples.items)
        return [(number, item, box) for number, item in items for box in self.cuts.get(item.size, [None])]

    @property
    def names(self) -> list[str]:
        return [f"{item.name} at {box.x0},{box.y0}" if box else item.name for _, item, box in self._sources]

    @property
    def digests(self) -> list[str]:
        return [f"{item.digest}{box}" for _, item, box in self._sources]

    @cached_property
    def labels(self) -> Indices:
        return np.array([self.classes.index(item.label or "") for _, item, _ in self._sources])

    @cached_property
    def _takes(self) -> Indices:
        return find_takes(self.examples.items)

    def groups(self, copies: Indices) -> Indices:
        """Which pieces are left out as one: copies, a take, and a stretch of strip, whose tiles overlap."""
        reach = 4 * max(self.size)
        numbers = np.array([number for number, *_ in self._sources])
        takes = np.searchsorted(numbers, self._takes[numbers])  # the first piece of each one's take
        places = [
            (take, (box.x0 + box.y0) // reach) if box else (-1, -1)
            for take, (*_, box) in zip(takes, self._sources, strict=True)
        ]
        stretches = len(places) + np.unique(places, axis=0, return_inverse=True)[1]
        groups = np.where([box is not None for *_, box in self._sources], stretches, takes[copies])
        for label in range(len(self.classes)):  # a class that is all one group could never be left out in part
            if len(np.unique(groups[self.labels == label])) < LEAST_PICTURES:
                own = np.flatnonzero(self.labels == label)
                groups[own] = own[in_runs([self._sources[number][1] for number in own], RUNS)]
        return groups

    @property
    def size_range(self) -> tuple[tuple[int, int], tuple[int, int]]:
        sizes = sorted((self.size if i.size in self.cuts else i.size for i in self.examples.items), key=np.prod)
        return sizes[0], sizes[-1]

    def describe(self) -> list[str]:
        counts = ", ".join(f"{name} {n}" for name, n in zip(self.classes, np.bincount(self.labels), strict=True))
        lines = [f"Taught {len(self.classes)} classes from {len(self.examples)} pictures: {counts}."]
        if self.cuts:
            lines.append(f"Large pictures of a passing class were cut into tiles of {self.size[0]} x {self.size[1]}.")
        for name in self.classes:
            own = [number for number, item in enumerate(self.examples.items) if item.label == name]
            if own[1:] and len(set(self._takes[own])) == 1:
                take = "video" if self.examples.items[own[0]].filmed else "run of near twins"
                lines.append(f"All of '{name}' is one {take}, so its accuracy holds only for that take; add another.")
        return lines

    def what_passes(self) -> str:
        if passing := [name for name, passes in zip(self.classes, self.passing, strict=True) if passes]:
            return f"Passes: {', '.join(passing)}."
        return "No class passes, so the model cannot tell a clean surface. For that, add a folder named 'good'."


def read_lesson(data: Path, good: Sequence[str], held_out: Collection[Path] | None) -> Lesson:
    files = class_folders(data)
    if len(files) < 2:
        found = f"only the class '{next(iter(files))}'" if files else "no class folders"
        raise RoundsmanError(
            f"{data}: has {found}; classify needs a folder of pictures for each of two or more classes"
        )
    return lesson_of(data, files, good, held_out)


def lesson_of(
    data: Path, files: Mapping[str, Sequence[Path]], good: Sequence[str], held_out: Collection[Path] | None
) -> Lesson:
    for name in good:
        if name.casefold() not in {label.casefold() for label in files}:
            raise RoundsmanError(f"{data}: has no class '{name}' to pass; its classes are {', '.join(files)}")
    examples = Examples.survey(without_files(files, held_out), reject=lambda frame: unusable(frame.pixels))
    defects = examples.only(lambda item: not is_good(item.label or "", good)) or examples
    largest = max((item.size for item in defects.items), key=np.prod, default=(1, 1))
    large = [
        item.size for item in examples.items if far_larger(item.size, largest) and np.prod(item.size) > np.prod(largest)
    ]
    cuts = {}
    for size in set(large):
        boxes = [box for row in tile_grid(size, defects.usual_size) for box in row]
        wanted = min(len(boxes), max(LEAST_PICTURES, CLEAN_TILES // len(large)))
        cuts[size] = [boxes[round(number)] for number in np.linspace(0, len(boxes) - 1, wanted)]
    for label in files:
        different = {item.digest: len(cuts.get(item.size, [None])) for item in examples.items if item.label == label}
        if sum(different.values()) < LEAST_PICTURES:
            held = "only one picture" if different else "no usable pictures"
            raise RoundsmanError(
                f"{data / label}: the class has {held}; it needs at least {LEAST_PICTURES} that differ"
            )
    return Lesson(examples, tuple(files), np.array([is_good(name, good) for name in files]), defects.usual_size, cuts)
