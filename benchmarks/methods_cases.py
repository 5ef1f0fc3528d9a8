"""What the methods are compared on, and the folder that keeps their models from one run to the next."""

import csv
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import roundsman
from benchmarks.detect import is_neu_test
from benchmarks.gauges_photos import HALVES, labelled_photos
from benchmarks.harness import link_files
from benchmarks.leaks_crops import cut_crops
from roundsman.datasets.folders import class_folders
from roundsman.frames import find_files, read_frame
from roundsman.progress import thread_count
from roundsman.reports.comparison import choose_test_files
from roundsman.training.recipes import RECIPES, Recipe, Schedule

HOME = Path(os.environ.get("ROUNDSMAN_METHODS", Path.home() / ".cache" / "roundsman-methods"))
FOLDS = 3
BANDS = {"upper": (0, 0, 1, 1 / 3), "surface": (0, 1 / 3, 1, 2 / 3), "lower": (0, 2 / 3, 1, 1)}
CROP_SIDE = 128  # the crops are 64 to 160 pixels
RECIPES["classify"]["alexnet"] = Recipe(  # a method only while this benchmark runs
    "alexnet",
    "benchmarks.methods_alexnet:AlexNet",
    Schedule(40, 40, 1e-4, keep="loss", patience=10),
    CROP_SIDE,
    shares=(0.2, 0.1),
)


@dataclass(frozen=True)
class Method:
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    kind: str | None = None  # where it is not the job's
    splits: int | None = None  # it runs on only the first so many


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    kind: str
    data: Path
    splits: list[list[Path]]  # the test files of each
    methods: list[Method]

    def path(self, method: Method, split: int) -> Path:
        return HOME / "models" / f"{self.name}-{method.name}-{split}.rmodel"

    def taught(self, method: Method, split: int) -> dict[str, float]:
        """Teaches the model unless it is there with these options. Gives the CPU seconds and threads that it took."""
        path, held_out = self.path(method, split), frozenset(self.splits[split])
        note = path.with_suffix(".json")
        if not note.exists() or json.loads(note.read_text())["options"] != repr(method.options):
            if "method" in method.options or self.kind == "detect":
                import_module("roundsman.training.pretrained")  # so that it is not timed
            started = time.process_time()
            model = self._teach(method, held_out, split)
            facts = {"cpu_s": time.process_time() - started, "threads": thread_count(), "options": repr(method.options)}
            model.save(path)
            note.write_text(json.dumps(facts))
        return json.loads(note.read_text())

    def _teach(self, method: Method, held_out: frozenset[Path], split: int) -> roundsman.Model:
        if method.kind == "anomaly":
            good = (path for path in find_files(self.data / "good") if path not in held_out)
            return roundsman.teach("anomaly", _once(HOME / "data" / f"good-{split}", good), **method.options)
        return roundsman.teach(method.kind or self.kind, self.data, held_out=held_out, **method.options)


def _once(folder: Path, files: Any) -> Path:
    return folder if folder.exists() else link_files(files, folder)


def steel(data: Path) -> Job:
    images = data / "steel/neu/images"
    methods = [
        Method("default"),
        Method("inception-v3", {"method": "inception-v3"}),
        Method("finetune", {"method": "finetune", "epochs": 4}, splits=1),
    ]
    splits = [choose_test_files("classify", images, seed) for seed in range(FOLDS)]
    return Job("steel", "NEU's classes: three random 60/20/20 splits", "classify", images, splits, methods)


def parts(data: Path) -> Job:
    """Neighbouring files may show one plate, so each fold is a run of files."""
    source, folder = data / "parts/painted_plate", HOME / "data" / "plates"
    _once(folder / "good", [*find_files(source / "train"), *find_files(source / "test/good")])
    _once(folder / "defect", find_files(source / "test/defect"))
    runs = [np.array_split(np.array(files), FOLDS) for files in class_folders(folder).values()]
    methods = [
        Method("default", {"zones": BANDS}),
        Method("default-anomaly", {"zones": BANDS}, "anomaly"),
        Method("small-cnn", {"method": "small-cnn", "zones": BANDS}),
    ]
    splits = [[path for each in fold for path in each] for fold in zip(*runs, strict=True)]
    return Job("parts", "Painted plates in three zones: three folds", "classify", folder, splits, methods)


def leaks(data: Path) -> Job:
    folder, listing = HOME / "data" / "crops", HOME / "data" / "crops.csv"
    if not listing.exists():
        for label in ("dry", "wet"):
            (folder / label).mkdir(parents=True, exist_ok=True)
        crops = cut_crops(data / "leaks/spills", folder)
        listing.write_text("".join(f"{c.path.rename(folder / c.label / c.path.name)},{c.group}\n" for c in crops))
    groups = {Path(path): group for path, group in csv.reader(listing.read_text().splitlines())}
    names = sorted(set(groups.values()))
    methods = [
        Method("default"),
        Method("vgg16", {"method": "vgg16", "resolution": CROP_SIDE}, "leak"),
        Method("inception-v3", {"method": "inception-v3"}),
        Method("alexnet", {"method": "alexnet"}),
    ]
    splits = [[path for path, group in groups.items() if group in names[fold::FOLDS]] for fold in range(FOLDS)]
    return Job("leaks", "Wet against dry crops: three folds by spill", "classify", folder, splits, methods)


def gauges(data: Path) -> Job:
    folder, photos = HOME / "data" / "dials", [photo for photo in labelled_photos(data) if photo.box]
    links = {photo.picture: folder / f"{photo.folder}-{photo.picture.name}" for photo in photos}
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "classes.txt").write_text("dial")
        for picture, link in links.items():
            link.symlink_to(picture)
            boxes = np.array([each.box for each in photos if each.picture == picture]) / (read_frame(picture).size * 2)
            rows = np.column_stack([0 * boxes[:, 0], (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
            np.savetxt(link.with_suffix(".txt"), rows, "%g")
    methods = [Method("default"), Method("yolov2-resnet50", {"method": "yolov2", "backbone": "resnet50", "epochs": 25})]
    held_out = sorted({links[photo.picture] for photo in photos if photo.half == HALVES[1]})
    return Job("gauges", "Dial boxes: the held-out half", "detect", folder, [held_out], methods)


def connector_folds(root: Path) -> list[list[Path]]:
    lines = csv.DictReader((root / "groups.csv").read_text().splitlines())
    groups = {root / line["file"]: line["group"] for line in lines}
    names = sorted(set(groups.values()))
    return [[path for path, group in groups.items() if group in names[fold::FOLDS]] for fold in range(FOLDS)]


def connectors(data: Path) -> Job:
    root = data / "thermal/hot_connectors"
    methods = [
        Method("default"),
        Method("finetune", {"method": "finetune", "epochs": 40}),
        Method("yolov2", {"method": "yolov2", "epochs": 30}, splits=1),
    ]
    return Job("connectors", "Hot connectors: three folds by group", "detect", root, connector_folds(root), methods)


def neu_boxes(data: Path) -> Job:
    root = data / "steel/neu"
    methods = [Method("default"), Method("finetune", {"method": "finetune", "epochs": 24})]
    test = list(filter(is_neu_test, find_files(root / "images")))
    return Job("boxes", "NEU's boxes: files whose number divides by 5", "detect", root, [test], methods)


JOBS = {"steel": steel, "parts": parts, "leaks": leaks, "gauges": gauges, "connectors": connectors, "boxes": neu_boxes}


def runs(job: Job, method: Method) -> Iterator[tuple[int, list[Path]]]:
    return enumerate(job.splits[: method.splits])
