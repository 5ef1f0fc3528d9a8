"""Ultralytics' nano detector: nano_detector.py DATA.yaml TEST_FOLDER SIDE SECONDS

It starts from random weights, as its pretrained ones are not on a model hub, and is taught for the given time.
"""

import json
import shutil
import statistics
import sys
import time
from pathlib import Path

import torch
from matplotlib.font_manager import findfont
from ultralytics import YOLO, settings
from ultralytics.utils import USER_CONFIG_DIR

settings.update(sync=False)
shutil.copy(findfont("DejaVu Sans"), USER_CONFIG_DIR / "Arial.ttf")  # or it would try to download one
data, test, side, seconds = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4])
threads, model = torch.get_num_threads(), YOLO("yolo26n.yaml")
model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))  # it would leave one core idle
model.train(data=data, imgsz=side, time=seconds / 3600, device="cpu", plots=False, val=False, cache="ram", workers=0)
exported = YOLO(model.export(format="onnx", imgsz=side), task="detect")
times, found = [], {}
for path in sorted(test.iterdir()):
    found[path.name] = exported(path, imgsz=side, conf=0.001, verbose=False)[0].boxes.data.tolist()
    started = time.perf_counter()
    exported(path, imgsz=side, verbose=False)
    times.append(time.perf_counter() - started)
print(json.dumps({"inspect_ms": 1000 * statistics.median(times), "found": found}))
