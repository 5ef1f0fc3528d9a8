"""DINOv2-small, from Meta's weights. Its maps are at stride 14.

The linear layers are 8-bit. Their inputs are scaled over the whole batch, so pictures go through one at a time.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones.graph import RUNTIME_OPS, GraphWriter, Weights

PATCH = 14
WIDTH = 384
HEADS = 6
TRAINED_GRID = 37
NORM_EPSILON = 1e-6
WEIGHT_LEVELS = 63  # 7 bits: with 8, AVX2's paired multiply-add would saturate


def write_graph(weights: Weights, taps: Sequence[int], *, quantised: bool = True) -> bytes:
    graph = GraphWriter()

    def linear(x: str, matrix: NDArray[np.float32], bias: NDArray[np.float32]) -> str:
        if not quantised:
            return graph.op("Add", graph.op("MatMul", x, matrix.T), bias)
        step = np.abs(matrix).max(axis=1) / WEIGHT_LEVELS
        levels = np.rint(matrix.T / step).astype(np.int8)
        return graph.op("DynamicQuantizeMatMul", x, levels, step, "", bias, domain=RUNTIME_OPS)

    def plain_norm(x: str) -> str:
        return graph.op("LayerNormalization", x, np.ones(WIDTH, np.float32), epsilon=NORM_EPSILON)

    def after_norm(x: str, norm: str, *layers: str) -> str:
        """The norm's gain and shift go into the layers, which leaves their input even enough for 8 bits."""
        matrix = np.concatenate([weights[f"{layer}.weight"] for layer in layers])
        bias = np.concatenate([weights[f"{layer}.bias"] for layer in layers])
        return linear(plain_norm(x), matrix * weights[f"{norm}.weight"], bias + matrix @ weights[f"{norm}.bias"])

    def added_to(x: str, branch: str, layer: str, scale: str) -> str:
        gain = weights[f"{scale}.lambda1"]
        return graph.op(
            "Add", x, linear(branch, weights[f"{layer}.weight"] * gain[:, None], weights[f"{layer}.bias"] * gain)
        )

    x, shape = _embed(graph, weights)
    maps = []
    for number in range(max(taps)):
        name = f"encoder.layer.{number}"
        mixed = after_norm(x, f"{name}.norm1", *(f"{name}.attention.attention.{n}" for n in ("query", "key", "value")))
        thirds = graph.ops("Split", 3, mixed, axis=2, num_outputs=3)
        attended = graph.op("MultiHeadAttention", *thirds, domain=RUNTIME_OPS, num_heads=HEADS)
        x = added_to(x, attended, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        hidden = graph.op("Gelu", after_norm(x, f"{name}.norm2", f"{name}.mlp.fc1"))
        x = added_to(x, hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")
        if number + 1 in taps:
            patches = graph.op("Slice", plain_norm(x), [1], [2**31], [1])
            maps.append(graph.op("Reshape", patches, shape))
    return graph.finish(maps)


def _embed(graph: GraphWriter, weights: Weights) -> tuple[str, str]:
    """The class token followed by the patches' tokens, and the shape that makes a map of the latter."""
    name = "embeddings.patch_embeddings.projection"
    pixels = graph.normalised_pixels()
    x = graph.op("Conv", pixels, weights[f"{name}.weight"], weights[f"{name}.bias"], strides=[PATCH] * 2)
    x = graph.op("Transpose", x, perm=[0, 2, 3, 1])
    shape = graph.op("Shape", x)

    def resampler(axis: int) -> str:
        """Bicubic resampling as a matrix, found by resizing the identity: far quicker than resizing the table."""
        sizes = graph.op("Concat", graph.op("Gather", shape, [axis]), [TRAINED_GRID], axis=0)
        return graph.op("Resize", np.eye(TRAINED_GRID, dtype=np.float32), "", "", sizes, mode="cubic")

    positions = weights["embeddings.position_embeddings"][0]
    rows = graph.op("MatMul", resampler(1), positions[1:].reshape(TRAINED_GRID, -1))
    x = graph.op("Add", x, graph.op("MatMul", resampler(2), graph.op("Reshape", rows, [-1, TRAINED_GRID, WIDTH])))
    first = weights["embeddings.cls_token"] + positions[0]
    first = graph.op("Expand", first, graph.op("Concat", graph.op("Gather", shape, [0]), [1, WIDTH], axis=0))
    return graph.op("Concat", first, graph.op("Reshape", x, [0, -1, WIDTH]), axis=1), shape
