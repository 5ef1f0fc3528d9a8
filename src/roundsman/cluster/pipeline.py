"""An archive's way through Ray Data, run in a process apart. Each row is a batch of files, or of their results."""

from __future__ import annotations

import math
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roundsman.cluster.archive import Job
from roundsman.cluster.session import LOCAL, check_machine, connected, last_line
from roundsman.errors import RoundsmanError
from roundsman.site import pipes

if TYPE_CHECKING:
    from roundsman.inspections.batch import Inspected

# Ray Data spends some milliseconds on each batch, and the first result waits for a whole one.
MOST_FILES, MOST_BYTES, BATCHES_A_CORE = 256, 2**25, 4
LARGEST_SENT_BYTES = 2**27  # a larger file that the other machines cannot read is inspected here
RESULT_BYTES = 2**14  # what a result counts for, so that those of a long video come in parts
RESERVED_CPU = 0.5  # of a core, so that a site's stations leave room for it

Row = dict[str, Any]


@dataclass(frozen=True)
class Input:
    path: str  # as it was typed
    stamp: tuple[int, int] | None  # size and time; None unless it is a file
    data: bytes | None = None

    def is_here(self, folder: str) -> bool:
        return self.stamp is not None and _stamp(Path(folder, self.path)) == self.stamp


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if path.is_file() and os.access(path, os.R_OK):
            return (status := path.stat()).st_size, int(status.st_mtime)
    return None


def batches(paths: Sequence[str], cores: int) -> Iterator[list[Input]]:
    most = min(MOST_FILES, math.ceil(len(paths) / cores / BATCHES_A_CORE))
    batch, size = list[Input](), 0
    for path in paths:
        batch.append(each := Input(path, _stamp(Path(path))))
        size += each.stamp[0] if each.stamp else 0
        if len(batch) == most or size >= MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def with_contents(rows: Row, folder: str) -> Row:
    """On the machine that has the files."""

    def read(each: Input) -> Input:
        with suppress(OSError):
            if each.stamp and each.stamp[0] <= LARGEST_SENT_BYTES:
                return replace(each, data=Path(folder, each.path).read_bytes())
        return each

    return _row([read(each) for batch in rows["item"] for each in pickle.loads(batch)])


class Inspector:
    """One core's worth. A file that it cannot reach is handed back as its path."""

    def __init__(self, job: Job) -> None:
        check_machine(job.version)
        os.environ["ROUNDSMAN_THREADS"] = "1"
        import cv2

        from roundsman.inspections import load

        cv2.setNumThreads(1)
        self._job, self._scratch = job, tempfile.TemporaryDirectory(prefix="roundsman-")
        (path := Path(self._scratch.name, "model.rmodel")).write_bytes(job.model)
        model = load(path).tiled() if job.tile else load(path)
        self._model = model if job.sensitivity is None else model.with_sensitivity(job.sensitivity)
        path.unlink()

    def __call__(self, rows: Row) -> Iterator[Row]:
        done, size = list[Any](), 0
        for each in (each for batch in rows["item"] for each in pickle.loads(batch)):
            for item in self._inspected(each):
                done.append(item)
                size += item[0].pixels.nbytes if isinstance(item, tuple) and item[0] else RESULT_BYTES
                if size >= MOST_BYTES:
                    yield _row(done)
                    done, size = [], 0
        yield _row(done)

    def _inspected(self, each: Input) -> Iterator[Inspected | Path]:
        from roundsman.inspections.batch import inspect_files

        if each.data is not None:
            (path := Path(self._scratch.name, f"input{Path(each.path).suffix}")).write_bytes(each.data)
        elif each.is_here(self._job.folder):
            path = Path(self._job.folder, each.path)
        else:
            yield Path(each.path)
            return
        model, explain = self._model, self._job.explain
        for frame, result in inspect_files([path], model.inspect, watch=model.watch, explain=explain):
            yield frame and replace(frame, source=each.path), replace(result, source=each.path)
        if each.data is not None:
            path.unlink()


def _row(items: Iterable[object]) -> Row:
    import pyarrow

    return pyarrow.table({"item": pyarrow.array([pickle.dumps(items)], pyarrow.large_binary())})  # type: ignore[no-any-return]


def _can_read(job: Job, samples: Sequence[Input]) -> bool:
    check_machine(job.version)
    return all(each.is_here(job.folder) for each in samples)


def results(job: Job, paths: Sequence[str], *, one_machine: bool) -> Iterator[bytes]:
    import ray
    import ray.data

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if not (cores := int(sum(node["Resources"]["CPU"] for node in nodes))):
        raise RoundsmanError("no machine of the cluster offers a core; join one with `roundsman cluster join`")
    work = list(batches(paths, cores))
    samples = [each for batch in (work[0], work[-1]) for each in batch if each.stamp]
    probe = ray.remote(num_cpus=0)(_can_read)
    on_each = [probe.options(label_selector={"ray.io/node-id": node["NodeID"]}) for node in nodes]
    shared = one_machine or all(ray.get([each.remote(job, samples) for each in on_each]))
    data = ray.data.from_blocks([_row(batch) for batch in work])  # `from_arrow` would wait for a whole free core
    if not shared:
        here = {f"node:{ray.util.get_node_ip_address()}": 0.001}
        readers = ray.data.TaskPoolStrategy(size=2)
        data = data.map_batches(
            with_contents, batch_size=None, fn_args=[job.folder], num_cpus=0, resources=here, compute=readers
        )
    inspectors = ray.data.ActorPoolStrategy(size=min(cores, len(work)))
    data = data.map_batches(
        Inspector, batch_size=None, fn_constructor_args=[job], num_cpus=RESERVED_CPU, compute=inspectors
    )
    for row in data.iter_rows():
        yield row["item"]


def main(address: str) -> None:
    answers = pipes.way_back()
    requests = pipes.received(sys.stdin.buffer)
    job, paths = next(requests)

    def end_with_the_parent() -> None:
        next(requests, None)
        signal.raise_signal(signal.SIGTERM)  # on which Ray raises SystemExit

    threading.Thread(target=end_with_the_parent, daemon=True).start()
    try:
        with connected(address):
            for done in results(job, paths, one_machine=address == LOCAL):
                pipes.send(answers, done)
            pipes.send(answers, None)
    except RoundsmanError as error:
        pipes.send(answers, RoundsmanError(last_line(error)))
    except Exception as error:
        pipes.send(answers, RoundsmanError(f"Ray could not finish: {last_line(error)}"))
        raise


if __name__ == "__main__":
    from roundsman.cluster import pipeline  # so that other machines find its classes under their own names

    try:
        pipeline.main(sys.argv[1])
    finally:
        os._exit(0)
