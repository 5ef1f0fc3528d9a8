"""File-to-result times of two classifiers in ONNX Runtime: classifiers.py FOLDER OUT THREADS

Ultralytics' weights are not on a model hub, so its nano classifier has random ones, which take the same time.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import timm
import torch
from ultralytics import YOLO, settings
from ultralytics.nn.tasks import ClassificationModel

settings.update(sync=False)
files, out = sorted(map(str, Path(sys.argv[1]).iterdir())), Path(sys.argv[2])


def median_ms(work, paths):
    times = []
    for path in paths:
        started = time.perf_counter()
        work(path)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


nano = YOLO("yolo26n-cls.yaml")
nano.model = ClassificationModel("yolo26n-cls.yaml", nc=6, verbose=False)
nano.model.args, nano.model.task = {"task": "classify"}, "classify"
nano.save(out / "nano.pt")
exported = YOLO(YOLO(out / "nano.pt").export(format="onnx", imgsz=224), task="classify")

network = timm.create_model("inception_v3.tv_in1k", pretrained=True, num_classes=6).eval()
torch.onnx.export(network, torch.zeros(1, 3, 299, 299), out / "inception.onnx", input_names=["x"], dynamo=False)


def time_inception():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(sys.argv[3])
    session = onnxruntime.InferenceSession(out / "inception.onnx", options)

    def classify(path):
        batch = cv2.dnn.blobFromImage(cv2.imread(path), 1 / 127.5, (299, 299), (127.5,) * 3, swapRB=True)
        return np.argmax(session.run(None, {"x": batch})[0])

    return median_ms(classify, files[:100])


inception_ms = time_inception()
nano_ms = median_ms(lambda path: exported(path, imgsz=224, verbose=False)[0].probs.top1, files)
print(json.dumps({"nano_ms": nano_ms, "inception_ms": inception_ms}))
