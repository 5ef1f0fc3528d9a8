"""Showing the evidence of a 48-megapixel camera."""

import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ASKING = """
import resource, sys, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from roundsman.errors import BusyError
from roundsman.site.history import evidence_picture
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.store import Store
from roundsman.site.store.pictures import Kept

def bytes_of(name):
    return 1024 * int(Path("/proc/self/status").read_text().partition(name + ":")[2].split()[0])

store = Store((picture := Path(sys.argv[1])).parent)
Ledger(store).record(Batch(kept=[Kept(picture.read_bytes(), "p", time.time(), alarm_id=1)]))
_, most = resource.getrlimit(resource.RLIMIT_AS)
for spare in (50, 200):
    resource.setrlimit(resource.RLIMIT_AS, (bytes_of("VmSize") + spare * 10**6, most))
    try:
        evidence_picture(store, 1, "raw", 500)
    except BusyError as error:
        print(error)
resource.setrlimit(resource.RLIMIT_AS, (most, most))
before = bytes_of("VmRSS")
with ThreadPoolExecutor(12) as pool:  # each of another size, so that none can be shared
    list(pool.map(lambda n: evidence_picture(store, 1, "raw", 1000 + n), range(12)))
print(bytes_of("VmHWM") - before)
"""


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's account of memory")
def test_twelve_requests_take_the_memory_of_one_and_a_lack_of_it_is_not_called_damage(tmp_path):
    Image.new("RGB", (8000, 6000), "orange").save(tmp_path / "large.jpg", progressive=True)
    done = subprocess.run([sys.executable, "-c", ASKING, tmp_path / "large.jpg"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *refusals, grown = done.stdout.splitlines()
    assert refusals == ["there is too little memory to show this picture now"] * 2
    assert int(grown) < 4 * 8000 * 6000 * 3  # twelve at once take over twelve pictures' worth
