"""A taught gauge that is replaced by the same make with another range or unit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import roundsman
from benchmarks.harness import heading, row
from roundsman.frames import Pixels, find_files, read_frame
from roundsman.inspections.gauge.model import GaugeModel
from roundsman.scenes.dial import Dial, random_dial
from roundsman.scenes.dial_camera import DialCamera
from roundsman.scenes.dial_scene import View

CAMERAS, SEED = 24, 77
FACTORS = (1.6, 2.5, 4, 10)
SAME, SPOILT, RANGE, UNIT = "the same gauge", "the same, with glare and drops", "another range", "another unit"


def spoilt(picture: Pixels, centre: tuple[float, float], radius: float, rng: np.random.Generator) -> Pixels:
    """With a patch of glare on the glass, and a dozen drops that each turn what is behind them upside down."""
    places = np.indices(picture.shape[:2], np.float32)[::-1].transpose(1, 2, 0).copy()
    for drop in centre + radius * rng.uniform(-0.8, 0.8, (12, 2)):
        inside = np.linalg.norm(places - drop, axis=2) < radius * rng.uniform(0.02, 0.06)
        places[inside] = drop - 2 * (places[inside] - drop)
    glare = np.zeros(picture.shape[:2], np.float32)
    middle, axes = centre + radius * rng.uniform(-0.7, 0.7, 2), radius * rng.uniform(0.1, 0.5, 2)
    cv2.ellipse(glare, (middle.tolist(), (2 * axes).tolist(), rng.uniform(0, 180)), rng.uniform(0.4, 1), -1)
    glare = cv2.GaussianBlur(glare, (0, 0), radius * rng.uniform(0.005, 0.05))[..., None]
    return (cv2.remap(picture, places, None, cv2.INTER_LINEAR) * (1 - glare) + 255 * glare).astype(np.uint8)


def _frames(dial: Dial, view: View, seed: int, rng: np.random.Generator) -> Iterator[tuple[str, Pixels]]:
    """A new gauge is screwed in a little turned."""

    def frame(mounted: Dial) -> Pixels:
        scale = mounted.scales[0]
        turned = view if mounted is dial else replace(view, roll_deg=view.roll_deg + rng.uniform(-3, 3))
        value = scale.values[0] + scale.span * rng.uniform(0.05, 0.95)
        return DialCamera(((mounted, turned),), seed=seed).unsteady_frame([value], rng)

    for factor in FACTORS:
        yield SAME, (same := frame(dial))
        yield SPOILT, spoilt(same, view.centre, view.radius, rng)
        scales = tuple(replace(s, values=tuple(round(v * factor, 6) for v in s.values)) for s in dial.scales)
        yield RANGE, frame(replace(dial, scales=scales))
    first, *others = dial.scales
    yield UNIT, frame(replace(dial, scales=(replace(first, unit="psi" if first.unit == "kPa" else "kPa"), *others)))


def cameras(scratch: Path, seed: int, count: int) -> Iterator[tuple[GaugeModel, Iterator[tuple[str, Pixels]]]]:
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        dial = random_dial(rng)
        dial, scale = replace(dial, clutter=dial.clutter // 2), dial.scales[0]
        view = View(
            (320, 240), rng.uniform(80, 180), rng.normal(0, 5), rng.uniform(0, 30), rng.uniform(0, 360), wear=0.3
        )
        first = DialCamera(((dial, view),), seed=index).frame([scale.values[0] + rng.random() * scale.span])
        Image.fromarray(first).save(picture := scratch / "dial.png")
        try:
            yield roundsman.teach("gauge", picture), _frames(dial, view, index, rng)
        except roundsman.RoundsmanError:
            continue


def replaced(scratch: Path, data: Path | None = None) -> None:
    """Each frame goes to the model as taught, and to a copy that knows none of the dial's print."""
    counts: dict[str, list[tuple[bool, bool]]] = defaultdict(list)

    def count(name: str, model: GaugeModel, picture: Pixels) -> None:
        unchecked = replace(model, dials=tuple(replace(dial, words=()) for dial in model.dials))
        counts[name].append(tuple(each.inspect(picture).value is not None for each in (unchecked, model)))

    for model, frames in cameras(scratch, SEED, CAMERAS):
        for name, picture in frames:
            count(f"Renders, {name}", model, picture)
    if data:
        first, *others = find_files(data / "gauges/fixedcam_boiler")
        model, rng = roundsman.teach("gauge", first), np.random.default_rng(SEED)
        box = model.dials[0].box
        for picture in (read_frame(path).rgb for path in others):
            count("The real boiler gauge", model, picture)
            middle = ((box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2)
            count("The same, with glare and drops", model, spoilt(picture, middle, model.dials[0].radius_px, rng))
    heading("A gauge replaced by a look-alike", "Set", "Frames", "A value, without the check", "A value")
    for name, seen in counts.items():
        row(name, len(seen), *np.sum(seen, 0))
