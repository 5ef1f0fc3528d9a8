"""Paint lines, strips, preset rounds and swaying connectors. All of it is on renders and simulated equipment."""

import argparse
import logging
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import lines_dials, lines_paint, lines_presets, lines_railway, lines_strip

CORRECTNESS = {
    "triggers": lines_paint.triggers,
    "empty": lines_paint.empty,
    "drift": lines_paint.drift,
    "seams": lines_strip.seams,
    "round": lines_presets.one_round,
    "views": lines_presets.views,
    "replaced": lines_dials.replaced,
    "connectors": lines_railway.connectors,
}
PARTS = {"speed": lines_strip.speed, **CORRECTNESS}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the public data sets, for one real gauge")
    parser.add_argument("--timing", action="store_true", help="measure speed alone")
    parser.add_argument("--accuracy", action="store_true", help="measure all but speed")
    parser.add_argument("--only", choices=PARTS, action="append")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    PARTS["replaced"] = partial(lines_dials.replaced, data=arguments.data)
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only or (["speed"] if arguments.timing else CORRECTNESS if arguments.accuracy else PARTS):
            PARTS[name](Path(scratch))
