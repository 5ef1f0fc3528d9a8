"""A taught gauge that is replaced by the same make with another range."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import roundsman
from benchmarks.harness import heading, row
from roundsman.frames import Frame, find_files, read_frame
from roundsman.scenes.dial import random_dial
from roundsman.scenes.dial_camera import DialCamera
from roundsman.scenes.dial_scene import View

CAMERAS, SEED = 16, 77
FACTORS = (1.6, 2.5, 4, 10)


def replaced(scratch: Path, data: Path | None = None) -> None:
    """Frames that the model reads, and how many of those the check of the numerals turns to unknown."""
    counts: dict[str, list[bool]] = {"Renders, the same gauge": [], "Renders, another range": []}
    for seed in range(CAMERAS):
        rng = np.random.default_rng([SEED, seed])
        dial = random_dial(rng)
        dial, scale = replace(dial, clutter=dial.clutter // 2), dial.scales[0]
        view = View(
            (320, 240), rng.uniform(130, 180), rng.normal(0, 5), rng.uniform(0, 30), rng.uniform(0, 360), wear=0.3
        )
        Image.fromarray(DialCamera(((dial, view),), seed=seed).frame([scale.values[0] + 0.4 * scale.span])).save(
            picture := scratch / "dial.png"
        )
        try:
            model = roundsman.teach("gauge", picture)
        except roundsman.RoundsmanError:
            continue
        for factor in FACTORS:
            for seen, times in zip(counts.values(), (1, factor), strict=True):
                scales = tuple(replace(s, values=tuple(round(v * times, 6) for v in s.values)) for s in dial.scales)
                value = times * (scale.values[0] + scale.span * rng.uniform(0.05, 0.95))
                frame = Frame(
                    DialCamera(((replace(dial, scales=scales), view),), seed=seed).unsteady_frame([value], rng)
                )
                seen += [bool(model.reprinted(frame))] if model.inspect(frame).value is not None else []
    if data:
        first, *others = find_files(data / "gauges/fixedcam_boiler")
        model, frames = roundsman.teach("gauge", first), [read_frame(path) for path in others]
        counts["The real boiler gauge"] = [
            bool(model.reprinted(f)) for f in frames if model.inspect(f).value is not None
        ]
    heading("A gauge replaced by a look-alike", "Frames", "Read by the model", "Of those, stopped by the numerals")
    for name, seen in counts.items():
        row(name, len(seen), sum(seen))
