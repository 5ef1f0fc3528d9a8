"""Inspecting an archive on Ray, with the results that one machine would give, in the same order."""

from __future__ import annotations

import logging
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from roundsman.cluster import apart
from roundsman.errors import RoundsmanError
from roundsman.site import pipes

if TYPE_CHECKING:
    from roundsman.inspections.batch import Inspected
    from roundsman.inspections.model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    model: bytes  # its file
    tile: bool
    sensitivity: float | None
    explain: bool
    folder: str  # where relative paths start
    version: str


def inspect_on_ray(
    address: str,
    model_path: Path,
    model: Model,
    files: Sequence[Path],
    *,
    tile: bool = False,
    sensitivity: float | None = None,
    explain: bool = False,
) -> Iterator[Inspected]:
    """`model` is the file's, with the options applied. It inspects here what no other machine can be given."""
    from roundsman.inspections.batch import inspect_files

    job = Job(model_path.read_bytes(), tile, sensitivity, explain, str(Path.cwd()), version("roundsman"))
    process = apart.start("roundsman.cluster.pipeline", address)
    assert process.stdin
    assert process.stdout
    try:
        with suppress(OSError):
            pipes.send(process.stdin, (job, list(map(os.fspath, files))))
        for message in pipes.received(process.stdout):
            if message is None:
                apart.end(process)  # closing its input would cut short its tidying up
                return
            if isinstance(message, RoundsmanError):
                raise message
            for item in pickle.loads(message):
                if isinstance(item, Path):
                    yield from inspect_files([item], model.inspect, watch=model.watch, explain=explain)
                else:
                    yield item
        raise RoundsmanError("the connection to Ray was lost, so the inputs after the last result are not inspected")
    finally:
        process.stdout.close()
        with suppress(OSError):
            process.stdin.close()
        apart.end(process)
