"""flyr's temperatures and times for some radiometric JPEGs: flyr_reader.py OUT FILE..."""

import json
import statistics
import sys
import timeit
from pathlib import Path

import flyr
import numpy as np

times = {}
for path in map(Path, sys.argv[2:]):
    np.save(Path(sys.argv[1]) / f"{path.stem}.npy", flyr.unpack(str(path)).celsius)
    runs = timeit.repeat(lambda path=path: flyr.unpack(str(path)).celsius, number=1, repeat=30)
    times[path.name] = 1000 * statistics.median(runs)
print(json.dumps(times))
