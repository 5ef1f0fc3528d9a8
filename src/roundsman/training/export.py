"""Handing a trained network back as ONNX."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from roundsman.backbones import Network, open_network
from roundsman.backbones.vetting import objection
from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_MODEL_BYTES
from roundsman.training.loop import History, Module

PARITY = 2e-3  # of an output's largest value: the order of sums differs between the runtimes, and nothing else should
ROOM_BYTES = 2**26  # in a model file, for all but the graph


@dataclass(frozen=True)
class Trained:
    network: Network
    history: History
    gap: float  # the most by which the exported network's outputs differed from the trained one's, as a share


class _Scoring(Module):  # type: ignore[misc]
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Any) -> Any:
        return self.network.score(*inputs)


def check_size(network: Any, name: str) -> None:
    """Before training, so that no hours go into a network that could not be loaded again."""
    if 4 * sum(each.numel() for each in network.parameters()) > MAX_MODEL_BYTES - ROOM_BYTES:
        raise RoundsmanError(f"{name} is too large: a model file holds at most {MAX_MODEL_BYTES >> 20:,} MB")


def export(
    network: Any, samples: Mapping[str, NDArray[Any]], free_axes: tuple[int, ...] = (0,)
) -> tuple[Network, float]:
    """`network.score` as a graph, once it is seen to give the same outputs for `samples`; and how nearly it does."""
    scoring, buffer = _Scoring(network).cpu().eval(), io.BytesIO()
    inputs = tuple(torch.from_numpy(np.array(each)) for each in samples.values())
    axes = {name: {axis: f"{name}_{axis}" for axis in free_axes} for name in samples}
    traced = tuple(each[:1] for each in inputs)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but needs no further package
            torch.onnx.export(scoring, traced, buffer, input_names=list(samples), dynamic_axes=axes, dynamo=False)
            expected = [each.numpy() for each in scoring(*inputs)]
        if refusal := objection(buffer.getvalue()):
            raise ValueError(f"it {refusal}, so a model file could not hold it")
        exported = open_network(buffer.getvalue())
        outputs = exported.run(*samples.values())
    except Exception as error:  # the exporter's errors and ONNX Runtime's share no base
        cause = str(error).partition("\n")[0][:200]
        raise RoundsmanError(f"this network cannot be exported to ONNX ({cause}); choose another backbone") from error
    gap = float(np.max([np.abs(a - b).max() / max(np.abs(b).max(), 1) for a, b in zip(outputs, expected, strict=True)]))
    if not gap <= PARITY:
        raise RoundsmanError(f"the exported network differs from the trained one by {gap:.2g}; choose another backbone")
    return exported, gap
