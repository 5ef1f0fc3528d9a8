"""Writes small models, each with a rendered picture and the result that this version gives for it.

    python tests/released/make_models.py tests/released/format-N NAME...

Run it when the model file's format changes, into a new folder; never replace what an earlier version wrote.
`format-1` is from commit 3c06b87. To keep the files small, the backbones are stand-ins with the same inputs and
outputs, the detector's head is narrow, and the leak network's weights are stored at half precision.
"""

import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

import roundsman
from roundsman.backbones import FAST, LOCAL, STRONG, open_network
from roundsman.backbones.graph import GraphWriter
from roundsman.frames import read_frame
from roundsman.inspections.detect import teach as detector
from roundsman.inspections.leak.reader import Reader
from roundsman.scenes.catenary import write_lines
from roundsman.scenes.dial_camera import DialCamera, write_dials
from roundsman.scenes.floor import FLOOR_ZONE, FloorScene
from roundsman.scenes.panel import write_panels
from roundsman.scenes.steel import write_steel

CHANNELS = 12


def stand_in(strides):
    """For each map, how strongly some random filters answer around each cell."""
    graph, rng, maps = GraphWriter(), np.random.default_rng(0), []
    pixels = graph.normalised_pixels()
    for stride in strides:
        kernels = rng.normal(0, 0.2, (CHANNELS, 3, 5, 5)).astype(np.float32)
        kernels[2:] -= kernels[2:].mean(axis=(2, 3), keepdims=True)
        answers = graph.op("Abs", graph.op("Conv", pixels, kernels, pads=[2] * 4))
        cells = graph.op("MaxPool", answers, kernel_shape=[stride] * 2, strides=[stride] * 2)
        maps.append(graph.op("Transpose", cells, perm=[0, 2, 3, 1]))
    return graph.finish(maps)


def halved(graph):
    model = onnx.load_from_string(graph)
    for weight in model.graph.initializer:
        name, values = weight.name, onnx.numpy_helper.to_array(weight)
        weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}/half"))
        model.graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
    return model.SerializeToString()


def first_picture(folder):
    return read_frame(sorted(path for path in folder.rglob("*.*") if path.suffix != ".txt")[0]).pixels


def classify(scratch, count=30, **options):
    data = write_steel(scratch / "teach", count, seed=1, labels=("good", "patches"))
    picture = first_picture(write_steel(scratch / "new", 1, seed=2, labels=("patches",)))
    return roundsman.teach("classify", data, **options), picture


def small_cnn(scratch):
    return classify(scratch, 40, method="small-cnn", epochs=40)


def anomaly(scratch):
    data = write_panels(scratch / "teach", {"good": 12}, seed=1)
    model = roundsman.teach("anomaly", data, resolution=168, zones={"face": (0.1, 0.1, 0.9, 0.9)})
    return model, first_picture(write_panels(scratch / "new", {"scratch": 1}, seed=2))


def gauge(scratch):
    picture = DialCamera().unsteady_frame([3.0], np.random.default_rng(2), 3)
    return roundsman.teach("gauge", write_dials(scratch / "teach", 3, seed=1)), picture


def leak(scratch):
    shipped, scene = Reader.shipped(), FloorScene(size=(240, 136))
    Reader.shipped = lambda: replace(shipped, network=open_network(halved(shipped.network.graph)))
    for number in range(4):
        Image.fromarray(scene.frame(number).pixels).save(scratch / f"{number}.png")
    return roundsman.teach("leak", scratch, zones={"floor": FLOOR_ZONE}), scene.frame(9, leak=0.03).pixels


def detect(scratch):
    detector.WIDTHS["fast"] = 16
    model = roundsman.teach("detect", write_lines(scratch / "teach", 28, seed=1), backbone="fast")
    return model, first_picture(write_lines(scratch / "new", 1, seed=2))


def main(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names:
        with tempfile.TemporaryDirectory() as backbones, tempfile.TemporaryDirectory() as scratch:
            os.environ["ROUNDSMAN_BACKBONES"] = backbones
            for backbone, strides in ((FAST, (4, 8, 16)), (STRONG, (14, 14)), (LOCAL, (14, 14))):
                backbone.path.write_bytes(stand_in(strides))
            model, picture = globals()[name](Path(scratch))
        model.save(folder / f"{name}.rmodel")
        Image.fromarray(picture).save(folder / f"{name}.jpg", quality=92)
        result = model.inspect((folder / f"{name}.jpg").read_bytes()).to_dict()
        (folder / f"{name}.json").write_text(json.dumps(result) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
