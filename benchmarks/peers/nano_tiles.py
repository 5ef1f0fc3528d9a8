"""Seconds to send blocks' tiles one by one through Ultralytics' nano classifier in ONNX: nano_tiles.py FOLDER TILES

TILES is JSON: for each way of tiling, the boxes in a block. The weights are random, which take the same time.
"""

import json
import sys
import time
from pathlib import Path

import cv2
from ultralytics import YOLO, settings
from ultralytics.nn.tasks import ClassificationModel

settings.update(sync=False)
files, tilings = sorted(Path(sys.argv[1]).iterdir()), json.loads(sys.argv[2])

nano = YOLO("yolo26n-cls.yaml")
nano.model = ClassificationModel("yolo26n-cls.yaml", nc=6, verbose=False)
nano.model.args, nano.model.task = {"task": "classify"}, "classify"
nano.save("nano.pt")
exported = YOLO(YOLO("nano.pt").export(format="onnx", imgsz=224), task="classify")


def seconds(paths, boxes):
    started = time.perf_counter()
    for path in paths:
        block = cv2.imread(str(path))
        for x0, y0, x1, y1 in boxes:
            _ = exported(block[y0:y1, x0:x1], imgsz=224, verbose=False)[0].probs.top1
    return time.perf_counter() - started


seconds(files[:1], next(iter(tilings.values())))
print(json.dumps({name: seconds(files, boxes) for name, boxes in tilings.items()}))
