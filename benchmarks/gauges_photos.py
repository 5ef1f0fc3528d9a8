"""The gauge benchmark's photos, with no set-up: as they are, with the range given, and spoilt."""

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import heading, row
from roundsman import read_gauges
from roundsman.frames import Pixels, find_files, read_frame
from roundsman.geometry import Box
from roundsman.inspections.gauge.units import standard
from roundsman.progress import in_parallel
from roundsman.result import Finding, Result
from roundsman.scenes.dial import pick, random_dial
from roundsman.scenes.dial_backdrop import photograph, random_backdrop
from roundsman.scenes.dial_scene import View, render_scene

BOILER = "fixedcam_boiler"
HALVES = ("tuning", "held out")


@dataclass(frozen=True)
class Photo:
    picture: Path | Pixels
    folder: str
    half: str
    value: float | None
    scale_range: tuple[float, float] | None
    unit: str = ""
    box: Box | None = None

    def finding(self, result: Result) -> Finding:
        """The dial in the labelled box; with no box, the main one."""
        if not result.findings:
            return Finding(None, None, Box(0, 0, 0, 0))
        return max(result.findings, key=lambda each: each.box.iou(self.box) if self.box else 0)

    def error(self, value: float | None) -> float:
        """In percent of span; NaN when there is no answer."""
        return np.nan if value is None else 100 * abs(value - self.value) / np.ptp(self.scale_range)


def labelled_photos(data: Path) -> list[Photo]:
    """In each folder, files in name order go to the tuning half and the held-out half by turns."""
    photos = []
    with (data / "gauges" / "labels.csv").open(encoding="utf-8") as file:
        for label in csv.DictReader(file):
            path = data / "gauges" / label["file"]
            half = HALVES[sorted(each.name for each in path.parent.iterdir()).index(path.name) % 2]
            value = float(label["value"]) if label["value"] else None
            ends = None if value is None else (float(label["scale_min"]), float(label["scale_max"]))
            box = Box(*map(int, label["box"].split(","))) if label["box"] else None
            if value is not None or box:
                photos.append(Photo(path, path.parent.name, half, value, ends, label["unit"], box))
    return photos


def rendered_photos(count: int, seed: int = 2027) -> list[Photo]:
    photos = []
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        dial = random_dial(rng)
        scale = dial.scales[0]
        value = scale.values[0] + rng.random() * scale.span
        roll = pick(rng, (rng.normal(0, 6),) * 3 + (rng.uniform(-180, 180),))
        view = View(
            (320, 320), rng.uniform(130, 230), roll, rng.uniform(0, 40), rng.uniform(0, 360), wear=0.7 * rng.random()
        )
        backdrop = cv2.resize(random_backdrop(rng, 320), (640, 640))
        picture = photograph(
            rng, render_scene(backdrop, [(replace(dial, clutter=dial.clutter // 2), value, view)])[0], 0.7
        )
        kind = "round" if dial.pivot == (0, 0) else "panel"
        photos.append(Photo(picture, f"renders, {kind}", "", value, (scale.values[0], scale.values[-1])))
    return photos


def _cells(photos: Sequence[Photo], results: Sequence[Result], keep: Callable[[Photo], bool]) -> list[str]:
    pairs = [
        (photo, result)
        for photo, result in zip(photos, results, strict=True)
        if photo.value is not None and keep(photo)
    ]
    errors = np.array([photo.error(photo.finding(result).value) for photo, result in pairs])
    answered = errors[~np.isnan(errors)]
    median = f"{np.median(answered):.2f}%" if len(answered) else "-"
    return [
        f"{(errors <= 2).sum()} of {len(errors)}",
        str(len(errors) - len(answered)),
        str((errors > 5).sum()),
        median,
    ]


def whole_photos(photos: Sequence[Photo]) -> None:
    plain = list(in_parallel(lambda photo: read_gauges(photo.picture), photos))
    read = [photo for photo in photos if photo.value is not None]
    ranged = list(in_parallel(lambda photo: read_gauges(photo.picture, scale_range=photo.scale_range), read))
    groups: dict[str, Callable[[Photo], bool]] = {}
    for folder in sorted({photo.folder for photo in photos} - {BOILER}):
        groups[folder] = lambda photo, folder=folder: photo.folder == folder
    for half in HALVES:
        groups[f"**All but the boiler, {half}**"] = lambda photo, half=half: (
            photo.folder != BOILER and photo.half == half
        )
    groups[BOILER] = lambda photo: photo.folder == BOILER
    heading("Photos", "Set", "Within 2%", "No value", "Over 5%", "Median error", "With the range: within 2%", "Over 5%")
    for name, keep in groups.items():
        given = _cells(read, ranged, keep)
        row(name, *_cells(photos, plain, keep), given[0], given[2])

    heading("Boxes, units and uncertainty", "Half", "Dials found", "Unit right", "Unit wrong", "Label within the ±")
    for half in HALVES:
        pairs = [pair for pair in zip(photos, plain, strict=True) if pair[0].half == half and pair[0].folder != BOILER]
        dials = [(photo, photo.finding(result)) for photo, result in pairs]
        found = [dial.box.iou(photo.box) >= 0.5 for photo, dial in dials if photo.box]
        valued = [(photo, dial) for photo, dial in dials if photo.value is not None and dial.value is not None]
        units = [dial.unit == standard(photo.unit) for photo, dial in valued if dial.unit]
        covered = sum(abs(dial.value - photo.value) <= dial.uncertainty for photo, dial in valued)
        row(
            half,
            f"{sum(found)} of {len(found)}",
            f"{sum(units)} of {len(valued)}",
            units.count(False),
            f"{covered} of {len(valued)}",
        )


def _turned(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    height, width = pixels.shape[:2]
    side = round(1.1 * max(width, height))
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(20, 340), 1)
    matrix[:, 2] += ((side - width) / 2, (side - height) / 2)
    return cv2.warpAffine(pixels, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)


SPOILERS = {
    "Turned by 20° to 340°": _turned,
    "Shrunk to 40%": lambda pixels, _: cv2.resize(pixels, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA),
    "Blurred, sigma 2 px": lambda pixels, _: cv2.GaussianBlur(pixels, (0, 0), 2),
    "A quarter of the light, with noise": lambda pixels, rng: np.uint8(
        np.clip(pixels / 4 + rng.normal(0, 2, pixels.shape), 0, 255)
    ),
}


def single_dials(photos: Sequence[Photo]) -> list[Photo]:
    """The photos with one labelled dial and a known value, less the boiler's."""
    counts = Counter(photo.picture for photo in photos)
    return [each for each in photos if each.value is not None and each.folder != BOILER and counts[each.picture] == 1]


def spoilt_photos(photos: Sequence[Photo]) -> None:
    read = [replace(photo, box=None) for photo in single_dials(photos)]
    heading("Spoilt copies", "Copy", *(f"{half}: {what}" for half in HALVES for what in ("within 2%", "over 5%")))
    for name, spoil in SPOILERS.items():
        copies = (
            spoil(read_frame(photo.picture).rgb, np.random.default_rng(index)) for index, photo in enumerate(read)
        )
        results = list(in_parallel(read_gauges, copies))
        row(
            name,
            *(
                cell
                for half in HALVES
                for cell in _cells(read, results, lambda photo, half=half: photo.half == half)[::2]
            ),
        )


def renders(photos: Sequence[Photo]) -> None:
    results = list(in_parallel(lambda photo: read_gauges(photo.picture), photos))
    heading("Renders", "Set", "Within 2%", "No value", "Over 5%", "Median error")
    for folder in sorted({photo.folder for photo in photos}):
        row(folder, *_cells(photos, results, lambda photo, folder=folder: photo.folder == folder))


def no_dials(data: Path, every: int) -> None:
    heading("Pictures with no dial", "Set", "Pictures", "Gave a value", "Gave a box, and unknown")
    for name in ("steel", "parts", "leaks"):
        files = [path for path in find_files(data / name) if not {"masks", "ground_truth"} & set(path.parts)][::every]
        results = list(in_parallel(read_gauges, files))
        valued = sum(
            any(each.value is not None or each.label != "dial" for each in result.findings) for result in results
        )
        row(name, len(files), valued, sum(bool(result.findings) for result in results) - valued)
