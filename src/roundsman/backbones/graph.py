"""Writing an ONNX graph node by node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Weights = Mapping[str, NDArray[np.float32]]

# Both backbones were trained on pictures scaled by ImageNet's statistics.
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255

OPSET = 20
IR_VERSION = 9
RUNTIME_OPS = "com.microsoft"


class GraphWriter:
    """A backbone takes `pixels`, uint8 N x H x W x 3, and gives pooled features, then maps N x h x w x C."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. An input is such a name, or an array, or a list of integers."""
        return self.ops(kind, 1, *inputs, domain=domain, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: Any, domain: str = "", **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"n{len(self._nodes)}_{number}" for number in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def _constant(self, value: Any) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else np.array(value, order="C")
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def normalised_pixels(self) -> str:
        """The input as floats, N x 3 x H x W."""
        planes = self.op("Cast", self.op("Transpose", "pixels", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
        return self.op("Mul", self.op("Sub", planes, MEAN[:, None, None]), 1 / DEVIATION[:, None, None])

    def finish(self, maps: Sequence[str]) -> bytes:
        """The serialised graph. Its first output is each map's mean, then its deviation, over the picture."""
        statistics = []
        for features in maps:
            mean = self.op("ReduceMean", features, [1, 2])
            offsets = self.op("Sub", features, mean)
            variance = self.op("ReduceMean", self.op("Mul", offsets, offsets), [1, 2])
            statistics += [mean, self.op("Sqrt", variance)]
        pooled = self.op("Flatten", self.op("Concat", *statistics, axis=3))
        graph = helper.make_graph(
            self._nodes,
            "backbone",
            [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["N", "H", "W", 3])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in (pooled, *maps)],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_OPS, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString())
