"""The teachable detector, on NEU's boxes, beside Ultralytics' nano detector."""

import argparse
import json
import logging
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import roundsman
from benchmarks.harness import heading, median_ms, row, run_peer
from roundsman.datasets.boxes import BoxSet, read_box_set
from roundsman.frames import find_files
from roundsman.geometry import Boxes
from roundsman.inspections.detect.decoding import FAINTEST
from roundsman.metrics.detection import Tally


def linked(files: Iterable[Path], folder: Path) -> Path:
    folder.mkdir(parents=True)
    for path in files:
        (folder / path.name).symlink_to(path)
    return folder


def found_in(model: roundsman.Model, pictures: BoxSet) -> list[Boxes]:
    return list(pictures.examples.map(lambda frame: model.locate(frame.pixels, FAINTEST), "Inspecting"))


def areas(found: list[Boxes], truth: list[Boxes]) -> list[str]:
    return [f"{area:.3f}" for area in Tally.of(found, truth).mean_average_precision()]


def is_neu_test(path: Path) -> bool:
    return int(path.stem.rpartition("_")[2]) % 5 == 0


def neu_split(data: Path, scratch: Path) -> list[Path]:
    folders = []
    for held_out in (False, True):
        pictures = [p for p in find_files(data / "steel/neu/images") if is_neu_test(p) == held_out]
        labels = [data / "steel/neu/annotations" / f"{path.stem}.xml" for path in pictures]
        folders.append(linked([*pictures, *labels], scratch / f"neu-{held_out}"))
    return folders


def as_yolo(pictures: BoxSet, folder: Path) -> Path:
    linked([item.path for item in pictures.examples.items], folder / "images")
    linked([], folder / "labels")
    for item, boxes in zip(pictures.examples.items, pictures.truth, strict=True):
        rows = np.column_stack([boxes.classes, boxes.centres / item.size, boxes.sizes / item.size])
        np.savetxt(folder / "labels" / f"{item.path.stem}.txt", rows, "%g")
    return folder / "images"


def neu(data: Path, scratch: Path, backbones: list[str | None]) -> None:
    taught, held_out = neu_split(data, scratch)
    test = read_box_set(held_out)
    files = [item.path for item in test.examples.items]
    heading("NEU boxes", "Detector", "Teaching", "mAP50", "mAP50-95", "File to result")
    for backbone in backbones:
        started = time.perf_counter()
        model = roundsman.teach("detect", taught, backbone=backbone)
        teach_s = time.perf_counter() - started
        name = f"Roundsman, {backbone or 'default: ' + ('strong' if model.strong else 'fast')}"
        if backbone == "fast":
            # The peer validates once as it ends; that needs some pictures, and they do not choose anything.
            folders = {
                "train": as_yolo(read_box_set(taught), scratch / "yolo"),
                "val": as_yolo(test, scratch / "yolo-test"),
            }
            (scratch / "data.yaml").write_text(json.dumps(folders | {"names": test.classes}, default=str))
            peer = run_peer("nano_detector", scratch / "data.yaml", folders["val"], round(model.framing.side), teach_s)
            tables = [np.array(peer["found"][path.name], np.float32).reshape(-1, 6) for path in files]
            found = [Boxes(table[:, :4], table[:, 5].astype(np.intp), table[:, 4]) for table in tables]
            row(
                "Ultralytics nano, from random weights",
                "the same",
                *areas(found, test.truth),
                f"{peer['inspect_ms']:.2f} ms",
            )
        inspect_ms = median_ms(model.inspect, files * 3)
        row(name, f"{teach_s:.0f} s", *areas(found_in(model, test), test.truth), f"{inspect_ms:.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["neu", "peer"], action="append")
    arguments = parser.parse_args()
    parts = arguments.only or ["neu", "peer"]
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        chosen = [backbone for part, backbone in (("peer", "fast"), ("neu", None)) if part in parts]
        neu(arguments.data.resolve(), Path(temporary), chosen)
