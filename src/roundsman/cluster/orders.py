"""Making a camera's orders fit for a machine that has neither the site's folder nor its environment."""

import ipaddress
import shutil
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from roundsman.cameras.addresses import NETWORK_SCHEMES
from roundsman.cluster.driver import Needs
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.site.board import Board
from roundsman.site.plans import CameraPlan, version_of
from roundsman.site.rounds import Orders
from roundsman.site.settings import Camera
from roundsman.site.store.database import DATA


def needs_of(camera: Camera) -> Needs:
    """Without `runs_on`, a folder, a plugged-in camera or a loopback address means what it does on one machine."""
    if camera.runs_on:
        return Needs(tuple(sorted(camera.runs_on.items())))
    if camera.scheme not in NETWORK_SCHEMES:
        return Needs(at_site=camera.scheme != "posted")
    host = urlsplit(camera.url).hostname or ""
    with suppress(ValueError):
        return Needs(at_site=ipaddress.ip_address(host).is_loopback)
    return Needs(at_site=host == "localhost")


def with_password(orders: Orders) -> Orders:
    settings = orders.plan.settings
    if not settings.password_env:
        return orders
    known = settings.model_copy(update={"password": SecretStr(settings.secret() or ""), "password_env": None})
    return replace(orders, plan=replace(orders.plan, settings=known))


def certificate_of(plan: CameraPlan) -> bytes | None:
    if not (name := plan.settings.ca_file or plan.settings.certificate_file):
        return None
    try:
        return (plan.folder / name).read_bytes()
    except OSError as error:
        raise RoundsmanError(f"{name}: cannot be read: {error.strerror}") from error


class ModelFiles:
    """Copies of the models in use. A site goes on with one whose file is gone or broken, and so must a new station."""

    def __init__(self, board: Board, site: Path) -> None:
        self._board, self._folder = board, site / DATA / ".models"
        self._lock = threading.Lock()
        self.close()

    def keep(self, plan: CameraPlan) -> None:
        with self._lock:
            for version in plan.versions:
                if not (copy := self._folder / version).exists():
                    with suppress(OSError, KeyError, RoundsmanError), replacing(copy) as file:
                        file.write(self._board.plan.models[version].path.read_bytes())

    def read(self, version: str) -> bytes:
        with suppress(OSError):
            if version_of(self._folder / version) == version:
                return (self._folder / version).read_bytes()
        raise RoundsmanError("its model could not be copied for its machine; save the model again")

    def tidy(self) -> None:
        with self._lock:
            for copy in self._folder.glob("*"):
                if copy.name not in self._board.plan.models:
                    with suppress(OSError):
                        copy.unlink()

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
