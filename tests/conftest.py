import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import roundsman
from roundsman.demo.cameras import CameraServer
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes.dial_camera import DialCamera, write_dials
from roundsman.scenes.steel import write_steel

pytest.register_assert_rewrite("tests.served")
pytest_plugins = ["tests.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI has every extra, server and data set, so there a skip means that something went missing."""
    report = yield
    if report.skipped and os.environ.get("ROUNDSMAN_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped and os.environ.get("ROUNDSMAN_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("ROUNDSMAN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set ROUNDSMAN_DATA to their folder")
    return Path(folder)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(scope="session")
def run():
    """The real command, in its own process."""

    def run(*arguments, env=None, cwd=None):
        command = [sys.executable, "-m", "roundsman", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | (env or {}), cwd=cwd)
        assert "Traceback" not in done.stderr, done.stderr
        return Ran(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def steel(tmp_path_factory):
    """Rendered steel: `teach/` and `test/`, and `steel.rmodel` taught from the first."""
    folder = tmp_path_factory.mktemp("steel")
    write_steel(folder / "test", 8, seed=2)
    roundsman.teach("classify", write_steel(folder / "teach", 40, seed=1)).save(folder / "steel.rmodel")
    return folder


@dataclass(frozen=True)
class Dial:
    """A 0-10 bar gauge in front of a fixed camera."""

    model: str

    @staticmethod
    @cache
    def at(value):
        """Two JPEGs with the needle there."""
        return [to_jpeg(DialCamera().unsteady_frame([value], np.random.default_rng(seed), 3)) for seed in (1, 2)]


@pytest.fixture(scope="session")
def dial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dial")
    roundsman.teach("gauge", write_dials(folder / "teach", 3, seed=1)).save(folder / "dial.rmodel")
    return Dial(str(folder / "dial.rmodel"))


@pytest.fixture
def cameras():
    with CameraServer() as server:
        yield server
