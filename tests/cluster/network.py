"""Machines made of Linux namespaces, on a network with no way out. Ray is only ever started in here.

The calling thread, and whatever it starts, is on the first machine. Each other machine has its own name, address and
processes, and does not see the `hidden` folder. It needs root.
"""

import ctypes
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.served import eventually

CLONE_NEWNET = 0x40000000
HERE, HEAD = "10.77.0.1", "10.77.0.1:6379"
ROUNDSMAN = (sys.executable, "-m", "roundsman")
WITH_PARENT = ("setpriv", "--pdeathsig")


def can_isolate():
    tools = all(map(shutil.which, ("ip", "unshare", "nsenter", "setpriv")))
    return tools and subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode == 0


def ip(words, *before):
    return subprocess.run([*before, "ip", *words.split()], check=True, capture_output=True, text=True).stdout


@contextmanager
def isolated():
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as usual:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            ip("link set lo up")
            assert ip("route") == ""
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0


def family(pid):
    with suppress(psutil.Error):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def kill_all(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


class Machine:
    """It runs `roundsman cluster join` while it is switched on."""

    def __init__(self, cluster, name, number, *options):
        self.name, self.address, self._cluster, self._options = name, f"10.77.0.{number}", cluster, options
        self._holder = subprocess.Popen([*WITH_PARENT, "KILL", "unshare", "--net", "sleep", "infinity"])
        eventually(lambda: psutil.Process(self._holder.pid).name() == "sleep")
        self._inside = ("nsenter", f"--net=/proc/{self._holder.pid}/ns/net")
        ip(f"link add name {name} type veth peer name eth0 netns {self._holder.pid}")
        ip(f"link set {name} master switch up")
        for words in ("link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up"):
            ip(words, *self._inside)
        self.switch_on()

    def switch_on(self):
        own = ["unshare", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        script = 'hostname "$0" && mount -t tmpfs none "$1" && shift && exec "$@"'
        join = [*ROUNDSMAN, "cluster", "join", HEAD, "--cores", "1", *self._options]
        command = [
            *WITH_PARENT,
            "KILL",
            *self._inside,
            *own,
            "sh",
            "-c",
            script,
            self.name,
            self._cluster.hidden,
            *join,
        ]
        self.process = self._cluster.start(self.name, command)

    def kill(self):
        kill_all(family(self.process.pid))
        self.process.wait()

    def cut_off(self):
        """Its packets vanish, and nobody is told."""
        ip(f"link set {self.name} nomaster")

    def restore(self):
        ip(f"link set {self.name} master switch")

    def sent_bytes(self):
        counts = next(line for line in Path("/proc/thread-self/net/dev").read_text().splitlines() if self.name in line)
        return int(counts.partition(":")[2].split()[0])

    def close(self):
        self.kill()
        self._holder.kill()
        self._holder.wait()


class Cluster:
    """A head that offers no core, on the first machine. `env` is what a command there needs to reach it."""

    def __enter__(self):
        with ExitStack() as stack:
            # Short, as Ray's sockets lie below it.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="r", dir="/tmp")))
            (hidden := self.folder / "site-only").mkdir()
            self.hidden, self.env = hidden, {"RAY_AUTH_TOKEN": secrets.token_hex(16), "ROUNDSMAN_THREADS": "1"}
            stack.enter_context(isolated())
            for words in (
                "link add name switch type bridge",
                f"address add {HERE}/24 dev switch",
                "link set switch up",
            ):
                ip(words)
            ip("link set switch address 02:00:00:00:00:01")  # or it changes as machines are cut off
            ip("link add name spare type veth peer name spare-end")  # a switch with no port is down
            for words in ("link set spare master switch up", "link set spare-end up"):
                ip(words)
            self.machines = {}
            self.start_head()
            stack.callback(self.kill_head)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        for machine in self.machines.values():
            machine.close()
        self._stack.close()

    def start(self, name, command):
        (self.folder / name / "ray_current_cluster").unlink(missing_ok=True)
        with (self.folder / f"{name}.log").open("a") as log:
            env = os.environ | self.env | {"TMPDIR": str(self.folder)}
            return subprocess.Popen([*command, "--temp-dir", self.folder / name], stdout=log, stderr=log, env=env)

    def start_head(self):
        command = [*WITH_PARENT, "TERM", *ROUNDSMAN, "cluster", "head", HERE, "--cores", "0"]
        self.head = self.start("head", command)

    def has_started(self, name):
        """Whether that machine's Ray has joined, since it was switched on."""
        return (self.folder / name / "ray_current_cluster").exists()

    def kill_head(self):
        kill_all(family(self.head.pid))
        self.head.wait()

    def add(self, name, *options):
        self.machines[name] = Machine(self, name, len(self.machines) + 2, *options)
        return self.machines[name]

    def logs(self):
        return "\n".join(f"{path.stem}:\n{path.read_text()[-2000:]}" for path in self.folder.glob("*.log"))
