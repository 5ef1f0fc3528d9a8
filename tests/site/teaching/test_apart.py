import os
import subprocess
import sys
import threading
import time
from functools import partial

import psutil
import pytest

from roundsman.errors import RoundsmanError
from roundsman.site.teaching.apart import NICE_VARIABLE, Apart, CancelledError
from tests.served import eventually


def test_it_runs_at_a_lower_priority(monkeypatch):
    monkeypatch.setenv(NICE_VARIABLE, "1")
    assert Apart().run(partial(os.nice, 0)) == min(19, os.nice(0) + 1)


def test_a_process_that_dies_is_a_message():
    with pytest.raises(RoundsmanError, match="ended early, with status 9"):
        Apart().run(partial(os._exit, 9))


def test_cancelling_ends_it():
    threading.Timer(0.3, (apart := Apart()).cancel).start()
    with pytest.raises(CancelledError):
        apart.run(partial(time.sleep, 600))


def test_it_ends_when_the_site_is_killed(tmp_path):
    call = f"partial(exec, \"open(r'{tmp_path / 'begun'}', 'w'); import time; time.sleep(600)\")"
    script = f"from functools import partial; from roundsman.site.teaching.apart import Apart; Apart().run({call})"
    with subprocess.Popen([sys.executable, "-c", script]) as site:
        eventually((tmp_path / "begun").exists)
        [child] = psutil.Process(site.pid).children()
        site.kill()
    eventually(
        lambda: child.pid not in [p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"]
    )
