"""Running cases in a child process, under a cap on memory and on processor time."""

import faulthandler
import os
import resource
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from pkgutil import resolve_name

from roundsman.errors import RoundsmanError

ROOT = Path(__file__).parents[2]
MEMORY_BYTES = 6 * 2**30
MOST_USED_BYTES = 2**30  # over this is a fault, even if the cap was not reached
CASE_S = 20  # of the processor, so a loaded machine does not trip it


def peak_bytes():
    """`ru_maxrss` would start from the peak of the process that started this one."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def faults_of(cases, count=0, seed=0):
    """What went wrong in `module:function`, which takes a folder, a count and a seed, and yields named calls."""
    one_core = dict.fromkeys(("ROUNDSMAN_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = [sys.executable, "-m", __name__, cases, str(count), str(seed)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=os.environ | one_core)
    assert done.returncode == 0, done.stderr[-3000:]
    *faults, ran = done.stdout.splitlines()
    assert int(ran) > 0
    return faults


def main(cases, count, seed):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # says where it hung, then ends the process
    warnings.simplefilter("error", RuntimeWarning)
    ran = worst = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, call in resolve_name(cases)(Path(folder), count, seed):
            print(name, file=sys.stderr, flush=True)
            signal.setitimer(signal.ITIMER_PROF, CASE_S)
            try:
                call()
            except Exception as error:
                if not isinstance(error, RoundsmanError) or isinstance(error.__cause__, MemoryError):
                    place = traceback.extract_tb(error.__traceback__)
                    own = [each for each in place if "roundsman" in each.filename] or place
                    print(f"{name}: {error!r:.160} at {Path(own[-1].filename).name}:{own[-1].lineno}", flush=True)
            signal.setitimer(signal.ITIMER_PROF, 0)
            if (peak := peak_bytes()) > max(worst, MOST_USED_BYTES):
                print(f"{name}: took {peak >> 20} MB", flush=True)
                worst = peak
            ran += 1
    print(ran)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
