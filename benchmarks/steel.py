"""Classifying steel defects: NEU's six classes, and rendered strip."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import roundsman
from benchmarks.harness import (
    ROUNDSMAN,
    accuracy_or_timing,
    heading,
    link_files,
    median_ms,
    peer_program,
    row,
    run_peer,
    whole_process,
)
from roundsman.datasets.folders import class_folders
from roundsman.frames import find_files, read_frame, resize
from roundsman.progress import in_parallel, thread_count
from roundsman.scenes.steel import DEFECTS, SIDE, render_steel, render_strip, write_steel

SPLITS = 10
OTHER_SUBJECTS = ("gauges/ptz_outdoor", "parts/transistor/test", "parts/painted_plate/test", "leaks/spills/wet")


def split(images: Path, count: int, seed: int, folder: Path) -> list[Path]:
    """Links `count` of each class into `folder`, and returns the test files: the last fifth of a 60/20/20 split,
    or all of the others when `count` is small."""
    rng, test = np.random.default_rng(seed), []
    for name, files in class_folders(images).items():
        files = [files[number] for number in rng.permutation(len(files))]
        link_files(files[:count], folder / name)
        test += files[len(files) * 4 // 5 :] if count > len(files) / 2 else files[count:]
    return test


def other_subjects(data: Path) -> list[np.ndarray]:
    return [resize(read_frame(f).grey, SIDE, SIDE) for name in OTHER_SUBJECTS for f in find_files(data / name)[1:40:2]]


def accuracy(data: Path, scratch: Path) -> None:
    columns = ("Pictures a class", "Backbone", "Accuracy", "Worst split", "Even files alone", "Other subjects unknown")
    heading(f"NEU, mean of {SPLITS} splits", *columns)
    others = other_subjects(data)
    for count in (180, 10, 5):
        whole, even, refused, backbones = [], [], [], set()
        for seed in range(SPLITS):
            test = split(data / "steel/neu/images", count, seed, scratch / f"{count}-{seed}")
            test = test if count == 180 else test[seed % 3 :: 3]  # a third of the 1,750 others, to save time
            model = roundsman.teach("classify", scratch / f"{count}-{seed}")
            right = np.array([r.label == Path(r.source).parent.name for r in in_parallel(model.inspect, test)])
            whole.append(right.mean())
            even.append(right[[int(path.stem.rpartition("_")[2]) % 2 == 0 for path in test]].mean())
            refused.append(np.mean([result.verdict == "unknown" for result in in_parallel(model.inspect, others)]))
            backbones.add(model.backbone)
        shares = (np.mean(whole), min(whole), np.mean(even), np.mean(refused))
        row(count, ", ".join(sorted(backbones)), *(f"{share:.2%}" for share in shares))


def holed(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a black hole 12 to 30 px across."""
    return cv2.circle(pixels.copy(), rng.integers(16, SIDE - 16, 2).tolist(), int(rng.integers(6, 16)), (0, 0, 0), -1)


def look_alikes(data: Path, scratch: Path) -> None:
    """Each class in turn is not taught, and each of the others is called good. Only even files are inspected."""
    columns = ("Good pictures pass", "The untaught defect", "Worst pair", "A black hole", "Another texture")
    heading("NEU with a passing class: what passes", "Pictures a class", *columns)
    rng, classes = np.random.default_rng(20), class_folders(data / "steel/neu/images")
    even = {name: [f for f in files if int(f.stem.rpartition("_")[2]) % 2 == 0] for name, files in classes.items()}
    pictures = {name: [read_frame(path).pixels for path in files[::5]] for name, files in even.items()}
    commutators = [read_frame(path).grey for path in find_files(data / "parts/commutator/test/good")[:10]]
    others = [resize(grey[: grey.shape[1]], SIDE, SIDE) for grey in commutators]
    others += [render_steel(rng, label) for label in ("good", *DEFECTS) * 2]
    for count in (100, 30, 10):
        passes = []
        for untaught in classes:
            taught = sorted(classes.keys() - {untaught})
            for name in taught:
                odd = sorted(set(classes[name]) - set(even[name]))
                link_files(rng.permutation(odd)[:count], scratch / f"{untaught}-{count}" / name)
            for good in taught:
                model = roundsman.teach("classify", scratch / f"{untaught}-{count}", good=[good])
                tried = pictures[good], pictures[untaught], [holed(each, rng) for each in pictures[good]], others
                passes.append([np.mean([r.verdict == "pass" for r in in_parallel(model.inspect, t)]) for t in tried])
        good, unseen, holes, other = np.mean(passes, axis=0)
        row(count, *(f"{share:.1%}" for share in (good, unseen, np.max(passes, axis=0)[1], holes, other)))


def strips(scratch: Path) -> None:
    columns = (
        "Pictures a class",
        "Clean tiles",
        "Per 1,000: named a defect",
        "Unknown",
        "Defects found",
        "Named right",
        "Mean IoU",
        "Black holes passed",
    )
    heading("Rendered strip, 2,000 px wide", *columns)
    for count in (40, 10):
        rng = np.random.default_rng(11)
        model = roundsman.teach("classify", write_steel(scratch / f"rendered-{count}", count, seed=10)).tiled()
        clean = []
        for _ in range(10):
            rows = model.inspect_tiles(read_frame(render_strip(rng, 2000, 2700)[0]))
            clean += [tile for each in rows for tile in each]
        named_wrongly = 1000 * np.mean([bool(tile and tile.label) for tile in clean])
        unknown = 1000 * np.mean([bool(tile and not tile.label) for tile in clean])
        overlaps, named = [], 0
        for _ in range(10):
            corners = [(x + rng.integers(200), y + rng.integers(200)) for x in (0, 750, 1500) for y in (0, 750)]
            defects = [(rng.choice(list(DEFECTS)), x, y) for x, y in corners]
            strip, boxes = render_strip(rng, 2000, 1200, defects)
            findings = model.inspect(strip).findings
            for (name, _, _), box in zip(defects, boxes, strict=True):
                best = max(findings, key=lambda finding: finding.box.iou(box))
                overlaps.append(best.box.iou(box))
                named += best.label == name and overlaps[-1] > 0
        found = f"{np.count_nonzero(overlaps)} of {len(overlaps)}"
        holes = [model.inspect_tiles(read_frame(holed(render_steel(rng, "good"), rng)))[0][0] for _ in range(200)]
        rates = f"{named_wrongly:.1f}", f"{unknown:.1f}"
        row(count, len(clean), *rates, found, named, f"{np.mean(overlaps):.2f}", f"{holes.count(None)} of 200")


def timing(data: Path, scratch: Path) -> None:
    images, model_path = data / "steel/neu/images", scratch / "steel.rmodel"
    test = split(images, 180, 0, scratch / "teach")
    everything = link_files(find_files(images), scratch / "all")
    roundsman.teach("classify", scratch / "teach").save(model_path)
    peers = run_peer(
        "classifiers",
        link_files(test, scratch / "test"),
        scratch,
        thread_count(),
        weights=["timm/inception_v3.tv_in1k"],
    )
    ours = median_ms(roundsman.load(model_path).inspect, test * 3)
    heading("Speed", "Measure", "Roundsman", "Peer", "Times as fast")
    for name, theirs in (("Ultralytics nano", peers["nano_ms"]), ("Inception v3", peers["inception_ms"])):
        row(f"File to result, against {name}", f"{ours:.2f} ms", f"{theirs:.2f} ms", f"{theirs / ours:.1f}")

    ours, _ = whole_process(ROUNDSMAN, "inspect", model_path, everything, repeats=3, statuses=[1, 2])
    yolo = ("classify", "predict", f"model={scratch / 'nano.onnx'}", f"source={everything}", "imgsz=224", "save=False")
    theirs, _ = whole_process(peer_program("yolo"), *yolo, repeats=3)
    row("A folder of 1,800, whole process", f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}")

    block = render_strip(np.random.default_rng(0), 4096, 2500, [("scratches", 900, 700)])[0]
    Image.fromarray(np.tile(block, (20, 1))).save(scratch / "strip.bmp")
    roundsman.teach("classify", write_steel(scratch / "rendered", 40, seed=10)).save(scratch / "strip.rmodel")
    for name, arguments, repeats in (
        ("Teaching from 1,080 pictures", ("teach", "classify", scratch / "teach", "-o", model_path), 3),
        ("--help", ("--help",), 9),
        ("inspect, one picture", ("inspect", model_path, test[0]), 9),
        ("inspect, 18,000 files", ("inspect", model_path, *[everything] * 10), 1),
        ("inspect --tile, 4,096 x 50,000", ("inspect", scratch / "strip.rmodel", scratch / "strip.bmp", "--tile"), 1),
    ):
        seconds, megabytes = whole_process(ROUNDSMAN, *arguments, repeats=repeats, statuses=[0, 1, 2])
        row(f"{name}, whole process", f"{seconds:.2f} s, {megabytes:.0f} MB", "", "")


if __name__ == "__main__":
    arguments = accuracy_or_timing(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        if not arguments.timing:
            accuracy(arguments.data.resolve(), Path(temporary))
            look_alikes(arguments.data.resolve(), Path(temporary))
            strips(Path(temporary))
        if not arguments.accuracy:
            timing(arguments.data.resolve(), Path(temporary))
