"""Times VGG16, the published leak classifier's network, in ONNX Runtime. Usage: vgg16.py THREADS

Only the network is timed, on an input that is ready: resizing the frame would add to its time.
"""

import json
import statistics
import sys
import time

import numpy as np
import onnxruntime
import timm
import torch

network = timm.create_model("vgg16.tv_in1k", pretrained=True, num_classes=2).eval()
torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), "vgg16.onnx", input_names=["picture"], dynamo=False)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[1])
session = onnxruntime.InferenceSession("vgg16.onnx", options, providers=["CPUExecutionProvider"])
picture = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
times = []
for _ in range(23):
    started = time.perf_counter()
    session.run(None, {"picture": picture})
    times.append(time.perf_counter() - started)
print(json.dumps({"ms": 1000 * statistics.median(times[3:])}))
