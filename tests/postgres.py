"""A PostgreSQL server of the tests' own, on a Unix socket."""

import os
import shutil
import signal
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest

from tests.served import eventually

PASSWORD = "s3cret-of-the-store"


def programs():
    """Debian keeps them off the PATH."""
    found = [*map(Path, filter(None, [shutil.which("initdb")])), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return found[0].resolve().parent if found else None


class Postgres:
    def __init__(self):
        self._numbers = count()
        self._as = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}  # it refuses to be root

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        if self._as:
            shutil.chown(self.folder, **self._as)
        options = ["-U", "roundsman", "--pwfile=password", "-A", "password", "-E", "UTF8", "--locale=C", "--no-sync"]
        command = [programs() / "initdb", "-D", "data", *options]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._as)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        command = [programs() / "postgres", "-D", "data", "-k", self.folder, "-c", "listen_addresses="]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._as)
        ready = [programs() / "pg_isready", "-q", "-h", self.folder]
        eventually(lambda: subprocess.run(ready).returncode == 0)

    def crash(self):
        """With no checkpoint, so that the next start recovers from its log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(60)

    def url(self, name):
        return f"postgresql://roundsman:{PASSWORD}@/{name}?host={self.folder}"

    def new_database(self, options=""):
        import psycopg

        name = f"site{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="needs the cluster extra")
    if programs() is None:
        pytest.skip("needs Debian's postgresql")
    with Postgres() as server:
        yield server
