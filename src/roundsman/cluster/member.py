"""Keeping this machine in a Ray cluster. Ray's processes end when they are cut off or lose their head."""

import ipaddress
import logging
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from roundsman.cluster.session import has_token, head_address, ray_environment, reach, token_file
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.site.settings import LABEL

log = logging.getLogger(__name__)

AGAIN_S, LAST_WORDS_S = 2.0, 10.0
OBJECT_STORE_BYTES = 2**30  # Ray would take a third of the memory, and only results and models pass through it
RAY = (sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats")


def machine_options(cores: int | None, labels: Mapping[str, str], temp: Path | None) -> list[str]:
    for word in (*labels, *labels.values()):
        if not re.fullmatch(LABEL, word):
            raise RoundsmanError(
                f"a label is KEY=VALUE, each up to 63 letters and digits with - _ . between; got '{word}'"
            )
    options = {
        "num-cpus": cores,
        "labels": ",".join(f"{key}={value}" for key, value in labels.items()) or None,
        "temp-dir": temp and temp.absolute(),
        "object-store-memory": min(OBJECT_STORE_BYTES, psutil.virtual_memory().total // 10),
        "include-log-monitor": "false",
    }
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


def be_head(address: str, port: int, options: list[str]) -> NoReturn:
    """Ray would look for its own address by way of the internet, and with none take loopback."""
    environment = ray_environment()
    try:
        family, *_, place = socket.getaddrinfo(address, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(place[:2], family=family).close()
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise RoundsmanError(f"cannot listen on {address}, port {port}: {cause}") from error
    if ipaddress.ip_address(place[0]).is_unspecified:
        raise RoundsmanError(f"give the address at which the other machines reach this one, and not {address}")
    options = [f"--node-ip-address={place[0]}", f"--port={port}", *options]
    if not has_token():
        with replacing(token_file(), private=True) as file:
            file.write(secrets.token_hex(32).encode())
        log.info("Made a token in %s. Copy that file to each machine that is to join.", token_file())
    while True:
        _run([*RAY, "--head", "--include-dashboard=false", "--no-monitor", *options], environment)


def join(typed: str, options: list[str]) -> NoReturn:
    environment, head, told = ray_environment(), head_address(typed), False
    while True:
        try:
            own = reach(head)
        except RoundsmanError as error:
            if not told:
                log.warning("%s; waiting for it", error)
            told = True
            time.sleep(AGAIN_S)
        else:
            told = False
            _run([*RAY, f"--address={head}", f"--node-ip-address={own}", *options], environment)


def _run(command: list[str], environment: dict[str, str]) -> None:
    """Returns once Ray has ended, and nothing of it is left."""
    log.info("Starting Ray.")
    process = psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    parts: set[psutil.Process] = set()
    try:
        while process.poll() is None:
            with suppress(psutil.Error):
                parts = {*filter(psutil.Process.is_running, parts), *process.children(recursive=True)}
            time.sleep(AGAIN_S)
        log.warning("Ray has ended, with status %d.", process.returncode)
    finally:
        with suppress(psutil.Error):
            process.terminate()
            process.wait(LAST_WORDS_S)
        for part in (process, *parts):
            with suppress(psutil.Error):
                part.kill()
