"""Running a site as users do, for tests and benchmarks."""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing

import httpx2 as httpx
import tomlkit

from roundsman.files import replacing
from roundsman.site.crew import LocalCrew
from roundsman.site.site import Site
from roundsman.site.sitefile import read_settings
from roundsman.site.store import Store
from roundsman.site.users import Role, Users
from roundsman.web.app import create_app
from roundsman.web.server import Listener


def eventually(ask, within_s=60):
    """The first true answer."""
    deadline = time.monotonic() + within_s
    while not (answer := ask()):
        assert time.monotonic() < deadline, f"still {answer!r} after {within_s} s"
        time.sleep(0.02)
    return answer


def write_site(folder, **tables):
    with replacing(folder / "site.toml") as file:
        file.write(tomlkit.dumps({"site": {"name": "Test works", "timezone": "UTC"}} | tables).encode())
    return folder


def login(camera, **others):
    """The section for a simulated camera."""
    return {"url": camera.url, "username": camera.username, "password": camera.password} | others


class Client:
    """A site's API, as its admin."""

    def __init__(self, folder):
        self.folder = folder
        self.token = self.new_token(Role.ADMIN)

    def new_token(self, role):
        with closing(Store(self.folder, read_settings(self.folder).storage)) as store:
            return Users(store).create_token(str(role), role)

    def connect(self, url):
        self.url = url
        bearer = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=f"{url}/api/v1", headers=bearer, timeout=60, trust_env=False)

    def get(self, path, **query):
        return self._json(self.http.get(path, params=query))

    def post(self, path, **body):
        return self._json(self.http.post(path, json=body))

    def items(self, path, **query):
        return self.get(path, **query)["items"]

    def alarms(self, **query):
        """Those of points, without any that the machine's own disk may raise."""
        return [alarm for alarm in self.items("/alarms", **query) if alarm["point"]]

    def point_once(self, name, **wanted):
        return eventually(lambda: (point := self.get(f"/points/{name}")).items() >= wanted.items() and point)

    def results_later(self, name, count=3):
        """Waits for results of frames that are taken after this call."""
        start = time.time()
        eventually(lambda: len(self.items(f"/points/{name}/results", start=start, limit=count)) == count)

    @staticmethod
    def _json(answer):
        assert answer.is_success, answer.text
        return answer.json()


class Running(Client):
    """In this process, where `site` can be reached too."""

    crew = LocalCrew

    def __enter__(self):
        with ExitStack() as stack:
            self.site = stack.enter_context(Site(self.folder, self.crew))
            listener = Listener.open("127.0.0.1", 0)
            server = listener.server(create_app(self.site))
            thread = threading.Thread(target=server.run, args=([listener.socket],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            self.connect(listener.url)
            stack.callback(self.http.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def restart(self):
        self.__exit__()
        self.__enter__()


class Served(Client):
    """By `roundsman serve`, in a process that can be killed. What it says is in `log`."""

    def __init__(self, folder, *options, env=None):
        super().__init__(folder)
        self._options, self._env, self.log = options, os.environ | (env or {}), folder.with_suffix(".log")

    def __enter__(self):
        command = [sys.executable, "-m", "roundsman", "serve", self.folder, "--port", "0", *self._options]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=self._env)
        line = self.process.stdout.readline()
        assert line.startswith("Serving"), self.log.read_text()
        self.connect(line.split()[-1])
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.wait(30)
        self.process.stdout.close()

    def kill(self):
        self.process.kill()
        self.__exit__()
