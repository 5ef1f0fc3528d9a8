"""Running ONNX graphs."""

import hashlib
import threading
from typing import Any
from weakref import WeakValueDictionary

import onnxruntime
from numpy.typing import NDArray

from roundsman.progress import thread_count

onnxruntime.disable_telemetry_events()

FATAL_ONLY = 4  # errors reach the caller as exceptions; the runtime need not print them too


class Network:
    """A loaded graph. Threads may share it. Get one from `open_network`."""

    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.log_severity_level = FATAL_ONLY
        # Idle threads would otherwise spin between pictures, on the cores that decoding and other cameras need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        present = onnxruntime.get_available_providers()
        providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in present]
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def run(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Inputs and outputs are in the graph's order."""
        outputs: list[NDArray[Any]] = self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))
        return outputs


_loaded: WeakValueDictionary[bytes, Network] = WeakValueDictionary()
_loading = threading.Lock()


def open_network(graph: bytes) -> Network:
    """Load a graph. All who ask for the same bytes share one copy, for as long as any of them holds it."""
    key = hashlib.sha256(graph).digest()
    with _loading:
        network = _loaded.get(key)
        if network is None:
            network = _loaded[key] = Network(graph)
        return network
