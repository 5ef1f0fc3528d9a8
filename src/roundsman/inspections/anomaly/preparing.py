"""What teaching decides before it learns: which pictures, at what size, and whether to align them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from roundsman.backbones import LOCAL
from roundsman.datasets.examples import Example, Examples, digest
from roundsman.datasets.folders import good_and_bad
from roundsman.datasets.takes import Indices, find_takes, in_runs, repeats
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels, read_frame, resize
from roundsman.frames.frame import to_rgb
from roundsman.frames.pictures import to_jpeg
from roundsman.geometry import Layout
from roundsman.inspections.anomaly.model import wrong_shape
from roundsman.inspections.anomaly.patches import PATCH, Patcher
from roundsman.limits import MAX_PATCHES
from roundsman.vision.quality import unusable

LEAST_GOOD = 8  # fewer leave the spread of good scores, and so the threshold, a guess
# The working size, as the side of a square of the same area: a picture is shrunk by this much, within these bounds.
SHRINK, LEAST_SIDE, MOST_SIDE = 2.2, 252, 700
LEAST_PATCHES_A_SIDE = 2
SAMPLED = 12
JOLT_SHIFT, JOLT_TURN_DEG, JOLT_QUALITIES = 0.02, 2.0, (75, 100)
RIGID_MATCH = 0.75  # parts that match this well once aligned sit in a fixture, and gain from being aligned


def gather(data: Path, good: Sequence[str]) -> tuple[Examples, Examples]:
    """The usable pictures, in which good ones have the label None; and the good ones that each show something new.

    A copy or a near twin adds nothing, and would flatter the threshold.
    """
    examples = Examples.survey(good_and_bad(data, good=good), reject=lambda frame: unusable(frame.pixels))
    if goods := examples.only(lambda item: item.label is None):
        sizes = sorted((item.size for item in goods.items), key=lambda size: size[0] / size[1])
        examples = examples.without(lambda item: wrong_shape(item.size, sizes[len(sizes) // 2]))
    first: dict[str, Example] = {}
    for item in sorted(examples.items, key=lambda item: item.label is None):  # a bad label outranks a good one
        first.setdefault(item.digest, item)
    examples = examples.without(
        lambda item: None if first[item.digest] is item else f"repeats {first[item.digest].name}"
    )
    goods = examples.only(lambda item: item.label is None)
    different = replace(goods, items=tuple(compress(goods.items, ~repeats(goods.items))))
    if len(different) < LEAST_GOOD:
        twins = f" (and {len(goods) - len(different)} near twins of those)" * (len(different) < len(goods))
        raise RoundsmanError(
            f"{data}: has {len(different)} different good pictures{twins}, too few to calibrate a threshold; "
            f"it needs {LEAST_GOOD}, and 30 or more are better"
        )
    return examples, different


def deal_folds(items: Sequence[Example], count: int, rng: np.random.Generator) -> Indices:
    """A fold for each picture. A take stays in one; a take that is too long for that is first cut into runs."""
    takes = find_takes(items)
    for take in np.flatnonzero(np.bincount(takes) > len(items) / count):
        own = np.flatnonzero(takes == take)
        takes[own] = own[in_runs([items[number] for number in own.tolist()], -(-len(own) * count // len(items)))]
    _, take_of, sizes = np.unique(takes, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.permutation(len(sizes)), -sizes))
    return np.asarray(np.argsort(order)[take_of] % count)


def working_size(size: tuple[int, int], resolution: int | None) -> tuple[int, int]:
    side = float(np.sqrt(size[0] * size[1]))
    scale = np.clip(side / SHRINK, LEAST_SIDE, MOST_SIDE) / side if resolution is None else resolution / max(size)
    columns, rows = (max(LEAST_PATCHES_A_SIDE, round(length * scale / PATCH)) for length in size)
    if resolution is not None and (resolution < 8 * PATCH or columns * rows > MAX_PATCHES):
        most = int(max(size) / side * np.sqrt(MAX_PATCHES) - 1) * PATCH
        raise RoundsmanError(f"for these pictures the resolution runs from {8 * PATCH} to {most}; got {resolution}")
    return columns * PATCH, rows * PATCH


def choose_patcher(good: Examples, layout: Layout, resolution: int | None) -> Patcher:
    size = working_size(good.usual_size, resolution)
    pictures = [to_rgb(resize(frame.pixels, *size)) for frame in good.evenly(SAMPLED).frames()]
    glances = np.array([resize(picture, 64, 64) for picture in pictures], np.float32)
    typical = int(((glances - np.median(glances, axis=0)) ** 2).sum(axis=(1, 2, 3)).argmin())
    patcher = Patcher(LOCAL.open(), layout, pictures.pop(typical), steadies=False)
    for zone, pixels in zip(layout.zones, patcher.zone_pixels, strict=False):
        if not pixels.any():
            raise RoundsmanError(f"the ignored areas cover all of zone '{zone.name}'")
    match = np.median([patcher.aligner.align(picture).match for picture in pictures])
    return replace(patcher, steadies=bool(match >= RIGID_MATCH))


def jolted(frame: Frame, patcher: Patcher, seed: int) -> Pixels:
    """A teaching picture as a looser fixture and another JPEG setting might have given it.

    Pictures taken in one sitting are more alike than a year's will be. Without this, the traces that aligning and
    compressing leave would be the most unusual thing that the model ever saw.
    """
    if not patcher.steadies:
        return frame.pixels
    rng = np.random.default_rng([seed, int(digest(frame), 16)])
    width, height = size = min(frame.size, (2 * patcher.size[0], 2 * patcher.size[1]))
    move = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1, 1) * JOLT_TURN_DEG, 1), float)
    move[:, 2] += rng.uniform(-1, 1, 2) * JOLT_SHIFT * max(size)
    moved = cv2.warpAffine(
        resize(frame.pixels, *size), move, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return read_frame(to_jpeg(moved, int(rng.integers(*JOLT_QUALITIES))) if rng.random() < 0.5 else moved).pixels
