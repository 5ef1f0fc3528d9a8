"""Temperatures from real files, beside flyr and exiftool; and whole frames of a rendered overhead line."""

import argparse
import csv
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

import roundsman
from benchmarks.harness import ROUNDSMAN, heading, median_ms, row, run_peer, whole_process
from roundsman.frames import find_files, read_frame
from roundsman.geometry import Box, Boxes
from roundsman.inspections.thermal.regions import in_box, two_clusters
from roundsman.metrics.detection import Tally
from roundsman.scenes.catenary import ZONES, render_line, write_lines

SCENES = 200


def quantity(celsius: np.ndarray, name: str) -> float:
    numbers = list(map(int, re.findall(r"\d+", name)))
    if name == "centre spot":
        return float(celsius[len(celsius) // 2, celsius.shape[1] // 2])
    if name.startswith("pixel"):
        return float(celsius[numbers[1], numbers[0]])
    x, y, width, height = numbers or (0, 0, *celsius.shape[::-1])
    return float(getattr(celsius[y : y + height, x : x + width], name.split()[0])())


def files(folder: Path, scratch: Path) -> None:
    heading("Published values", "File", "Quantity", "Expected", "Read", "Within tolerance")
    for line in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        value = quantity(read_frame(folder / line["file"]).thermal.celsius, line["quantity"])
        within = abs(value - float(line["expected_c"])) <= float(line["tolerance_c"])
        row(line["file"], line["quantity"], line["expected_c"], f"{value:.2f}", "yes" if within else "NO")

    jpegs = sorted(folder.glob("flir_*.jpg"))
    theirs_ms = run_peer("flyr_reader", scratch, *jpegs)
    heading("File to °C", "File", "Roundsman", "flyr", "Times as fast", "Mean difference", "Constants as exiftool's")
    for path in jpegs:
        thermogram, ours_ms = read_frame(path).thermal, median_ms(read_frame, [path] * 30)
        _, sensor, conditions = thermogram.raw
        ours = {
            "PlanckR1": sensor.r1,
            "PlanckR2": sensor.r2,
            "PlanckB": sensor.b,
            "PlanckF": sensor.f,
            "PlanckO": sensor.offset,
        }
        ours |= {
            "Emissivity": conditions.emissivity,
            "ObjectDistance": conditions.distance_m,
            "AtmosphericTransX": sensor.x,
        }
        ours |= {"ReflectedApparentTemperature": conditions.reflected_c, "AtmosphericTemperature": conditions.air_c}
        (tags,) = json.loads(subprocess.check_output(["exiftool", "-n", "-j", "-FLIR:all", path]))
        same = all(np.isclose(value, float(tags[name]), atol=1e-3) for name, value in ours.items())
        gap_k = np.nanmean(np.abs(thermogram.celsius - np.load(scratch / f"{path.stem}.npy")))
        speed = f"{ours_ms:.2f} ms", f"{theirs_ms[path.name]:.2f} ms", f"{theirs_ms[path.name] / ours_ms:.1f}"
        row(path.name, *speed, f"{gap_k:.3f} K", "yes" if same else "NO")

    heading("The sunflower against its FLIR Tools export", "Reader", "Mean error", "Worst pixel")
    export = read_frame(folder / "flir_e40bx_sunflower.flirtools.csv").thermal.celsius
    readers = {"Roundsman": read_frame(folder / "flir_e40bx_sunflower.jpg").thermal.celsius}
    for name, celsius in (readers | {"flyr": np.load(scratch / "flir_e40bx_sunflower.npy")}).items():
        row(name, f"{np.abs(celsius - export).mean():.4f} K", f"{np.abs(celsius - export).max():.4f} K")


def splits(celsius: np.ndarray, box: Box) -> dict[str, np.ndarray]:
    """Each way of telling the connector from its background, from the same coarse box."""
    crop, masks = celsius[box.slices], {name: np.zeros(celsius.shape, bool) for name in ("k-means", "Otsu", "default")}
    masks["k-means"][box.slices] = crop > two_clusters(crop)[0]
    levels = cv2.normalize(crop, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    masks["Otsu"][box.slices] = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    if region := in_box(celsius, box):
        masks["default"][region.box.slices] = region.mask
    return masks


def rendered(model: roundsman.Model) -> None:
    rng, found, truth, errors, ious, unread = np.random.default_rng(1000), [], [], [], [], 0
    for _ in range(SCENES):
        scene = render_line(rng)
        found.append(model.locate(read_frame(scene.celsius).pixels))
        truth.append(Boxes.labelled([each.box for each in scene.connectors], [0] * len(scene.connectors)))
        coarse, findings = (
            model.inspect(scene.celsius).findings,
            roundsman.read_thermal(scene.celsius, model=model).findings,
        )
        for connector in scene.connectors:
            for box in [f.box for f in coarse if f.box.iou(connector.box) >= 0.5][:1]:
                masks = splits(scene.celsius, box)
                ious.append(
                    {name: (m & connector.mask).sum() / (m | connector.mask).sum() for name, m in masks.items()}
                )
                read = max(findings, key=lambda finding: finding.box.iou(box))
                if read.mean_c is None:
                    unread += 1
                else:
                    errors.append((abs(read.mean_c - connector.mean_c), abs(read.max_c - connector.max_c)))
    right, false, missed = Tally.of(found, truth).counts(model.threshold)
    heading(f"{SCENES} rendered scenes", "Measure", "Result")
    row("F1", f"{2 * right / (2 * right + false + missed):.1%} ({right} found, {false} false, {missed} missed)")
    row("Found, but unknown", unread)
    for name, each in zip(("mean_c", "max_c"), np.array(errors).T, strict=True):
        row(f"Error of {name}", f"{each.mean():.2f} K on average; within 1 K for {(each <= 1).mean():.1%}")
    for name in ious[0]:
        row(f"Mask IoU, {name}", f"{np.mean([each[name] for each in ious]):.3f}")


def ambient() -> None:
    """Each connector is sound, so no scene should fail."""
    heading("The air's temperature, from the scene", "Scenes", "Within 2 K", "Pass", "Unknown", "Fail")
    rng = np.random.default_rng(2000)
    scenes = [render_line(rng, rises_k=(3, 4, 5), hot_backgrounds=False) for _ in range(SCENES // 2)]
    results = [roundsman.read_thermal(scene.celsius, zones=ZONES) for scene in scenes]
    right = sum(abs(result.ambient_c - scene.ambient_c) <= 2 for result, scene in zip(results, scenes, strict=True))
    row(len(scenes), right, *(sum(r.verdict == verdict for r in results) for verdict in ("pass", "unknown", "fail")))


def timing(model_path: Path, scratch: Path) -> None:
    frames = write_lines(scratch / "frames", 50, seed=7) / "images"
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    command = (ROUNDSMAN, "thermal", frames, "--model", model_path)
    lines = subprocess.run([*command, "--json"], capture_output=True).stdout.splitlines()
    heading("A 480 x 480 frame on one core: find, split, grade", "File to result", "Peak memory")
    megabytes = whole_process(*command, statuses=[0, 1, 2])[1]
    row(f"{np.median([json.loads(line)['elapsed_ms'] for line in lines]):.1f} ms", f"{megabytes:.0f} MB")
    if len(lines) != len(find_files(frames)):
        raise SystemExit("some frames got no result")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="keep the detector here, and use it if it is there already")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        files(arguments.data.resolve() / "thermal/radiometric", Path(temporary))
        saved = (arguments.model or Path(temporary) / "line.rmodel").resolve()
        if not saved.exists():
            roundsman.teach("detect", write_lines(Path(temporary) / "teach", 100, seed=1)).save(saved)
        rendered(roundsman.load(saved))
        ambient()
        timing(saved, Path(temporary))
