"""Runs each job's benchmark in a process of its own."""

import argparse
import subprocess
import sys

from benchmarks.harness import describe_machine

JOBS = (
    "steel",
    "parts_scorecard",
    "parts",
    "gauges",
    "leaks",
    "thermal",
    "detect",
    "methods",
    "interfaces",
    "install",
    "cameras",
    "sight",
    "site",
    "lines",
    "console",
    "outputs",
    "cluster",
    "teaching",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("data", help="the folder of public data sets; see docs/benchmarks/README.md")
parser.add_argument("--only", choices=JOBS, action="append")
arguments = parser.parse_args()
print(describe_machine(), flush=True)
commands = [[sys.executable, "-m", f"benchmarks.{job}", arguments.data] for job in arguments.only or JOBS]
sys.exit(max(subprocess.run(command).returncode != 0 for command in commands))
