"""Connecting to Ray: always with a token, and never with usage statistics."""

import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version as installed
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from roundsman.errors import RoundsmanError
from roundsman.progress import thread_count

LOCAL, AUTO = "local", "auto"
PORT, REACH_S = 6379, 3.0
LOCAL_OBJECT_STORE_BYTES = 2**29  # Ray would take a third of the memory, and only results pass through it

# Ray reads these when it is imported, and its processes inherit them.
ALWAYS = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or else it reports that they are switched off
}
UNLESS_SET = {
    # A silent machine is given up after about 10 s. Ray's own settings take over a minute.
    "RAY_health_check_initial_delay_ms": "15000",  # one that has just joined is still busy starting
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_health_check_failure_threshold": "4",
    # A machine that has lost its head ends its Ray, to join anew.
    "RAY_gcs_rpc_server_reconnect_timeout_s": "15",
    # Only a dashboard reads these, and they cost more than the calls that they describe.
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}


def ray_environment() -> dict[str, str]:
    if find_spec("ray") is None:
        raise RoundsmanError('Ray needs the cluster extra: pip install ".[cluster]"')
    return UNLESS_SET | dict(os.environ) | ALWAYS


def token_file() -> Path:
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")


def has_token() -> bool:
    return bool(os.environ.get("RAY_AUTH_TOKEN")) or os.access(token_file(), os.R_OK)


def head_address(typed: str) -> str:
    """HOST:PORT, of a head for which this machine has a token."""
    try:
        parts = urlsplit(f"//{typed.strip()}")
        port, sound = parts.port or PORT, parts.hostname and parts.netloc == typed.strip() and not parts.username
    except ValueError:
        sound = False
    if not sound:
        raise RoundsmanError(f"the address of a Ray head is written HOST or HOST:PORT; got '{typed}'")
    if not has_token():
        raise RoundsmanError(
            f"{token_file()}: there is no Ray token; copy this file from the head, or set RAY_AUTH_TOKEN"
        )
    return parts.netloc if parts.port else f"{parts.netloc}:{port}"


def checked_address(typed: str) -> str:
    """What `--ray` takes: `local`, `auto` for the cluster that this machine has joined, or a head's address."""
    ray_environment()
    if (word := typed.strip().lower()) == LOCAL:
        return word
    address = head_address(typed)
    return word if word == AUTO else address


def reach(head: str) -> str:
    """This machine's address, as the head sees it. Ray itself goes on trying a wrong head for minutes."""
    parts = urlsplit(f"//{head}")
    try:
        with socket.create_connection((parts.hostname, parts.port or PORT), REACH_S) as connection:
            return str(connection.getsockname()[0])
    except (OSError, UnicodeError) as error:
        raise RoundsmanError(f"no Ray head answers at {head}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Ray must not have been imported before. It ends this process if it loses its head."""
    os.environ.update(ray_environment())
    own: dict[str, Any] = {}
    if address == LOCAL:  # on loopback alone, and with a token that nobody else has
        os.environ.update(RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        cores = thread_count() if "ROUNDSMAN_THREADS" in os.environ else None
        own = {"num_cpus": cores, "num_gpus": 0, "object_store_memory": LOCAL_OBJECT_STORE_BYTES}
        own |= {"include_dashboard": False}
    elif address != AUTO:
        reach(address)
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except ray.exceptions.AuthenticationError:
        raise RoundsmanError(f"Ray at {address} refuses the token; copy {token_file()} from the head") from None
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        if address == LOCAL or "mismatch" in str(error):
            raise RoundsmanError(f"Ray does not start: {' '.join(str(error).split())[:300]}") from error
        raise RoundsmanError(f"no Ray head answers at {address}, or this machine has not joined it") from error
    try:
        yield
    finally:
        ray.shutdown()


def last_line(error: BaseException) -> str:
    """Ray's errors hold the traceback from the other machine."""
    return (str(error).strip() or repr(error)).splitlines()[-1].removeprefix("roundsman.errors.RoundsmanError: ")[:300]


def check_machine(version: str) -> None:
    """Run on a machine before it is given passwords or pictures."""
    if os.environ.get("RAY_AUTH_MODE", "").lower() != "token":
        raise RoundsmanError(f"Ray on {socket.gethostname()} asks for no token; start it with `roundsman cluster`")
    if (found := installed("roundsman")) != version:
        raise RoundsmanError(f"{socket.gethostname()} has Roundsman {found}, and this machine has {version}")
