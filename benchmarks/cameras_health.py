"""Camera health: false alarms on sound footage, and catches of faults painted onto the same footage."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import heading, row
from roundsman.cameras.camera import Shot
from roundsman.cameras.health import BLURRED_FRAMES, LEARNING_FRAMES, ViewHealth
from roundsman.frames import Frame, find_files, read_frame, read_frames
from roundsman.scenes import catenary, panel, steel
from roundsman.scenes.dial_camera import DialCamera
from roundsman.scenes.floor import FloorScene

Footage = tuple[str, Sequence[Frame]]
TRIALS = 10


def blurred(samples, rng):
    return cv2.GaussianBlur(samples, (0, 0), 0.008 * samples.shape[1])


def covered(samples, rng):
    """A rag or a hand against the lens: shading, and no detail."""
    shading = cv2.resize(rng.uniform(0.6, 1, (3, 3)), samples.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return (shading * np.nanmean(samples)).astype(samples.dtype)


def moved(samples, rng):
    angle, (height, width) = rng.uniform(0, 2 * np.pi), samples.shape[:2]
    shift = np.array([[1, 0, 0.06 * width * np.cos(angle)], [0, 1, 0.06 * height * np.sin(angle)]])
    return cv2.warpAffine(samples, shift, (width, height), borderMode=cv2.BORDER_REFLECT)


def turned(samples, rng):
    height, width = samples.shape[:2]
    turn = cv2.getRotationMatrix2D((width * rng.uniform(), height * rng.uniform()), rng.choice([-20, 20]), 1.3)
    return cv2.warpAffine(samples, turn, (width, height), borderMode=cv2.BORDER_REFLECT)


FAULTS = (blurred, covered, moved, turned)


def spoil(frame: Frame, fault: Callable, seed: int, rng: np.random.Generator) -> Frame:
    """The fault is the same for one seed; the sensor's noise comes after it."""
    samples = fault(frame.thermal.celsius if frame.thermal else frame.pixels, np.random.default_rng(seed))
    noise = rng.standard_normal(samples.shape, np.float32)
    if frame.thermal:
        return Frame.from_array(replace(frame.thermal, celsius=samples + 0.05 * noise))
    return Frame(np.clip(samples + 1.5 * noise, 0, 255).astype(np.uint8))


def rendered(seeds: Sequence[int]) -> Iterator[Footage]:
    for seed in seeds:
        rng, scene = np.random.default_rng(seed), FloorScene(seed, (960, 540))
        shots = [scene.frame(n, person=(n / 4, 0.8) if n in (1, 2) else None) for n in range(LEARNING_FRAMES)]
        for n in range(5, 35):
            happenings = {"person": tuple(rng.uniform((0, 0.5), 1)), "box": (0.8, 0.6), "shadow": tuple(rng.random(2))}
            happenings |= {"leak": rng.uniform(0, 0.3), "night": True, "light": rng.uniform(0.2, 1.5)}
            shots.append(scene.frame(n, **{key: each for key, each in happenings.items() if rng.random() < 0.5}))
        yield "Floor: people, leaks, night", [Frame(shot.pixels) for shot in shots]
        dials = DialCamera(seed=seed)
        yield "Dial: sway, shadows, soft frames", [Frame(dials.unsteady_frame([n % 9], rng, 4)) for n in range(20)]
        parts = [panel.render_panel(rng) for _ in range(8)] + [panel.render_panel(rng, flaw) for flaw in panel.FLAWS]
        parts += [panel.render_panel(rng, paint=paint) for paint in [(200, 40, 40), (220, 220, 220), *[None] * 6]]
        yield "Panels: flaws, colours, none", [Frame(pixels) for pixels, _ in parts]
        labels = ["good"] * 10 + [label for label in steel.DEFECTS for _ in range(6)]
        yield "Steel strip: runs of defects", [Frame(steel.render_steel(rng, label)) for label in labels]
        lines = [
            catenary.render_line(np.random.default_rng(seed), ambient_c=air, rises_k=(3, 4, rise)).celsius
            for air, rise in zip([15] * 5 + list(range(-15, 35, 5)), [3] * 5 + [3, 90] * 5, strict=True)
        ]
        yield "Thermal: seasons, a hot clamp", [read_frame(c + rng.normal(0, 0.05, c.shape)) for c in lines]


def real(data: Path) -> Iterator[Footage]:
    def frames(*folders: str, most: int = 400) -> list[Frame]:
        return [read_frame(p) for folder in folders for p in find_files(data / folder)[:most] if "mask" not in str(p)]

    for name in ("leaks/dry_lobby", "leaks/dry_plant", "leaks/pour", "gauges/fixedcam_boiler"):
        yield name, frames(name)
    yield "gauges/fixedcam_vacuum", list(read_frames(data / "gauges/fixedcam_vacuum/input_resized.gif"))[:100]
    for name in ("parts/painted_plate", "parts/transistor", "parts/commutator"):
        yield name, frames(f"{name}/train/good", most=20) + frames(f"{name}/test")
    yield "steel/neu", [read_frame(path) for path in find_files(data / "steel/neu/images")[::6]]


def _objects(health: ViewHealth, frame: Frame) -> bool:
    return bool(health.check(Shot(0, lambda: frame), frame) or health.doubt(frame))


def measure(title: str, footage: Iterator[Footage]) -> None:
    totals: dict[str, np.ndarray] = {}
    rng = np.random.default_rng(0)
    for name, frames in footage:
        health, false = ViewHealth(0, own_view_check=False), 0
        for number, frame in enumerate(frames):
            if _objects(health, frame):
                false += 1
            else:
                health.learn(frame, 60.0 * number)
        caught = []
        for fault in FAULTS:
            caught.append(0)
            for trial in range(TRIALS):
                after = ViewHealth(0, health.state, own_view_check=False)
                start = trial * (len(frames) - BLURRED_FRAMES) // TRIALS
                spoilt = (spoil(frame, fault, trial, rng) for frame in frames[start : start + BLURRED_FRAMES])
                caught[-1] += [_objects(after, frame) for frame in spoilt][-1]
        fixed = bool(health.state["view"]["looks"])
        totals[name] = totals.get(name, 0) + np.array([1, fixed, false, len(frames), *caught])
    heading(title, "Footage", "Taken for a fixed view", "False alarms", *(f.__name__.capitalize() for f in FAULTS))
    for name, (views, fixed, false, count, *caught) in totals.items():
        row(name, f"{fixed} of {views}", f"{false} of {count}", *(f"{each} of {TRIALS * views}" for each in caught))
