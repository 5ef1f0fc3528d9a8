"""MobileNetV3-Large, cut after stride 16, from timm's weights. Its maps are at strides 4, 8 and 16."""

from collections.abc import Sequence

import numpy as np

from roundsman.backbones.graph import GraphWriter, Weights

# Each stage: its number of blocks, the stride of the first, and the activation.
STAGES = ((1, 1, "Relu"), (2, 2, "Relu"), (3, 2, "Relu"), (4, 2, "HardSwish"), (2, 1, "HardSwish"))
NORM_EPSILON = 1e-5


def write_graph(weights: Weights, taps: Sequence[int]) -> bytes:
    graph = GraphWriter()

    def convolve(x: str, conv: str, norm: str, stride: int = 1) -> str:
        """A convolution with its batch normalisation folded in."""
        kernel = weights[f"{conv}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + np.float32(NORM_EPSILON))
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        group = len(kernel) if kernel.shape[1] == 1 else 1
        pads = [kernel.shape[2] // 2] * 4
        return graph.op(
            "Conv", x, kernel * gain[:, None, None, None], bias, strides=[stride] * 2, pads=pads, group=group
        )

    def excite(x: str, name: str) -> str:
        gate = graph.op("GlobalAveragePool", x)
        gate = graph.op("Conv", gate, weights[f"{name}.conv_reduce.weight"], weights[f"{name}.conv_reduce.bias"])
        gate = graph.op("Relu", gate)
        gate = graph.op("Conv", gate, weights[f"{name}.conv_expand.weight"], weights[f"{name}.conv_expand.bias"])
        return graph.op("Mul", x, graph.op("HardSigmoid", gate, alpha=1 / 6))

    def block(x: str, name: str, stride: int, activation: str) -> str:
        if f"{name}.conv_pwl.weight" not in weights:  # the first block does not widen
            x = graph.op(activation, convolve(x, f"{name}.conv_dw", f"{name}.bn1"))
            return convolve(x, f"{name}.conv_pw", f"{name}.bn2")
        x = graph.op(activation, convolve(x, f"{name}.conv_pw", f"{name}.bn1"))
        x = graph.op(activation, convolve(x, f"{name}.conv_dw", f"{name}.bn2", stride))
        if f"{name}.se.conv_reduce.weight" in weights:
            x = excite(x, f"{name}.se")
        return convolve(x, f"{name}.conv_pwl", f"{name}.bn3")

    x = graph.op("HardSwish", convolve(graph.normalised_pixels(), "conv_stem", "bn1", 2))
    maps = []
    for stage, (count, stride, activation) in enumerate(STAGES):
        for number in range(count):
            out = block(x, f"blocks.{stage}.{number}", 1 if number else stride, activation)
            x = graph.op("Add", x, out) if number or stage == 0 else out  # a shortcut wherever the shape is kept
        if stage in taps:
            maps.append(graph.op("Transpose", x, perm=[0, 2, 3, 1]))
    return graph.finish(maps)
