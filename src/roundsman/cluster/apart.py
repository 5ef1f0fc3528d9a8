"""A process apart, for whatever is connected to Ray.

Ray ends a process that loses its head, with no exception and with the status that here means a failed part.
"""

import os
import subprocess
import sys
from contextlib import suppress

LAST_WORDS_S = 10.0


def start(module: str, address: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, address],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get("ROUNDSMAN_RAY_OUTPUT") else subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the parent, which ends things in order
    )


def end(process: subprocess.Popen[bytes], patience_s: float = LAST_WORDS_S) -> None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(patience_s)
    process.kill()
    process.wait()
