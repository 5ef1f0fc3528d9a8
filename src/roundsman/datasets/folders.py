"""The folder layouts that users bring."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from roundsman.errors import RoundsmanError
from roundsman.frames.sources import SUFFIXES, find_files, visible_entries
from roundsman.limits import MAX_CLASSES

log = logging.getLogger(__name__)

Label = TypeVar("Label")

GOOD_NAMES = frozenset({"good", "ok", "pass", "normal", "dry"})
MASK_FOLDERS = frozenset({"ground_truth", "masks"})


def is_good(label: str, also: Iterable[str] = ()) -> bool:
    return label.casefold() in GOOD_NAMES or label.casefold() in {name.casefold() for name in also}


def subfolders(folder: Path) -> dict[str, Path]:
    return {entry.name: folder / entry.name for entry in visible_entries(folder) if entry.is_dir()}


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """One folder per class: each class's name and files."""
    classes = {name: find_files(path) for name, path in subfolders(folder).items() if name.lower() not in MASK_FOLDERS}
    if len(classes) > MAX_CLASSES:
        raise RoundsmanError(f"{folder}: {len(classes)} classes are over the limit of {MAX_CLASSES}")
    loose = [e for e in visible_entries(folder) if e.is_file() and Path(e.name).suffix.lower() in SUFFIXES]
    if classes and loose:
        log.warning("%s: passed over %d pictures that are in no class folder", folder, len(loose))
    return classes


def good_and_bad(folder: Path, *, split: str = "train", good: Iterable[str] = ()) -> dict[str | None, list[Path]]:
    """Good files under the key None, and bad ones under their folder's name.

    Takes a folder of good pictures, a good folder beside bad ones, or the MVTec layout, of which it reads `split`.
    """
    inside = {name.lower(): path for name, path in subfolders(folder).items()}
    if split in inside:
        return good_and_bad(inside[split], split=split, good=good)
    if inside.keys() & {"train", "test"}:
        raise RoundsmanError(f"{folder}: has no '{split}' folder")
    classes = {name: files for name, files in class_folders(folder).items() if files}
    if not classes:
        files = [path for path in find_files(folder) if path.parent == folder]
        if not files:
            raise RoundsmanError(f"{folder}: holds no pictures")
        return {None: files}
    sorted_files: dict[str | None, list[Path]] = {None: []}
    for name, files in classes.items():
        sorted_files.setdefault(None if is_good(name, good) else name, []).extend(files)
    if not sorted_files[None] and split == "train":
        raise RoundsmanError(
            f"{folder}: cannot tell which of its folders ({', '.join(list(classes)[:6])}) holds the good pictures; "
            f"name that one {', '.join(sorted(GOOD_NAMES))}, or give that folder alone"
        )
    return sorted_files


def without_files(files: Mapping[Label, Sequence[Path]], held_out: Collection[Path] | None) -> dict[Label, list[Path]]:
    return {label: [path for path in paths if path not in (held_out or ())] for label, paths in files.items()}


def only_files(files: Mapping[Label, Sequence[Path]], only: Collection[Path] | None) -> dict[Label, list[Path]]:
    return {label: [path for path in paths if only is None or path in only] for label, paths in files.items()}


def mask_files(folder: Path) -> dict[tuple[str | None, str], Path]:
    """Masks by class and picture stem. The class is None for masks that lie straight in the mask folder."""
    masks: dict[tuple[str | None, str], Path] = {}
    for name, root in subfolders(folder).items():
        if name.lower() in MASK_FOLDERS:
            for path in find_files(root):
                masks[None if path.parent == root else path.parent.name, path.stem.removesuffix("_mask")] = path
    return masks
