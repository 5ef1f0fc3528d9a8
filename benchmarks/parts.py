"""Pass or fail from good parts, beyond the scorecard: more examples, zones, videos, bad lenses and large pictures."""

import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

import roundsman
from benchmarks.cameras_health import blurred, covered, spoil
from benchmarks.harness import (
    ROUNDSMAN,
    accuracy_or_timing,
    heading,
    link_files,
    median_ms,
    row,
    whole_process,
)
from benchmarks.parts_sets import drawn
from roundsman.frames import find_files, read_frame, read_frames
from roundsman.metrics.rates import auroc
from roundsman.progress import in_parallel
from roundsman.scenes.panel import ZONES, render_panel, write_panels

SETS = ("painted_plate", "transistor", "commutator")
DRAWS = 3


def test_files(folder: Path) -> list[Path]:
    return find_files(folder / "test")


def outcome(folder: Path, goods: int | None, bads: int, seed: int, **options: object) -> np.ndarray:
    """A row for each test picture: its score, whether it failed, and whether it is bad."""
    test = test_files(folder)
    shown = drawn([path for path in test if path.parent.name != "good"], bads, seed)
    with tempfile.TemporaryDirectory() as data:
        link_files(drawn(find_files(folder / "train"), goods, seed), Path(data) / "good")
        for name in {path.parent.name for path in shown}:
            link_files([path for path in shown if path.parent.name == name], Path(data) / name)
        model = roundsman.teach("anomaly", data, **options)
    files = [path for path in test if path not in shown]
    results = zip(files, in_parallel(model.inspect, files), strict=True)
    return np.array([(r.score, r.verdict == "fail", path.parent.name != "good") for path, r in results])


def figures(runs: dict[str, list[np.ndarray]]) -> list[str]:
    areas = [np.mean([auroc(r[r[:, 2] == 0, 0], r[r[:, 2] == 1, 0]) for r in each]) for each in runs.values()]
    _, failed, bad = np.vstack([run for each in runs.values() for run in each]).T
    rates = [
        f"{failed[bad == kind].mean():.1%} ({failed[bad == kind].sum():.0f}/{(bad == kind).sum()})" for kind in (0, 1)
    ]
    return [*(f"{100 * area:.1f}" for area in (*areas, np.mean(areas))), *rates]


def accuracy(parts: Path) -> None:
    heading("Image AUROC, and the default threshold", "Taught from", *SETS, "Mean", "False rejects", "Caught")
    for title, goods, bads, draws in (("All good", None, 0, 1), ("32 good, 8 bad", 32, 8, DRAWS)):
        row(title, *figures({name: [outcome(parts / name, goods, bads, n) for n in range(draws)] for name in SETS}))


def other_trials(parts: Path, scratch: Path) -> None:
    heading("Other trials", "Trial", "AUROC", "False rejects", "Caught")
    thirds = {"top": (0, 0, 1, 0.4), "left": (0, 0.4, 0.5, 1), "right": (0.5, 0.4, 1, 1)}
    plates = [outcome(parts / "painted_plate", 32, 0, seed, zones=thirds) for seed in range(DRAWS)]
    row("painted_plate, 32 good, three zones", *figures({"": plates})[1:])
    full = parts / "commutator_full_size"
    model = roundsman.teach("anomaly", full / "good")
    cracks = [model.inspect(path).verdict == "fail" for path in find_files(full / "crack")]
    row("commutator_full_size, all 8 good", "", "no good ones left", f"{sum(cracks)}/{len(cracks)}")

    heading("False rejects on rendered panels, 5 models x 100 parts", "Zones", "Stated", "Measured")
    grid = {f"{x}{y}": (x / 4, y / 3, (x + 1) / 4, (y + 1) / 3) for x in range(4) for y in range(3)}
    for zones in ({}, ZONES, grid):
        failed = []
        for seed in range(5):
            model = roundsman.teach(
                "anomaly", write_panels(scratch / f"panels{seed}", {"good": 32}, seed=seed), zones=zones
            )
            test = find_files(write_panels(scratch / f"fresh{seed}", {"good": 100 * (not zones)}, seed=100 + seed))
            failed += [result.verdict == "fail" for result in in_parallel(model.inspect, test)]
        row(len(zones) or 1, f"{model.expected_false_rejects:.1%}", f"{np.mean(failed):.1%}")


def _filmed(files: Sequence[Path], path: Path, frames_each: int, step: float) -> Path:
    """Each part moves across by `step` of the width a frame."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng, (width, height) = np.random.default_rng(0), (side // 2 * 2 for side in read_frame(files[0]).size)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", rate=10, width=width, height=height, bit_rate=12_000_000)
        for part, number in product((read_frame(file).rgb for file in files), range(frames_each)):
            shift = np.array([[1, 0, (number - frames_each // 2) * step * width], [0, 1, 0]], float)
            seen = cv2.warpAffine(part, shift, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
            noisy = cv2.add(seen, rng.integers(0, 3, seen.shape, np.uint8))
            video.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "rgb24")))
        video.mux(stream.encode())
    return path


def videos(parts: Path, scratch: Path) -> None:
    heading("From a video of 16 parts, 6 frames of each", "Set", "The parts", "Stated", "False rejects", "Caught")
    for name in SETS:
        test = {
            bad: _filmed(drawn(files, 30, 0), scratch / f"{name}-{bad}.mkv", 1, 0)
            for bad in (False, True)
            for files in [[path for path in test_files(parts / name) if (path.parent.name != "good") == bad]]
        }
        for how, step in (("stand", 0), ("move", 0.008)):
            video = _filmed(drawn(find_files(parts / name / "train"), 16, 0), scratch / name / how / "a.mkv", 6, step)
            model = roundsman.teach("anomaly", video.parent)
            failed = [[r.verdict == "fail" for r in in_parallel(model.inspect, read_frames(v))] for v in test.values()]
            row(name, how, f"{model.expected_false_rejects:.1%}", *(f"{sum(each)}/{len(each)}" for each in failed))


def spoilt_frames(parts: Path) -> None:
    heading("Good parts through a bad lens: pass, fail, unknown", "Set", "Covered", "Blurred")
    rng = np.random.default_rng(0)
    for name in SETS:
        with tempfile.TemporaryDirectory() as data:
            model = roundsman.teach("anomaly", link_files(drawn(find_files(parts / name / "train"), 32, 0), Path(data)))
        frames = [read_frame(path) for path in drawn(find_files(parts / name / "test/good"), 10, 0)]
        spoilt = ([spoil(frame, fault, n, rng) for n, frame in enumerate(frames)] for fault in (covered, blurred))
        verdicts = ([result.verdict for result in in_parallel(model.inspect, each)] for each in spoilt)
        row(name, *(", ".join(str(each.count(v)) for v in ("pass", "fail", "unknown")) for each in verdicts))


def scaling(scratch: Path) -> None:
    heading("Rendered panels", "Good pictures", "Size", "Teaching, whole process", "Peak memory", "File to result")
    files = find_files(write_panels(scratch / "many", {"good": 2000}, seed=0))
    rng, sets = np.random.default_rng(0), [link_files(files[:count], scratch / str(count)) for count in (32, 200, 2000)]
    for size in ((1920, 960), (6400, 3200)):
        sets.append(link_files([], scratch / f"{size[0]}px"))
        for number in range(32):
            Image.fromarray(render_panel(rng)[0]).resize(size).save(sets[-1] / f"{number}.jpg", quality=92)
    for folder in sets:
        seconds, megabytes = whole_process(ROUNDSMAN, "teach", "anomaly", folder, "-o", scratch / "panel.rmodel")
        model, files = roundsman.load(scratch / "panel.rmodel"), find_files(folder)
        size, inspect_ms = "{} x {}".format(*model.taught_size), median_ms(model.inspect, files[:32])
        row(len(files), size, f"{seconds:.1f} s", f"{megabytes:.0f} MB", f"{inspect_ms:.1f} ms")


if __name__ == "__main__":
    arguments = accuracy_or_timing(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        if not arguments.timing:
            accuracy(arguments.data.resolve() / "parts")
            other_trials(arguments.data.resolve() / "parts", Path(temporary))
            videos(arguments.data.resolve() / "parts", Path(temporary) / "videos")
            spoilt_frames(arguments.data.resolve() / "parts")
        if not arguments.accuracy:
            scaling(Path(temporary))
