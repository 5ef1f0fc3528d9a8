"""Timing, and running peers in their own environment."""

import argparse
import json
import logging
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from roundsman.progress import thread_count

PEER_SCRIPTS = Path(__file__).parent / "peers"
PEER_HOME = Path(os.environ.get("ROUNDSMAN_PEERS", Path.home() / ".cache" / "roundsman-peers"))
ROUNDSMAN = Path(sys.executable).with_name("roundsman")
PEER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_CONFIG_DIR": str(PEER_HOME),
    "YOLO_OFFLINE": "true",
}


def accuracy_or_timing(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--timing", action="store_true", help="measure speed alone")
    parser.add_argument("--accuracy", action="store_true", help="measure accuracy alone")
    logging.disable(logging.WARNING)
    return parser.parse_args()


def describe_machine() -> str:
    return f"{platform.platform()}, {thread_count()} threads, Python {platform.python_version()}"


def peer_program(name: str) -> Path:
    """A program in the peers' environment, which is made on first use (about 6 GB)."""
    environment, wanted = PEER_HOME / "env", PEER_SCRIPTS / "requirements.txt"
    installed = environment / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", "-r", wanted], check=True, stdout=sys.stderr)
        shutil.copy(wanted, installed)
    return environment / "bin" / name


def run_peer(script: str, *arguments: object, weights: Sequence[str] = ()) -> Any:
    """Run benchmarks/peers/SCRIPT.py offline, once the hub's `weights` are fetched. Its last line is JSON."""
    from huggingface_hub import hf_hub_download

    for repository in weights:
        hf_hub_download(repository, "model.safetensors")
    command = [peer_program("python"), PEER_SCRIPTS / f"{script}.py", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(command, env=os.environ | PEER_SETTINGS, cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"the peer {script} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def median_ms(work: Callable[[Any], object], items: Iterable[Any]) -> float:
    times = []
    for item in items:
        started = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


# A child's peak memory starts from its parent's, so a bare interpreter starts the command and reports on it.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, status)
"""


def whole_process(*command: object, repeats: int = 1, statuses: Sequence[int] = (0,)) -> tuple[float, float]:
    """Median seconds from start to exit, and peak megabytes, of a command that must end with one of `statuses`."""
    runs = []
    for _ in range(repeats):
        measure = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(measure, env=os.environ | PEER_SETTINGS, cwd=scratch, capture_output=True, text=True)
        seconds, megabytes, status = map(float, done.stdout.split())
        if status not in statuses or "Traceback" in done.stderr or "error: " in done.stderr:
            sys.exit(f"{command} ended with status {status:.0f}:\n{done.stderr[-3000:]}")
        runs.append((seconds, megabytes))
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs)


def link_files(files: Iterable[Path], folder: Path) -> Path:
    """A folder of links that stands for a split, with no picture copied."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(files):
        (folder / f"{number:05}_{path.name}").symlink_to(path.resolve())
    return folder


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
