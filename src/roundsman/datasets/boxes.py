"""A folder of pictures with labelled boxes."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.examples import Example, Examples
from roundsman.datasets.label_files import FRACTIONS, Labels, read_class_names, read_coco, read_voc, read_yolo
from roundsman.errors import RoundsmanError, UnreadableError
from roundsman.frames.pictures import exif_orientation
from roundsman.frames.sources import SUFFIXES, find_files
from roundsman.geometry import Boxes
from roundsman.limits import MAX_BOXES_A_PICTURE, MAX_CLASSES

log = logging.getLogger(__name__)

PICTURE_FOLDERS = frozenset({"images", "jpegimages"})
CLASS_LISTS = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
LABEL_SUFFIXES = frozenset({".xml", ".txt", ".json", ".yaml", ".yml", ".names"})
SPLITS = {"test": "test", "val": "val", "valid": "val", "validation": "val"}
LEAST_INSIDE = 0.5  # of a box; less means that the labels are for another picture
ASPECT_TOLERANCE = 0.03
# How an EXIF orientation that swaps the axes also mirrors them, in the upright picture.
MIRRORED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


@dataclass(frozen=True, eq=False)
class BoxSet:
    examples: Examples  # each one's label is its split: "test", "val", or None
    classes: tuple[str, ...]
    boxes: dict[Example, Boxes]  # in pixels of the upright picture

    def split(self, *names: str | None) -> BoxSet:
        return self.only(lambda item: item.label in names)

    def only(self, keep: Callable[[Example], bool]) -> BoxSet:
        return replace(self, examples=self.examples.only(keep))

    @property
    def labelled(self) -> list[tuple[Example, Boxes]]:
        return [(item, self.boxes[item]) for item in self.examples.items]

    @property
    def first_classes(self) -> NDArray[np.intp]:
        """For dealing pictures evenly: the class of each one's first box, or one past the last if it has none."""
        return np.array([each.classes[0] if each else len(self.classes) for each in self.truth])

    @property
    def truth(self) -> list[Boxes]:
        return [self.boxes[item] for item in self.examples.items]


def read_box_set(folder: Path, classes: Sequence[str] = ()) -> BoxSet:
    """Classes are numbered as in `classes`, and new ones follow. A picture with no label file is skipped and named."""
    pictures = find_files(folder, SUFFIXES | {".csv"})
    pictures = [p for p in pictures if PICTURE_FOLDERS & set(_folders(p, folder))] or pictures
    labels_for = _label_finder(folder, pictures)
    found: dict[Path, Labels] = {}
    by_split: dict[str | None, list[Path]] = defaultdict(list)
    causes = []
    for path in pictures:
        try:
            if labels := labels_for(path):
                found[path] = labels
                by_split[next((SPLITS[name] for name in _folders(path, folder) if name in SPLITS), None)].append(path)
            elif path.suffix.lower() != ".csv":
                causes.append(f"{path}: has no labels; for a picture with nothing in it, add an empty label file")
        except UnreadableError as error:
            causes.append(str(error))
    if not found:
        raise RoundsmanError(
            f"{folder}: no picture in it has Pascal VOC, YOLO or COCO labels" + "".join(f" ({c})" for c in causes[:1])
        )
    for cause in causes:
        log.warning("skipped %s", cause)

    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    names = list(classes)
    for name in sorted({name for labels in found.values() for name, _ in labels.boxes}):
        if numbers.setdefault(name.casefold(), len(names)) == len(names):
            names.append(name)
    if len(names) > MAX_CLASSES:
        raise RoundsmanError(f"{folder}: {len(names)} classes are over the limit of {MAX_CLASSES}")
    examples = Examples.survey(by_split).only(lambda item: item.index == 0)
    placed = {item: _place(found[item.path], item, numbers) for item in examples.items}
    examples = examples.without(lambda item: cause if isinstance(cause := placed[item], str) else None)
    boxes = {item: each for item, each in placed.items() if isinstance(each, Boxes)}
    return BoxSet(replace(examples, skipped=(*causes, *examples.skipped)), tuple(names), boxes)


def _folders(path: Path, root: Path) -> list[str]:
    return [part.lower() for part in path.relative_to(root).parts[:-1]]


def _label_finder(folder: Path, pictures: Iterable[Path]) -> Callable[[Path], Labels | None]:
    """Pairs by file stem. Where stems repeat, a picture takes the labels that lie most as it does."""
    files = find_files(folder, LABEL_SUFFIXES)
    stems = {path.stem.casefold() for path in pictures}
    offers: dict[str, list[tuple[Path, Path | Labels]]] = defaultdict(list)
    for path in files:
        if path.suffix.lower() in (".xml", ".txt") and path.stem.casefold() in stems:
            offers[path.stem.casefold()].append((path, path))
        elif path.suffix.lower() == ".json" and path.stem.casefold() not in stems:
            for name, labels in read_coco(path).items():
                given = PurePosixPath(name)
                offers[given.stem.casefold()].append((path.parent / path.stem / name.lstrip("/"), labels))
    lists = sorted((p for p in files if p.name.lower() in CLASS_LISTS), key=lambda p: CLASS_LISTS.index(p.name.lower()))
    is_yolo = any(isinstance(o, Path) and o.suffix.lower() == ".txt" for each in offers.values() for _, o in each)
    names = read_class_names(lists[0]) if is_yolo and lists else []
    namesakes: dict[str, list[Path]] = defaultdict(list)
    for path in pictures:
        namesakes[path.stem.casefold()].append(path)

    @cache
    def folders(path: Path) -> list[str]:
        return _folders(path, folder)

    def kinship(picture: Path, place: Path) -> tuple[int, int]:
        ours, theirs = folders(picture), folders(place)
        return len(set(ours) & set(theirs)), len(list(takewhile(bool, map(str.__eq__, ours, theirs))))

    @cache
    def closest(stem: str, place: Path) -> tuple[int, int]:
        return max(kinship(picture, place) for picture in namesakes[stem])

    def labels_for(picture: Path) -> Labels | None:
        rivals = namesakes[stem := picture.stem.casefold()]
        own = [o for o in offers[stem] if kinship(picture, o[0]) >= closest(stem, o[0])]
        if not own:
            return None
        place, offer = max(own, key=lambda o: kinship(picture, o[0]))
        if any(r.parent != picture.parent and kinship(r, place) == kinship(picture, place) for r in rivals):
            raise UnreadableError(str(picture), "another picture has the same name, and the labels could be for either")
        if isinstance(offer, Labels):
            return offer
        if offer.suffix.lower() == ".xml":
            return read_voc(offer)
        if not names:
            raise RoundsmanError(f"{folder}: YOLO labels need their class names, in classes.txt or data.yaml")
        return read_yolo(offer, names)

    return labels_for


def _place(labels: Labels, item: Example, numbers: dict[str, int]) -> Boxes | str:
    """The boxes in the upright picture's pixels, or why they cannot be for it."""
    if len(labels.boxes) > MAX_BOXES_A_PICTURE:
        return f"{labels.file} gives it more than the limit of {MAX_BOXES_A_PICTURE} boxes"
    width, height = labels.size or item.size
    boxes = Boxes.labelled([box for _, box in labels.boxes], [numbers[name.casefold()] for name, _ in labels.boxes])
    boxes = boxes.moved((1 / width, 1 / height))

    def fits(across: float, down: float) -> bool:
        return abs(across * item.size[1] / (down * item.size[0]) - 1) <= ASPECT_TOLERANCE

    if labels.size != FRACTIONS and not fits(width, height):
        # The tool showed the photo as it is stored, on its side.
        mirrored = MIRRORED.get(exif_orientation(item.path))
        if mirrored is None or not fits(height, width):
            return (
                f"{labels.file} is for a picture of {width:g} x {height:g}, and this is {item.size[0]} x {item.size[1]}"
            )
        boxes = replace(boxes, xyxy=boxes.xyxy[:, [1, 0, 3, 2]]).moved(
            np.where(mirrored, -1, 1), np.array(mirrored, int)
        )
    boxes = boxes.moved(item.size)
    boxes, inside = boxes[(boxes.sizes >= 1).all(axis=1)].clipped(*item.size)  # a stray click leaves a box of no size
    return boxes if (inside >= LEAST_INSIDE).all() else f"{labels.file} has a box that lies mostly outside it"
