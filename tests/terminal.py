"""The command in a real terminal, where Ctrl-C is a key."""

import os
import pty
import re
import select
import subprocess
import sys
import time
from contextlib import suppress

# A background job starts with SIGINT ignored, and a terminal's shell does not.
LOGIN = """
import os, signal, sys
os.login_tty(0)
for each in signal.SIGINT, signal.SIGHUP: signal.signal(each, signal.SIG_DFL)
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""


class Terminal:
    def __init__(self, *arguments, cwd, env=None, python=("-m", "roundsman")):
        self._keys, screen = pty.openpty()
        command = [sys.executable, "-c", LOGIN, *python, *map(str, arguments)]
        env = os.environ | {"TERM": "xterm", "COLUMNS": "120"} | (env or {})
        self.process = subprocess.Popen(command, stdin=screen, stdout=screen, stderr=screen, cwd=cwd, env=env)
        os.close(screen)
        self.raw = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*\w", "", self.raw.decode(errors="replace"))

    @property
    def has_cursor(self):
        return self.raw.rfind(b"\x1b[?25h") >= self.raw.rfind(b"\x1b[?25l")

    def read(self, wait_s=0.05):
        with suppress(OSError):  # it has ended
            if select.select([self._keys], [], [], wait_s)[0]:
                self.raw += (news := os.read(self._keys, 2**16))
                return news
        return b""

    def wait_until(self, holds, within_s=300):
        deadline = time.monotonic() + within_s
        while not holds():
            ended = self.process.poll() is not None
            assert (self.read() or not ended or holds()) and time.monotonic() < deadline, self.text[-2000:]  # noqa: PT018

    def wait_for(self, words):
        self.wait_until(lambda: words in self.text)

    def press_ctrl_c(self):
        os.write(self._keys, b"\x03")

    def finish(self):
        """The exit status."""
        self.wait_until(lambda: self.process.poll() is not None)
        while self.read(0):
            pass
        return self.process.returncode
