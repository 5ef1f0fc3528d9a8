"""A site on PostgreSQL, a Ray head and two workers, and the outages that it must come through."""

import time
from contextlib import ExitStack

from roundsman.demo.cameras import CameraServer
from tests.cluster.network import HEAD, HERE, Cluster
from tests.postgres import Postgres
from tests.served import Served, eventually, write_site

PATIENCE_S, PASSWORD = 150, "s3cret-of-the-cameras"
WORKERS = {"north": ("--label", "network=yard"), "south": ()}


class Works:
    """Add `cameras` and their points, and then `serve`. Workers see neither the site's folder nor its environment."""

    def __enter__(self):
        with ExitStack() as stack:
            self.cluster = stack.enter_context(Cluster())
            self.postgres = stack.enter_context(Postgres())
            self.cameras = stack.enter_context(CameraServer(host=HERE))
            self.folder, self.sections, self.points = self.cluster.hidden / "site", {}, {}
            self.env = {"CAMERA_PASSWORD": PASSWORD}
            self.folder.mkdir()
            for name, options in WORKERS.items():
                self.cluster.add(name, *options)
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def add(self, name, pictures, point, server=None, **keys):
        """A camera, and a point of the same name."""
        camera = (server or self.cameras).add(name, pictures, password=self.env["CAMERA_PASSWORD"])
        self.sections[name] = {"url": camera.url, "username": camera.username, "password_env": "CAMERA_PASSWORD"} | keys
        self.points[name] = {"camera": name} | point
        return camera

    def serve(self):
        storage = {"database": self.postgres.new_database()}
        write_site(self.folder, storage=storage, cameras=self.sections, points=self.points)
        eventually(lambda: self._paced(all(map(self.cluster.has_started, ["head", *WORKERS]))), PATIENCE_S)
        self.site = self.stack.enter_context(Served(self.folder, "--ray", HEAD, env=self.cluster.env | self.env))
        self.await_results(self.points, 0)
        return self.site

    def machines(self):
        return {machine["name"]: machine for machine in self.site.items("/machines")}

    def cameras_on(self, worker):
        return self.machines().get(worker, {}).get("cameras", [])

    def await_machine(self, worker):
        eventually(lambda: self._paced(not self.machines().get(worker, {"lost": True})["lost"]), PATIENCE_S)

    def await_results(self, points, after):
        """Waits until each point is good, with a frame taken after that time. Returns the seconds since then."""

        def is_back(name):
            answer = self.site.http.get(f"/points/{name}/results", params={"start": after, "limit": 1})
            fresh = answer.is_success and answer.json()["items"]
            return fresh and self.site.get(f"/points/{name}")["quality"] == "good"

        for name in points:
            eventually(lambda name=name: self._paced(is_back(name)), PATIENCE_S)
        return time.time() - after

    def await_unknown(self, points):
        """Returns the time at which all of them were."""
        eventually(
            lambda: self._paced(all(self.site.get(f"/points/{name}")["verdict"] == "unknown" for name in points)),
            PATIENCE_S,
        )
        return time.time()

    @staticmethod
    def _paced(answer):
        time.sleep(0 if answer else 0.2)
        return answer
