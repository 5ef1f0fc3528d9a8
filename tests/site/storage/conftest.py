import subprocess

import pytest

from tests.outputs.counterparts import Receiver
from tests.served import write_site


@pytest.fixture
def posted_site(dial):
    """Writes a site whose point `p` reads posted pictures of the dial, and alarms above 6 bar."""

    def write(folder, **tables):
        points = {"p": {"camera": "c", "model": dial.model, "alarm": {"above": 6}}}
        usual = {"cameras": {"c": {"url": "posted"}}, "points": points, "storage": {"min_free": 0}}
        return write_site(folder, **usual | tables)

    return write


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
