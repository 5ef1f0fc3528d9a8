"""Measures gauge reading: `python -m benchmarks.gauges DATA`. docs/benchmarks/gauges.md holds the results."""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import roundsman
from benchmarks import gauges_photos
from benchmarks.gauges_needles import needle_step
from benchmarks.gauges_photos import BOILER, HALVES, Photo
from benchmarks.harness import describe_machine, heading, median_ms, row
from roundsman.frames import read_frame, read_frames
from roundsman.scenes.dial import random_dial
from roundsman.scenes.dial_camera import DialCamera
from roundsman.scenes.dial_scene import View

PARTS = ("photos", "spoilt", "renders", "no-dials", "taught", "needles", "timing")
VACUUM = Path("gauges/fixedcam_vacuum/input_resized.gif")
# The clip's upper scale, in pixels, model-labelled from its first frame. The pivot is below the picture.
VACUUM_PIVOT = (126, 170)
VACUUM_MARKS = {
    1e-6: (50.5, 78),
    1e-5: (68.5, 66.5),
    5e-5: (113.5, 52),
    1e-4: (133, 52),
    5e-4: (168.5, 59),
    1e-3: (181, 66),
}
FLIP = 0.05  # of the span: a frame this far outside its two neighbours has flipped


def _taught_row(name: str, errors: Sequence[float]) -> None:
    read = np.array(errors)[~np.isnan(errors)]
    row(name, f"{len(read)} of {len(errors)}", f"{read.mean():.2f}%", f"{read.max():.2f}%")


def taught(data: Path, photos: Sequence[Photo]) -> None:
    heading("Taught from one frame", "Set", "Frames read", "Mean error", "Worst")
    first, *others = sorted((photo for photo in photos if photo.folder == BOILER), key=lambda photo: photo.picture.name)
    model = roundsman.teach("gauge", first.picture)
    for half in HALVES:
        _taught_row(
            f"Boiler, {half}", [each.error(model.inspect(each.picture).value) for each in others if each.half == half]
        )

    sweeps: dict[str, list[float]] = {"round": [], "panel": []}
    refused, cameras = 0, 20
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(cameras):
            rng = np.random.default_rng([2027, seed])
            dial = random_dial(rng)
            dial, scale = replace(dial, clutter=dial.clutter // 2), dial.scales[0]
            view = View(
                (320, 240), rng.uniform(130, 180), rng.normal(0, 5), rng.uniform(0, 30), rng.uniform(0, 360), wear=0.3
            )
            camera, picture = DialCamera(((dial, view),), seed=seed), Path(scratch) / "teach.png"
            Image.fromarray(camera.frame([scale.values[0] + scale.span * rng.uniform(0.1, 0.9)])).save(picture)
            try:
                model = roundsman.teach("gauge", picture)
            except roundsman.RoundsmanError:
                refused += 1
                continue
            for value in scale.values[0] + scale.span * np.linspace(0.02, 0.98, 12):
                read = model.inspect(camera.unsteady_frame([value], rng)).value
                error = np.nan if read is None else 100 * abs(read - value) / scale.span
                sweeps["round" if dial.pivot == (0, 0) else "panel"].append(error)
    _taught_row("Rendered sweeps, all", sweeps["round"] + sweeps["panel"])
    for kind, errors in sweeps.items():
        _taught_row(f"Rendered sweeps, {kind}", errors)
    print(f"\nTeaching was refused for {refused} of {cameras} rendered cameras.")

    model = roundsman.teach("gauge", data / VACUUM, pivot=VACUUM_PIVOT, marks=VACUUM_MARKS, unit="torr")
    values = np.array([model.inspect(frame).value for frame in read_frames(data / VACUUM)], float)
    trace = np.log10(values[~np.isnan(values)]) / 3
    outside = np.abs(trace[1:-1] - np.median([trace[:-2], trace[1:-1], trace[2:]], 0))
    heading("The vacuum clip", "Frames with a value", "Flips", "Furthest outside its neighbours")
    row(f"{len(trace)} of {len(values)}", (outside > FLIP).sum(), f"{outside.max():.2%}")


def timing(data: Path, photos: Sequence[Photo]) -> None:
    heading("Time", "Step", "Median", "Slowest")
    files = [photo.picture for photo in photos if photo.folder != BOILER]
    roundsman.read_gauges(files[0])
    times = [roundsman.read_gauges(path).elapsed_ms for path in files]
    row("A photo with no set-up, from file bytes", f"{np.median(times):.0f} ms", f"{max(times):.0f} ms")
    boiler = [read_frame(photo.picture) for photo in photos if photo.folder == BOILER]
    models = {
        "boiler, 1280 x 720": (roundsman.teach("gauge", boiler[0].source), boiler),
        "vacuum clip, 240 x 135": (
            roundsman.teach("gauge", data / VACUUM, pivot=VACUUM_PIVOT, marks=VACUUM_MARKS),
            list(read_frames(data / VACUUM)),
        ),
    }
    for name, (model, frames) in models.items():
        times = [median_ms(model.inspect, [frame] * 5) for frame in frames]
        row(f"A decoded frame, taught: {name}", f"{np.median(times):.2f} ms", f"{max(times):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument(
        "--timing", action="store_const", const=["timing", "needles"], dest="only", help="the timed parts"
    )
    parser.add_argument("--every", type=int, default=5, metavar="N", help="take each Nth picture with no dial")
    options = parser.parse_args()
    data, wanted = options.data, options.only or PARTS
    photos = gauges_photos.labelled_photos(data)
    rendered = gauges_photos.rendered_photos(60) if {"renders", "needles"} & set(wanted) else []
    parts = {
        "photos": lambda: gauges_photos.whole_photos(photos),
        "spoilt": lambda: gauges_photos.spoilt_photos(photos),
        "renders": lambda: gauges_photos.renders(rendered),
        "no-dials": lambda: gauges_photos.no_dials(data, options.every),
        "taught": lambda: taught(data, photos),
        "needles": lambda: needle_step(photos, rendered),
        "timing": lambda: timing(data, photos),
    }
    print(describe_machine())
    for name in wanted:
        parts[name]()


if __name__ == "__main__":
    main()
