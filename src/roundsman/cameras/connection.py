"""Sockets for one camera, on which a whole exchange has a deadline, and which another thread can break off.

An HTTP client's own timeouts start anew with each byte, so a camera that trickles would never meet them.
"""

import socket
import ssl
import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import httpcore2

from roundsman.cameras.camera import CameraError
from roundsman.cameras.settings import CameraSettings


class Sockets(httpcore2.SyncBackend):
    def __init__(self) -> None:
        self.deadline = 0.0  # on the monotonic clock
        self.connections = 0
        self.open: set[_Stream] = set()
        self._broken_off = False

    def left_s(self) -> float:
        left_s = self.deadline - time.monotonic()
        if left_s <= 0 or self._broken_off:
            raise httpcore2.ReadTimeout
        return left_s

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore2.NetworkStream:
        self.connections += 1
        return _Stream(super().connect_tcp(host, port, self.left_s()), self)

    def break_off(self) -> None:
        self._broken_off = True
        for stream in self.open.copy():
            with suppress(OSError):
                socket.socket.shutdown(stream.get_extra_info("socket"), socket.SHUT_RDWR)  # beneath any TLS


class _Stream(httpcore2.NetworkStream):
    def __init__(self, stream: httpcore2.NetworkStream, sockets: Sockets) -> None:
        self._stream, self._sockets = stream, sockets
        sockets.open.add(self)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._sockets.left_s())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, self._sockets.left_s())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        try:
            self._stream = self._stream.start_tls(ssl_context, server_hostname, self._sockets.left_s())
        except Exception:
            self.close()
            raise
        return self

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._sockets.open.discard(self)
        self._stream.close()


def tls_context(settings: CameraSettings, folder: Path) -> ssl.SSLContext:
    """Shared between cameras, as loading the system's authorities takes tens of milliseconds."""
    if not (name := settings.ca_file or settings.certificate_file):
        return _usual_context(settings.verify_tls)
    try:
        return _context_trusting((folder / name).read_text("utf-8-sig"), pinned=not settings.ca_file)
    except (ssl.SSLError, ValueError, TypeError):
        raise CameraError(f"{name}: is not a certificate in PEM form") from None
    except OSError as error:
        raise CameraError(f"{name}: cannot be read: {error.strerror}") from None


@cache
def _usual_context(verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


@lru_cache(maxsize=256)
def _context_trusting(pem: str, *, pinned: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=pem)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.check_hostname = not pinned
    return context
