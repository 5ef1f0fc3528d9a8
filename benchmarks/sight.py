"""Clear frames refused, and fog and blur caught, set by set: python -m benchmarks.sight DATA [--only PART]"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import roundsman
from benchmarks.gauges import VACUUM, VACUUM_MARKS, VACUUM_PIVOT
from benchmarks.harness import heading, link_files, row
from benchmarks.leaks import ZONES
from roundsman.backbones import FAST
from roundsman.cameras.camera import Shot
from roundsman.cameras.health import ViewHealth
from roundsman.datasets.boxes import read_box_set
from roundsman.frames import Frame, Pixels, find_files, read_frame, read_frames
from roundsman.frames.frame import fit
from roundsman.geometry import Layout
from roundsman.inspections.detect.familiarity import Familiarity
from roundsman.inspections.leak.doubts import TINTED
from roundsman.inspections.leak.floor import LOST, MOVED, Floor
from roundsman.inspections.thermal.temperatures import mend
from roundsman.vision.quality import is_featureless, unusable
from roundsman.vision.visibility import BLURRED, FOGGED, DetailLimit

CLIPS = ("pour", "dry_lobby", "dry_plant", "dry_carpark", "dry_mall", "dry_pavement")
PARTS = ("capsule", "commutator", "cookie", "painted_plate", "transistor", "woven_strip")
BOXED = ("steel/neu", "steel/cold_rolled", "thermal/hot_connectors", "thermal/transformers")
TAUGHT_FRAMES, TAUGHT_PARTS, TRIALS = 10, 32, 20
PART_SIDE = 560  # parts are judged at about the size that a model sees them at
AIRLIGHT, NOISE = 190, 1.5  # grey levels
RNG = np.random.default_rng(0)


def sensed(scene: np.ndarray) -> Pixels:
    """The sensor's noise comes after the fault, so a check cannot tell the fault by the lack of it."""
    noise = NOISE * RNG.standard_normal(scene.shape[:2], np.float32)
    return np.clip(scene + (noise[..., None] if scene.ndim == 3 else noise), 0, 255).astype(np.uint8)


def fog(left: float, pixels: Pixels) -> Pixels:
    return sensed(np.float32(left) * pixels + (1 - left) * AIRLIGHT)


def blur(share: float, pixels: Pixels) -> Pixels:
    return sensed(cv2.GaussianBlur(pixels, (0, 0), share * np.sqrt(pixels.shape[0] * pixels.shape[1])))


FAULTS = {f"Fog {1 - left:.0%}": partial(fog, left) for left in (0.7, 0.5, 0.3)}
FAULTS |= {f"Blur {share:.1%}": partial(blur, share) for share in (0.002, 0.005, 0.01)}


def spread(items: Sequence, count: int = TRIALS) -> list:
    return [items[int(at)] for at in np.linspace(0, len(items) - 1, min(count, len(items)))]


def caught(refuses: Callable[[Pixels], object], clear: Sequence[Pixels]) -> Iterator[str]:
    for fault in FAULTS.values():
        yield f"{np.mean([bool(refuses(fault(pixels))) for pixels in spread(clear)]):.0%}"


def score(name: str, refuses: Callable[[Pixels], object], clear: Sequence[Pixels]) -> None:
    let_through = [pixels for pixels in clear if not refuses(pixels)]
    row(name, f"{len(clear) - len(let_through)} of {len(clear)}", *caught(refuses, let_through))


def clip(data: Path, name: str) -> tuple[list[Path], list[Pixels]]:
    """The files to teach from, and the later frames."""
    folder = data / "leaks" / name
    if (folder / "teach").is_dir():
        taught, later = find_files(folder / "teach"), find_files(folder / "watch")
    else:
        files = find_files(folder)
        taught, later = files[:TAUGHT_FRAMES], files[TAUGHT_FRAMES:]
    return taught, [read_frame(path).pixels for path in later]


def _floor_is_refused(floor: Floor, pixels: Pixels) -> bool:
    sighting = floor.sight(Frame(pixels))
    return isinstance(sighting, str) or bool({FOGGED, BLURRED, TINTED, MOVED, LOST} & set(sighting.doubts.values()))


def floors(data: Path) -> None:
    heading("Floors", "Clip", "Clear frames refused", *FAULTS, "Clear frames unknown, for any reason")
    wet_rows = []
    for name in CLIPS:
        taught, frames = clip(data, name)
        for zones in (None, {"floor": ZONES[name]}) if name in ZONES else (None,):
            with tempfile.TemporaryDirectory() as scratch:
                model = roundsman.teach("leak", link_files(taught, Path(scratch)), zones=zones)
            title = f"`{name}`{', with a zone' if zones else ''}"
            verdicts = [model.inspect(pixels).verdict for pixels in frames]
            refused = sum(_floor_is_refused(model.floor, pixels) for pixels in frames)
            passing = [pixels for pixels, verdict in zip(frames, verdicts, strict=True) if verdict == "pass"]
            stopped = caught(lambda pixels, model=model: model.inspect(pixels).verdict != "pass", passing)
            row(title, f"{refused} of {len(frames)}", *stopped, verdicts.count("unknown"))
            if name == "pour":
                wet_rows.append((title, model, frames[20:]))
    heading("A standing leak, then 20 spoilt frames: those that pass", "Clip", *FAULTS)
    for title, model, wet in wet_rows:
        passes = []
        for fault in FAULTS.values():
            watcher = model.watch()
            shown = [*wet[:5], *map(fault, spread(wet))]
            passes.append(sum(watcher.inspect(each, float(at)).verdict == "pass" for at, each in enumerate(shown)))
        row(title, *passes)


def _part(path: Path) -> Pixels:
    """A strip keeps its size."""
    grey = read_frame(path).grey
    return grey if max(grey.shape) > 4 * min(grey.shape) else fit(grey, PART_SIDE)


def _turned(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), RNG.uniform(0, 360), 1)
    matrix[:, 2] += RNG.uniform(-0.1, 0.1, 2) * width
    return cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _cropped(pixels: Pixels) -> Pixels:
    height, width = (RNG.uniform(0.5, 1, 2) * pixels.shape[:2]).astype(int)
    top, left = RNG.integers(0, np.subtract(pixels.shape[:2], (height, width)) + 1)
    return pixels[top : top + height, left : left + width]


def parts(data: Path) -> None:
    heading("Good parts", "Set", "Clear pictures refused", *FAULTS)
    for name in PARTS:
        taught, later = (
            list(map(_part, find_files(data / "parts" / name / split / "good"))) for split in ("train", "test")
        )
        taught, later = taught[:TAUGHT_PARTS], taught[TAUGHT_PARTS:] + later
        for variant, change in {"": np.asarray, ", turned": _turned, ", cropped": _cropped}.items():
            if (name, change) != ("woven_strip", _turned):
                limit = DetailLimit.learn(map(change, taught))
                score(f"`{name}`{variant}", lambda p, limit=limit: unusable(p) or limit.doubt(p), [*map(change, later)])


def _boxed(data: Path) -> Iterator[tuple[str, Familiarity, list[Pixels]]]:
    for name in BOXED:
        pictures = read_box_set(data / name)
        items = pictures.examples.items
        taught = set(items[::2])
        known = Familiarity.learn(FAST.open(), pictures.only(taught.__contains__), 448, 0, Layout())
        yield name, known, [read_frame(item.path).pixels for item in items[1::2]]


def detectors(data: Path) -> None:
    heading("A detector's pictures", "Set", "Clear pictures refused", *FAULTS)
    for name, known, later in _boxed(data):
        score(f"`{name}`", known.finish.doubts, later)


def gauges(data: Path) -> None:
    """A reading is its own proof of sight, so what counts is a wrong one."""
    heading("Taught gauges: refused / read over 2% of span from the clear frame", "Clip", "Clear", *FAULTS)
    first, *others = find_files(data / "gauges/fixedcam_boiler")
    vacuum = roundsman.teach("gauge", data / VACUUM, pivot=VACUUM_PIVOT, marks=VACUUM_MARKS)
    for name, model, frames, as_share in (
        ("Boiler", roundsman.teach("gauge", first), list(map(read_frame, others)), lambda value: value / 4),
        ("Vacuum", vacuum, list(read_frames(data / VACUUM)), lambda value: np.log10(value) / 3),
    ):
        clear = as_share(np.array([model.inspect(frame).value for frame in frames], float))
        cells, tried = [], spread(range(len(frames)))
        for fault in FAULTS.values():
            read = as_share(np.array([model.inspect(fault(frames[at].pixels)).value for at in tried], float))
            cells.append(f"{np.isnan(read).sum()} / {(np.abs(read - clear[tried]) > 0.02).sum()}")
        row(name, f"{np.isnan(clear).sum()} of {len(clear)}", *cells)


def thermal(data: Path) -> None:
    files = [path for path in sorted((data / "thermal/radiometric").iterdir()) if path.name.startswith("fl")]
    scenes = [mend(frame.thermal.celsius) for path in files for frame in read_frames(path)]
    caps = []
    for scene in scenes * 5:
        y, x = np.indices(scene.shape) / np.reshape(scene.shape, (2, 1, 1)) - 0.5
        shading = RNG.uniform(-2, 2) * x + RNG.uniform(-2, 2) * y + RNG.uniform(-6, 6) * (x * x + y * y)
        stripes, noise = RNG.normal(0, RNG.uniform(0, 0.1), x.shape[1]), RNG.normal(0, RNG.uniform(0.02, 0.2), x.shape)
        caps.append((RNG.uniform(0, 45) + shading + stripes + noise).astype(np.float32))
    heading("Temperatures taken for a capped lens", "Real frames", "Rendered caps")
    row(*(f"{sum(map(is_featureless, each))} of {len(each)}" for each in (scenes, caps)))


def site(data: Path) -> None:
    heading("A site's own checks, learnt from the first five frames", "Clip", "Clear frames refused")
    for name in CLIPS:
        taught, later = clip(data, name)
        health, refused = ViewHealth(0, own_view_check=True), 0
        for number, frame in enumerate([*map(read_frame, taught), *map(Frame, later)]):
            if health.check(Shot(0, lambda frame=frame: frame), frame):
                refused += 1
            else:
                health.learn(frame, float(number))
        row(f"`{name}`", f"{refused} of {number + 1}")


SECTIONS = {each.__name__: each for each in (floors, parts, detectors, gauges, thermal, site)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=SECTIONS, action="append")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for section in arguments.only or SECTIONS:
        SECTIONS[section](arguments.data)
