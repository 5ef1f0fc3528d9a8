"""A real RTSP server on loopback, MediaMTX, for the tests and benchmarks. It must be on the PATH."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from roundsman.errors import RoundsmanError

START_S = 60.0
OTHER_LISTENERS = ("api", "hls", "metrics", "playback", "pprof", "rtmp", "srt", "webrtc")


@contextmanager
def rtsp_relay(
    username: str, password: str, *, port: int = 0, auth: str = "digest", certificate: Path | None = None
) -> Iterator[int]:
    """Gives its port. Anyone may publish to any path; viewing takes the login. A certificate's key is beside it."""
    with socket.socket() as free:
        free.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        free.bind(("127.0.0.1", port))
        port = free.getsockname()[1]
    settings: dict[str, object] = dict.fromkeys(OTHER_LISTENERS, False) | {
        "rtspsAddress" if certificate else "rtspAddress": f"127.0.0.1:{port}",
        "rtspEncryption": "strict" if certificate else "no",
        "rtspTransports": ["tcp"],
        "rtspAuthMethods": [auth],
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": username, "pass": password, "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    if certificate:
        settings |= {"rtspServerCert": str(certificate), "rtspServerKey": str(certificate.with_suffix(".key"))}
    with TemporaryDirectory() as folder:
        file, log = Path(folder, "mediamtx.yml"), Path(folder, "log")
        file.write_text(json.dumps(settings))
        with log.open("w") as out, subprocess.Popen(["mediamtx", file], cwd=folder, stdout=out, stderr=out) as server:
            try:
                deadline = time.monotonic() + START_S
                while f"127.0.0.1:{port}" not in log.read_text():
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RoundsmanError(f"mediamtx did not start: {log.read_text()}")
                    time.sleep(0.02)
                yield port
            finally:
                server.kill()
