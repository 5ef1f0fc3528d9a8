"""The HTTP server that carries the simulated cameras."""

import re
import select
import socket
import ssl
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import quote
from xml.etree.ElementTree import ParseError

from roundsman.demo.cameras import onvif
from roundsman.demo.cameras.device import SimulatedCamera
from roundsman.demo.cameras.pictures import Pictures, part

TICK_S = 0.05
_PICTURE = re.compile(
    r"ISAPI/((Streaming|ContentMgmt/StreamingProxy)/channels/\d+/picture"
    r"|Thermal/channels/\d+/thermometry/jpegPicWithAppendData)"
)


class CameraServer(ThreadingHTTPServer):
    """Serves from entering its `with` block to leaving it."""

    request_queue_size = 512
    daemon_threads = False  # so that closing waits for them: one that is still in OpenCV at exit aborts the process

    def __init__(self, port: int = 0, *, host: str = "127.0.0.1", tls: ssl.SSLContext | None = None) -> None:
        super().__init__((host, port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.cameras: dict[str, SimulatedCamera] = {}
        self.connections: set[socket.socket] = set()
        self._scheme = "https" if tls else "http"

    def add(self, name: str, pictures: Pictures, **fields: Any) -> SimulatedCamera:
        prefix = quote(name, safe="")
        place = f"{self.server_address[0]!s}:{self.server_port}/{prefix}"
        camera = SimulatedCamera(place, pictures, scheme=self._scheme, **fields)
        self.cameras[prefix] = camera
        return camera

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(TICK_S,), name="simulated cameras", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        for connection in self.connections.copy():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self.server_close()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError | ParseError):  # a client that has left, or left halfway
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: CameraServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        name, _, path = self.path[1:].partition("?")[0].partition("/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (camera := self.server.cameras.get(name)) is None:
            return self._answer(404)
        camera.requests += 1
        if camera.fault in ("drop", "hang", "trickle"):
            return self._misbehave(camera)
        authorization, challenge = self.headers.get("Authorization"), f"WWW-Authenticate: {camera.challenge}\r\n"
        if path.startswith("onvif/"):
            status, envelope = onvif.answer(camera, body, self.path, authorization)
            return self._answer(status, "application/soap+xml", envelope.encode(), challenge * (status == 401))
        if not camera.lets_in(self.command, self.path, authorization):
            notice = b"<userCheck><lockStatus>%s</lockStatus></userCheck>" % (b"lock" if camera.locked else b"unlock")
            return self._answer(401, "application/xml", notice, challenge)
        if _PICTURE.fullmatch(path):
            return self._answer(200, *camera.frame())
        if camera.turret and (document := camera.turret.answer_isapi(self.command, path)):
            return self._answer(200, "application/xml", document.encode())
        if path.endswith("/httpPreview"):
            return self._stream(camera)
        return self._answer(404) if path else self._answer(200, "text/html", b"<!doctype html><title>Login</title>")

    do_POST = do_PUT = do_GET

    def _answer(self, status: int, kind: str = "text/plain", body: bytes = b"", headers: str = "") -> None:
        head = f"HTTP/1.1 {status} {self.responses[status][0]}\r\nContent-Type: {kind}\r\n{headers}"
        self.wfile.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    def _misbehave(self, camera: SimulatedCamera) -> None:
        self.close_connection = True
        if camera.fault == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nServer: ")
        while camera.fault in ("hang", "trickle") and self._client_waits():
            self.wfile.write(b"." if camera.fault == "trickle" else b"")

    def _stream(self, camera: SimulatedCamera) -> None:
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=boundary\r\n\r\n")
        self.wfile.write(part(*camera.frame()))
        while self._client_waits():
            self.wfile.write(part(*camera.frame()))

    def _client_waits(self) -> bool:
        """Lets one tick pass."""
        return not select.select([self.connection], [], [], TICK_S)[0]
