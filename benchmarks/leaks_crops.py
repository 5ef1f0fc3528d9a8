"""Wet against dry crops of floor, taught from both with `classify`, as the published system is."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import roundsman
from benchmarks.harness import heading, link_files, row
from benchmarks.leaks_overlays import spills
from roundsman.frames.sources import read_frame
from roundsman.metrics.rates import describe_rate

SMALLEST_SIDE, LARGEST_SIDE = 64, 160
WIDENED_PX = 25
CLOCK_ROWS = 40  # the burnt-in clock would give each group away


@dataclass(frozen=True)
class Crop:
    path: Path
    label: str
    group: str


def cut_crops(source: Path, folder: Path) -> Iterator[Crop]:
    """A square on each polygon, and one of the same size that is clear of them all and no higher, so on the floor."""
    rng = np.random.default_rng(0)
    for path, grouped in groupby(spills(source), lambda spill: spill.path):
        found, picture = list(grouped), read_frame(path).rgb
        height, width = picture.shape[:2]
        wet = np.zeros((height, width), np.uint8)
        for spill in found:
            cv2.fillPoly(wet, [spill.polygon], 1)
        widened = cv2.dilate(wet, np.ones((2 * WIDENED_PX + 1,) * 2, np.uint8))
        for number, spill in enumerate(found):
            _, top, across, down = cv2.boundingRect(spill.polygon)
            side = int(np.clip(1.2 * max(across, down), SMALLEST_SIDE, LARGEST_SIDE))
            moments = cv2.moments(spill.polygon)
            centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
            corners = {"wet": np.clip(centre - side / 2, (0, CLOCK_ROWS), (width - side, height - side)).astype(int)}
            touched = cv2.dilate(widened, np.ones((side, side), np.uint8), anchor=(0, 0))
            clear = np.argwhere(touched[: height - side, : width - side] == 0)
            clear = clear[clear[:, 0] >= max(top, CLOCK_ROWS)]
            if len(clear):
                corners["dry"] = rng.choice(clear)[::-1]
            for label, (x, y) in corners.items():
                crop = Crop(folder / f"{label}_{path.stem}_{number}.png", label, spill.group)
                Image.fromarray(picture[y : y + side, x : x + side]).save(crop.path, compress_level=1)
                yield crop


def _answers(teaching: list[Crop], testing: list[Crop], folder: Path) -> list[tuple[str, str | None]]:
    for label in ("dry", "wet"):
        link_files((crop.path for crop in teaching if crop.label == label), folder / label)
    model = roundsman.teach("classify", folder)
    return [(crop.label, model.inspect(crop.path).label) for crop in testing]


def _row(name: str, answers: list[tuple[str, str | None]]) -> None:
    right = sum(truth == answer for truth, answer in answers)
    wrong = (answers.count(("wet", "dry")), answers.count(("dry", "wet")))
    row(name, describe_rate(right, len(answers)), *wrong, len(answers) - right - sum(wrong))


def measure(source: Path, scratch: Path) -> None:
    crops = list(cut_crops(source, scratch))
    heading("Wet against dry crops, with classify", "Tested on", "Right", "Wet as dry", "Dry as wet", "Unknown")
    every = []
    for group in sorted({crop.group for crop in crops}):
        teaching, testing = ([crop for crop in crops if (crop.group == group) == side] for side in (False, True))
        answers = _answers(teaching, testing, scratch / group)
        _row(group, answers)
        every += answers
    _row("Each group left out in turn", every)
    shuffled = [crops[number] for number in np.random.default_rng(0).permutation(len(crops))]
    teaching, testing = shuffled[: int(0.7 * len(crops))], shuffled[int(0.9 * len(crops)) :]
    _row("The last 10% of a random 70/20/10 split", _answers(teaching, testing, scratch / "random"))
