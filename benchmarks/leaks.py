"""Leaks on the floor: python -m benchmarks.leaks DATA [--timing | --only PART]"""

import argparse
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import roundsman
from benchmarks import leaks_crops
from benchmarks import leaks_overlays as overlays
from benchmarks.harness import ROUNDSMAN, heading, link_files, median_ms, row, run_peer, whole_process
from roundsman.frames import Frame, find_files
from roundsman.frames.sources import read_frame
from roundsman.geometry import Box
from roundsman.inspections.leak.model import LeakModel
from roundsman.metrics.rates import describe_rate
from roundsman.progress import thread_count
from roundsman.result import Result, Verdict

ZONES = {"pour": (0, 0.42, 1, 1), "dry_lobby": (0.25, 0.48, 0.8, 1), "dry_plant": (0, 0.5, 0.75, 1)}
DRY_CLIPS = ("dry_lobby", "dry_plant")
TAUGHT, BEFORE_POURING = 10, 18
POURED = Box(205, 290, 340, 365)  # the new puddle in `pour`, model-labelled
LEAD_IN, OVERLAID_FRAMES = 2, 6
SYNTHETIC_TRIALS = 100
DIM = 0.8  # of the teaching frames' brightness: under it, the lobby's lights count as off


@dataclass(frozen=True)
class Clip:
    frames: list[Frame]
    model: LeakModel
    zone: Box
    lights_on: list[bool]


@cache
def clip(data: Path, name: str, taught: int = TAUGHT, zoned: bool = True) -> Clip:
    files = find_files(data / "leaks" / name)
    with tempfile.TemporaryDirectory() as scratch:
        zones = {"floor": ZONES[name]} if zoned else None
        model = roundsman.teach("leak", link_files(files[:taught], Path(scratch)), zones=zones)
    frames = [read_frame(path) for path in files]
    zone = Box.around(np.reshape(ZONES[name], (2, 2)) * frames[0].size)
    levels = np.array([np.median(frame.grey) for frame in frames])
    return Clip(frames, model, zone, list(levels > DIM * levels[:TAUGHT].min()))


def watch(model: LeakModel, frames: list) -> list[Result]:
    watcher = model.watch()
    return [watcher.inspect(frame, float(second)) for second, frame in enumerate(frames)]


def sequences(data: Path) -> None:
    cases = {"10 frames": (TAUGHT, True), "10 frames, no zone": (TAUGHT, False), "2 frames": (2, True)}
    cases["1 frame"] = (1, True)
    columns = "First fail", "Fails on the new puddle", "Passes after the first", "Dry frames that fail alone"
    heading("pour, as a sequence", "Taught from", *columns)
    for case, how in cases.items():
        pour = clip(data, "pour", *how)
        results = watch(pour.model, pour.frames)
        fails = [number for number, result in enumerate(results) if result.verdict is Verdict.FAIL]
        on_it = sum(results[number].findings[0].box.within(POURED).area > 0 for number in fails)
        passes = sum(result.verdict is Verdict.PASS for result in results[fails[0] :]) if fails else "-"
        alone = sum(pour.model.inspect(frame).verdict is Verdict.FAIL for frame in pour.frames[:BEFORE_POURING])
        first = f"{fails[0]:03}" if fails else "never"
        row(case, first, f"{on_it} of {len(fails)}", passes, f"{alone} of {BEFORE_POURING}")
    heading("Dry clips, as sequences", "Clip", "Taught from", "Fails", "Unknown, lights on", "Unknown, lights off")
    for name in DRY_CLIPS:
        for case, how in cases.items():
            dry = clip(data, name, *how)
            verdicts = np.array([result.verdict for result in watch(dry.model, dry.frames)])
            lit = np.array(dry.lights_on)
            unknown = (f"{np.sum(verdicts[part] == 'unknown')} of {part.sum()}" for part in (lit, ~lit))
            row(name, case, f"{np.sum(verdicts == 'fail')} of {len(verdicts)}", *unknown)


def _overlays(data: Path, zone: Box, rng: np.random.Generator) -> Iterator[tuple[str, overlays.Overlay | None]]:
    least = max(400, 0.01 * zone.area)

    def area() -> float:  # up to five times the least, or 15% of a small zone
        return least * min(5, 0.15 * zone.area / least) ** rng.random()

    for spill in overlays.spills(data / "leaks" / "spills"):
        half = "held-out" if spill.held_out else "development"
        for blend, opaque in (("multiplied", False), ("pasted", True)):
            overlay = overlays.real_spill(spill, area(), (zone.width, zone.height), opaque=opaque)
            yield f"Real spills, {half} half, {blend}", overlay
    photographs = [read_frame(path).rgb for path in sorted((data / "gauges").glob("*/*.jpg"))[1::8]]
    for number in range(SYNTHETIC_TRIALS):
        yield "Rendered clear water", overlays.clear_water(rng, area())
        yield "Shadows (should not fail)", overlays.shadow(rng, area())
        yield "Things put down (should not fail)", overlays.thing(rng, area(), photographs[number % len(photographs)])


def _fails_at(place: Box, results: list[Result]) -> bool:
    return any(f.verdict is None and f.box.within(place).area for result in results for f in result.findings)


def overlaid(data: Path) -> None:
    """Each overlay stands at a random place in the zone, for a few frames from a random moment."""
    found: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    alone: Counter[str] = Counter()
    for name in DRY_CLIPS:
        dry, rng = clip(data, name), np.random.default_rng(2027)
        zone = dry.zone
        for case, overlay in _overlays(data, zone, rng):
            if overlay is None or overlay.alpha.shape[0] > zone.height or overlay.alpha.shape[1] > zone.width:
                continue
            height, width = overlay.alpha.shape
            x, y = int(rng.integers(zone.x0, zone.x1 - width + 1)), int(rng.integers(zone.y0, zone.y1 - height + 1))
            start = rng.integers(TAUGHT, len(dry.frames) - OVERLAID_FRAMES + 1)
            frames = [overlay.lay(frame.pixels, (x, y)) for frame in dry.frames[start : start + OVERLAID_FRAMES]]
            place, span = Box(x, y, x + width, y + height), slice(start - LEAD_IN, start + OVERLAID_FRAMES)
            hit = _fails_at(place, watch(dry.model, [*dry.frames[span][:LEAD_IN], *frames]))
            found[case][name if all(dry.lights_on[span]) else "off"].append(hit)
            alone[case] += _fails_at(place, [dry.model.inspect(frames[0])])
    columns = ("dry_plant", "dry_lobby, lights on", "Lights off", "All", "First frame alone")
    heading("Overlays that raised an alarm", "Overlay", *columns)
    for case, hits in sorted(found.items()):
        every = [hit for part in hits.values() for hit in part]
        parts = (f"{sum(hits[part])} of {len(hits[part])}" for part in ("dry_plant", "dry_lobby", "off"))
        row(case, *parts, describe_rate(sum(every), len(every)), alone[case])


def floods(data: Path) -> None:
    """Each clip is cut down to its zone, so that the view is all floor; the flood darkens all of it at once."""
    darkenings = (0, 0.07, 0.15, 0.3)
    heading("Nothing but floor in view: frames that pass", "Clip", *(f"Darkened by {each:.0%}" for each in darkenings))
    for name in DRY_CLIPS:
        dry = clip(data, name)
        frames = [frame.pixels[dry.zone.slices] for frame, lit in zip(dry.frames, dry.lights_on, strict=True) if lit]
        with tempfile.TemporaryDirectory() as scratch:
            for number, pixels in enumerate(frames[:TAUGHT]):
                Image.fromarray(pixels).save(f"{scratch}/{number}.png")
            model = roundsman.teach("leak", scratch)
        tried = frames[TAUGHT :: len(frames) // 40]
        results = ([model.inspect((pixels * (1 - each)).astype(np.uint8)) for pixels in tried] for each in darkenings)
        row(name, *(f"{sum(result.verdict is Verdict.PASS for result in each)} of {len(tried)}" for each in results))


def _still_ms(model: LeakModel, frames: list[np.ndarray]) -> tuple[float, float]:
    """The median and the mean over a long still stretch; the mean takes in the frames that are inspected anyway."""
    watcher, times = model.watch(), []
    for second in range(300):
        started = time.perf_counter()
        watcher.inspect(frames[second % len(frames)], 2.0 * second)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times), statistics.mean(times)


def timing(data: Path) -> None:
    peer_ms = run_peer("vgg16", thread_count(), weights=["timm/vgg16.tv_in1k"])["ms"]
    heading(
        f"Time for a decoded frame; VGG16 in ONNX Runtime takes {peer_ms:.0f} ms",
        *("Frames", "Changed", "Unchanged, median", "Unchanged, mean", "Teaching, whole command"),
    )
    rng = np.random.default_rng(0)
    pour = [read_frame(path).rgb for path in find_files(data / "leaks" / "pour")]
    for size in ((640, 480), (1920, 1080)):
        frames = [cv2.resize(frame, size) for frame in pour[:40]]
        with tempfile.TemporaryDirectory() as scratch:
            for number, frame in enumerate(frames[:TAUGHT]):
                cv2.imwrite(f"{scratch}/{number}.png", frame[..., ::-1])
            zone, path = ",".join(map(str, ZONES["pour"])), Path(scratch) / "floor.rmodel"
            seconds, megabytes = whole_process(ROUNDSMAN, "teach", "leak", scratch, "--zone", f"a={zone}", "-o", path)
            model = roundsman.load(path)
        changed = median_ms(lambda frame, model=model: model.watch().inspect(frame, 0.0), frames[TAUGHT:] * 2)
        still = [np.clip(frames[9] + rng.normal(0, 3, frames[9].shape), 0, 255).astype(np.uint8) for _ in range(8)]
        cells = (f"{ms:.2f} ms ({peer_ms / ms:.0f}x)" for ms in (changed, *_still_ms(model, still)))
        row("pour at {} x {}".format(*size), *cells, f"{seconds:.1f} s, {megabytes:.0f} MB")
    heading("Frames of the real clips that skip the network", "Clip", "Skipped")
    for name in ZONES:
        real = clip(data, name)
        watcher = real.model.watch()
        for second, frame in enumerate(real.frames):
            watcher.inspect(frame, float(second))
        row(name, f"{len(real.frames) - watcher.frames_inspected} of {len(real.frames)}")


def crops(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        leaks_crops.measure(data / "leaks" / "spills", Path(scratch))


PARTS = {"sequences": sequences, "overlaid": overlaid, "floods": floods, "crops": crops, "timing": timing}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--timing", action="append_const", const="timing", dest="only", help="the timing part alone")
    arguments = parser.parse_args()
    for part in arguments.only or PARTS:
        PARTS[part](arguments.data)
