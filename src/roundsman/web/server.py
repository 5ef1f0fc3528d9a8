"""Listening for HTTP."""

from __future__ import annotations

import ipaddress
import logging
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from roundsman.errors import RoundsmanError

log = logging.getLogger(__name__)

LAST_REQUESTS_S = 2


@dataclass(frozen=True)
class Listener:
    """The port is taken first, so that a mistake shows before any camera is opened."""

    socket: socket.socket
    certificate: Path | None
    key: Path | None

    @classmethod
    def open(cls, host: str, port: int, certificate: Path | None = None, key: Path | None = None) -> Listener:
        if key and not certificate:
            raise RoundsmanError("--tls-key needs --tls-cert")
        try:
            if certificate:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except OSError as error:
            cause = (
                "they are not a PEM certificate and its unencrypted key" if isinstance(error, ssl.SSLError) else None
            )
            raise RoundsmanError(f"{certificate} and {key or 'its key'}: {cause or error.strerror}") from error
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            listening = socket.create_server(address[:2], family=family, backlog=512)
        except (OSError, UnicodeError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
            raise RoundsmanError(f"cannot listen on {host}, port {port}: {cause}") from error
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not certificate and not ipaddress.ip_address(listening.getsockname()[0]).is_loopback:
            log.warning("Passwords and pictures will cross the network in the clear; --tls-cert encrypts them.")
        return cls(listening, certificate, key)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        host = (
            socket.gethostname() if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
        )
        return f"{'https' if self.certificate else 'http'}://{host}:{port}"

    def server(self, app: ASGIApp) -> uvicorn.Server:
        """Start it with `run([listener.socket])`, which returns on Ctrl-C, SIGTERM or `should_exit`."""
        config = uvicorn.Config(
            app,
            ssl_certfile=self.certificate,
            ssl_keyfile=self.key,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=LAST_REQUESTS_S,
        )
        return uvicorn.Server(config)
