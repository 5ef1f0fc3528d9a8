import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from roundsman.backbones import FAST, STRONG, Network, batching, runtime
from roundsman.backbones.batching import Batcher

PICTURES = np.random.default_rng(0).integers(256, size=(6, 1, 112, 112, 3), dtype=np.uint8)


def behind_a_first(work, requests):
    """The futures of requests that all arrive while another is running, and the size of each batch."""
    release, sizes = threading.Event(), []

    def run(batch):
        sizes.append(len(batch))
        release.wait(60)
        return work(batch)

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.005)

    batcher = Batcher(run)
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        pool.submit(batcher.run, np.ones((1, 2)))
        wait_until(lambda: sizes)
        futures = [pool.submit(batcher.run, each) for each in requests]
        wait_until(lambda: len(batcher._waiting) == len(requests))
        release.set()
    return futures, sizes[1:]


def test_waiting_requests_of_one_shape_run_together_and_each_gets_its_own_answer(monkeypatch):
    monkeypatch.setattr(batching, "MOST_BATCHED", 4)
    requests = [np.full((1, 2), n) for n in range(6)] + [np.full((2, 3), 7), np.full((1, 3), 8)]
    futures, sizes = behind_a_first(lambda batch: [batch * 2, batch.sum(axis=1)], requests)
    assert sorted(sizes) == [2, 3, 4]
    for request, future in zip(requests, futures, strict=True):
        np.testing.assert_equal(future.result(), [request * 2, request.sum(axis=1)])


def test_a_failed_batch_fails_all_in_it_and_no_other():
    futures, _ = behind_a_first(lambda batch: [batch[:, 1]], [np.ones((1, 1)), np.ones((1, 1)), np.ones((1, 2))])
    assert [type(future.exception()) for future in futures] == [IndexError, IndexError, type(None)]


def test_as_on_a_gpu_a_backbone_is_batched_unless_that_would_change_its_scores(monkeypatch):
    alone = [FAST.open().run(picture)[0] for picture in PICTURES]
    monkeypatch.setattr(runtime, "_on_gpu", lambda session: True)
    network = Network(FAST.graph())
    with ThreadPoolExecutor(len(PICTURES)) as pool:
        np.testing.assert_allclose([each[0] for each in pool.map(network.run, PICTURES)], alone, atol=1e-3)
    assert network._batcher
    assert not Network(STRONG.graph())._batcher


@pytest.mark.gpu
@pytest.mark.skipif(runtime.CUDA not in onnxruntime.get_available_providers(), reason="needs onnxruntime-gpu")
def test_cuda_gives_the_cpus_features(monkeypatch):
    on_gpu = Network(FAST.graph())
    monkeypatch.setattr(runtime, "_providers", lambda: [runtime.CPU])
    on_cpu = Network(FAST.graph())
    assert (on_gpu.on_gpu, on_cpu.on_gpu) == (True, False)
    with ThreadPoolExecutor(len(PICTURES)) as pool:
        np.testing.assert_allclose(
            *([each[0] for each in pool.map(n.run, PICTURES)] for n in (on_gpu, on_cpu)), atol=1e-2
        )
