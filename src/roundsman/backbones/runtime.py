"""Running ONNX graphs."""

import hashlib
import threading
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import onnxruntime
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from roundsman.backbones.batching import Batcher
from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_NETWORK_BYTES
from roundsman.progress import is_worker, thread_count

onnxruntime.disable_telemetry_events()

FOLDED_BYTES = 2**18  # constants are worked out on loading, outside the limit on memory, so only small ones are
FATAL_ONLY = 4  # errors reach the caller as exceptions; the runtime need not print them too
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# Whole 32-bit arithmetic keeps thresholds as they were taught, and a search for kernels would recur with each size.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}


class Network:
    """A loaded graph. Threads may share it. Get one from `open_network`."""

    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        self._sessions = {thread_count(): _session(graph, thread_count())}
        session = self._sessions[thread_count()]
        self._inputs = [each.name for each in session.get_inputs()]
        self.on_gpu = _on_gpu(session)
        self._batcher = Batcher(self._run) if self.on_gpu and _takes_batches(session, graph) else None

    def run(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Inputs and outputs are in the graph's order. On a GPU, what threads ask at once runs as one batch."""
        return self._batcher.run(*inputs) if self._batcher else self._run(*inputs)

    def _run(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        # One picture is quickest on all cores, and many are quickest on one core each.
        threads = 1 if is_worker() and not self.on_gpu else next(iter(self._sessions))
        if threads not in self._sessions:
            with _loading:
                self._sessions[threads] = self._sessions.get(threads) or _session(self.graph, threads)
        named = dict(zip(self._inputs, inputs, strict=True))
        try:
            outputs: list[NDArray[Any]] = self._sessions[threads].run(None, named)
        except Exception as error:  # ONNX Runtime's errors share no base
            cause = " ".join(str(error).split())[-200:]
            raise RoundsmanError(
                f"the model's network is damaged, or needs more memory than it may have: {cause}"
            ) from error
        return outputs


def _on_gpu(session: Any) -> bool:
    """The GPU build runs on the CPU where it finds no device."""
    return CUDA in session.get_providers()


def _takes_batches(session: Any, graph: bytes) -> bool:
    """8-bit layers scale their input over the whole batch, so a picture's score would depend on its neighbours."""
    return all(isinstance(each.shape[0], str) for each in session.get_inputs()) and b"DynamicQuantize" not in graph


@cache
def has_cuda() -> bool:
    """Whether ONNX Runtime's GPU build is installed."""
    return CUDA in onnxruntime.get_available_providers()


def _providers() -> list[Any]:
    if not has_cuda():
        return [CPU]
    onnxruntime.preload_dlls()  # CUDA and cuDNN, where pip installed them
    return [(CUDA, CUDA_OPTIONS), CPU]


def _session(graph: bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    # Long enough to stay awake from one small picture to the next; by default they would hog their cores far longer.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "1000")
    options.add_session_config_entry("session.load_model_format", "ONNX")  # the only one that `vetting` can check
    options.add_session_config_entry("optimization.constant_folding_max_output_size_in_bytes", str(FOLDED_BYTES))
    # Only a registered arena can have a limit. A session keeps the one registered last, so each has its own.
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    arena = onnxruntime.OrtArenaCfg({"max_mem": MAX_NETWORK_BYTES * thread_count()})
    onnxruntime.create_and_register_allocator(memory, arena)
    options.add_session_config_entry("session.use_env_allocators", "1")
    return onnxruntime.InferenceSession(graph, options, providers=_providers())


class _BlasLimit:
    """Holds BLAS to one core for as long as any thread is inside it.

    After a large NumPy product BLAS's threads spin for a long time, which halves the speed of the next network.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._before = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if self._inside == 0:
                for library, threads in zip(self._libraries, self._before, strict=True):
                    library.set_num_threads(threads)


blas_on_one_core = _BlasLimit()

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
