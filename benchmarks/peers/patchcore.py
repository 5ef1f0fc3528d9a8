"""anomalib's default PatchCore on the CPU: patchcore.py GOOD_FOLDER TEST_FOLDER"""

import json
import statistics
import sys
import time
from pathlib import Path

import torch
from anomalib.data import Folder
from anomalib.data.utils import read_image
from anomalib.engine import Engine
from anomalib.models import Patchcore

good, test = map(Path, sys.argv[1:])
started = time.perf_counter()
model = Patchcore()
data = Folder("parts", normal_dir=good, num_workers=0, test_split_mode="none", val_split_mode="none")
Engine(accelerator="cpu", logger=False, enable_progress_bar=False, limit_val_batches=0).fit(model, datamodule=data)
teach_s = time.perf_counter() - started

model.eval()
scores, times = [], []
with torch.inference_mode():
    for path in sorted(test.iterdir()):
        started = time.perf_counter()
        scores.append(float(model.model(model.pre_processor(read_image(path, as_tensor=True)[None])).pred_score))
        times.append(time.perf_counter() - started)
print(json.dumps({"teach_s": teach_s, "inspect_ms": 1000 * statistics.median(times), "scores": scores}))
