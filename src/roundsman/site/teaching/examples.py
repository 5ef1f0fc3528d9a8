"""A subject's examples. The files are the only record: a picture's folder is its label, and its name its history.

pictures/        what `roundsman teach KIND` reads, with a detector's boxes beside them as Pascal VOC
unsorted/        kept and replayed, but not taught from
lesson.json
"""

from __future__ import annotations

import re
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from pydantic import ValidationError

from roundsman.datasets.examples import digest
from roundsman.datasets.label_files import read_voc
from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.files import replacing
from roundsman.frames import read_frame
from roundsman.inspections.anomaly.preparing import LEAST_GOOD
from roundsman.inspections.classify.lesson import LEAST_PICTURES as LEAST_OF_A_CLASS
from roundsman.inspections.detect.lesson import LEAST_PICTURES as LEAST_WITH_BOXES
from roundsman.limits import MAX_BOXES_A_PICTURE, MAX_EXAMPLES
from roundsman.site.pictures import suffix_of
from roundsman.site.teaching.lesson import FOLDERED, Lesson, Subject, checked_word

PICTURES, UNSORTED, LESSON = "pictures", "unsorted", "lesson.json"
PLAIN = "picture"  # the label of a gauge's or a detector's example that is taught from
LEAST = {"anomaly": LEAST_GOOD, "classify": LEAST_OF_A_CLASS, "detect": LEAST_WITH_BOXES, "gauge": 1, "leak": 1}

NAME = re.compile(r"(\d+)_([a-z]+)_(\d+)_([0-9a-f]+)")  # of a file: milliseconds, origin, number and digest


class Origin(StrEnum):
    CAPTURED = "captured"
    UPLOADED = "uploaded"
    GATHERED = "gathered"
    REJECTED = "rejected"  # an alarm's evidence
    CONFIRMED = "confirmed"
    SOUND = "sound"  # a result that was marked wrong, and shows no fault
    FAULTY = "faulty"


class DuplicateError(RoundsmanError):
    """The very same picture is among the examples."""


class Labelled(NamedTuple):
    label: str
    box: tuple[float, float, float, float]  # in fractions


@dataclass(frozen=True)
class Example:
    path: Path
    time: float
    origin: Origin
    number: int  # of the result that was judged, or of the turn in which it was gathered
    digest: str  # of its pixels, as a model remembers its teaching pictures
    label: str | None  # None if it is not taught from

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def is_fault(self) -> bool:
        return self.origin in (Origin.CONFIRMED, Origin.FAULTY)

    @property
    def is_judged(self) -> bool:
        return self.is_fault or self.origin in (Origin.REJECTED, Origin.SOUND)

    @property
    def boxes(self) -> list[Labelled]:
        if not (path := self.path.with_suffix(".xml")).exists():
            return []
        labels = read_voc(path)
        width, height = labels.size or (1, 1)
        return [Labelled(name, (a / width, b / height, c / width, d / height)) for name, (a, b, c, d) in labels.boxes]


class Examples:
    """Whatever is done with them, a picture that shows a confirmed fault is never among the good ones."""

    def __init__(self, site: Path, subject: Subject, lock: threading.RLock, first_lesson: Callable[[], Lesson]) -> None:
        self.subject, self.folder = subject, subject.folder(site)
        self._lock, self._first_lesson = lock, first_lesson

    @property
    def lesson(self) -> Lesson:
        try:
            return Lesson.model_validate_json((self.folder / LESSON).read_bytes())
        except FileNotFoundError:
            return self._first_lesson()
        except (OSError, ValidationError) as error:
            raise RoundsmanError(f"{self.folder / LESSON}: cannot be read; delete it to start afresh") from error

    def set_lesson(self, lesson: Lesson) -> None:
        with self._lock:
            faults = {example.digest for example in self.listed() if example.is_fault}
            for example in self.listed():
                if example.digest in faults and self._reads_as_good(example.label, example.boxes, lesson):
                    raise RoundsmanError("a confirmed fault has that label, so the label cannot pass")
            with replacing(self.folder / LESSON) as file:
                file.write(lesson.model_dump_json(indent=1).encode())

    def listed(self) -> list[Example]:
        """The oldest first."""
        found = []
        with self._lock:
            for pattern in (f"{UNSORTED}/*", f"{PICTURES}/*/*" if self.subject.kind in FOLDERED else f"{PICTURES}/*"):
                for path in self.folder.glob(pattern):
                    if path.suffix != ".xml" and (name := NAME.fullmatch(path.stem)) and name[2] in tuple(Origin):
                        own = int(name[1]) / 1000, Origin(name[2]), int(name[3]), name[4]
                        found.append(Example(path, *own, self._label_at(path)))
        return sorted(found, key=lambda example: (example.time, example.id))

    def get(self, example_id: str) -> Example:
        if found := next((example for example in self.listed() if example.id == example_id), None):
            return found
        raise NotFoundError(f"{self.subject} has no such example")

    def add(
        self,
        data: bytes,
        origin: Origin,
        time: float,
        label: str | None,
        boxes: Sequence[Labelled] = (),
        number: int = 0,
    ) -> Example:
        """`data` is a picture file. A later judgement of the same result takes the place of the earlier one."""
        frame = read_frame(data)
        name = f"{int(time * 1000)}_{origin}_{number}_{digest(frame)}{suffix_of(data)}"
        with self._lock:
            others, lesson = self.listed(), self.lesson
            label = self._checked(label, boxes, others)
            new = Example(self._place(label) / name, time, origin, number, digest(frame), label)
            earlier = [each for each in others if new.is_judged and each.is_judged and each.number == number]
            twins = [each for each in others if each.digest == new.digest and each not in earlier]
            if twins and not new.is_judged:
                raise DuplicateError("this very picture is among the examples already")
            if len(others) >= MAX_EXAMPLES and not new.is_fault:
                raise RoundsmanError(f"{self.subject} has {MAX_EXAMPLES:,} examples, which is the limit; delete some")
            if any(each.is_fault for each in (new, *twins)):
                for twin in twins:
                    if self._reads_as_good(twin.label, twin.boxes, lesson):
                        self._move(twin, None)
                if self._reads_as_good(label, boxes, lesson):
                    new = replace(new, path=self._place(None) / name, label=None)
            for each in earlier:
                self._delete(each)
            self._write_boxes(new, boxes, frame.size)
            with replacing(new.path) as file:
                file.write(data)
        return new

    def relabel(self, example_id: str, label: str | None, boxes: Sequence[Labelled] | None = None) -> Example:
        """With no label it is kept, and not taught from."""
        with self._lock:
            example, others = self.get(example_id), self.listed()
            boxes = example.boxes if boxes is None else boxes
            label = self._checked(label, boxes, others)
            is_fault = any(each.is_fault and each.digest == example.digest for each in others)
            if is_fault and self._reads_as_good(label, boxes, self.lesson):
                raise RoundsmanError(
                    "this picture shows a confirmed fault, so it cannot be taught as good; "
                    "if that was a mistake, change the judgement of its alarm or result"
                )
            if self.subject.kind == "detect":
                self._write_boxes(example, boxes, read_frame(example.path).size)
            return self._move(example, label)

    def remove(self, example_id: str) -> Example:
        with self._lock:
            self._delete(example := self.get(example_id))
        return example

    def counts(self) -> Counter[str]:
        """The different pictures of each label that would be taught from; for a detector, those with such a box."""
        taught = [example for example in self.listed() if example.label]
        if self.subject.kind == "detect":
            return Counter(label for label, _ in {(box.label, each.digest) for each in taught for box in each.boxes})
        return Counter(str(label) for label, _ in {(each.label, each.digest) for each in taught})

    def lacking(self) -> int:
        """How many more pictures teaching needs at the least: good ones, boxed ones, or some of a second class."""
        kind, counts, lesson = self.subject.kind, self.counts(), self.lesson
        if kind == "classify":
            return sum(max(0, LEAST[kind] - count) for count in sorted([*counts.values(), 0, 0])[-2:])
        if kind == "detect":
            have = len({each.digest for each in self.listed() if each.label and each.boxes})
        else:
            have = sum(count for label, count in counts.items() if kind == "gauge" or lesson.passes(label))
        return max(0, LEAST[kind] - have)

    def copy_to(self, folder: Path) -> list[str]:
        """What is to be taught, safe from later changes. Returns the classes left out for having too few pictures."""
        with self._lock:
            counts = self.counts() if self.subject.kind == "classify" else Counter[str]()
            thin = sorted(label for label, count in counts.items() if count < LEAST_OF_A_CLASS)
            for example in self.listed():
                if example.label and example.label not in thin:
                    target = folder / example.path.parent.relative_to(self.folder / PICTURES)
                    target.mkdir(parents=True, exist_ok=True)
                    for path in filter(Path.exists, (example.path, example.path.with_suffix(".xml"))):
                        shutil.copyfile(path, target / path.name)
        return thin

    def is_good(self, example: Example) -> bool:
        return self._reads_as_good(example.label, example.boxes, self.lesson)

    def _reads_as_good(self, label: str | None, boxes: Sequence[Labelled], lesson: Lesson) -> bool:
        if label is None or self.subject.kind == "gauge":  # a dial is learnt wherever its needle stands
            return False
        return all(lesson.passes(box.label) for box in boxes) if self.subject.kind == "detect" else lesson.passes(label)

    def _checked(self, label: str | None, boxes: Sequence[Labelled], others: Sequence[Example]) -> str | None:
        kind = self.subject.kind
        if boxes and kind != "detect":
            raise RoundsmanError(f"boxes are for a detector's examples; this point's job is {kind}")
        if len(boxes) > MAX_BOXES_A_PICTURE:
            raise RoundsmanError(f"a picture has at most {MAX_BOXES_A_PICTURE:,} boxes")
        for name, (x0, y0, x1, y1) in boxes:
            if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
                raise RoundsmanError(f'the box "{checked_word(name, "label")}" needs X0,Y0,X1,Y1, from 0 to 1')
        if label is None or kind not in FOLDERED:
            return None if label is None else PLAIN
        label = checked_word(label, "label")
        if kind == "leak":
            if label.casefold() not in ("dry", "wet"):
                raise RoundsmanError(f'a leak point\'s example is "dry" or "wet", not "{label}"')
            return label.casefold()
        return next((str(each.label) for each in others if (each.label or "").casefold() == label.casefold()), label)

    def _place(self, label: str | None) -> Path:
        if label is None:
            return self.folder / UNSORTED
        return self.folder / PICTURES / (label if self.subject.kind in FOLDERED else "")

    def _label_at(self, path: Path) -> str | None:
        if path.parent == self._place(None):
            return None
        return path.parent.name if self.subject.kind in FOLDERED else PLAIN

    def _write_boxes(self, example: Example, boxes: Sequence[Labelled], size: tuple[int, int]) -> None:
        if self.subject.kind != "detect":
            return

        def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
            element = ElementTree.SubElement(parent, tag)
            for name, text in children.items():
                ElementTree.SubElement(element, name).text = str(text)
            return element

        root = ElementTree.Element("annotation")
        add(root, "size", width=size[0], height=size[1])
        for name, box in boxes:
            corners = (round(share * side, 1) for share, side in zip(box, size * 2, strict=True))
            item = add(root, "object", name=checked_word(name, "label"))
            add(item, "bndbox", **dict(zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)))
        with replacing(example.path.with_suffix(".xml")) as file:
            file.write(ElementTree.tostring(root, "utf-8"))

    def _move(self, example: Example, label: str | None) -> Example:
        (folder := self._place(label)).mkdir(parents=True, exist_ok=True)
        for path in filter(Path.exists, (example.path.with_suffix(".xml"), example.path)):
            path.replace(folder / path.name)
        _drop_if_empty(example.path.parent)
        return replace(example, path=folder / example.path.name, label=label)

    def _delete(self, example: Example) -> None:
        for path in (example.path, example.path.with_suffix(".xml")):
            path.unlink(missing_ok=True)
        _drop_if_empty(example.path.parent)


def _drop_if_empty(folder: Path) -> None:
    """Teaching would take an empty folder for a class."""
    with suppress(OSError):
        folder.rmdir()
