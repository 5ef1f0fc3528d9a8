"""Talking HTTP to one camera: its challenge, its redirects, and its failures in plain words."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpcore2
import httpx2

from roundsman.cameras.addresses import place_of, shown
from roundsman.cameras.camera import NO_LOGIN, WRONG_LOGIN, CameraError, Fault
from roundsman.cameras.challenges import Digest, answering, challenges_in, is_stale
from roundsman.cameras.connection import Sockets, tls_context
from roundsman.cameras.settings import CameraSettings
from roundsman.limits import MAX_SNAPSHOT_BYTES
from roundsman.settings import format_duration

MOST_REDIRECTS = 4
MOST_STALE = 3  # a camera with one nonce for all its clients may drop ours before it is used
NOT_THERE = (400, 404, 405, 410, 501)
KEEP_ALIVE_S = 60.0
LONGEST_NOTICE_BYTES = 2**16  # of an error page
REDIRECTS = (301, 302, 303, 307, 308)
BROKEN = (httpcore2.ReadError, httpcore2.WriteError, httpcore2.RemoteProtocolError)


class NotOfferedError(CameraError):
    """The camera has nothing at an address, and asking again will not change that."""


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx2.Headers
    chunks: Iterator[bytes]

    def read(self, most_bytes: int = MAX_SNAPSHOT_BYTES) -> bytes:
        stated = self.headers.get("content-length", "")
        parts, size = [], 0
        if not (stated.isdecimal() and int(stated) > most_bytes):
            for chunk in self.chunks:
                parts.append(chunk)
                if (size := size + len(chunk)) > most_bytes:
                    break
            else:
                return b"".join(parts)
        raise CameraError(f"the camera's answer is over the limit of {most_bytes / 2**20:g} MB")

    def notice(self) -> bytes:
        """The start of an error page. Reading a short one to its end keeps the connection."""
        text = b""
        for chunk in self.chunks:
            if len(text := text + chunk) > LONGEST_NOTICE_BYTES:
                break
        return text

    def check(self) -> None:
        if self.status == 401:
            raise CameraError(WRONG_LOGIN, Fault.REFUSED)
        if not 200 <= self.status < 300:
            advice = {
                403: "this user may not do that, or the camera has locked this machine out",
                404: "it has nothing at this path; check the path and the channel",
                503: "it is busy or starting",
            }.get(self.status, httpx2.codes.get_reason_phrase(self.status).lower() or "an error")
            error = NotOfferedError if self.status in NOT_THERE else CameraError
            raise error(f"the camera answers HTTP {self.status}: {advice}")


class Session:
    """The password goes only to the host that the settings name, and only in the form that it asks for."""

    def __init__(self, settings: CameraSettings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._place = place_of(settings.url)
        self._sockets = Sockets()
        self._pools: dict[str, httpcore2.ConnectionPool] = {}
        self._auth = httpx2.Auth()

    @contextmanager
    def request(
        self,
        method: str,
        url: str,
        deadline: float,
        content: bytes | None = None,
        content_type: str | None = None,
        *,
        signs_in: bool = True,
    ) -> Iterator[Answer]:
        """Whatever fails, here or while the answer is read, is raised as a CameraError.

        A 401 is given as an answer only without `signs_in`, or if it bears no challenge to try the login on.
        """
        send = self._signed_in if signs_in else self._send
        self._sockets.deadline = deadline
        headers = {"User-Agent": "Roundsman", "Accept": "*/*", "Cache-Control": "no-cache"}
        headers |= {"Content-Type": content_type} if content_type else {}
        try:
            first = target = httpx2.URL(url)
            for _ in range(MOST_REDIRECTS + 1):
                with send(httpx2.Request(method, target, headers=headers, content=content)) as answer:
                    if answer.status not in REDIRECTS or "location" not in answer.headers:
                        yield answer
                        return
                    answer.notice()
                target = target.join(answer.headers["location"])
                if target.host != first.host or target.scheme not in ("https", first.scheme):
                    raise CameraError(f"the camera redirects to {shown(str(target))[:200]}; if that is right, use it")
            raise CameraError("the camera keeps redirecting")
        except httpcore2.TimeoutException:
            reason = f"{self._place} gave no whole answer within {format_duration(self._settings.timeout)}"
            raise CameraError(reason, Fault.UNREACHABLE) from None
        except httpcore2.ConnectError as error:
            raise self._not_connected(error.args[0]) from None
        except BROKEN:
            raise CameraError(f"{self._place} broke off, or does not speak HTTP", Fault.UNREACHABLE) from None
        except (httpx2.InvalidURL, httpcore2.LocalProtocolError, httpcore2.UnsupportedProtocol, UnicodeError):
            raise CameraError("the address or the name holds characters that HTTP does not allow") from None

    def close(self) -> None:
        self._sockets.break_off()
        for pool in list(self._pools.values()):
            pool.close()

    @contextmanager
    def _signed_in(self, request: httpx2.Request) -> Iterator[Answer]:
        answered = 0  # challenges
        while True:
            request.headers.pop("authorization", None)
            with self._send(next(self._auth.auth_flow(request))) as answer:
                challenges = challenges_in(answer.headers)
                if answer.status == 401 and self._settings.username is None:
                    raise CameraError(NO_LOGIN)
                if answer.status != 401 or not (challenges or "authorization" in request.headers):
                    yield answer
                    return
                notice = answer.notice()
            tried, self._auth = self._auth, httpx2.Auth()  # so that the next try costs one wrong password, not two
            if answered and not (is_stale(challenges) and answered <= MOST_STALE):
                break
            if challenges:
                auth = answering(challenges, request, self._settings.username or "", self._settings.secret() or "")
                if isinstance(tried, httpx2.BasicAuth) and isinstance(auth, httpx2.BasicAuth):
                    break
                self._auth, answered = auth, answered + 1
            elif not isinstance(tried, Digest):  # a recorder may give no new nonce until it is asked with no login
                break
        if b"<lockStatus>lock" in notice:
            raise CameraError("the camera has locked this machine out after wrong passwords", Fault.REFUSED)
        raise CameraError(WRONG_LOGIN, Fault.REFUSED)

    @contextmanager
    def _send(self, request: httpx2.Request) -> Iterator[Answer]:
        url = request.url
        if url.scheme not in self._pools:
            context = tls_context(self._settings, self._folder) if url.scheme == "https" else None
            self._pools[url.scheme] = httpcore2.ConnectionPool(
                context, keepalive_expiry=KEEP_ALIVE_S, network_backend=self._sockets
            )
        target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        sent = httpcore2.Request(request.method, target, headers=request.headers.raw, content=request.content)
        connections = self._sockets.connections
        try:
            response = self._pools[url.scheme].handle_request(sent)
        except BROKEN:
            if self._sockets.connections != connections:
                raise
            response = self._pools[url.scheme].handle_request(sent)  # the camera had dropped the idle connection
        try:
            yield Answer(response.status, httpx2.Headers(response.headers), response.iter_stream())
        finally:
            response.close()

    def _not_connected(self, cause: object) -> CameraError:
        if isinstance(cause, ssl.SSLCertVerificationError):
            self._pools.pop("https", None)  # so that a file that has been put right is read again
            return CameraError(
                f"the certificate of {self._place} is not trusted ({cause.verify_message}); "
                "give ca_file, or the camera's own as certificate_file"
            )
        if isinstance(cause, ssl.SSLError):
            why = "the encrypted connection failed; it may speak plain HTTP, or only an outdated TLS"
        elif isinstance(cause, socket.gaierror):
            why = "no such host name is known"
        else:
            why = str(getattr(cause, "strerror", None) or "no connection").lower()
        return CameraError(f"{self._place} cannot be reached: {why}", Fault.UNREACHABLE)
